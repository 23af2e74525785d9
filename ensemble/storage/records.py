"""Records from JSON, delimited tables and Parquet, and the dotted paths that reach into them."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, excerpt, require_extra
from ensemble.storage.csv_stream import Row, csv_records
from ensemble.storage.json_stream import json_values
from ensemble.storage.text import TextStream

Record = dict[str, Any]
Records = Iterator[tuple[int, Record | EnsembleError]]
"""Each with its line, or in Parquet its row. One that is damaged comes as an error."""

_NAME = r"(?i)\.(?:{})(?:\.(?:gz|bz2|xz))?\Z"
_JSON_NAME = re.compile(_NAME.format("jsonl?|ndjson"))
_TABLE_NAME = re.compile(_NAME.format("csv|tsv|tab|psv"))
_JSON_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_HEADER = re.compile(r'\s*+"?[\w.-]*+"?(?:[\t,;|]"?[\w.-]++"?)+[\r\n]')
_ROWS_AT_ONCE = 64


def text_records(stream: TextStream, is_header: Callable[[Row], bool]) -> Records | None:
    """Returns the records of JSON or of a table. For other text it returns None, having used none.

    A file that is not named as a table must open with a row of tabs or of plain names.
    """
    if _JSON_NAME.search(stream.name) or _JSON_OPENING.match(stream.head):
        return (
            (line, _as_record(value, f"{stream.name}:{line}"))
            for line, value in json_values(stream)
        )
    if is_named_as_table(stream) or opens_with_header(stream) or "\t" in stream.head[:200]:
        return csv_records(stream, is_header)
    return None


def is_named_as_table(stream: TextStream) -> bool:
    return bool(_TABLE_NAME.search(stream.name))


def opens_with_header(stream: TextStream) -> bool:
    """Tells whether the first line is plain names with delimiters and no spaces between them."""
    return bool(_HEADER.match(stream.head))


def _as_record(value: Any, place: str) -> Record | EnsembleError:
    if isinstance(value, dict | EnsembleError):
        return value
    found = excerpt(json.dumps(value))
    return EnsembleError(f"{place}: expected an object in braces, found {found}", "Fix the JSON.")


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # Looking into a pipe would use it up.
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_records(path: Path, fields: Collection[str] = ()) -> Records:
    """Yields the rows. If the first of `fields` is there, only the columns they need are read."""
    require_extra("datasets", f"{path}: reading Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            needed = [[n for n in names if f"{field}.".startswith(f"{n}.")] for field in fields]
            columns = list({n: None for own in needed for n in own}) if any(needed[:1]) else None
            done = 0
            for batch in file.iter_batches(_ROWS_AT_ONCE, columns=columns):
                yield from enumerate(batch.to_pylist(), start=done + 1)
                done += len(batch)
                size = path.stat().st_size
                progress.report(f"reading {path.name}", size * done // file.metadata.num_rows, size)
    except (pyarrow.ArrowException, OSError) as error:
        raise EnsembleError(f"{path}: damaged Parquet ({error})", "Copy the file again.") from None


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


def field_paths(record: Any, depth: int = 3) -> list[str]:
    """Returns the dotted paths in a record, to suggest in place of one that it lacks."""
    while isinstance(record, list) and record:
        record = record[0]
    if not (isinstance(record, dict) and depth):
        return []
    return [
        path
        for key, value in record.items()
        for path in [f"{key}.{inner}" for inner in field_paths(value, depth - 1)] or [key]
    ]
