"""What stands between the authors and the numbers: a journal's name, perhaps after a title."""

import functools
import re

from ensemble.references.parsing.books import without_imprint
from ensemble.references.parsing.numbers import MONTH, YEAR
from ensemble.references.parsing.words import (
    ABBREVIATIONS,
    JOURNAL_WORDS,
    LINKING_WORDS,
    OPENING_WORDS,
    has_journal_word,
    has_word,
    is_abbreviation,
    is_whole_word,
    words_in,
)

_EDGES = " ,;:.([-/\"'"
_EDGES_BUT_DOTS = _EDGES.replace(".", "")
_DATE = rf"(?:{MONTH}[-.,/ \d]{{0,6}}?)*{YEAR}[a-z]?\b"
_HAS_YEAR = re.compile(YEAR).search
_OPENING_DATE = re.compile(rf"[ ,;:.(\[]*{_DATE}[)\]]?")
_CLOSING_DATE = re.compile(rf"[ ,;(]+{_DATE}(?:[ )]*\(.*)?\W*\Z")
_QUOTED = re.compile(r""""(.{8,})"|(?:^|(?<= ))'(.{8,})'(?!\w)""")
# What follows the last of these is the journal, and at most the end of a title.
_SURE_BREAK = re.compile(
    rf""".*(?: [.,]\ ?(?=[Ii]n\ ?:) | \[J\]\.? | [.,?]["'] | (?<![-\d]){YEAR}[a-z]?\)?\ ?(?=[A-Z])
    | \((?:(?:in\ )?(?:Russian|Chinese|Japanese|French|German)|Translated\ from\ \w+)\) )
    (?=.*[^\W\d]{{2}})""",
    re.VERBOSE,
)
_BEFORE_IN = re.compile(r".*\. ?(?=In ?:)")
_PART = re.compile(r"(?:[^.,;?!。(]+|\((?:[^()]*\)\W*\Z)?)+[.,;?!。]*(?: [.,;?!])*")
_CLOSING_ASIDE = re.compile(r"\([^()]*\)\W*\Z")
_PIECE = re.compile(r"\S+")
_FORTHCOMING = re.compile(
    r"(?:\A|[ ,(]+)(?i:submitted|accepted|in press|to appear|to be published|à paraître)\b"
    r"(?! (?:in|to|for) ).*"
)
_BEFORE_A_NAME = re.compile(
    r"(?:[Ii]n\b(?! [Vv]i(?:vo|tro)| Silico| (?i:press)):?|[Tt]ranslated ?from|E(?i:lsevier) ) ?"
    r"|(?i:submitted|to appear|to be published) (?:in|to) "
)
_NUMBER_OR_AUTHORS = re.compile(
    r"\d+[):]? (?=[A-Z])|(?:[A-IK-Z]\. ?)+[A-Z][a-z]{3,}, ?(?=[A-Z])"
    r"|.*(?:\band ?(?:[A-Z]\.[- ]?)+[A-Z][\w-]+,|\bet al\b\W*)(?=.*\w\w)"
)
_AFTER_A_NAME = re.compile(
    rf"(?=[ ,(]|\A)(?:{_FORTHCOMING.pattern}"
    rf"|(?:, ?| ?\()(?:\d\d? )?{MONTH}\b(?:[-./ \d]|{MONTH})*\)?\Z"
    r"|[ ,]+(?:pp|[Vv]ol|[Tt]ome|Band|suppl|doi|xxx\b.*)\Z"
    r"|, ?(?:Bd|Anno|Fasc|[Vv]ol|[Tt]ome?)\.? ?[IVXLC]+\b.*)"
)
_LONGEST_ASIDE = 50
_IS_SECTION = re.compile(
    r"(?i) ?(?:(?:(?:new|hors|nouvelle) )?(?:part|s[eé]r(?:ies?|iya)?|sect(?:ion)?|reihe)\b"
    r"|ab[th](?:h?eilung)?\b|suppl\w*\W*\Z|special issue|int\w*\.? ed|[a-z](?::|\W*\Z))"
).match
_SMALL_WORDS = ABBREVIATIONS | {"its", "their", "im", "zu", "zum", "per", "pour", "sur", "dell"}
_NAMES_A_PERIODICAL = re.compile(
    r" ?(?:[A-Z][\w'-]+ ){1,2}(?i:journal|revue|revista|zeitschrift|archiv|bulletin|mitteilungen)\b"
).match
_FEWEST_WORDS_IN_A_TITLE = 5
_IS_EAST_ASIAN = re.compile("[\u3040-\ud7af]").search


def split_title_and_journal(text: str) -> tuple[str | None, str | None]:
    return _split(_undated(text))


def _undated(text: str) -> str:
    if not _HAS_YEAR(text):
        return text
    date = _OPENING_DATE.match(text)
    return _CLOSING_DATE.sub("", _FORTHCOMING.sub("", text[date.end() :] if date else text))


