"""Links references to an index's records: blocking finds candidates, and `matching` judges them.

Blocking is a SQL join of a whole batch of references to the index, on each of the blocking keys.
"""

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
from ensemble.references.index.database import Connection, connected, query_int, stage
from ensemble.references.index.keys import KeyFields
from ensemble.references.linking.journals import JournalMatcher
from ensemble.references.linking.matching import MAX_CANDIDATES_LISTED, Link, classify
from ensemble.references.linking.short_forms import resolve_short_forms
from ensemble.references.parsing.reference import Reviser
from ensemble.references.parsing.rows import load_reviser, parse_rows
from ensemble.references.parsing.words import has_journal_word
from ensemble.references.publications.publication import Citation, Publication
from ensemble.references.rows import RECORD_FIELDS, ReferenceRow, cited_in

_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 4_000, 50_000
_RECORDS_PER_BATCH_ROW = 100  # Each batch scans the index, so batches grow with it.
_WINDOW_SIZE = 10_000  # Short forms are resolved within this many rows, at any batch size.
_MEMORY_PER_JOB = "512MB"
_MAX_BLOCK_SIZE = 200
# If a reference has the field named here, the broad key only adds records that conflict on that
# field. They are then fallback candidates, compared only if the others give no clean match.
_FALLBACK_KEYS = {"by_author_year_volume": "page_key", "by_author_year_journal": "volume_key"}


