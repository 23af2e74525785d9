"""Links `Name et al., 1997`, `supra` and `Id.` to the work that the same patent cites in full."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ensemble.references.index.keys import number_in
from ensemble.references.linking.matching import MOST_CANDIDATES_SHOWN, same_name
from ensemble.references.parsing.lists import split_references
from ensemble.references.parsing.reference import SAME_AS_BEFORE
from ensemble.references.publications.publication import Citation
from ensemble.references.rows import Row, cited_in

_LINK_FIELDS = ("match", "status", "record", "candidates", "in_years")
_ET_AL = re.compile(r"\bet\.? ?al\b")
_YEAR_AND_LETTER = re.compile(r"\b\d{4}[a-z]\b")


class _Full(NamedTuple):
    cited: Row
    citation: Citation
    """As the patent gives it."""
    record: Citation
    """As the index gives it, which is empty if it is not linked."""


def resolve_short_forms(rows: Iterable[Row]) -> None:
    """Changes linked rows in place. A row that names no `doc` is a patent to itself."""
    patents: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("doc") is not None:
            patents[str(row["doc"])] += cited_in(row)
        elif "also_cites" in row:
            _resolve(cited_in(row))
    for cited in patents.values():
        _resolve(cited)


def _resolve(references: list[Row]) -> None:
    full: list[_Full] | None = None
    for number, cited in enumerate(references):
        if cited["status"] in ("definite", "unparsed") or _is_full(cited):
            continue
        if cited.get("authors"):
            if full is None:
                full = [
                    _Full(other, Citation.of(other), Citation.of(other["record"] or {}))
                    for other in references
                    if _is_full(other)
                ]
            _link_by_name(cited, full)
        elif number and SAME_AS_BEFORE.fullmatch(_own_text(cited)):
            before = references[number - 1]
            if before["status"] != "unparsed" and before.get("source") != "front_page":
                _take_link(cited, before)


def _own_text(cited: Row) -> str:
    text = str(cited.get("text") or "")
    return text[: split_references(text)[0][1]] if "also_cites" in cited else text


def _is_full(cited: Row) -> bool:
    return any(map(cited.get, ("journal", "volume", "first_page", "doi", "title")))


def _link_by_name(cited: Row, full: list[_Full]) -> None:
    short, text = Citation.of(cited), _own_text(cited)
    fitting = [other for other in full if _fits(short, other)]
    # Where several fit, the letter of `1997a` or the number of authors may tell them apart.
    if lettered := _YEAR_AND_LETTER.search(text):
        fitting = [f for f in fitting if lettered[0] in _own_text(f.cited)] or fitting
    size = _size_of_team(cited, short)
    fitting = [f for f in fitting if _size_of_team(f.cited, f.citation) == size] or fitting
    linked = {f.cited["match"]: f for f in reversed(fitting) if f.cited["status"] == "definite"}
    rivals = [
        f
        for f in fitting
        if not f.cited["match"] and not any(_is_of(f, k) for k in linked.values())
    ]
    if (len(linked) == 1 and not rivals) or len(fitting) == 1:
        _take_link(cited, next(iter(linked.values()), fitting[0]).cited)
        if cited["match"]:
            cited["matched_fields"] = ("first_author", "year")[: 1 + bool(short.year)]
    elif linked:
        cited.update(status="ambiguous", candidates=tuple(sorted(linked))[:MOST_CANDIDATES_SHOWN])


def _fits(short: Citation, full: _Full) -> bool:
    years = {full.citation.year, full.record.year} - {None}
    if short.year and years and short.year not in years:
        return False
    lists = (authors for authors in (full.citation.authors, full.record.authors) if authors)
    return any(all(map(same_name, short.authors or (), authors)) for authors in lists)


def _size_of_team(cited: Row, citation: Citation) -> int:
    """Returns 1, 2, or 3 for as many authors as `et al.` stands for."""
    return 3 if _ET_AL.search(_own_text(cited)) else min(3, len(citation.authors or ()))


def _is_of(unlinked: _Full, linked: _Full) -> bool:
    """Tells whether a reference that was not linked is a poorer spelling of one that was."""
    one, other = unlinked.citation, linked.record
    pages = {number_in(citation.first_page) for citation in (one, other)} - {None}
    is_there = one.volume and one.volume == other.volume and one.year == other.year
    is_candidate = linked.cited["match"] in unlinked.cited["candidates"]
    return bool(is_there or is_candidate) and len(pages) < 2


def _take_link(cited: Row, full: Row) -> None:
    cited.update({name: full[name] for name in _LINK_FIELDS if name in full})
    cited["full_reference"] = full.get("full_reference") or _own_text(full)
