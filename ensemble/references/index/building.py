"""Builds an index of publications, or adds to one, a whole file at a time.

Workers turn each file into a table of keyed records, which this process adds in one transaction.
Deletions, revisions and merging wait for the last file. Every source's record of a work is kept,
since each may have a field that the others lack.
"""

import contextlib
import csv
import functools
import glob
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ensemble.common import progress
from ensemble.common.arrays import in_chunks
from ensemble.common.errors import EnsembleError
from ensemble.common.workers import map_in_order
from ensemble.references.index import schema
from ensemble.references.index.database import Connection, connected, query_int, sql_literal, stage
from ensemble.references.index.merging import merge_records
from ensemble.references.publications import read_journal_names
from ensemble.references.publications.publication import Deletion
from ensemble.references.publications.sources import Shard, Shards
from ensemble.references.results import IndexContents
from ensemble.storage.files import fingerprint, remove, replacing
from ensemble.storage.output import check_ending
from ensemble.storage.paths import compression_of

_BATCH_SIZE = 20_000
_ALL_YEARS = range(10_000)
_MIN_BYTES_FOR_WORKERS = 2**20


class IndexOptions(NamedTuple):
    years: range | None
    jobs: int
    memory_limit: str
    encoding: str | None


class _PreparedFile(NamedTuple):
    hash: str | None
    table: Path
    deletions: list[Deletion]
    position: int


def build_index(
    path: Path, sources: Shards, journal_lists: Sequence[Path], options: IndexOptions
) -> IndexContents:
    journals = [p for file in journal_lists for p in read_journal_names(file, options.encoding)]
    with _opened(path, options) as (connection, scratch):
        last = _last_number(connection)
        skipped: list[Shard] = []
        wanted = _not_yet_added(sources, connection, options, skipped)
        jobs = options.jobs if sources.size >= _MIN_BYTES_FOR_WORKERS else 1
        prepared = map_in_order(functools.partial(_prepare, scratch, options), wanted, jobs)
        try:
            with contextlib.closing(prepared):
                for file in prepared:
                    _add(connection, file, options.years or _ALL_YEARS)
                    progress.report("indexing", file.position, sources.size + 1)
        except EnsembleError:  # One bad file does not make those before it useless.
            merge_records(connection)
            progress.report("indexing", 1, 1)
            raise
        for names in in_chunks(journals, _BATCH_SIZE):
            stage(connection, {"title": "VARCHAR", "abbreviation": "VARCHAR"}, names)
            connection.execute("INSERT INTO journals FROM staged EXCEPT FROM journals")
        deleted = merge_records(connection)
        progress.report("indexing", 1, 1)
        tables = f"records WHERE n > {last}", "records", "merged WHERE NOT is_first", "journals"
        added, records, merged, abbreviations = (
            query_int(connection, f"SELECT count(*) FROM {table}") for table in tables
        )
    counts = added, records, records - merged, abbreviations, deleted, len(skipped)
    return IndexContents(*counts, tuple(sources.passed_over))


@contextlib.contextmanager
def _opened(path: Path, options: IndexOptions) -> Iterator[tuple[Connection, Path]]:
    """Yields a connection to the index, created or migrated if need be, and a scratch folder.

    A new index is removed again if the very first file is refused.
    """
    is_new = not path.exists() or (path.is_file() and not path.stat().st_size)
    if is_new:
        check_ending(path, (".duckdb", ".db"))
        if compression_of(path):
            raise EnsembleError(
                f"{path}: an index cannot be compressed", "End its name in .duckdb."
            )
        remove(path.with_name(f"{path.name}.wal"))  # DuckDB would replay a killed build's log.
        with replacing(path) as draft, connected(draft, new=True, name=path) as connection:
            connection.execute(schema.CREATE_TABLES)
    scratch = path.resolve().with_name(f".{path.name}.records")
    is_empty = False
    try:
        with connected(path, False, options.memory_limit, options.jobs, scratch=scratch) as opened:
            remove(scratch)  # We hold the index's lock, so this is what a killed build left.
            scratch.mkdir()
            try:
                for version in range(schema.version(opened), schema.FORMAT_VERSION):
                    update = f"UPDATE format SET format_version = {version + 1}"
                    opened.execute(f"BEGIN; {schema.MIGRATIONS[version]} {update}; COMMIT")
                opened.execute(
                    "SET preserve_insertion_order = false; SET wal_autocheckpoint = '64MB'"
                )
                yield opened, scratch
                opened.execute("CHECKPOINT")  # Closing does this too, but hides a full disk.
            except EnsembleError:
                is_empty = is_new and not query_int(opened, "SELECT count(*) FROM files")
                raise
            finally:
                remove(scratch)
    finally:
        if is_empty:
            remove(path)


