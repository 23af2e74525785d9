"""Splits the text between the authors and the locator into an optional title and a journal.

Quotes or a delimiter such as `In:` settle it. Otherwise the text is cut into segments at
punctuation, and the journal grows backwards from the last one.
"""

import functools
import re

from ensemble.references.parsing.books import without_imprint
from ensemble.references.parsing.numbers import MONTH, YEAR
from ensemble.references.parsing.words import (
    ABBREVIATIONS,
    FUNCTION_WORDS,
    JOURNAL_FIRST_WORDS,
    JOURNAL_WORDS,
    has_journal_word,
    has_word,
    is_abbreviation,
    is_whole_word,
    words_in,
)

_EDGES = " ,;:.([-/\"'。《》"
_EDGES_BUT_DOTS = _EDGES.replace(".", "")
_DATE = rf"(?:{MONTH}[-.,/ \d]{{0,6}}?)*{YEAR}[a-z]?\b"
_HAS_YEAR = re.compile(YEAR).search
_OPENING_DATE = re.compile(rf"[ ,;:.(\[]*{_DATE}[)\]]?")
_CLOSING_DATE = re.compile(rf"[ ,;(]+{_DATE}(?:[ )]*\(.*)?\W*\Z")
_QUOTED = re.compile(r""""(.{8,})"|(?:^|(?<= ))'(.{8,})'(?!\w)""")
# What follows the last of these is the journal, and at most the end of a title.
_TITLE_DELIMITER = re.compile(
    rf""".*(?: [.,]\ ?(?=[Ii]n\ ?:) | [.,?]["'] | (?<![-\d]){YEAR}[a-z]?\)?\ ?(?=[A-Z])
    | \((?:(?:in\ )?(?:Russian|Chinese|Japanese|French|German)|Translated\ from\ \w+)\) )
    (?=.*[^\W\d]{{2}})""",
    re.VERBOSE,
)
_BEFORE_IN = re.compile(r".*\. ?(?=In ?:)")
_SEGMENT = re.compile(r"(?:[^.,;?!。(]+|\((?:[^()]*\)\W*\Z)?)+[.,;?!。]*(?: [.,;?!])*")
_TRAILING_BRACKETS = re.compile(r"\([^()]*\)\W*\Z")
_TOKEN = re.compile(r"\S+")
_FORTHCOMING = re.compile(
    r"(?:\A|[ ,(]+)(?i:submitted|accepted|in press|to appear|to be published|à paraître)\b"
    r"(?! (?:in|to|for) ).*"
)
_JOURNAL_PREFIX = re.compile(
    r"(?:[Ii]n\b(?! [Vv]i(?:vo|tro)| Silico| (?i:press)):?|[Tt]ranslated ?from|E(?i:lsevier) ) ?"
    r"|(?i:submitted|to appear|to be published) (?:in|to) "
)
_NUMBER_OR_AUTHORS = re.compile(
    r"\d+[):]? (?=[A-Z])|(?:[A-IK-Z]\. ?)+[A-Z][a-z]{3,}, ?(?=[A-Z])"
    r"|.*(?:\band ?(?:[A-Z]\.[- ]?)+[A-Z][\w-]+,|\bet al\b\W*)(?=.*\w\w)"
)
_JOURNAL_SUFFIX = re.compile(
    rf"(?=[ ,(]|\A)(?:{_FORTHCOMING.pattern}"
    rf"|(?:, ?| ?\()(?:\d\d? )?{MONTH}\b(?:[-./ \d]|{MONTH})*\)?\Z"
    r"|[ ,]+(?:pp|[Vv]ol|[Tt]ome|Band|suppl|doi|xxx\b.*)\Z"
    r"|, ?(?:Bd|Anno|Fasc|[Vv]ol|[Tt]ome?)\.? ?[IVXLC]+\b.*)"
)
_MAX_SUFFIX_LENGTH = 50
_IS_SECTION = re.compile(
    r"(?i) ?(?:(?:(?:new|hors|nouvelle) )?(?:part|s[eé]r(?:ies?|iya)?|sect(?:ion)?|reihe)\b"
    r"|ab[th](?:h?eilung)?\b|suppl\w*\W*\Z|special issue|int\w*\.? ed|[a-z](?::|\W*\Z))"
).match
_LOWER_CASE_IN_JOURNALS = ABBREVIATIONS | {
    "its",
    "their",
    "im",
    "zu",
    "zum",
    "per",
    "pour",
    "sur",
    "dell",
}
_NAMES_A_PERIODICAL = re.compile(
    r" ?(?:[A-Z][\w'-]+ ){1,2}(?i:journal|revue|revista|zeitschrift|archiv|bulletin|mitteilungen)\b"
).match
_MIN_TITLE_WORDS = 5
_IS_EAST_ASIAN = re.compile("[\u3040-\ud7af]").search


