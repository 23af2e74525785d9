"""Finds a reference's year, and its locator: the volume, issue and pages.

A run is a sequence of numbers with no ordinary word between them. A cue is a word such as `vol.`
or `pp.` that gives the next number's role. The run that scores highest is taken for the locator.
"""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

from ensemble.references.parsing.words import words_in

MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?|Spring|Summer|Fall|Autumn|Winter"
    r"|janv(?:ier)?|f[ée]vr?(?:ier)?|mars|avr(?:il)?|[Mm]ai|juin|juill?(?:et)?|ao[uû]t"
    r"|déc(?:embre)?|(?:sept|nov|dic)i?embre|oct[ou]bre|enero|febrero|marzo|abril|mayo"
    r"|ju[nl]io|agosto|Januar|Februar|März|Ju[nl]i|Okt(?:ober)?|Dez(?:ember)?)"
)
YEAR = r"(?:1[6-9]\d\d|20[0-4]\d)"

_CUES = {
    "volume": r"vol(?:ume|s)?|vo[i1]|v|(?-i:t)|bd|band|tomo?e?|jg|jahr(?:g|gang)?",
    "issue": r"nos?|nr|n°|number|num|issue|iss|heft|fasc|núm|n",
    "pages": r"pp|pages?|p[aá]gs?|pgs?|p|(?-i:S)(?=\.)|seiten?"
    r"|artn|article(?: no| id| number)?|art(?:\. no|(?=\.))",
    "part": r"suppl(?:ement)?|supp|pt|part|chap(?:ter)?|ch|sect(?:ion)?|abstract|abstr|fig",
}
_CUE = "|".join(f"(?P<{role}>{words})" for role, words in _CUES.items())
_CUE_AT_END = re.compile(rf"\b(?:{_CUE})(?:[.: ]*|(?<=vol),|(?<=no),|(?<=band),)\Z", re.IGNORECASE)
# A capital alone is an initial or a series, as in `Phys. Rev. P`, but not in `Nature, V. 25`.
_INITIAL_AT_END = re.compile(r"(?:\b[NPS]|(?<!, )\bV)[.: ]*\Z")
_MONTHS_AT_END = re.compile(rf"(?:\b{MONTH}[-./, (]*)+\Z", re.IGNORECASE)
_IS_CUE_OR_MONTH = re.compile(rf"{_CUE}|{MONTH}|id|art", re.IGNORECASE).fullmatch
# What may stand between two numbers of one run: punctuation, months, cues and single letters.
_FILLER = re.compile(rf"(?:[^\w&]|\b(?:{MONTH}|{_CUE}|[a-z])\b)*", re.IGNORECASE)
_NUMBER = re.compile(
    r"""(?=[A-Za-z]{0,2}+-?\d)
    (?: \b(?<!&)(?:[A-Z]{1,2}|[a-oq-z]|(?<=\()RR-)(?=\d)  # With a prefix: S12, e1003, (RR-5)
    | \b
    | (?<=[a-z][a-z]) | (?<=[a-z][A-Z]) | (?<=[A-Z&]{3})  # Joined to a name: Gene12, PNAS12
    | (?<=\bp) | (?<=\bN[o°]) | (?<=\bPt)                 # Joined to a cue: p12, No3
    | (?<=[\u3040-\ud7af]) )                              # After Chinese, Japanese or Korean
    \d+(?:[A-Z]{1,2}\d+|[A-Za-z])?                        # 12, 12a, 04EB02
    (?:-[A-Za-z]{0,2}\d+[A-Za-z]?)*  (?:/\d\d?)?          # A range's end; the issue of 12/3
    (?:(?!\w)|(?=no\b|pp\b|Issue))""",
    re.VERBOSE,
)
_DAY = re.compile(
    rf"""\b{MONTH}\.?\ ?(\d\d?(?:-\d\d?)?(?:st|nd|rd|th)?)(?=;|\)|,?\ ?{YEAR}\b)
    | (?:,\ |\()(\d\d?)\ {MONTH}\.?,?\ {YEAR}""",
    re.VERBOSE,
)
# In `Serie 3, 316: 1194`, the first number is part of the journal's name.
_SERIES = re.compile(
    r"(?i)\b(?:s[ée]r(?:ies?)?|section)\.? ?(\d\d?)(?=\)?,? \d+(?: ?\(\d\d?\))? ?[,:] ?\d)"
)
_find_digit = re.compile(r"\d").search
_MAX_CUE_LENGTH = len("septiembre. ")  # No search need begin further before the first digit.
# The year stands before the journal, `(1999) Gene 12:34`, or opens the run, `1999;12(3):34`, or
# closes it, `12:34-56 (1999)`. `(?(group)yes|no)` asks for exactly one of the three.
_COMMON_FORMS = re.compile(
    rf"""(?:(?P<early>{YEAR})(?:\)|,)\ (?=[A-Z])(?P<words>\D+\ ))?
    (?P<run>(?(early)|(?:(?P<first>{YEAR})[;,]\ ?)?)
    (?P<volume>\d{{1,3}})(?:\ ?\((?P<issue>\d\d?)\))?(?::\ ?|,\ )
    (?!{YEAR}(?![-\d]))(?P<pages>\d+(?:-\d+)?)
    (?(early)|(?(first)|\ \((?P<last>{YEAR})))) (?(last)\)) \.?""",
    re.VERBOSE,
)
_MEDLINE_STYLE = re.compile(r"; ?\d+(?: ?\([\w -]+\))? ?:").match
_CHEMICAL_NAME_FOLLOWS = re.compile(r"-[^\W\d][a-z]{2}").match
_IS_YEAR = re.compile(rf"{YEAR}[a-z]?").fullmatch