@functools.lru_cache(2**14)  # Without a title, the text is one of few journals' names.
def _split(text: str) -> tuple[str | None, str | None]:
    if ('"' in text or "'" in text) and (quoted := _QUOTED.search(text)):
        title, rest = quoted[1] or quoted[2], _without_asides(text[quoted.end() :])
        rest = rest[found.end() :] if (found := _BEFORE_IN.match(rest)) else rest
        # The authors may follow the title, or its last words the closing quote.
        is_more = re.match(r"\s*(?![Ii]n\b)[a-z]|\W*[A-Z]\. ?\w+,.* and ", rest)
        is_more = is_more or _IS_EAST_ASIAN(rest)
        return as_title(title), _as_journal(rest[_start_of_journal(rest) if is_more else 0 :])
    text = _without_asides(text)
    after = found.end() if (found := _SURE_BREAK.match(text)) else 0
    start = after + _start_of_journal(text[after:])
    return as_title(_CLOSING_DATE.sub("", text[:start])), _as_journal(text[start:])


def as_title(text: str) -> str | None:
    return text.strip(_EDGES).lstrip(")] ") or None


def book_title(text: str) -> str | None:
    quoted = _QUOTED.search(text := _undated(text))
    return as_title(quoted[1] or quoted[2] if quoted else re.sub(r"\A\W*[Ii]n\b:?", "", text))


def title_after_numbers(text: str) -> str | None:
    if len(text) < 10:
        return None
    if quoted := _QUOTED.search(text):
        return as_title(quoted[1] or quoted[2])
    return as_title(text) if re.match(r"\W*[A-Z][\w-]*(?: [\w()-]+){4}", text) else None


def _without_asides(text: str) -> str:
    return without_imprint(_bare(text.strip(_EDGES_BUT_DOTS)))


def _bare(text: str) -> str:
    """Removes what stands around a name and is no part of it, such as `In:` or `in press`."""
    before = _BEFORE_A_NAME.match(text)
    after = _AFTER_A_NAME.search(text, max(0, len(text) - _LONGEST_ASIDE))
    return text[before.end() if before else 0 : after.start() if after else None]


def _start_of_journal(text: str) -> int:
    """Walks back from the end, a part between stops at a time, for as long as it is a name."""
    start = len(text)
    parts = list(_PART.finditer(text))
    for number, found in reversed(list(enumerate(parts))):
        part, journal = found[0], text[start:]
        is_last = not has_word(journal)
        if not is_last and _is_sentence(part):
            return start
        if prose := _end_of_prose(_CLOSING_ASIDE.sub("", part)):
            ends_abbreviated = part.endswith(".") and is_abbreviation(words_in(part)[-1])
            if is_last or (ends_abbreviated and _continues(part[prose:], journal, "")):
                return found.start() + prose
            return start
        if not (is_last or _continues(part, journal, parts[number - 1][0] if number else "")):
            return start
        start = found.start()
    return start


def _is_sentence(part: str) -> bool:
    """Tells whether a part is too long to open a journal's name, and closes as a title does."""
    words = part.split()
    if len(words) < _FEWEST_WORDS_IN_A_TITLE or not part.endswith("."):
        return False
    return is_whole_word(words[-1][:-1]) and words[0].lower() not in OPENING_WORDS


@functools.lru_cache(2**14)
def _end_of_prose(part: str) -> int:
    """Finds where a title in lower case runs, with no stop, into a name. It is 0 if none does."""
    pieces = list(_PIECE.finditer(part))
    plain = [n for n, piece in enumerate(pieces) if _is_plain(piece[0])]
    if not plain or pieces[0][0].lower() in OPENING_WORDS or _NAMES_A_PERIODICAL(part):
        return 0
    ends_abbreviated = is_abbreviation(pieces[-1][0].rstrip("."))
    if len(plain) == 1 and not ends_abbreviated and not (len(pieces) > 3 and plain[0] > 1):
        return 0
    later = range(plain[-1] + 1, len(pieces))
    capitals = (n for n in later if pieces[n][0].istitle() or pieces[n][0][0].isupper())
    names = [n for n in capitals if not re.search(r"\d|\)\Z|\A\(", pieces[n][0])]
    if not names:
        return 0
    if not (ends_abbreviated or has_journal_word(part[pieces[names[0]].start() :])):
        is_governed = pieces[names[0] - 1][0] in LINKING_WORDS
        if is_governed or names[0] < _FEWEST_WORDS_IN_A_TITLE:
            return 0
    openers = [n for n in names[:-1] if pieces[n][0] in ("Am", "Br", "Eur", "Int", "Proc", "Ann")]
    names = openers or names
    # In `resistance in Canada N Engl J Med`, the first capital is still the title's.
    is_governed = pieces[names[0] - 1][0] in LINKING_WORDS and len(names) > 1
    if is_governed and pieces[names[0]][0].lower().rstrip(".") not in JOURNAL_WORDS:
        del names[0]
    return pieces[names[0]].start()


