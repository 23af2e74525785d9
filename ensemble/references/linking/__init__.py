"""Finds each reference's candidates by joining a whole batch to the index, and judges them."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ensemble.common import machine
from ensemble.common.errors import warn
from ensemble.common.workers import map_in_order
from ensemble.references.index import schema
from ensemble.references.index.database import Connection, connected, single, stage
from ensemble.references.index.keys import Keys
from ensemble.references.linking.journals import Journals
from ensemble.references.linking.matching import MOST_CANDIDATES_SHOWN, Link, decide
from ensemble.references.linking.short_forms import resolve_short_forms
from ensemble.references.parsing.rows import parse_rows
from ensemble.references.parsing.words import has_journal_word
from ensemble.references.publications.publication import Citation, Publication
from ensemble.references.rows import Row, cited_in

_FEWEST_ROWS, _MOST_ROWS = 4_000, 50_000
_RECORDS_A_ROW = 100  # Each batch scans the index, so a large index is worth large batches.
_ROWS_A_WINDOW = 10_000  # Short forms are resolved within a window, whatever the batches are.
_MEMORY_A_JOB = "512MB"
_MOST_CANDIDATES_A_KEY = 200
# These broad keys bring records that the reference's page or volume contradicts, if it has one.
_SPARE_IF = {"by_author_year_volume": "page_key", "by_author_year_journal": "volume_key"}


def link_rows(
    rows: Iterable[Row], index: Path, years: range | None, jobs: int, again: bool
) -> Iterator[Row]:
    with connected(index, read_only=True) as connection:
        records = single(connection, "SELECT count(*) FROM records")
        if schema.is_unfinished(connection):
            warn(f"{index}: its build was stopped, so links may be missed; run that build again")
    size = min(max(records // _RECORDS_A_ROW, _FEWEST_ROWS), _MOST_ROWS)
    batches = map_in_order(_Linker(index, years, again), _whole_patents(rows, size), jobs)
    for window in _whole_patents(itertools.chain.from_iterable(batches), _ROWS_A_WINDOW):
        resolve_short_forms(window)
        yield from window


def _whole_patents(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    """Yields batches of about `size` rows, which end between patents where they can."""
    batch: list[Row] = []
    for row in rows:
        if len(batch) >= size:
            doc = row.get("doc")
            if doc is None or doc != batch[-1].get("doc") or len(batch) >= 2 * size:
                yield batch
                batch = []
        batch.append(row)
    if batch:
        yield batch


@dataclass
class _Linker:
    index: Path
    years: range | None
    again: bool
    journals: Journals | None = None

    def __call__(self, rows: list[Row]) -> list[Row]:
        parsed = list(parse_rows(rows, again=self.again))
        pairs = [pair for row, found in parsed for pair in zip(cited_in(row), found, strict=True)]
        citations = dict.fromkeys(r.citation for _, r in pairs if r.kind == "publication")
        with connected(self.index, True, _MEMORY_A_JOB, machine.threads()) as connection:
            if self.journals is None:
                self.journals = Journals(connection.execute("FROM journals").fetchall())
            links = _link(list(citations), connection, self.journals)
        for cited, (citation, kind) in pairs:
            self._add(
                links[citation] if kind == "publication" else Link("unparsed"), citation, cited
            )
        return rows

    def _add(self, link: Link, citation: Citation, cited: Row) -> None:
        for earlier in ("in_years", "full_reference"):
            cited.pop(earlier, None)
        if self.years:
            year = citation.year or (link.fit and link.fit.record.citation.year)
            cited["in_years"] = year in self.years if year else None
            link = Link("not_found") if cited["in_years"] is False else link
        record = link.fit and link.fit.record
        cited["match"] = record and record.id
        cited["status"] = link.status
        cited["matched_fields"] = link.fit.agreeing if link.fit else ()
        cited["record"] = record and _main_fields(record.citation)
        cited["candidates"] = link.candidates


def _main_fields(citation: Citation) -> Row:
    authors, year, journal, volume, _, first_page, _, doi, title = citation
    place = {"journal": journal, "volume": volume, "first_page": first_page}
    return {"authors": authors, "year": year, **place, "doi": doi, "title": title}


class _Found(NamedTuple):
    """The numbers of a reference's candidates."""

    likely: list[int]
    spare: list[int]
    """Those that could be right only if its first page is wrong."""
    crowd: list[int]
    """A few of those that share a key with too many others to be judged."""


