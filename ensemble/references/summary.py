"""Counts which patent cites which publication, in its text and on its front page."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, get_args

from ensemble.common.errors import EnsembleError, suggest
from ensemble.common.results import Result, Table
from ensemble.references.folding import fold
from ensemble.references.rows import RECORD_FIELDS, LinkStatus, ReferenceRow, cited_in, from_table
from ensemble.storage.files import refuse_to_overwrite
from ensemble.storage.output import write_records

STATUSES = get_args(LinkStatus)
_SOURCES = ("text", "front_page")
_PUBLICATION_COUNTS = ("publications", "in_text", "on_front_page", "both")
_CITATION_COLUMNS = {
    **dict.fromkeys(("doc", "match"), str),
    **dict.fromkeys(("in_text", "on_front_page", "both"), bool),
    "mentions": int,
    "first_author": str,
    **dict.fromkeys(RECORD_FIELDS[1:], str),
    "year": int,
}
_PATENT_COLUMNS = {
    "doc": str,
    **dict.fromkeys((*_PUBLICATION_COUNTS, "references", *STATUSES), int),
}
_TOTALS = {
    "patents": "patents",
    "publications": "distinct publications",
    "citations": "citations (a patent and a publication)",
    "in_text": "  in the text",
    "on_front_page": "  on the front page",
    "both": "  in both",
    "outside_years": "references outside the years",
}


@dataclass
class _Patent:
    statuses: Counter[str] = field(default_factory=Counter)
    mentions: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each definite match, how often each source gives it."""
    front_page_works: set[object] = field(default_factory=set)
    """The deduplication key of each work on its front page."""


@dataclass(frozen=True)
class CitationCounts:
    """The citations in one set of linked rows."""

    patents: Mapping[str, _Patent]
    records: Mapping[str, ReferenceRow]
    statuses: Mapping[str, Counter[str]]
    """The number of references with each status, in the text and on front pages."""
    outside_years: int

    @classmethod
    def of(cls, linked: Iterable[ReferenceRow]) -> Self:
        patents: defaultdict[str, _Patent] = defaultdict(_Patent)
        statuses: dict[str, Counter[str]] = {source: Counter() for source in _SOURCES}
        records: dict[str, ReferenceRow] = {}
        outside, expects_second_half = 0, False
        for row in map(from_table, linked):
            patent = patents[str(row.get("doc") or "")]
            if expects_second_half and row.get("joined"):  # Two fragments are one reference.
                expects_second_half = False
                continue
            expects_second_half = bool(row.get("joined"))
            source = "front_page" if row.get("source") == "front_page" else "text"
            for cited in cited_in(row):
                if source == "front_page":  # The applicant and the examiner may both list a work.
                    if (work := _deduplication_key(cited)) in patent.front_page_works:
                        continue
                    patent.front_page_works.add(work)
                if cited.get("in_years") is False:
                    outside += 1
                    continue
                for counts in (patent.statuses, statuses[source]):
                    counts[cited["status"]] += 1
                if cited["status"] == "definite":
                    patent.mentions[match := str(cited.get("match"))][source] += 1
                    records.setdefault(match, cited.get("record") or cited)
        return cls(patents, records, statuses, outside)

    def citations(self) -> Iterator[dict[str, Any]]:
        for doc, patent in self.patents.items():
            for match, mentions in patent.mentions.items():
                record = self.records[match]
                yield {
                    "doc": doc,
                    "match": match,
                    **_locations(mentions),
                    "mentions": mentions.total(),
                    "first_author": (record.get("authors") or [None])[0],
                    **{name: record.get(name) for name in RECORD_FIELDS[1:]},
                }

    def by_patent(self) -> Iterator[dict[str, Any]]:
        for doc, patent in self.patents.items():
            places = list(map(_locations, patent.mentions.values()))
            yield {
                "doc": doc,
                "publications": len(places),
                **{name: sum(place[name] for place in places) for name in _PUBLICATION_COUNTS[1:]},
                "references": patent.statuses.total(),
                **{status: patent.statuses[status] for status in STATUSES},
            }

    def totals(self) -> dict[str, Any]:
        rows = list(self.by_patent())
        cited = {name: sum(row[name] for row in rows) for name in _PUBLICATION_COUNTS}
        return {
            "patents": len(rows),
            "publications": len(self.records),
            "citations": cited.pop("publications"),
            **cited,
            "outside_years": self.outside_years,
            "statuses": {s: {name: n[name] for name in STATUSES} for s, n in self.statuses.items()},
        }


def _locations(mentions: Counter[str]) -> dict[str, bool]:
    in_text, on_front_page = (mentions[source] > 0 for source in _SOURCES)
    return {"in_text": in_text, "on_front_page": on_front_page, "both": in_text and on_front_page}


def _deduplication_key(cited: ReferenceRow) -> object:
    place = [cited.get(name) for name in ("year", "volume", "first_page")]
    if cited["status"] == "definite":
        return str(cited.get("match"))
    if all(place):
        return str((cited.get("authors") or [""])[0]).casefold(), str(place)
    return (fold(str(cited.get("text") or "")) or object(),)


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """Which patent cites which publication, in one set of linked rows or in several."""

    files: Mapping[str, CitationCounts]
    inputs: Sequence[Path] = ()
    """The files that the rows came from, which `save` will not overwrite."""

    def __repr__(self) -> str:
        return f"<Summary of {', '.join(self.files)}>"

    def rows(self, by: str = "citation") -> Iterator[dict[str, Any]]:
        """Returns a dict for each patent and publication, or with `by="patent"` for each patent."""
        tables = {"citation": CitationCounts.citations, "patent": CitationCounts.by_patent}
        if by not in tables:
            raise EnsembleError(f"`by`: unknown table {by!r}", suggest(str(by), tables))
        return (
            {"file": name} | row if len(self.files) > 1 else row
            for name, each in self.files.items()
            for row in tables[by](each)
        )

    def save(self, path: str | os.PathLike[str], by: str = "citation") -> None:
        """Writes `rows(by)` in the format that the name ends in, as `References.save` does."""
        refuse_to_overwrite(Path(path), self.inputs)
        columns = _CITATION_COLUMNS if by == "citation" else _PATENT_COLUMNS
        first = {"file": str} if len(self.files) > 1 else {}
        write_records(self.rows(by), Path(path), {**first, **columns}, infer_columns=True)

    def to_json(self) -> dict[str, Any]:
        return {
            "files": [{"name": name, **each.totals()} for name, each in self.files.items()],
            "comparison": [{"files": list(names), "citations": n} for names, n in self._overlaps()],
        }

    def blocks(self) -> Iterator[Table | str]:
        totals = [each.totals() for each in self.files.values()]
        rows = [[label, *(each[key] for each in totals)] for key, label in _TOTALS.items()]
        for source, label in (("text", "in-text"), ("front_page", "front-page")):
            counts = [each["statuses"][source] for each in totals]
            rows += [[f"{label} references, {s}", *(c[s] for c in counts)] for s in STATUSES]
        yield Table(["", *self.files], rows)
        if shared := [(", ".join(names), count) for names, count in self._overlaps()]:
            yield ""
            yield Table(["found by just these", "in-text citations"], shared)

    def _overlaps(self) -> list[tuple[tuple[str, ...], int]]:
        """Counts the in-text citations that each set of the files has, and no other file."""
        files_by_citation = defaultdict(list)
        for name, each in self.files.items() if len(self.files) > 1 else ():
            for citation in each.citations():
                if citation["in_text"]:
                    files_by_citation[citation["doc"], citation["match"]].append(name)
        return Counter(map(tuple, files_by_citation.values())).most_common()