def _is_plain(piece: str) -> bool:
    """Tells whether a word in lower case is one that the name of a journal would capitalise."""
    word = piece.strip(".,;:?!()[]")
    if not word[:1].islower() or word in LINKING_WORDS or word in _SMALL_WORDS:
        return False
    return not (word[1:2] == "'" or (word[1:2].isupper() and word[0] in "ei"))  # l'Institut, eLife


def _continues(part: str, journal: str, before: str) -> bool:
    """Tells whether the part before a journal's name is more of that name."""
    words, named = words_in(part), words_in(journal.partition("(")[0]) or words_in(journal)
    if not words or part.endswith((";", "?", "!", "。")) or _IS_EAST_ASIAN(part + journal):
        return False
    if part.count(")") > part.count("(") or any(map(str.isdigit, part)):
        return False
    plain = [word for word in words if word.lower() not in LINKING_WORDS] or words
    first, last = plain[0].lower(), words[-1]
    opens_a_name = named[0].lower() in OPENING_WORDS
    earlier = words_in(before)
    follows_a_name = (
        before.endswith(".") and bool(earlier) and (earlier[-1].lower() in ABBREVIATIONS)
    )
    if follows_a_name and (len(plain) <= 2 or part.endswith(".")) and len(plain) <= 4:
        return True
    if len(named) == 1 and named[0].lower() in ABBREVIATIONS and not part.islower():
        return len(plain) <= 4 and not any(map(_is_plain, part.split()))  # No name is just `Chem.`
    if _IS_SECTION(journal) and (part.endswith(",") or len(named) <= 3):
        return True
    if part.endswith(","):
        if named[0].islower() and len(plain) <= 3 and named[0] not in ("in", "to"):
            return True
        if named[0].lower() == "and":
            return not any(map(_is_plain, part.split()[1:])) or first in OPENING_WORDS
        if part.endswith(".,"):
            is_cut_short = is_abbreviation(last) or (len(words) == 1 and not is_whole_word(last))
            return is_cut_short and (len(last) > 1 or (last == "J" and not opens_a_name))
        if opens_a_name:
            return False
        if len(words) == 1 and last.lower() in ABBREVIATIONS:  # A comma for a dot.
            return True
        is_list = (len(plain) <= 2 or ":" in part) and re.search(r"\band|&", journal)
        if len(named) > 6 or "Journal" in journal:
            return first in OPENING_WORDS and "Journal" not in journal
        return (
            first in OPENING_WORDS
            or "Journal" in part
            or bool(is_list and not any(map(_is_plain, part.split())))
        )
    if len(last) == 1:
        is_initial = last not in "JZ" and len(words) > 1 and first not in JOURNAL_WORDS
        return not is_initial and (last != "I" or not opens_a_name) and len(plain) <= 4
    if is_abbreviation(last):
        return len(plain) <= 4 and sum(map(_is_plain, part.split()[:-1])) < 2
    if (
        opens_a_name
        and len(named) > 1
        and (len(named[0]) > 4 or is_whole_word(last) or "." not in journal[:-1])
    ):
        return False
    if "." not in journal.rstrip(". ") and any(map(is_abbreviation, named[:-1])):
        return False  # A name that is abbreviated without dots has none.
    if (
        _is_written_out(journal) or _is_written_out(part[:-1] + " " + journal)
    ) and last.lower() not in JOURNAL_WORDS:
        return False
    if last.islower():  # As in `Acta path. microbiol. scand.`
        is_among_abbreviations = first in JOURNAL_WORDS or (len(words) == 1 and follows_a_name)
        return is_among_abbreviations and not is_whole_word(last) and len(plain) <= 4
    if last.isupper() and not journal.isupper():
        return len(words) == 1 and len(last) < 4
    if is_whole_word(last):
        return len(plain) <= 2 and (last.lower() in JOURNAL_WORDS or first in JOURNAL_WORDS)
    return len(plain) <= 2 or (len(plain) <= 4 and first in JOURNAL_WORDS) or first in OPENING_WORDS


def _is_written_out(journal: str) -> bool:
    """Tells whether a name has the small words that an abbreviated one drops."""
    words = words_in(journal)
    is_linked = any(word in ("of", "and", "und", "der", "for") for word in words[1:])
    return is_linked and "." not in journal.rstrip(". ,") and not any(map(is_abbreviation, words))


@functools.lru_cache(2**14)
def _as_journal(text: str) -> str | None:
    text = text.lstrip(_EDGES + ")]")
    if found := _NUMBER_OR_AUTHORS.match(text):
        text = text[found.end() :].lstrip()
    journal = _bare(text).rstrip(_EDGES_BUT_DOTS)
    if not (words := words_in(journal)):
        return None
    is_abbreviated = "." in journal.rstrip(".,") or words[-1].lower() in ABBREVIATIONS
    return journal if is_abbreviated else journal.rstrip(_EDGES)