@dataclass(slots=True, eq=False)
class _Number:
    text: str
    start: int
    """The offset of its cue or month if it has one, and else of the number."""
    end: int
    cue: str | None
    """A key of `_CUES`, or "month"."""
    is_bracketed: bool
    follows_colon: bool
    is_year: bool


class Numbers(NamedTuple):
    """A reference's numbers. `start:end` is its locator, which the journal's name precedes."""

    start: int
    end: int
    year: int | None = None
    volume: str | None = None
    issue: str | None = None
    pages: str | None = None


def find_numbers(text: str) -> Numbers:
    return find_numbers_fast(text) or find_numbers_general(text)


def find_numbers_fast(text: str) -> Numbers | None:
    """A fast path for forms such as `Gene 12:34-56 (1999)`. Returns None for any other."""
    digit = _find_digit(text)
    found = _COMMON_FORMS.fullmatch(text, digit.start()) if digit else None
    if not (digit and found):
        return None
    early_year, words, _, first_year, volume, issue, pages, last_year = found.groups()
    start, end = found.span("run")
    before = words or text[:start]
    if not before.endswith(" ") or before.endswith(("( ", "[ ")) or _ends_with_cue(before):
        return None
    if early_year and (_ends_with_cue(text[: digit.start()]) or _FILLER.fullmatch(before[-30:])):
        return None
    return Numbers(start, end, int(early_year or first_year or last_year), volume, issue, pages)


def find_numbers_general(text: str) -> Numbers:
    digit = _find_digit(text)
    search_from = max(0, digit.start() - _MAX_CUE_LENGTH) if digit else len(text)
    tail = _SERIES.sub(_blanked, _DAY.sub(_blanked, text[search_from:]))
    runs = [
        run
        for run in _number_runs(text[:search_from] + tail, search_from)
        if not _opens_chemical_name(run, text)
    ]
    if not runs:
        return Numbers(len(text), len(text))
    # MEDLINE's `1999;12:` never occurs in a title, so it outranks any other run.
    medline_runs = [run for run in runs if run[0].is_year and _MEDLINE_STYLE(text, run[0].end)]
    run = medline_runs[0] if medline_runs else max(runs, key=_locator_score)
    year = run[0] if medline_runs else _choose_year(runs, run)
    value = int(year.text[:4]) if year else None
    if len(run) < 3 and _locator_score(run) <= 1 and not _ends_reference(run, text):
        return Numbers(len(text), len(text), value)
    # In `Nucl. Phys. Proc. Suppl. 17`, the cue is the end of the journal's name.
    start = text.index(run[0].text, run[0].start) if run[0].cue == "part" else run[0].start
    return Numbers(start, run[-1].end, value, *_assign_roles(_locator_numbers(run, year), year))


def _locator_numbers(run: list[_Number], year: _Number | None) -> list[_Number]:
    """Returns the run without its year, and without any numbers after `12, 34 (1999)`."""
    rest = [number for number in run if number is not year]
    if not (year and year.is_bracketed and year in run[2:]):
        return rest
    before = run[: run.index(year)]
    if (
        before[-1].is_bracketed
        or before[-1].cue == "issue"
        or rest[-1].cue
        or rest[-1].follows_colon
    ):
        return rest  # The pages follow the year, as in `12, no. 3 (1999): 34`.
    may_end_with_issue = len(before) == 2 and len(before[1].text.partition("-")[0]) <= 2
    return rest if may_end_with_issue and "-" in rest[-1].text else before


def _opens_chemical_name(run: list[_Number], text: str) -> bool:
    """Tells whether the numbers open a chemical name, as in `3,4-Dicyano`."""
    return not any(number.is_year for number in run) and bool(
        _CHEMICAL_NAME_FOLLOWS(text, run[-1].end)
    )


def _blanked(found: re.Match[str]) -> str:
    """Replaces the captured day or series number with spaces, so that no offset changes."""
    start, end = (position - found.start() for position in found.span(found.lastindex or 0))
    return found[0][:start] + " " * (end - start) + found[0][end:]


