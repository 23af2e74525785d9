"""Connects to an index's DuckDB file, and loads rows into it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ensemble.common.errors import EnsembleError
from ensemble.references.index import schema
from ensemble.storage.duckdb_settings import DUCKDB_SETTINGS
from ensemble.storage.records import first_bytes

Connection = duckdb.DuckDBPyConnection
_LOCKED = re.compile(r"(?i)set lock on file|used by another process|already open|different config")
_DISK_FULL = re.compile(
    r"(?i)no space left|not enough space|quota exceeded|file too large|offload data"
)
_NO_MEMORY = re.compile(r"(?i)out of memory|could not allocate|failed to (?:allocate|pin)")


@contextmanager
def connected(
    path: Path,
    read_only: bool = False,
    memory_limit: str = "2GB",
    threads: int = 1,
    *,
    new: bool = False,
    scratch: Path | None = None,
    name: Path | None = None,
) -> Iterator[Connection]:
    """Yields a connection that can read no other file, except those in the folder `scratch`.

    With `new`, it creates the file. Errors call the file `name`, if that is given.
    """
    if not new and first_bytes(path)[8:12] != b"DUCK":
        fault = "is not an index" if path.exists() else "there is no such index"
        raise EnsembleError(f"{path}: {fault}", "Build one with 'ensemble refs index'.")
    # An absolute path, since DuckDB reads a name such as `md:x` as an address.
    with (
        _translating_errors(
            name or path, "Raise `memory_limit`." if scratch else "Use fewer `jobs`."
        ),
        duckdb.connect(path.resolve(), read_only, DUCKDB_SETTINGS) as connection,
    ):
        connection.execute(f"SET enable_progress_bar = false; SET threads = {threads}")
        connection.execute(f"SET memory_limit = {sql_literal(memory_limit)}")
        if scratch:
            connection.execute(f"SET allowed_directories = [{sql_literal(scratch)}]")
        connection.execute("SET enable_external_access = false")
        if not new and (found := _version(connection, path)) > schema.FORMAT_VERSION:
            from ensemble.storage.versioned import require_readable  # It imports pydantic.

            require_readable(path, found, schema.FORMAT_VERSION)
        yield connection


@contextmanager
def _translating_errors(path: Path, memory_remedy: str) -> Iterator[None]:
    """Turns DuckDB's exceptions into errors that name the cause."""
    try:
        yield
    except RuntimeError as error:
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except (duckdb.Error, UnicodeDecodeError, json.JSONDecodeError) as error:
        message = str(error)
        if _LOCKED.search(message):
            fault = "another program is using it", "Wait for that to end."
        elif _DISK_FULL.search(message):
            fault = "the disk is full", "Free some space, and run this again."
        elif _NO_MEMORY.search(message):
            fault = "memory ran out", memory_remedy
        elif "Permission denied" in message or "Read-only" in message:
            fault = "permission denied", "Check who may read and write it."
        else:
            cause = message.partition("\n")[0]
            fault = f"damaged, or the disk failed ({cause})", "Copy it again, or build a new one."
        raise EnsembleError(f"{path}: {fault[0]}", fault[1]) from None


def sql_literal(value: object) -> str:
    """Quotes a value, for a statement that cannot take parameters."""
    return "'" + str(value).replace("'", "''") + "'"


def stage(
    connection: Connection, columns: Mapping[str, str], rows: Sequence[Sequence[object]]
) -> None:
    """Fills the temporary table `staged`. Passing columns as JSON is 100 times faster."""
    values = list(zip(*rows, strict=True)) or [()] * len(columns)
    lists = (
        f"unnest(from_json(?, '{json.dumps([kind])}')) AS \"{name}\""
        for name, kind in columns.items()
    )
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE staged AS SELECT {', '.join(lists)}",
        list(map(json.dumps, values)),
    )


def query_int(connection: Connection, query: str) -> int:
    return int(connection.execute(query).fetchall()[0][0])


def _version(connection: Connection, path: Path) -> int:
    try:
        return schema.version(connection)
    except (duckdb.CatalogException, duckdb.BinderException, IndexError):
        raise EnsembleError(
            f"{path}: this database is not an index", "Name another file."
        ) from None
