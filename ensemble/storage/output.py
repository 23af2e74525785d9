"""Writes text and records as an output's ending asks, and refuses an ending that cannot be met."""

import io
import json
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ensemble.common.arrays import in_chunks
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.storage.exports import csv_lines
from ensemble.storage.files import replacing
from ensemble.storage.paths import compression_of, suffix_of

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
RECORD_SUFFIXES = (*JSON_LINES_SUFFIXES, ".json", ".csv", ".tsv", ".parquet")
_FORMAT_SUFFIXES = frozenset(
    {
        *RECORD_SUFFIXES,
        *(".conll", ".conllu", ".conllup", ".ann", ".spacy", ".pubtator"),
        *(".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".html", ".htm", ".xml", ".xmi"),
        *(".arrow", ".feather", ".avro", ".orc", ".pkl", ".pickle", ".npy", ".npz", ".h5"),
        *(".db", ".sqlite", ".duckdb", ".yaml", ".yml", ".toml"),
        *(".zip", ".tar", ".tgz", ".7z", ".rar", ".lz4", ".br"),
    }
)
"""Endings that promise a format. Any other, such as `.txt` or `.dev`, promises none."""
_ROWS_PER_BATCH = 10_000


def check_ending(path: Path, writable: Collection[str]) -> None:
    """Raises an error if the name promises a format that is not one of the `writable` endings."""
    suffix = suffix_of(path)
    if suffix in _FORMAT_SUFFIXES and suffix not in writable:
        raise EnsembleError(
            f"{path}: this output cannot be written as {suffix}",
            f"End its name in {' or '.join(writable)}." if writable else "Give it another ending.",
        )


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file for bytes, compressed if its ending says so. It appears whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file, _compressing(file, path) as target:
        yield target


def compressed(content: bytes, path: Path) -> bytes:
    """Returns the content as one compressed stream, if the ending of `path` asks for that."""
    buffer = io.BytesIO()
    with _compressing(buffer, path) as target:
        target.write(content)
    return buffer.getvalue()


@contextmanager
def _compressing(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    if not (compression := compression_of(path)):
        yield file
        return
    from xopen import xopen

    # Without threads it starts no program, and gzip's header holds neither a name nor a time.
    with xopen(file, "wb", 6, threads=0, format=compression) as target:
        yield target


def write_text(path: Path, pieces: Iterable[str]) -> None:
    """Writes the pieces as UTF-8, with their line ends unchanged."""
    with open_output(path) as file:
        file.writelines(map(str.encode, pieces))


def check_records_ending(path: Path) -> None:
    """Raises the error that `write_records` would, so that a job can refuse before its work."""
    check_ending(path, RECORD_SUFFIXES)
    if suffix_of(path) == ".parquet":
        if compression_of(path):
            raise EnsembleError(
                f"{path}: Parquet is compressed inside", "End its name in .parquet."
            )
        require_extra("datasets", f"{path}: writing Parquet", "pyarrow")


def write_records(
    records: Iterable[Mapping[str, Any]],
    path: Path,
    columns: Mapping[str, Any],
    *,
    infer_columns: bool = False,
) -> None:
    """Writes JSON Lines, or the JSON array, CSV, TSV or Parquet that the ending asks for.

    Args:
        records: They are read once, and not held in memory.
        path: The file, which may also have the ending of a compression.
        columns: For a table, each column's type: `str`, `int`, `float`, `bool` or `list[str]`.
        infer_columns: Give a table every field that any record has. Nested values become JSON
            text, and `columns` only stands in where there are no values to go by.
    """
    check_records_ending(path)
    match suffix_of(path):
        case ".parquet" | ".csv" | ".tsv" if infer_columns:
            with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
                columns = _spool(records, spool, columns)
                spool.seek(0)
                as_text = [name for name, kind in columns.items() if kind is str]
                spooled = (_with_text(json.loads(line), as_text) for line in spool)
                write_records(spooled, path, columns)
        case ".parquet":
            _write_parquet(records, path, columns)
        case ".csv" | ".tsv" as suffix:
            delimiter = "," if suffix == ".csv" else "\t"
            rows = ([_cell(record.get(name), delimiter) for name in columns] for record in records)
            write_text(path, csv_lines(list(columns), rows, delimiter))
        case ".json":
            write_text(path, json_array(records))
        case _:
            write_text(path, json_lines(records))


def _spool(
    records: Iterable[Mapping[str, Any]], file: IO[str], defaults: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Copies the records to a file of JSON Lines, and returns the type of each of their fields."""
    columns: dict[str, Any] = {}
    for line in json_lines(records):
        file.write(line)
        for name, value in json.loads(line).items():
            columns[name] = _widened(columns.get(name), value)
    return {name: kind or defaults.get(name, str) for name, kind in columns.items()} or defaults


def _widened(kind: Any, value: object) -> Any:
    """Returns the column type that holds `value` and values of type `kind`. `str` holds any."""
    own: Any = type(value)
    if value is None:
        return kind
    if isinstance(value, list):
        own = list[str] if all(isinstance(item, str) for item in value) else str
    elif own is dict or (isinstance(value, int) and abs(value) > 2**53):  # Past exact floats.
        own = str
    if kind is None or kind == own:
        return own
    return float if {kind, own} == {int, float} else str


def _with_text(record: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    for name in names:
        if not isinstance(record.get(name), str | None):
            record[name] = _to_json(record[name])
    return record


def json_lines(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    return (_to_json(record) + "\n" for record in records)


def json_array(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yields the pieces of one JSON array, with a record on each line."""
    yield "["
    for number, record in enumerate(records):
        yield (",\n" if number else "\n") + _to_json(record)
    yield "\n]\n"


def _builtin(value: object) -> object:
    """Converts what a user's own columns may hold, such as dates and NumPy's values."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


_to_json = json.JSONEncoder(ensure_ascii=False, default=_builtin).encode


def _cell(value: object, delimiter: str) -> object:
    if delimiter == "\t" and isinstance(value, str) and ("\n" in value or "\r" in value):
        return value.replace("\t", " ")  # With both, the cell would be read as several rows.
    return _to_json(value) if isinstance(value, list | tuple | dict) else value


def _write_parquet(
    records: Iterable[Mapping[str, Any]], path: Path, columns: Mapping[str, Any]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    types[list[str]] = pa.list_(pa.string())
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    with open_output(path) as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in in_chunks(records, _ROWS_PER_BATCH):
            writer.write_table(pa.Table.from_pylist(batch, schema))
