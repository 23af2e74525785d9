"""Rows of references from a file or Python objects, each with a `text` and perhaps a `doc`."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensemble.common.arrays import in_chunks
from ensemble.common.errors import EnsembleError, excerpt, warn
from ensemble.references.columns import TEXT_FIELDS, Layout, snake_case
from ensemble.references.publications.publication import Citation
from ensemble.references.rows import ReferenceRow
from ensemble.storage import records
from ensemble.storage.records import InputOptions
from ensemble.storage.text import TextStream

_ROWS_SAMPLED = 200
_FILE_NAME = re.compile(
    r"(?i)(?!doi:|https?:|10\.\d).*\.(jsonl?|txt|[ct]sv|parquet|gz|bz2|xz|zst|zip)"
)
_HEADER = re.compile(r'\s*("?[^\W\d][\w .()-]{0,40}"?(?:\t|[,;|](?! )))+"?[^\W\d][\w .()-]*"?\s*\n')


def names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or os.path.exists(text)  # noqa: PTH110


def files_among(source: Any) -> list[Path]:
    """Returns the files that the rows of `source` come from."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [item for item in items if isinstance(item, os.PathLike)]
    if isinstance(source, str) and names_a_file(source):
        paths.append(Path(source))
    return [*(Path(path).expanduser() for path in paths), *getattr(source, "inputs", ())]


def read_references(source: Any, options: InputOptions, *, linking: bool) -> Iterator[ReferenceRow]:
    """Yields a new dict for each row, to parse or to link. Plain text has a reference a line."""
    if isinstance(source, str) and names_a_file(source):
        source = Path(source)
    layouts: dict[object, Layout] = {}
    noted: set[str] = set()
    for chunk in in_chunks(_placed_rows(source, "references", options), _ROWS_SAMPLED):
        tables = [(place.rpartition(":")[0], tuple(row)) for place, row in chunk]
        for table, (place, row) in zip(tables, chunk, strict=True):
            if table not in layouts:
                sample = [each for t, (_, each) in zip(tables, chunk, strict=True) if t == table]
                layouts[table] = Layout.of(sample, options, linking)
                for note in layouts[table].notes:
                    if note not in noted:
                        noted.add(note)
                        warn(f"{place}: {note}")
            yield layouts[table].apply(row, place)


def read_linked(source: Any) -> Iterator[ReferenceRow]:
    source = Path(source) if isinstance(source, str) else source
    for place, row in _placed_rows(source, "linked", InputOptions()):
        if not isinstance(row.get("status"), str):
            raise EnsembleError(
                f"{place}: this row has no 'status': {excerpt(str(row))}",
                "Link the references first.",
            )
        yield row


def _placed_rows(
    source: Any, parameter: str, options: InputOptions
) -> Iterator[tuple[str, ReferenceRow]]:
    """Yields each row with its place: its file and line, or its number in the list."""
    for number, item in enumerate(records.python_items(source, parameter)):
        if isinstance(item, os.PathLike):
            yield from _rows_in(Path(item).expanduser(), options)
        else:
            place = f"`{parameter}`[{number}]"
            yield place, _as_row(item, place)


def _as_row(item: Any, place: str) -> ReferenceRow:
    if item is None or isinstance(item, str):
        return {"text": item or ""}
    if isinstance(item, Mapping):
        return dict(item)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    raise EnsembleError(f"{place}: expected a string, a dict or an Entity, found {item!r:.60}")


def _rows_in(path: Path, options: InputOptions) -> Iterator[tuple[str, ReferenceRow]]:
    def is_header(cells: list[str]) -> bool:
        if options.text_field:
            return options.text_field in cells
        names = set(map(snake_case, cells))
        return bool(names.intersection(TEXT_FIELDS)) or len(set(cells) & {*Citation._fields}) > 1

    for file in records.open_inputs(path, options.encoding):
        rows = records.read_records(file, is_header, may_be="lines")
        if rows is None:
            assert isinstance(file, TextStream)
            rows = _lines_as_rows(file, options)
        for line, row in records.strict(rows):
            yield f"{file.name}:{line}", row


def _lines_as_rows(stream: TextStream, options: InputOptions) -> records.Records:
    header = _HEADER.match(stream.head)
    if header and not re.search(r"\b\d{4}\b|et al", header[0]):
        raise records.missing_text_column(stream, options.text_field or "text")
    if re.match(r"\s*<(?:\?xml|!DOCTYPE|html)", stream.head, re.IGNORECASE):
        raise EnsembleError(
            f"{stream.name}:1: this is XML or HTML, and not a list of references",
            "Extract its references first.",
        )
    if options.text_field or options.id_field:
        raise EnsembleError(
            f"{stream.name}: has no field {options.text_field or options.id_field!r}",
            "Leave out `text_field` and `id_field` for plain text, or give the table a header.",
        )
    if records.is_named_as_table(stream) or re.match(r"(?:.*\t.*\t.*\n){2}", stream.head):
        warn(f"{stream.name}: no header names a column 'text', so each line is read as a reference")
    lines = enumerate(map(str.strip, stream.lines()), start=1)
    return ((number, {"text": line}) for number, line in lines if line)
