"""Finds each reference's candidates by joining a whole batch to the index, and judges them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ensemble.core.arrays import in_chunks
from ensemble.references import schema
from ensemble.references.database import Connection, connected, stage
from ensemble.references.indexing import publication_in
from ensemble.references.journals import Journals
from ensemble.references.keys import Keys
from ensemble.references.matching import Link, decide
from ensemble.references.parsing import Reference
from ensemble.references.publications import Citation, Publication
from ensemble.references.rows import Row, with_fields

_ROWS_AT_ONCE = 50_000
_MOST_CANDIDATES_A_KEY = 200
_RECORD_FIELDS = ("authors", "year", "journal", "volume", "first_page", "doi", "title")
# The broader keys would only bring records that a page or a volume contradicts.
_ONLY_WITHOUT = {"by_author_year_volume": "page_key", "by_author_year_journal": "volume_key"}


def link_rows(rows: Iterable[Row], index: Path, years: range | None = None) -> Iterator[Row]:
    with connected(index, read_only=True) as connection:
        journals = Journals(connection.execute("FROM journals").fetchall())
        for batch in in_chunks(with_fields(rows, again=False), _ROWS_AT_ONCE):
            links = _link([reference for _, reference in batch], connection, journals)
            for (row, reference), link in zip(batch, links, strict=True):
                row.pop("in_years", None)
                if years:
                    year = reference.citation.year or (link.fit and link.fit.record.citation.year)
                    row["in_years"] = year in years if year else None
                    link = Link("not_found") if row["in_years"] is False else link
                yield row | _fields(link)


def _fields(link: Link) -> Row:
    record = link.fit and link.fit.record
    return {
        "match": record and record.id,
        "status": link.status,
        "matched_fields": link.fit.agreeing if link.fit else (),
        "record": record and {name: getattr(record.citation, name) for name in _RECORD_FIELDS},
        "candidates": link.candidates,
    }


def _link(
    references: Sequence[Reference], connection: Connection, journals: Journals
) -> Iterator[Link]:
    cited = {n: r.citation for n, r in enumerate(references) if r.kind == "publication"}
    asked = [row for n, citation in cited.items() for row in _questions(n, citation, journals)]
    candidates = _candidates(asked, connection) if asked else {}
    for number in range(len(references)):
        if number in candidates:
            yield decide(cited[number], candidates[number], journals)
        else:
            yield Link("not_found" if number in cited else "unparsed")


def _questions(number: int, cited: Citation, journals: Journals) -> Iterator[tuple[object, ...]]:
    """A row of keys for each title that the reference's journal is listed under."""
    titles = journals.titles(cited.journal)[1:] if cited.journal else []
    for keys in {Keys.of(cited), *(Keys.of(cited._replace(journal=title)) for title in titles)}:
        yield (number, cited.doi, cited.year, *keys)


def _candidates(
    questions: Sequence[Sequence[object]], connection: Connection
) -> dict[int, list[Publication]]:
    columns = {name: schema.RECORD[name] for name in ("doi", "year", *Keys._fields)}
    stage(connection, {"reference": "INTEGER", **columns}, questions)
    joins = (
        f"""(SELECT reference, n FROM records JOIN (
            SELECT reference, {schema.key(fields)} AS {name} FROM staged
            WHERE {_ONLY_WITHOUT.get(name, "NULL")} IS NULL
        ) USING ({name})
        QUALIFY count(*) OVER (PARTITION BY reference) <= {_MOST_CANDIDATES_A_KEY})"""
        for name, fields in schema.SEARCH_KEYS.items()
    )
    connection.execute(f"CREATE OR REPLACE TEMP TABLE pairs AS {' UNION '.join(joins)}")
    found = connection.execute(
        "SELECT n, details, work FROM records SEMI JOIN pairs USING (n) LEFT JOIN merged USING (n)"
    )
    records = {n: publication_in(details, work) for n, details, work in found.fetchall()}
    candidates = defaultdict(list)
    for reference, n in connection.execute("FROM pairs ORDER BY n").fetchall():
        candidates[reference].append(records[n])
    return candidates
