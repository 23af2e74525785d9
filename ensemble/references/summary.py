"""Which patent cites which publication, and where."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ensemble.references.rows import Row

STATUSES = ("definite", "ambiguous", "not_found", "unparsed")
_SOURCES = ("text", "front_page")
_SHOWN = ("year", "journal", "volume", "first_page", "doi", "title")
_PUBLICATION_COUNTS = ("publications", "in_text", "on_front_page", "both")
CITATION_COLUMNS = {
    **dict.fromkeys(("doc", "match"), str),
    **dict.fromkeys(("in_text", "on_front_page", "both"), bool),
    "mentions": int,
    "first_author": str,
    **dict.fromkeys(_SHOWN, str),
    "year": int,
}
PATENT_COLUMNS = {"doc": str, **dict.fromkeys((*_PUBLICATION_COUNTS, "references", *STATUSES), int)}


@dataclass
class _Patent:
    statuses: Counter[str] = field(default_factory=Counter)
    mentions: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each definite match, how often each source gives it."""


@dataclass(frozen=True)
class Summary:
    patents: Mapping[str, _Patent]
    records: Mapping[str, Row]
    statuses: Mapping[str, Counter[str]]
    """By source."""
    outside_years: int

    @classmethod
    def of(cls, linked: Iterable[Row]) -> Self:
        patents: defaultdict[str, _Patent] = defaultdict(_Patent)
        statuses: dict[str, Counter[str]] = {source: Counter() for source in _SOURCES}
        records: dict[str, Row] = {}
        outside, awaits_twin = 0, False
        for row in linked:
            patent = patents[str(row.get("doc") or "")]
            if awaits_twin and row.get("joined"):  # Two fragments are one reference.
                awaits_twin = False
                continue
            awaits_twin = bool(row.get("joined"))
            if row.get("in_years") is False:
                outside += 1
                continue
            source = "front_page" if row.get("source") == "front_page" else "text"
            for counts in (patent.statuses, statuses[source]):
                counts[row["status"]] += 1
            if row["status"] == "definite":
                patent.mentions[match := str(row.get("match"))][source] += 1
                records.setdefault(match, row.get("record") or row)
        return cls(patents, records, statuses, outside)

    def citations(self) -> Iterator[Row]:
        for doc, patent in self.patents.items():
            for match, mentions in patent.mentions.items():
                record = self.records[match]
                yield {
                    "doc": doc,
                    "match": match,
                    **_places(mentions),
                    "mentions": mentions.total(),
                    "first_author": (record.get("authors") or [None])[0],
                    **{name: record.get(name) for name in _SHOWN},
                }

    def by_patent(self) -> Iterator[Row]:
        for doc, patent in self.patents.items():
            places = list(map(_places, patent.mentions.values()))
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


def _places(mentions: Counter[str]) -> dict[str, bool]:
    in_text, listed = (mentions[source] > 0 for source in _SOURCES)
    return {"in_text": in_text, "on_front_page": listed, "both": in_text and listed}


def overlaps(summaries: Mapping[str, Summary]) -> list[tuple[tuple[str, ...], int]]:
    """A Venn diagram: how many in-text citations each set of the files has, and no other file."""
    finders = defaultdict(list)
    for name, summary in summaries.items():
        for citation in summary.citations():
            if citation["in_text"]:
                finders[citation["doc"], citation["match"]].append(name)
    return Counter(map(tuple, finders.values())).most_common()