def _link(
    citations: Sequence[Citation], connection: Connection, journals: Journals
) -> dict[Citation, Link]:
    others = {citation: other for citation in citations if (other := _with_an_author(citation))}
    asked = list(dict.fromkeys([*citations, *others.values()]))
    found = _candidates(asked, connection, journals)
    record = _records(connection)
    links = dict.fromkeys(asked, Link("not_found"))
    for number, (likely, spare, crowd) in found:
        cited = asked[number]
        link = decide(cited, map(record, likely), journals)
        is_in_doubt = link.fit and "last_page" in link.fit.differing
        if (link.status == "not_found" or is_in_doubt) and spare:
            link = decide(cited, map(record, sorted({*likely, *spare})), journals)
        if link.status == "not_found" and crowd:
            link = Link("ambiguous", None, tuple(dict.fromkeys(record(n).id for n in crowd)))
        links[cited] = link
    for citation, other in others.items():
        if links[citation].status == "not_found" and links[other].status == "definite":
            links[citation] = links[other]
    return links


def _with_an_author(cited: Citation) -> Citation | None:
    """Returns another reading of `Okada Brain Research 12:34`, where no comma ends the name."""
    name, _, journal = (cited.journal or "").partition(" ")
    if cited.authors or not journal or has_journal_word(name):
        return None
    return cited._replace(authors=(name,), journal=journal)


def _questions(number: int, cited: Citation, journals: Journals) -> Iterator[tuple[object, ...]]:
    """Yields a row of keys for each title that the reference's journal is listed under."""
    titles = journals.titles(cited.journal)[1:] if cited.journal else []
    for keys in {Keys.of(cited), *(Keys.of(cited._replace(journal=title)) for title in titles)}:
        yield (number, bool(cited.last_page), cited.doi, cited.year, *keys)


def _candidates(
    citations: Sequence[Citation], connection: Connection, journals: Journals
) -> list[tuple[int, _Found]]:
    """Fills the table `found`. Records are counted by key, so that a crowd costs little."""
    columns = {name: schema.RECORD[name] for name in ("doi", "year", *Keys._fields)}
    questions = [row for n, cited in enumerate(citations) for row in _questions(n, cited, journals)]
    stage(connection, {"reference": "INTEGER", "has_last_page": "BOOLEAN", **columns}, questions)
    searches = (
        f"""(WITH asked AS MATERIALIZED (
            SELECT reference, {schema.key(fields)} AS {name},
                {_SPARE_IF.get(name, "NULL")} IS NOT NULL AS is_spare
            FROM staged WHERE {name} IS NOT NULL
            AND (NOT is_spare OR (has_last_page AND {"volume_key" in fields}))
        ) SELECT reference, is_spare, is_crowd, ns FROM asked JOIN (
            SELECT {name}, count(*) > {_MOST_CANDIDATES_A_KEY} AS is_crowd,
                list_sort(list(n))[:if(is_crowd, {MOST_CANDIDATES_SHOWN}, count(*))] AS ns
            FROM records SEMI JOIN asked USING ({name}) GROUP BY {name}
        ) USING ({name}) WHERE NOT (is_spare AND is_crowd))"""
        for name, fields in schema.SEARCH_KEYS.items()
    )
    connection.execute(f"CREATE OR REPLACE TEMP TABLE found AS {' UNION ALL '.join(searches)}")
    lists = (
        f"list_sort(list_distinct(flatten(coalesce(list(ns) FILTER ({which}), []))))"
        for which in ("NOT (is_spare OR is_crowd)", "is_spare", "is_crowd")
    )
    rows = connection.execute(f"SELECT reference, {', '.join(lists)} FROM found GROUP BY reference")
    return [(number, _Found(*numbers)) for number, *numbers in rows.fetchall()]


def _records(connection: Connection) -> Callable[[int], Publication]:
    """Fetches the records in `found`, and returns what decodes one when it is first wanted."""
    rows = connection.execute(
        "SELECT n, details, work FROM records SEMI JOIN (SELECT unnest(ns) AS n FROM found) "
        "USING (n) LEFT JOIN merged USING (n)"
    )
    stored = {n: (details, work) for n, details, work in rows.fetchall()}
    return functools.cache(lambda n: schema.publication_in(*stored[n]))