def link_rows(
    rows: Iterable[ReferenceRow],
    index: Path,
    years: range | None,
    jobs: int,
    reparse: bool,
    model: Path | None,
) -> Iterator[ReferenceRow]:
    """Yields the rows in order, with their links. `reparse` ignores fields that they have."""
    with connected(index, read_only=True) as connection:
        records = query_int(connection, "SELECT count(*) FROM records")
        if schema.is_unfinished(connection):
            warn(f"{index}: its build was stopped, so links may be missed; run that build again")
    size = min(max(records // _RECORDS_PER_BATCH_ROW, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
    linker = _Linker(index, years, reparse, model)
    batches = map_in_order(linker, _batches_by_patent(rows, size), jobs)
    for window in _batches_by_patent(itertools.chain.from_iterable(batches), _WINDOW_SIZE):
        resolve_short_forms(window)
        yield from window


def _batches_by_patent(rows: Iterable[ReferenceRow], size: int) -> Iterator[list[ReferenceRow]]:
    """Yields batches of about `size` rows, which end between patents where they can."""
    batch: list[ReferenceRow] = []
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
    """Parses and links one batch, in a worker process."""

    index: Path
    years: range | None
    reparse: bool
    model: Path | None
    journals: JournalMatcher | None = None

    @functools.cached_property
    def revise(self) -> Reviser | None:
        """The model is loaded in each worker, since it cannot be pickled."""
        return load_reviser(self.model)

    def __call__(self, rows: list[ReferenceRow]) -> list[ReferenceRow]:
        parsed = list(parse_rows(rows, self.revise, reparse=self.reparse))
        pairs = [pair for row, found in parsed for pair in zip(cited_in(row), found, strict=True)]
        citations = dict.fromkeys(r.citation for _, r in pairs if r.kind == "publication")
        with connected(self.index, True, _MEMORY_PER_JOB, machine.threads()) as connection:
            if self.journals is None:
                self.journals = JournalMatcher(connection.execute("FROM journals").fetchall())
            links = _link(list(citations), connection, self.journals)
        for cited, (citation, kind) in pairs:
            link = links[citation] if kind == "publication" else Link("unparsed")
            self._write_link(link, citation, cited)
        return rows

    def _write_link(self, link: Link, citation: Citation, cited: ReferenceRow) -> None:
        for earlier in ("in_years", "full_reference"):
            cited.pop(earlier, None)
        if self.years:
            year = citation.year or (link.match and link.match.record.citation.year)
            cited["in_years"] = year in self.years if year else None
            link = Link("not_found") if cited["in_years"] is False else link
        cited.update(match=None, status=link.status, matched_fields=(), record=None)
        cited["candidates"] = link.candidate_ids
        if link.match:
            record = link.match.record
            fields = {name: getattr(record.citation, name) for name in RECORD_FIELDS}
            cited.update(match=record.id, matched_fields=link.match.agreeing, record=fields)


class _CandidateNumbers(NamedTuple):
    """The record numbers (`n` in the index) that blocking finds for one reference."""

    primary: list[int]
    fallback: list[int]
    """From `_FALLBACK_KEYS`: these could match only if the cited first page is wrong."""
    oversized: list[int]
    """A sample from blocks of over `_MAX_BLOCK_SIZE` records, which are not compared."""


def _link(
    citations: Sequence[Citation], connection: Connection, journals: JournalMatcher
) -> dict[Citation, Link]:
    alternatives = {c: other for c in citations if (other := _first_word_as_author(c))}
    queries = list(dict.fromkeys([*citations, *alternatives.values()]))
    found = _find_candidates(queries, connection, journals)
    record = _record_loader(connection)
    links = dict.fromkeys(queries, Link("not_found"))
    for number, (primary, fallback, oversized) in found:
        cited = queries[number]
        link = classify(cited, map(record, primary), journals)
        last_page_conflicts = link.match and "last_page" in link.match.conflicting
        if (link.status == "not_found" or last_page_conflicts) and fallback:
            link = classify(cited, map(record, sorted({*primary, *fallback})), journals)
        if link.status == "not_found" and oversized:
            link = Link("ambiguous", None, tuple(dict.fromkeys(record(n).id for n in oversized)))
        links[cited] = link
    for citation, other in alternatives.items():
        if links[citation].status == "not_found" and links[other].status == "definite":
            links[citation] = links[other]
    return links


def _first_word_as_author(cited: Citation) -> Citation | None:
    """Returns another reading of `Okada Brain Research 12:34`, where no comma ends the name."""
    name, _, journal = (cited.journal or "").partition(" ")
    if cited.authors or not journal or has_journal_word(name):
        return None
    return cited._replace(authors=(name,), journal=journal)


def _key_rows(
    number: int, cited: Citation, journals: JournalMatcher
) -> Iterator[tuple[object, ...]]:
    """Yields the key fields of a reference, and again for each listed title of its journal."""
    titles = journals.titles(cited.journal)[1:] if cited.journal else []
    variants = [cited, *(cited._replace(journal=title) for title in titles)]
    for keys in set(map(KeyFields.of, variants)):
        yield (number, bool(cited.last_page), cited.doi, cited.year, *keys)


def _find_candidates(
    citations: Sequence[Citation], connection: Connection, journals: JournalMatcher
) -> list[tuple[int, _CandidateNumbers]]:
    """Runs the blocking join, and leaves its result in the temporary table `found`."""
    columns = {name: schema.RECORD[name] for name in ("doi", "year", *KeyFields._fields)}
    key_rows = [row for n, cited in enumerate(citations) for row in _key_rows(n, cited, journals)]
    stage(connection, {"reference": "INTEGER", "has_last_page": "BOOLEAN", **columns}, key_rows)
    searches = (
        f"""(WITH queries AS MATERIALIZED (
            SELECT reference, {schema.key(fields)} AS {name},
                {_FALLBACK_KEYS.get(name, "NULL")} IS NOT NULL AS is_fallback
            FROM staged WHERE {name} IS NOT NULL
            AND (NOT is_fallback OR (has_last_page AND {"volume_key" in fields}))
        ) SELECT reference, is_fallback, is_oversized, ns FROM queries JOIN (
            SELECT {name}, count(*) > {_MAX_BLOCK_SIZE} AS is_oversized,
                list_sort(list(n))[:if(is_oversized, {MAX_CANDIDATES_LISTED}, count(*))] AS ns
            FROM records SEMI JOIN queries USING ({name}) GROUP BY {name}
        ) USING ({name}) WHERE NOT (is_fallback AND is_oversized))"""
        for name, fields in schema.BLOCKING_KEYS.items()
    )
    connection.execute(f"CREATE OR REPLACE TEMP TABLE found AS {' UNION ALL '.join(searches)}")
    lists = (
        f"list_sort(list_distinct(flatten(coalesce(list(ns) FILTER ({which}), []))))"
        for which in ("NOT (is_fallback OR is_oversized)", "is_fallback", "is_oversized")
    )
    rows = connection.execute(f"SELECT reference, {', '.join(lists)} FROM found GROUP BY reference")
    return [(number, _CandidateNumbers(*numbers)) for number, *numbers in rows.fetchall()]


def _record_loader(connection: Connection) -> Callable[[int], Publication]:
    """Fetches the records in `found`. Returns a function that decodes one, by number, on demand."""
    rows = connection.execute(
        "SELECT n, details, work FROM records SEMI JOIN (SELECT unnest(ns) AS n FROM found) "
        "USING (n) LEFT JOIN merged USING (n)"
    )
    stored = {n: (details, work) for n, details, work in rows.fetchall()}
    return functools.cache(lambda n: schema.publication_in(*stored[n]))