def _not_yet_added(
    sources: Shards, connection: Connection, options: IndexOptions, skipped: list[Shard]
) -> Iterator[tuple[Shard, str | None]]:
    """Yields each source with its hash, and lists in `skipped` those that are not needed."""
    years = options.years or _ALL_YEARS
    covering = "SELECT hash FROM files WHERE first_year <= ? AND last_year >= ?"
    known = {hash for (hash,) in connection.execute(covering, [years[0], years[-1]]).fetchall()}
    for source in sources:
        if (hash := source.hash()) and options.encoding:
            hash = fingerprint(hash, options.encoding)
        if hash and hash in known:
            skipped.append(source)
            progress.report("indexing", source.position, sources.size + 1)
        else:
            yield source, hash


def _prepare(scratch: Path, options: IndexOptions, job: tuple[Shard, str | None]) -> _PreparedFile:
    """Converts one source to a CSV file in `scratch` with the columns of `RECORD`, in a worker."""
    source, hash = job
    table, deletions, years = scratch / f"{secrets.token_hex(8)}.csv", [], options.years
    try:
        with table.open("w", encoding="utf-8", errors="replace", newline="") as file:
            write = csv.writer(file).writerow
            write(schema.RECORD)
            for position, item in enumerate(source.read(options.encoding), start=1):
                if isinstance(item, Deletion):
                    deletions.append(item)
                elif not years or (item.citation.year or years[0]) in years:
                    write(schema.row_of(item, position))
                elif item.revised is not None:
                    write(schema.left_out_row_of(item))
    except OSError as error:
        is_output = error.filename in (None, str(table))
        place, part = (scratch.parent, "disk") if is_output else (error.filename, "file")
        remedy = f"Check the {part}, and run this again."
        raise EnsembleError(f"{place}: {error.strerror or error}", remedy) from None
    return _PreparedFile(hash, table, deletions, source.position)


def _add(connection: Connection, file: _PreparedFile, years: range) -> None:
    """Numbers a file's records, and stores them with their keys and its deletions."""
    rows = f"""read_csv(
        {sql_literal(glob.escape(str(file.table)))}, columns = {schema.RECORD}, header = true,
        auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\r\\n',
        hive_partitioning = false
    )"""
    connection.begin()
    keys = ", ".join(map(schema.key, schema.STORED_KEYS.values()))
    connection.execute(
        f"""INSERT INTO records SELECT {_last_number(connection)} + position, id, details, {keys},
        revised FROM {rows} WHERE details IS NOT NULL"""
    )
    if years != _ALL_YEARS:
        connection.execute(
            f"""INSERT INTO left_out SELECT id, revised, year, {_last_number(connection)}
            FROM {rows} WHERE details IS NULL"""
        )
    if file.deletions:
        stage(connection, {"id": "VARCHAR", "pmid": "VARCHAR"}, file.deletions)
        by_pmid, last = schema.key(("pmid",)), _last_number(connection)
        connection.execute(f"INSERT INTO deletions SELECT id, {by_pmid}, {last} FROM staged")
    connection.execute(
        "INSERT INTO files VALUES (?, ?, ?, false)", [file.hash, years[0], years[-1]]
    )
    connection.commit()
    file.table.unlink()


def _last_number(connection: Connection) -> int:
    return query_int(connection, "SELECT coalesce(max(n), -1) FROM records")