def split_title_and_journal(text: str) -> tuple[str | None, str | None]:
    return _split(_strip_dates(text))


def _strip_dates(text: str) -> str:
    if not _HAS_YEAR(text):
        return text
    date = _OPENING_DATE.match(text)
    return _CLOSING_DATE.sub("", _FORTHCOMING.sub("", text[date.end() :] if date else text))


@functools.lru_cache(2**14)  # Without a title, the text is one of few journals' names.
def _split(text: str) -> tuple[str | None, str | None]:
    if ('"' in text or "'" in text) and (quoted := _QUOTED.search(text)):
        title, rest = quoted[1] or quoted[2], _strip_notes_and_imprint(text[quoted.end() :])
        rest = rest[found.end() :] if (found := _BEFORE_IN.match(rest)) else rest
        # The authors may follow the title, or its last words the closing quote.
        has_text_before_journal = re.match(r"\s*(?![Ii]n\b)[a-z]|\W*[A-Z]\. ?\w+,.* and ", rest)
        has_text_before_journal = has_text_before_journal or _IS_EAST_ASIAN(rest)
        return as_title(title), as_journal(
            rest[_start_of_journal(rest) if has_text_before_journal else 0 :]
        )
    text = _strip_notes_and_imprint(text)
    after = found.end() if (found := _TITLE_DELIMITER.match(text)) else 0
    start = after + _start_of_journal(text[after:])
    return as_title(_CLOSING_DATE.sub("", text[:start])), as_journal(text[start:])


def as_title(text: str) -> str | None:
    return text.strip(_EDGES).lstrip(")] ") or None


def book_title(text: str) -> str | None:
    quoted = _QUOTED.search(text := _strip_dates(text))
    return as_title(quoted[1] or quoted[2] if quoted else re.sub(r"\A\W*[Ii]n\b:?", "", text))


def title_after_numbers(text: str) -> str | None:
    if len(text) < 10:
        return None
    if quoted := _QUOTED.search(text):
        return as_title(quoted[1] or quoted[2])
    return as_title(text) if re.match(r"\W*[A-Z][\w-]*(?: [\w()-]+){4}", text) else None


def _strip_notes_and_imprint(text: str) -> str:
    return without_imprint(_strip_notes(text.strip(_EDGES_BUT_DOTS)))


def _strip_notes(text: str) -> str:
    """Removes notes around a journal's name, such as `In:` or `in press`."""
    before = _JOURNAL_PREFIX.match(text)
    after = _JOURNAL_SUFFIX.search(text, max(0, len(text) - _MAX_SUFFIX_LENGTH))
    return text[before.end() if before else 0 : after.start() if after else None]


