"""Links `Name et al., 1997`, `supra` and `Id.` to the work that the same patent cites in full."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ensemble.references.folding import number_in
from ensemble.references.linking.matching import MAX_CANDIDATES_LISTED, same_name
from ensemble.references.parsing.lists import split_references
from ensemble.references.parsing.reference import IBID
from ensemble.references.publications.publication import Citation
from ensemble.references.rows import ReferenceRow, cited_in

_LINK_FIELDS = ("match", "status", "record", "candidates", "in_years")
_ET_AL = re.compile(r"\bet\.? ?al\b")
_YEAR_AND_LETTER = re.compile(r"\b\d{4}[a-z]\b")


class _FullReference(NamedTuple):
    cited: ReferenceRow
    citation: Citation
    """The fields parsed from the patent."""
    record: Citation
    """The fields of the linked record. They are all None if there is no link."""


def resolve_short_forms(rows: Iterable[ReferenceRow]) -> None:
    """Changes linked rows in place. A row with no `doc` is resolved only against itself."""
    patents: defaultdict[str, list[ReferenceRow]] = defaultdict(list)
    for row in rows:
        if row.get("doc") is not None:
            patents[str(row["doc"])] += cited_in(row)
        elif "also_cites" in row:
            _resolve(cited_in(row))
    for cited in patents.values():
        _resolve(cited)


def _resolve(references: list[ReferenceRow]) -> None:
    full: list[_FullReference] | None = None
    for number, cited in enumerate(references):
        if cited["status"] in ("definite", "unparsed") or _is_full(cited):
            continue
        if cited.get("authors"):
            if full is None:
                full = [
                    _FullReference(other, Citation.of(other), Citation.of(other["record"] or {}))
                    for other in references
                    if _is_full(other)
                ]
            _link_by_name(cited, full)
        elif number and IBID.fullmatch(_own_text(cited)):
            before = references[number - 1]
            if before["status"] != "unparsed" and before.get("source") != "front_page":
                _copy_link(cited, before)


def _own_text(cited: ReferenceRow) -> str:
    """Returns the text of this reference alone, without those in `also_cites`."""
    text = str(cited.get("text") or "")
    return text[: split_references(text)[0][1]] if "also_cites" in cited else text


def _is_full(cited: ReferenceRow) -> bool:
    return any(map(cited.get, ("journal", "volume", "first_page", "doi", "title")))


def _link_by_name(cited: ReferenceRow, full: list[_FullReference]) -> None:
    short, text = Citation.of(cited), _own_text(cited)
    compatible = [other for other in full if _is_compatible(short, other)]
    # Where several fit, the letter of `1997a` or the number of authors may tell them apart.
    if lettered := _YEAR_AND_LETTER.search(text):
        compatible = [f for f in compatible if lettered[0] in _own_text(f.cited)] or compatible
    size = _author_count(cited, short)
    compatible = [f for f in compatible if _author_count(f.cited, f.citation) == size] or compatible
    linked = {f.cited["match"]: f for f in reversed(compatible) if f.cited["status"] == "definite"}
    rivals = [
        f
        for f in compatible
        if not f.cited["match"] and not any(_is_same_work(f, k) for k in linked.values())
    ]
    if (len(linked) == 1 and not rivals) or len(compatible) == 1:
        _copy_link(cited, next(iter(linked.values()), compatible[0]).cited)
        if cited["match"]:
            cited["matched_fields"] = ("first_author", "year") if short.year else ("first_author",)
    elif linked:
        cited.update(status="ambiguous", candidates=tuple(sorted(linked))[:MAX_CANDIDATES_LISTED])


def _is_compatible(short: Citation, full: _FullReference) -> bool:
    years = {full.citation.year, full.record.year} - {None}
    if short.year and years and short.year not in years:
        return False
    lists = (authors for authors in (full.citation.authors, full.record.authors) if authors)
    return any(all(map(same_name, short.authors or (), authors)) for authors in lists)


def _author_count(cited: ReferenceRow, citation: Citation) -> int:
    """Returns the number of authors, capped at 3. `et al.` counts as 3."""
    return 3 if _ET_AL.search(_own_text(cited)) else min(3, len(citation.authors or ()))


def _is_same_work(unlinked: _FullReference, linked: _FullReference) -> bool:
    """True if an unlinked reference seems to cite the same work as a linked one."""
    one, other = unlinked.citation, linked.record
    pages = {number_in(citation.first_page) for citation in (one, other)} - {None}
    same_volume = one.volume and one.volume == other.volume and one.year == other.year
    is_candidate = linked.cited["match"] in unlinked.cited["candidates"]
    return bool(same_volume or is_candidate) and len(pages) < 2


def _copy_link(cited: ReferenceRow, full: ReferenceRow) -> None:
    cited.update({name: full[name] for name in _LINK_FIELDS if name in full})
    cited["full_reference"] = full.get("full_reference") or _own_text(full)