def _number_runs(text: str, first: int) -> list[list[_Number]]:
    """Returns the runs of numbers, from the offset `first` on."""
    runs: list[list[_Number]] = []
    end = 0
    for found in _NUMBER.finditer(text, first):
        number, start = found[0], found.start()
        gap = text[max(end, start - 30) : start]
        continues_run, cue, cue_length, opens = _read_gap(gap)
        end = start + len(number)
        if not (continues_run and runs):
            runs.append([])
        is_bracketed = opens or (cue == "month" and text.startswith((")", "]"), end))
        is_year = len(number) > 3 and cue in (None, "month", "part") and bool(_IS_YEAR(number))
        runs[-1].append(
            _Number(number, start - cue_length, end, cue, is_bracketed, ":" in gap, is_year)
        )
    return runs


@functools.lru_cache(2**16)
def _read_gap(gap: str) -> tuple[bool, str | None, int, bool]:
    """Analyses the text before a number.

    Returns whether it continues a run, its cue, the cue's length, and whether it opens a bracket.
    """
    continues_run = bool(_FILLER.fullmatch(gap)) and '"' not in gap
    cue, cue_length = None, 0
    tail = gap[-20:] if _ends_with_cue(gap) else ""
    if (found := _CUE_AT_END.search(tail)) and (continues_run or not _INITIAL_AT_END.search(tail)):
        cue, cue_length = found.lastgroup, len(found[0])
    elif found := _MONTHS_AT_END.search(tail):
        cue, cue_length = "month", len(found[0])
    return (
        continues_run,
        cue,
        cue_length,
        gap[: len(gap) - cue_length].rstrip().endswith(("(", "[")),
    )


def _ends_with_cue(gap: str) -> bool:
    words = words_in(gap[-20:])
    return bool(words and _IS_CUE_OR_MONTH(words[-1]))


def _locator_score(run: list[_Number]) -> float:
    """Scores how much a run looks like a volume and pages, and not like part of a title."""
    others = [number for number in run if not number.is_year]
    is_marked = any(
        number.cue in ("volume", "pages") or number.follows_colon or "-" in number.text
        for number in others
    )
    has_year = len(others) < len(run)
    if not others:
        return 0.8  # A year alone ranks just below any other number alone.
    return min(len(others), 2) + 0.75 * has_year + 0.5 * is_marked


def _ends_reference(run: list[_Number], text: str) -> bool:
    return not any(map(str.isalpha, text[run[-1].end :]))


def _choose_year(runs: list[list[_Number]], run: list[_Number]) -> _Number | None:
    """Returns the likeliest year. A volume or a page in the locator, `run`, may look like one."""

    def year_score(number: _Number) -> float:
        """Only the order matters. Zero is for a page, as in `12:1999`, which is never the year."""
        if number.is_bracketed or number.cue == "month":
            return 4 + (number in run) + (number in run[1:])
        if number not in run:
            return 2.5 if len(run) <= 2 else 1
        if number is run[0]:
            return 3 if len(run) != 2 or not run[1].follows_colon else 2
        if number.follows_colon and not run[0].is_year:
            return 0
        return 2 if number is run[-1] else 1.5

    years = [number for numbers in runs for number in numbers if number.is_year]
    year = years[0] if len(years) == 1 else max(years, key=year_score, default=None)
    return year if year and year_score(year) else None


def _assign_roles(
    numbers: list[_Number], year: _Number | None
) -> tuple[str | None, str | None, str | None]:
    """Returns the volume, issue and pages: by their cues, and otherwise by their order."""
    roles: dict[str, str] = {}
    uncued: list[_Number] = []
    for number in numbers:
        if number.cue in _CUES and not (number.cue == "part" and number is numbers[0]):
            roles.setdefault(number.cue, number.text)
        elif number.is_bracketed and (uncued or "volume" in roles):
            if not number.is_year:
                roles.setdefault("issue", number.text)
        elif "pages" not in roles:
            uncued.append(number)
    if uncued and "volume" not in roles:
        if len(uncued) > 1 or "pages" in roles or not _is_pages(uncued[0], year):
            roles["volume"] = uncued.pop(0).text
        elif year and uncued[0].follows_colon:
            roles["pages"] = uncued.pop().text
    if uncued and "issue" not in roles and _is_issue(uncued, "pages" in roles):
        roles["issue"] = uncued.pop(0).text
    if uncued:
        roles.setdefault("pages", uncued[0].text)
    volume, _, issue = roles.get("volume", "").partition("/")
    return volume or None, roles.get("issue", issue or None), roles.get("pages")


def _is_pages(number: _Number, year: _Number | None) -> bool:
    """True if a locator's only number is more likely a page than a volume."""
    follows_year = year is not None and 0 <= number.start - year.end <= 3
    is_large = len(number.text) > 2 and number.text.isdigit()
    return (
        "-" in number.text
        or (year is not None and is_large)
        or (follows_year and number.follows_colon)
    )


def _is_issue(after_volume: list[_Number], has_pages: bool) -> bool:
    """True if the first number after the volume is the issue, and not a page."""
    first = after_volume[0]
    if has_pages:
        return True
    if len(after_volume) == 1 or after_volume[1].is_year:
        return False
    if after_volume[1].follows_colon:
        return True
    return len(first.text) <= 2 or ("-" in after_volume[1].text and "-" not in first.text)
