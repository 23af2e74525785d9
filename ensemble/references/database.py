"""Opens an index's file, and hands rows to it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ensemble.core.errors import EnsembleError
from ensemble.references.schema import FORMAT_VERSION
from ensemble.storage.versioned import require_readable

Connection = duckdb.DuckDBPyConnection
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "2GB",
    "storage_compatibility_version": "v1.2.0",  # So that every DuckDB that we allow can open it.
}


@contextmanager
def connected(path: Path, *, read_only: bool = False, new: bool = False) -> Iterator[Connection]:
    if not (new or _is_duckdb(path)):
        fault = "is not an index" if path.exists() else "there is no such index"
        raise EnsembleError(f"{path}: {fault}", "Build one with 'ensemble refs index'.")
    try:
        # A whole path, since DuckDB reads a name such as `md:x` as an address.
        with duckdb.connect(path.resolve(), read_only, SETTINGS) as connection:
            connection.execute(
                "SET enable_progress_bar = false; SET enable_external_access = false"
            )
            if not new:
                require_readable(path, _version(connection, path), FORMAT_VERSION)
            yield connection
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except (
        duckdb.IOException,
        duckdb.OutOfMemoryException,
        duckdb.SerializationException,
    ) as error:
        cause = str(error).splitlines()[0]
        if "lock" in cause:
            raise EnsembleError(
                f"{path}: another program is using it", "Wait for that to end."
            ) from None
        raise EnsembleError(f"{path}: {cause}", "Check the disk, or build it again.") from None


def stage(
    connection: Connection, columns: Mapping[str, str], rows: Sequence[Sequence[object]]
) -> None:
    """Fills the temporary table `staged`. As one JSON text, rows go in a hundred times faster."""
    shape = json.dumps([dict(columns)])
    given = json.dumps([dict(zip(columns, row, strict=True)) for row in rows])
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE staged AS "
        f"SELECT unnest(from_json(?, '{shape}'), max_depth := 2)",
        [given],
    )


def single(connection: Connection, query: str) -> int:
    return int(connection.execute(query).fetchall()[0][0])


def _is_duckdb(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def _version(connection: Connection, path: Path) -> int:
    try:
        return single(connection, "SELECT format_version FROM format")
    except (duckdb.CatalogException, duckdb.BinderException, IndexError):
        raise EnsembleError(
            f"{path}: this database is not an index", "Name another file."
        ) from None
