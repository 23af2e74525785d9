"""Writes rows as JSON Lines, CSV or Parquet, as the file's name asks."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ensemble.common.arrays import in_chunks
from ensemble.common.errors import require_extra
from ensemble.references.rows import Row
from ensemble.storage.exports import csv_lines
from ensemble.storage.files import replacing
from ensemble.storage.output import write_text
from ensemble.storage.paths import suffix_of

_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", bool: "BOOLEAN"}


def json_lines(rows: Iterable[Row]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
    return (encode(row) + "\n" for row in rows)


def _plain(value: object) -> object:
    """Converts what a table's other columns may hold, such as dates and NumPy's values."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def write_rows(rows: Iterable[Row], columns: Mapping[str, type], path: Path) -> None:
    cells = ([row[name] for name in columns] for row in rows)
    match suffix_of(path):
        case ".parquet":
            _write_parquet(cells, columns, path)
        case ".csv" | ".tsv" as suffix:
            write_text(path, csv_lines(list(columns), cells, "," if suffix == ".csv" else "\t"))
        case _:
            write_text(path, json_lines(rows))


def _write_parquet(cells: Iterable[list[object]], columns: Mapping[str, type], path: Path) -> None:
    require_extra("link", "Parquet", "duckdb")
    import duckdb

    from ensemble.references.index.database import SETTINGS, explained, stage

    types = {name: _SQL_TYPES[kind] for name, kind in columns.items()}
    with explained(path), duckdb.connect(config=SETTINGS) as connection, replacing(path) as draft:
        stage(connection, types, [])
        connection.execute("CREATE TABLE whole AS FROM staged")
        for chunk in in_chunks(cells, 20_000):
            stage(connection, types, chunk)
            connection.execute("INSERT INTO whole FROM staged")
        connection.table("whole").write_parquet(str(draft))