def _start_of_journal(text: str) -> int:
    """Returns the offset at which the journal's name starts."""
    start = len(text)
    segments = list(_SEGMENT.finditer(text))
    for number, found in reversed(list(enumerate(segments))):
        segment, journal = found[0], text[start:]
        is_last = not has_word(journal)
        if not is_last and _is_sentence(segment):
            return start
        if title_end := _end_of_lower_case_title(_TRAILING_BRACKETS.sub("", segment)):
            ends_abbreviated = segment.endswith(".") and is_abbreviation(words_in(segment)[-1])
            ending = segment[title_end:]
            if is_last or (ends_abbreviated and _continues_journal(ending, journal, "")):
                return found.start() + title_end
            return start
        before = segments[number - 1][0] if number else ""
        if not (is_last or _continues_journal(segment, journal, before)):
            return start
        start = found.start()
    return start


def _is_sentence(segment: str) -> bool:
    """Tells whether a segment is too long to open a journal's name, and closes as a title does."""
    words = segment.split()
    if len(words) < _MIN_TITLE_WORDS or not segment.endswith("."):
        return False
    return is_whole_word(words[-1][:-1]) and words[0].lower() not in JOURNAL_FIRST_WORDS


@functools.lru_cache(2**14)
def _end_of_lower_case_title(segment: str) -> int:
    """Returns where a journal follows a lower-case title with no punctuation between, or 0."""
    tokens = list(_TOKEN.finditer(segment))
    lower = [n for n, token in enumerate(tokens) if _is_title_word(token[0])]
    if not lower or tokens[0][0].lower() in JOURNAL_FIRST_WORDS or _NAMES_A_PERIODICAL(segment):
        return 0
    ends_abbreviated = is_abbreviation(tokens[-1][0].rstrip("."))
    if len(lower) == 1 and not ends_abbreviated and not (len(tokens) > 3 and lower[0] > 1):
        return 0
    later = range(lower[-1] + 1, len(tokens))
    capitals = (n for n in later if tokens[n][0].istitle() or tokens[n][0][0].isupper())
    names = [n for n in capitals if not re.search(r"\d|\)\Z|\A\(", tokens[n][0])]
    if not names:
        return 0
    if not (ends_abbreviated or has_journal_word(segment[tokens[names[0]].start() :])):
        follows_function_word = tokens[names[0] - 1][0] in FUNCTION_WORDS
        if follows_function_word or names[0] < _MIN_TITLE_WORDS:
            return 0
    openers = [n for n in names[:-1] if tokens[n][0] in ("Am", "Br", "Eur", "Int", "Proc", "Ann")]
    names = openers or names
    # In `resistance in Canada N Engl J Med`, the first capital is still the title's.
    follows_function_word = tokens[names[0] - 1][0] in FUNCTION_WORDS and len(names) > 1
    if follows_function_word and tokens[names[0]][0].lower().rstrip(".") not in JOURNAL_WORDS:
        del names[0]
    return tokens[names[0]].start()


def _is_title_word(token: str) -> bool:
    """True for a lower-case word that a journal's name would have capitalised."""
    word = token.strip(".,;:?!()[]")
    if not word[:1].islower() or word in FUNCTION_WORDS or word in _LOWER_CASE_IN_JOURNALS:
        return False
    return not (word[1:2] == "'" or (word[1:2].isupper() and word[0] in "ei"))  # l'Institut, eLife


