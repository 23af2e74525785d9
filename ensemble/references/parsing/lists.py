"""Splits a string that holds several references."""

import re

from ensemble.references.parsing.cleaning import clean
from ensemble.references.parsing.numbers import YEAR
from ensemble.references.parsing.reference import MAX_REFERENCE_LENGTH, parse_reference
from ensemble.references.publications.publication import PARTICLE

_CROSS_REFERENCE = r"\b(?:supra|infra|[Ii]bid|Id(?=\s?\.))\b"
_YEARS = re.compile(rf"[12]\d\d\d(?<={YEAR})(?<!\d{{5}})(?!\d)").findall
_CROSS_REFERENCES = re.compile(_CROSS_REFERENCE).findall
# A volume followed by a page, as in `12:34` or `12, 34-56`, or the start of a DOI.
_LOCATORS = re.compile(
    r"[:,.](?:(?:(?<=\d:)|(?<=\d[) ]:)|(?<=\d\) :)) ?[A-Za-z]?\d"
    r"|(?:(?<=\d,)|(?<=\d\s,))\s\d+ ?[-–] ?\d|(?<=\b10\.)\d{4,9}/)"
).findall
_LIST_MARK = r"""\[\ ?\d{1,3}\ ?\] | \(\ ?(?:\d{1,3}|[a-z])\ ?\) | [a-z]\) | [•*] | (?<=\n)-
    | (?:(?<=[.;)]\s)|(?<=\n))\d{1,3}\ ?[.)]"""
_BOUNDARY = re.compile(
    rf"""(?P<end>(?:\d[a-z]?|[)\]]|{_CROSS_REFERENCE})(?:\ ?[.)\]"”])* | \S(?=\ ?;|[^\S\n]*\n))
    (?P<gap>(?:\s*[;,]\s*|\s+) (?:(?:and|or|[Ss]ee|also|in|by|e\.\ ?g\ ?\.|cf\ ?\.)[\s,]+|&\s)*)
    (?P<number>(?:{_LIST_MARK})\s*)?
    (?=(?:{PARTICLE}\ )*[^\W\d_a-z]|ibid)""",
    re.VERBOSE,
)
_ET_AL = re.compile(r"[^\d\"]{2,40}?\bet\.? ?al\b")
_STARTS_WITH_AUTHORS = re.compile(rf"{_ET_AL.pattern}|[^\d\"]{{2,30}}?[, ] ?[A-Z]{{1,3}}[.,]")
# Text that belongs to the reference before it: an erratum, a translation, editors and so on.
_CONTINUATION = re.compile(
    r"(?i)errat|corrig|correction|comment|reprint|transl|engl(?:ish|\.) tr|epub|published|in\b"
    r"|retriev|available|access|abstract|vol|pp?\b|no\b|doi|pmc?id|eds?\b|edited"
    r"|[^\d]{0,80}?[ ,(]\(?(?:eds?|editors?)\b"
)
_LOOKAHEAD_CHARACTERS = 400


def split_references(text: str) -> list[tuple[int, int]]:
    """Returns the character range of each reference in `text`, without what separates them.

    >>> split_references("Ito, Gene 1:2 (1999); and Roe et al., Cell 3:4 (2000)")
    [(0, 20), (26, 53)]
    """
    if _count_dates(text) < 2 and len(_LOCATORS(text)) < 2:
        return [(0, len(text))]
    ranges, start = [], 0
    for gap in _BOUNDARY.finditer(text):
        end = gap.end("end")
        if end - start > MAX_REFERENCE_LENGTH:
            break
        has_separator = bool(gap["number"] or re.search(r";|\n\s*\n|\band\b", gap["gap"]))
        if _is_boundary(
            text[start:end], text[gap.end() : gap.end() + _LOOKAHEAD_CHARACTERS], has_separator
        ):
            ranges.append((start, end))
            start = gap.end()
    return [*ranges, (start, len(text))]


def _is_boundary(before: str, after: str, has_separator: bool) -> bool:
    """Tells whether `before` is a whole reference and `after` opens another.

    An explicit separator, such as a semicolon or a list's number, lowers the evidence needed.
    """
    if not (_has_date_or_locator(before) and _has_date_or_locator(after)):
        return False
    if _CONTINUATION.match(after := clean(after)):
        return False
    first, kind = parse_reference(before)
    has_locator = bool(first.doi or (first.volume and first.first_page))
    is_cited = bool(first.authors or first.journal or kind == "patent" or len(before) < 20)
    if not (has_locator or (is_cited and (has_separator or first.journal))):
        return False
    if re.match(_CROSS_REFERENCE, after):
        return True
    opening = re.split(r"(?<=[\d)]);(?= ?[^\d ])", after, maxsplit=1)[0]
    second = parse_reference(opening).citation
    if second.journal and second.volume and second.first_page:
        has_names = bool(second.authors and _STARTS_WITH_AUTHORS.match(after))
        return (has_locator and bool(first.year or has_separator)) or (
            bool(second.authors) if has_separator else has_names and bool(first.year)
        )
    if has_separator:
        return bool(second.authors and _has_date_or_locator(opening)) or bool(_ET_AL.match(after))
    return has_locator and bool(_ET_AL.match(after) or (second.authors and second.title))


def _has_date_or_locator(text: str) -> bool:
    return bool(_count_dates(text) or _LOCATORS(text))


def _count_dates(text: str) -> int:
    """Counts the years, and the words such as `supra` that stand in for one."""
    may_have_cross_reference = "upra" in text or "nfra" in text or "bid" in text or "Id" in text
    return len(_YEARS(text)) + (len(_CROSS_REFERENCES(text)) if may_have_cross_reference else 0)
