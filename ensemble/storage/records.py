"""The one way from a path to records: JSON, delimited tables and Parquet, in archives or not.

`open_inputs` opens a path, and `read_records` parses each file that it holds. A caller can test a
file for formats of its own, such as PubMed's XML, between the two.
"""

import dataclasses
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, excerpt, require_extra, suggest
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.json_stream import holds_json, json_values
from ensemble.storage.paths import suffix_of
from ensemble.storage.text import TextStream, text_streams

Record = dict[str, Any]
Records = Iterator[tuple[int, Record | EnsembleError]]
"""Each with its line, or in Parquet its row. One that is damaged comes as an error."""

_JSON_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_HEADER = re.compile(r'\s*+"?[\w.-]*+"?(?:[\t,;|]"?[\w.-]++"?)+[\r\n]')
_ROWS_AT_ONCE = 64


class InputOptions(NamedTuple):
    encoding: str | None = None
    text_field: str | None = None
    id_field: str | None = None


class ParquetInput(NamedTuple):
    name: str


Input = TextStream | ParquetInput


def open_inputs(path: Path, encoding: str | None, *, verbatim: bool = False) -> Iterator[Input]:
    """Yields the file, or each member of an archive. Asking for one closes the one before."""
    if path.is_dir():
        raise EnsembleError(f"{path}: this is a folder", "Name a file.")
    if first_bytes(path).startswith(b"PAR1\x15"):
        yield ParquetInput(str(path))
    else:
        yield from text_streams(path, encoding, verbatim=verbatim)


def first_bytes(path: Path) -> bytes:
    """Returns a file's first bytes, and none of a pipe, since reading would consume them."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(512)


def read_records(
    file: Input,
    is_header: Callable[[list[str]], bool],
    *,
    may_be: Literal["prose", "lines"] | None = None,
    fields: Collection[str] = (),
) -> Records | None:
    """Returns the records in a file. For other text it returns None, having consumed none of it.

    Args:
        file: From `open_inputs`.
        is_header: Whether these cells are the header of a table.
        may_be: The plain text that the caller also accepts. A table must then be named or shaped
            like one, and beside prose so must JSON.
        fields: If Parquet has the first of these, only the columns that they need are read.
    """
    if isinstance(file, ParquetInput):
        return _parquet_records(Path(file.name), fields)
    opens_as_json = _JSON_OPENING.match(file.head) if may_be == "prose" else holds_json(file)
    if opens_as_json or suffix_of(Path(file.name)) in (".json", ".jsonl", ".ndjson"):
        return json_records(file)
    if not may_be or is_named_as_table(file) or opens_with_header(file) or "\t" in file.head[:200]:
        return csv_records(file, is_header)
    return None


def strict(records: Records) -> Iterator[tuple[int, Record]]:
    """Raises at the first record that is damaged."""
    for line, record in records:
        if isinstance(record, EnsembleError):
            raise record
        yield line, record


def is_named_as_table(stream: TextStream) -> bool:
    return suffix_of(Path(stream.name)) in (".csv", ".tsv", ".tab", ".psv")


def opens_with_header(stream: TextStream) -> bool:
    """Returns whether the first line is plain names with delimiters and no spaces between them."""
    return bool(_HEADER.match(stream.head))


def missing_text_column(stream: TextStream, column: str) -> EnsembleError:
    line, header = next(csv_rows(stream, guess_delimiter(stream.head) or ","), (1, []))
    return EnsembleError(
        f"{stream.name}:{line}: this table has no column {column!r}",
        f"Set `text_field`. {suggest(column, (cell[:40] for cell in header))}",
    )


def json_records(stream: TextStream) -> Records:
    for line, value in json_values(stream):
        if not isinstance(value, dict | EnsembleError):
            cause = f"expected an object in braces, found {excerpt(json.dumps(value))}"
            value = EnsembleError(f"{stream.name}:{line}: {cause}", "Fix the JSON.")
        yield line, value


def _parquet_records(path: Path, fields: Collection[str]) -> Records:
    require_extra("datasets", f"{path}: reading Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            needed = [[n for n in names if f"{field}.".startswith(f"{n}.")] for field in fields]
            columns = list({n: None for own in needed for n in own}) if any(needed[:1]) else None
            done, size = 0, path.stat().st_size
            for batch in file.iter_batches(_ROWS_AT_ONCE, columns=columns):
                yield from enumerate(batch.to_pylist(), start=done + 1)
                done += len(batch)
                progress.report(f"reading {path.name}", size * done // file.metadata.num_rows, size)
    except (pyarrow.ArrowException, OSError) as error:
        raise EnsembleError(f"{path}: damaged Parquet ({error})", "Copy the file again.") from None


def required_field(record: Record, field: str, place: str, option: str) -> Any:
    """Returns the value at a dotted path, or raises an error that names the `option` to set."""
    try:
        return field_at(record, field)
    except KeyError:
        remedy = f"Set `{option}`. {suggest(field, map(str, _field_paths(record)))}"
        raise EnsembleError(f"{place}: this row has no {field!r}", remedy) from None


def not_text(record: Record, field: str, place: str) -> EnsembleError:
    found = excerpt(str(field_at(record, field)))
    remedy = f"Fix the row, or set `text_field`. {suggest(field, map(str, _field_paths(record)))}"
    return EnsembleError(f"{place}: its {field!r} is not text: {found}", remedy)


def field_at(record: Any, path: str) -> Any:
    """Returns the value at a key, or at a dotted path of keys. Raises KeyError if there is none.

    In a list, a number picks one item, and a key gathers that key's values from all the items.

    >>> field_at({"claims": [{"text": "A lid."}, {"text": "A pot."}]}, "claims.text")
    ['A lid.', 'A pot.']
    """
    key, dotted, rest = path.partition(".")
    if isinstance(record, dict) and path in record:
        return record[path]
    if isinstance(record, dict) and dotted and key in record:
        return field_at(record[key], rest)
    if isinstance(record, list) and not key.isdecimal():
        values = (field_at(item, path) for item in record)
        return [
            item for value in values for item in (value if isinstance(value, list) else [value])
        ]
    if isinstance(record, list) and int(key) < len(record):
        return field_at(record[int(key)], rest) if dotted else record[int(key)]
    raise KeyError(path)


def _field_paths(record: Any, depth: int = 3) -> list[str]:
    """Returns the dotted paths in a record, to suggest in place of one that it lacks."""
    while isinstance(record, list) and record:
        record = record[0]
    if not (isinstance(record, dict) and depth):
        return []
    return [
        path
        for key, value in record.items()
        for path in [f"{key}.{inner}" for inner in _field_paths(value, depth - 1)] or [key]
    ]


def python_items(source: Any, parameter: str) -> Iterable[Any]:
    """Returns the items of a list or the rows of a DataFrame. One thing stands for a list of it."""
    if hasattr(source, "to_dict") and hasattr(source, "notna"):
        present = source.astype(object).where(source.notna(), None)
        return present.to_dict("records") if present.ndim > 1 else present.tolist()
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)
    if isinstance(source, str | os.PathLike | Mapping) or dataclasses.is_dataclass(source):
        return [source]
    if isinstance(source, Iterable) and not isinstance(source, bytes):
        return source
    raise EnsembleError(
        f"`{parameter}`: cannot read {type(source).__name__}", "Give a file, a list or a DataFrame."
    )