def _continues_journal(segment: str, journal: str, before: str) -> bool:
    """True if `segment` is the start of the `journal` after it. `before` is the one before it."""
    words = words_in(segment)
    name = words_in(journal.partition("(")[0]) or words_in(journal)
    if not words or segment.endswith((";", "?", "!", "。")) or _IS_EAST_ASIAN(segment + journal):
        return False
    if segment.count(")") > segment.count("(") or any(map(str.isdigit, segment)):
        return False
    content = [word for word in words if word.lower() not in FUNCTION_WORDS] or words
    first, last, length = content[0].lower(), words[-1], len(content)
    starts_like_journal = name[0].lower() in JOURNAL_FIRST_WORDS
    earlier = words_in(before) if before.endswith(".") else []
    follows_abbreviation = bool(earlier) and earlier[-1].lower() in ABBREVIATIONS
    if follows_abbreviation and (length <= 2 or segment.endswith(".")) and length <= 4:
        return True
    if len(name) == 1 and name[0].lower() in ABBREVIATIONS and not segment.islower():
        # No journal is called just `Chem.`
        return length <= 4 and not any(map(_is_title_word, segment.split()))
    if _IS_SECTION(journal) and (segment.endswith(",") or len(name) <= 3):
        return True
    if segment.endswith(","):
        if name[0].islower() and length <= 3 and name[0] not in ("in", "to"):
            return True
        if name[0].lower() == "and":
            return not any(map(_is_title_word, segment.split()[1:])) or first in JOURNAL_FIRST_WORDS
        if segment.endswith(".,"):
            is_abbreviated = is_abbreviation(last) or (len(words) == 1 and not is_whole_word(last))
            return is_abbreviated and (len(last) > 1 or (last == "J" and not starts_like_journal))
        if starts_like_journal:
            return False
        if len(words) == 1 and last.lower() in ABBREVIATIONS:  # A comma typed for a dot.
            return True
        if len(name) > 6 or "Journal" in journal:
            return first in JOURNAL_FIRST_WORDS and "Journal" not in journal
        if first in JOURNAL_FIRST_WORDS or "Journal" in segment:
            return True
        # As in `Alloys, Ceramics and Glass`.
        is_list = (length <= 2 or ":" in segment) and bool(re.search(r"\band|&", journal))
        return is_list and not any(map(_is_title_word, segment.split()))
    if len(last) == 1:
        is_initial = last not in "JZ" and len(words) > 1 and first not in JOURNAL_WORDS
        return not is_initial and (last != "I" or not starts_like_journal) and length <= 4
    if is_abbreviation(last):
        return length <= 4 and sum(map(_is_title_word, segment.split()[:-1])) < 2
    looks_complete = len(name[0]) > 4 or is_whole_word(last) or "." not in journal[:-1]
    if starts_like_journal and len(name) > 1 and looks_complete:
        return False
    if "." not in journal.rstrip(". ") and any(map(is_abbreviation, name[:-1])):
        return False  # `J Biol Chem` drops its dots, so this dot ends the title.
    is_unabbreviated = _is_written_out(journal) or _is_written_out(f"{segment[:-1]} {journal}")
    if is_unabbreviated and last.lower() not in JOURNAL_WORDS:
        return False
    if last.islower():  # As in `Acta path. microbiol. scand.`
        among_abbreviations = first in JOURNAL_WORDS or (len(words) == 1 and follows_abbreviation)
        return among_abbreviations and not is_whole_word(last) and length <= 4
    if last.isupper() and not journal.isupper():
        return len(words) == 1 and len(last) < 4
    if is_whole_word(last):
        return length <= 2 and (last.lower() in JOURNAL_WORDS or first in JOURNAL_WORDS)
    return length <= 2 or (length <= 4 and first in JOURNAL_WORDS) or first in JOURNAL_FIRST_WORDS


def _is_written_out(journal: str) -> bool:
    """Tells whether a name has the function words that an abbreviated one drops."""
    words = words_in(journal)
    has_function_word = any(word in ("of", "and", "und", "der", "for") for word in words[1:])
    return (
        has_function_word
        and "." not in journal.rstrip(". ,")
        and not any(map(is_abbreviation, words))
    )


@functools.lru_cache(2**14)
def as_journal(text: str) -> str | None:
    text = text.lstrip(_EDGES + ")]")
    if found := _NUMBER_OR_AUTHORS.match(text):
        text = text[found.end() :].lstrip()
    journal = _strip_notes(text).rstrip(_EDGES_BUT_DOTS)
    if not (words := words_in(journal)):
        return None
    is_abbreviated = "." in journal.rstrip(".,") or words[-1].lower() in ABBREVIATIONS
    return journal if is_abbreviated else journal.rstrip(_EDGES)
