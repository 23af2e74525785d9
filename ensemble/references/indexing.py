"""Builds an index of publications, or adds to one, whole or not at all.

Every source's record of a work is kept, since each may have a field that the others lack.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensemble.core.arrays import in_chunks
from ensemble.references import schema
from ensemble.references.database import Connection, connected, single, stage
from ensemble.references.keys import Keys
from ensemble.references.publications import Citation, Publication
from ensemble.storage.files import replacing

_ROWS_AT_ONCE = 20_000
_AUTHORS_KEPT = 10


class Contents(NamedTuple):
    added: int
    records: int
    works: int
    journal_abbreviations: int


def build_index(
    path: Path, publications: Iterable[Publication], journals: Iterable[tuple[str, str]] = ()
) -> Contents:
    with changing(path) as connection:
        before = single(connection, "SELECT count(*) FROM records")
        for chunk in in_chunks(publications, _ROWS_AT_ONCE):
            stage(connection, schema.RECORD, list(map(_row, chunk)))
            add_staged(connection)
        for names in in_chunks(journals, _ROWS_AT_ONCE):
            stage(connection, {"title": "VARCHAR", "abbreviation": "VARCHAR"}, names)
            connection.execute("INSERT INTO journals FROM staged EXCEPT FROM journals")
        _drop_repeats(connection)
        _merge(connection)
        records, merged, abbreviations = (
            single(connection, f"SELECT count(*) FROM {table}")
            for table in ("records", "merged", "journals")
        )
    return Contents(records - before, records, records - merged, abbreviations)


@contextmanager
def changing(path: Path) -> Iterator[Connection]:
    with ExitStack() as stack:
        new = not path.exists() or (path.is_file() and not path.stat().st_size)
        file = stack.enter_context(replacing(path)) if new else path
        connection = stack.enter_context(connected(file, new=new))
        connection.begin()
        if new:
            connection.execute(schema.TABLES)
        yield connection
        connection.commit()


def add_staged(connection: Connection) -> None:
    last = single(connection, "SELECT coalesce(max(n), -1) FROM records")
    keys = ", ".join(map(schema.key, schema.STORED_KEYS.values()))
    connection.execute(
        f"INSERT INTO records SELECT {last} + row_number() OVER (), id, details, {keys} FROM staged"
    )


def publication_in(details: str, work: str | None) -> Publication:
    """Under the id of the work that it was merged into, if it was."""
    id, abbreviation, pmid, authors, *fields = json.loads(details)
    return Publication(
        work or id, Citation(authors and tuple(authors), *fields), abbreviation, pmid
    )


def _row(publication: Publication) -> tuple[object, ...]:
    id, citation, abbreviation, pmid = publication
    authors = citation.authors and citation.authors[:_AUTHORS_KEPT]
    details = json.dumps([id, abbreviation, pmid, authors, *citation[1:]], separators=(",", ":"))
    return (id, pmid, citation.doi, citation.year, *Keys.of(citation), details)


def _drop_repeats(connection: Connection) -> None:
    repeats = schema.SAME_WORKS.format(key="content", condition="true")
    connection.execute(f"DELETE FROM records WHERE n IN (SELECT n FROM ({repeats}))")


def _merge(connection: Connection) -> None:
    """Records joined by any chain of shared keys are one work, named by its first record."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = (schema.SAME_WORKS.format(key=k, condition=c) for k, c in schema.MERGING_KEYS.items())
    edges = connection.execute(" UNION ALL ".join(pairs)).fetchnumpy()
    connection.execute("DELETE FROM merged")
    if not len(edges["n"]):
        return
    numbers, ends = np.unique(np.append(edges["n"], edges["first"]), return_inverse=True)
    links = (np.ones(len(ends) // 2, dtype=bool), tuple(ends.reshape(2, -1)))
    groups = connected_components(coo_array(links, (len(numbers),) * 2), directed=False)[1]
    firsts = numbers[np.unique(groups, return_index=True)[1]][groups]
    connection.register("joined", {"n": numbers, "first": firsts})
    connection.execute(
        "INSERT INTO merged SELECT joined.n, id FROM joined JOIN records ON records.n = first "
        "WHERE joined.n <> first"
    )
