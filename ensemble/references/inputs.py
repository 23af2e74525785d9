"""Rows of references from a file or Python objects, each with a `text` and perhaps a `doc`."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ensemble.common.errors import EnsembleError, excerpt, suggest, warn
from ensemble.references.publications.publication import Citation, text_of
from ensemble.references.rows import FIELDS_OF_A_PARSE, Row, has_fields
from ensemble.storage import records
from ensemble.storage.json_stream import holds_json, json_objects
from ensemble.storage.text import TextStream, text_streams

_FRONT_PAGE_FIELD = "other_reference_text"  # In PatentsView's g_other_reference.
_TEXT_FIELDS = (_FRONT_PAGE_FIELD, "text", "npl_biblio", "reference", "reference_text", "citation")
_ID_FIELDS = ("doc", "patent_id", "patent_number", "publication_number", "lens_id")
_FILE_NAME = re.compile(r"(?i)(?!doi:|https?:|10\.\d).*\.(jsonl?|txt|[ct]sv|parquet|gz|zip)")
_HEADER = re.compile(r'\s*("?[^\W\d][\w .()-]{0,40}"?(?:\t|[,;|](?! )))+"?[^\W\d][\w .()-]*"?\s*\n')


class InputOptions(NamedTuple):
    text_field: str | None = None
    id_field: str | None = None
    encoding: str | None = None


def names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or os.path.exists(text)  # noqa: PTH110


def files_among(source: Any) -> list[Path]:
    """Returns the files that the rows of `source` come from."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [item for item in items if isinstance(item, os.PathLike)]
    if isinstance(source, str) and names_a_file(source):
        paths.append(Path(source))
    return [*(Path(path).expanduser() for path in paths), *getattr(source, "inputs", ())]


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


def read_rows(
    source: Any,
    options: InputOptions = InputOptions(),  # noqa: B008
    *,
    linked: bool = False,
) -> Iterator[Row]:
    """Yields a new dict for each row. Plain text has a reference a line."""
    parameter = "linked" if linked else "references"
    if isinstance(source, str) and (linked or names_a_file(source)):
        source = Path(source)
    guessed: set[str] = set()
    for number, item in enumerate(python_items(source, parameter)):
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


def _as_row(item: Any, place: str) -> Row:
    if item is None or isinstance(item, str):
        return {"text": item or ""}
    if isinstance(item, Mapping):
        return dict(item)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    raise EnsembleError(f"{place}: expected a string, a dict or an Entity, found {item!r:.60}")


def _rows_in(path: Path, options: InputOptions) -> Iterator[tuple[str, Row]]:
    if path.is_dir():
        raise EnsembleError(f"{path}: this is a folder", "Name a file.")
    if records.is_parquet(path):
        yield from _placed(str(path), records.parquet_records(path))
        return
    for stream in text_streams(path, options.encoding):
        yield from _placed(stream.name, _records(stream, options))


def _placed(name: str, rows: records.Records) -> Iterator[tuple[str, Row]]:
    for line, row in rows:
        if isinstance(row, EnsembleError):
            raise row
        yield f"{name}:{line}", row


def _records(stream: TextStream, options: InputOptions) -> records.Records:
    def is_header(cells: list[str]) -> bool:
        if options.text_field:
            return options.text_field in cells
        names = set(map(_plain, cells))
        return bool(names.intersection(_TEXT_FIELDS)) or len(set(cells) & {*Citation._fields}) > 1

    if holds_json(stream):
        return json_objects(stream)
    if (rows := records.text_records(stream, is_header)) is not None:
        return rows
    if (header := _HEADER.match(stream.head)) and not re.search(r"\b\d{4}\b|et al", header[0]):
        columns = [cell.strip('" ') for cell in re.split(r"[\t,;|]", header[0].strip())]
        raise EnsembleError(
            f"{stream.name}:1: this table has no column {options.text_field or 'text'!r}",
            f"Set `text_field`. {suggest(options.text_field or 'text', columns)}",
        )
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


def _with_text_and_doc(row: Row, place: str, options: InputOptions, guessed: set[str]) -> Row:
    if id_field := options.id_field or ("doc" not in row and _named(tuple(row), _ID_FIELDS)):
        row["doc"] = text_of(_value(row, id_field, place, "id_field"))
    field = options.text_field
    if not field:
        if isinstance(row.get("text"), str):
            return row
        if len(row.keys() & Citation._fields) >= FIELDS_OF_A_PARSE:
            return row
        field = _named(tuple(row), _TEXT_FIELDS)
        if not field and has_fields(row):
            return row
        if field and field not in guessed and _plain(field) not in ("text", _FRONT_PAGE_FIELD):
            guessed.add(field)
            warn(f"{place}: reading the references in {field!r}; `text_field` names another")
    text = _value(row, field or "text", place, "text_field")
    texts = [part for part in (text if isinstance(text, list) else [text]) if part is not None]
    if not all(isinstance(part, str) for part in texts):
        raise EnsembleError(
            f"{place}: its {field!r} is not text: {excerpt(str(text))}",
            f"Set `text_field`. {suggest(field or 'text', records.field_paths(row))}",
        )
    row["text"] = texts if len(texts) > 1 else "".join(texts)
    if _plain(field) == _FRONT_PAGE_FIELD:
        row.setdefault("source", "front_page")
    return row


@functools.lru_cache(64)
def _named(columns: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    keys = {_plain(key): key for key in columns}
    return next((keys[name] for name in names if name in keys), None)


def _plain(column: object) -> str:
    return "_".join(str(column).lower().split())


def _value(row: Row, field: str, place: str, parameter: str) -> Any:
    try:
        return records.field_at(row, field)
    except KeyError:
        choices = list(map(str, records.field_paths(row)))
        raise EnsembleError(
            f"{place}: this row has no {field!r}", f"Set `{parameter}`. {suggest(field, choices)}"
        ) from None
