"""Rows of references from a file or Python objects, each with a `text` and perhaps a `doc`."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, excerpt, warn
from ensemble.references.publications.publication import Citation, text_of
from ensemble.references.rows import FIELDS_OF_A_PARSE, ReferenceRow, has_fields
from ensemble.storage import records
from ensemble.storage.records import InputOptions
from ensemble.storage.text import TextStream

_FRONT_PAGE_FIELD = "other_reference_text"  # In PatentsView's g_other_reference.
_TEXT_FIELDS = (_FRONT_PAGE_FIELD, "text", "npl_biblio", "reference", "reference_text", "citation")
_ID_FIELDS = ("doc", "patent_id", "patent_number", "publication_number", "lens_id")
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


def read_rows(
    source: Any,
    options: InputOptions = InputOptions(),  # noqa: B008
    *,
    linked: bool = False,
) -> Iterator[ReferenceRow]:
    """Yields a new dict for each row. Plain text has a reference a line."""
    parameter = "linked" if linked else "references"
    if isinstance(source, str) and (linked or names_a_file(source)):
        source = Path(source)
    guessed: set[str] = set()
    for number, item in enumerate(records.python_items(source, parameter)):
        if isinstance(item, os.PathLike):
            rows = _rows_in(Path(item).expanduser(), options)
        else:
            place = f"`{parameter}`[{number}]"
            rows = iter([(place, _as_row(item, place))])
        for place, row in rows:
            if linked and not isinstance(row.get("status"), str):
                raise EnsembleError(
                    f"{place}: this row has no 'status': {excerpt(str(row))}",
                    "Link the references first.",
                )
            yield row if linked else _with_text_and_doc(row, place, options, guessed)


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
        names = set(map(_snake_case, cells))
        return bool(names.intersection(_TEXT_FIELDS)) or len(set(cells) & {*Citation._fields}) > 1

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


def _with_text_and_doc(
    row: ReferenceRow, place: str, options: InputOptions, guessed: set[str]
) -> ReferenceRow:
    id_field = options.id_field or ("doc" not in row and _first_column(tuple(row), _ID_FIELDS))
    if id_field:
        row["doc"] = text_of(records.required_field(row, id_field, place, "id_field"))
    field = options.text_field
    if not field:
        if isinstance(row.get("text"), str):
            return row
        if len(row.keys() & Citation._fields) >= FIELDS_OF_A_PARSE:
            return row
        field = _first_column(tuple(row), _TEXT_FIELDS)
        if not field and has_fields(row):
            return row
        if field and field not in guessed and _snake_case(field) not in ("text", _FRONT_PAGE_FIELD):
            guessed.add(field)
            warn(f"{place}: reading the references in {field!r}; `text_field` names another")
    field = field or "text"
    text = records.required_field(row, field, place, "text_field")
    texts = [part for part in (text if isinstance(text, list) else [text]) if part is not None]
    if not all(isinstance(part, str) for part in texts):
        raise records.not_text(row, field, place)
    row["text"] = texts if len(texts) > 1 else "".join(texts)
    if _snake_case(field) == _FRONT_PAGE_FIELD:
        row.setdefault("source", "front_page")
    return row


@functools.lru_cache(64)
def _first_column(columns: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    keys = {_snake_case(key): key for key in columns}
    return next((keys[name] for name in names if name in keys), None)


def _snake_case(column: object) -> str:
    return "_".join(str(column).lower().split())
