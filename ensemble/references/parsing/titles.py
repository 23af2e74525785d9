"""What stands between the authors and the numbers: a journal's name, perhaps after a title."""

import re

from ensemble.references.parsing.numbers import MONTH, YEAR
from ensemble.references.parsing.words import (
    ABBREVIATIONS,
    JOURNAL_WORDS,
    LINKING_WORDS,
    has_journal_word,
    words_in,
)

_EDGES = " ,;:.([-/\"'"
_DATE = rf"(?:{MONTH}[-.,/ \d]{{0,6}}?)*{YEAR}[a-z]?\b"
_OPENING_DATE = re.compile(rf"[ ,;:.(\[]*{_DATE}[)\]]?")
_CLOSING_DATE = re.compile(rf"[ ,;(]+{_DATE}(?:[ )]*\(.*)?\W*\Z")
_QUOTED = re.compile(r""""(.{8,})"|(?:^|(?<= ))'(.{8,})'(?!\w)""")
_ENDS_AS_A_NAME = re.compile(r"(?:[a-z] (?!J\.)[A-Z]{1,3}|[A-Z]{5}|\bet al)\.\Z")
_PART = re.compile(r"[^.,;?!]+[.,;?!]*")
_NO_PART_OF_A_NAME = re.compile(
    r"\A(?:[Ii]n\b(?! [Vv]i(?:vo|tro)):?|[Tt]ranslated from) ?"
    r"|[ ,(]+(?:submitted|accepted|in press|to appear)\b.*"
)


def split_title_and_journal(text: str) -> tuple[str | None, str | None]:
    if date := _OPENING_DATE.match(text):
        text = text[date.end() :]
    text = _CLOSING_DATE.sub("", text)
    if quoted := _QUOTED.search(text):
        return as_title(quoted[1] or quoted[2]), _as_journal(text[quoted.end() :])
    parts = _PART.findall(text.strip(_EDGES.replace(".", "")))
    start = len(parts) - 1
    while start > 0 and _continues(parts[start - 1], "".join(parts[start:])):
        start -= 1
    return as_title("".join(parts[:start])), _as_journal("".join(parts[start:]))


def as_title(text: str) -> str | None:
    return text.strip(_EDGES).lstrip(")] ") or None


def title_after_numbers(text: str) -> str | None:
    quoted = _QUOTED.search(text)
    if quoted:
        return as_title(quoted[1] or quoted[2])
    return as_title(text) if re.match(r"\W*[A-Z][\w-]*(?: [\w()-]+){4}", text) else None


def _continues(part: str, journal: str) -> bool:
    """Whether the part before a journal's name is more of that name."""
    words = words_in(part)
    if not words_in(journal):
        return True
    if not words or part.endswith((";", "?", "!")):
        return False
    plain = [word for word in words if word.lower() not in LINKING_WORDS]
    in_lower_case = sum(word.islower() and word not in ABBREVIATIONS for word in plain)
    if plain and plain[0].lower() in ("journal", "proceedings", "transactions", "annals"):
        return True
    if _is_stray_name(part, journal):
        return False
    if part.endswith(","):
        return not in_lower_case and (len(plain) <= 2 or "." in part or not _is_whole(journal))
    is_short = len(plain) <= (4 if words[-1].lower() in ABBREVIATIONS else 2)
    return is_short and in_lower_case < 2


def _is_stray_name(part: str, journal: str) -> bool:
    """What is left of a damaged list of authors, before what is plainly a journal."""
    if has_journal_word(part) or not has_journal_word(journal):
        return False
    if part.endswith(","):
        is_section = len(part.strip(_EDGES)) == 1
        return not is_section and words_in(journal)[0].lower() in JOURNAL_WORDS
    return bool(_ENDS_AS_A_NAME.search(part)) and not journal.isupper()


def _is_whole(journal: str) -> bool:
    """Whether this can be all of a name, and is not only the end of a list or a section."""
    first = words_in(journal)[0].lower()
    if first in ("part", "series", "ser", "section", "and"):
        return False
    return first in JOURNAL_WORDS or not re.search(r"\band\b|&", journal)


def _as_journal(text: str) -> str | None:
    journal = _NO_PART_OF_A_NAME.sub("", text.lstrip(_EDGES + ")]")).rstrip(_EDGES.replace(".", ""))
    if not (words := words_in(journal)):
        return None
    is_abbreviated = "." in journal.rstrip(".,") or words[-1].lower() in ABBREVIATIONS
    return journal if is_abbreviated else journal.rstrip(_EDGES)
