"""Where one reference ends and the next begins, in a string that holds several."""

import re

from ensemble.references.parsing.cleaning import clean
from ensemble.references.parsing.numbers import YEAR
from ensemble.references.parsing.reference import MOST_CHARACTERS, parse_reference
from ensemble.references.publications.publication import PARTICLE

_POINTER = r"\b(?:supra|infra|[Ii]bid|Id(?=\s?\.))\b"
_YEARS = re.compile(rf"[12]\d\d\d(?<={YEAR})(?<!\d{{5}})(?!\d)").findall
_POINTERS = re.compile(_POINTER).findall
_PLACES = re.compile(
    r"[:,.](?:(?:(?<=\d:)|(?<=\d[) ]:)|(?<=\d\) :)) ?[A-Za-z]?\d"
    r"|(?:(?<=\d,)|(?<=\d\s,))\s\d+ ?[-–] ?\d|(?<=\b10\.)\d{4,9}/)"
).findall
_LIST_MARK = r"""\[\ ?\d{1,3}\ ?\] | \(\ ?(?:\d{1,3}|[a-z])\ ?\) | [a-z]\) | [•*] | (?<=\n)-
    | (?:(?<=[.;)]\s)|(?<=\n))\d{1,3}\ ?[.)]"""
_GAP = re.compile(
    rf"""(?P<end>(?:\d[a-z]?|[)\]]|{_POINTER})(?:\ ?[.)\]"”])* | \S(?=\ ?;|[^\S\n]*\n))
    (?P<gap>(?:\s*[;,]\s*|\s+) (?:(?:and|or|[Ss]ee|also|in|by|e\.\ ?g\ ?\.|cf\ ?\.)[\s,]+|&\s)*)
    (?P<number>(?:{_LIST_MARK})\s*)?
    (?=(?:{PARTICLE}\ )*[^\W\d_a-z]|ibid)""",
    re.VERBOSE,
)
_ET_AL = re.compile(r"[^\d\"]{2,40}?\bet\.? ?al\b")
_SURELY_NAMES = re.compile(rf"{_ET_AL.pattern}|[^\d\"]{{2,30}}?[, ] ?[A-Z]{{1,3}}[.,]")
_NO_NEW_WORK = re.compile(
    r"(?i)errat|corrig|correction|comment|reprint|transl|engl(?:ish|\.) tr|epub|published|in\b"
    r"|retriev|available|access|abstract|vol|pp?\b|no\b|doi|pmc?id|eds?\b|edited"
    r"|[^\d]{0,80}?[ ,(]\(?(?:eds?|editors?)\b"
)
_OPENING = 400


def split_references(text: str) -> list[tuple[int, int]]:
    """Returns the character range of each reference in `text`, without what separates them.

    >>> split_references("Ito, Gene 1:2 (1999); and Roe et al., Cell 3:4 (2000)")
    [(0, 20), (26, 53)]
    """
    if _dates(text) < 2 and len(_PLACES(text)) < 2:
        return [(0, len(text))]
    ranges, start = [], 0
    for gap in _GAP.finditer(text):
        end = gap.end("end")
        if end - start > MOST_CHARACTERS:
            break
        is_marked = bool(gap["number"] or re.search(r";|\n\s*\n|\band\b", gap["gap"]))
        if _are_apart(text[start:end], text[gap.end() : gap.end() + _OPENING], is_marked):
            ranges.append((start, end))
            start = gap.end()
    return [*ranges, (start, len(text))]


def _are_apart(before: str, after: str, is_marked: bool) -> bool:
    """Tells whether `before` is a whole reference and `after` opens another.

    After a mark such as a semicolon, less is asked of either side.
    """
    if not (_is_located(before) and _is_located(after)):
        return False
    if _NO_NEW_WORK.match(after := clean(after)):
        return False
    first, kind = parse_reference(before)
    is_placed = bool(first.doi or (first.volume and first.first_page))
    is_cited = bool(first.authors or first.journal or kind == "patent" or len(before) < 20)
    if not (is_placed or (is_cited and (is_marked or first.journal))):
        return False
    if re.match(_POINTER, after):
        return True
    opening = re.split(r"(?<=[\d)]);(?= ?[^\d ])", after, maxsplit=1)[0]
    second = parse_reference(opening).citation
    if second.journal and second.volume and second.first_page:
        has_names = bool(second.authors and _SURELY_NAMES.match(after))
        return (is_placed and bool(first.year or is_marked)) or (
            bool(second.authors) if is_marked else has_names and bool(first.year)
        )
    if is_marked:
        return bool(second.authors and _is_located(opening)) or bool(_ET_AL.match(after))
    return is_placed and bool(_ET_AL.match(after) or (second.authors and second.title))


def _is_located(text: str) -> bool:
    return bool(_dates(text) or _PLACES(text))


def _dates(text: str) -> int:
    """Counts the years, and the words such as `supra` that stand in for one."""
    may_point = "upra" in text or "nfra" in text or "bid" in text or "Id" in text
    return len(_YEARS(text)) + (len(_POINTERS(text)) if may_point else 0)
