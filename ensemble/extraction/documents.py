"""Tells what a file holds, and streams it as documents: plain text, records or patents."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ensemble.common.errors import EnsembleError, counted, suggest, warn
from ensemble.references.patents import read_patents
from ensemble.storage.csv_stream import csv_rows, guess_delimiter
from ensemble.storage.records import (
    Record,
    Records,
    field_at,
    field_paths,
    is_named_as_table,
    opens_with_header,
    parquet_records,
    text_records,
)
from ensemble.storage.text import TextStream

_ID_FIELDS = ("id", "doc", "doc_id", "_id")
_MARKUP = re.compile(r"\s*(?:<\?xml|<!(?i:doctype)|<!--|<([\w:.-]+)(?:\s[^<>]*)?>\s*<)")
_MARKUP_NAME = re.compile(r"(?i)\.(?:xml|x?html?|sgml?)(?:\.(?:gz|bz2|xz))?\Z")


@dataclass(frozen=True)
class DocumentOptions:
    encoding: str | None = None
    text_field: str | None = None
    id_field: str | None = None

    @property
    def text_key(self) -> str:
        return self.text_field or "text"

    @property
    def id_fields(self) -> tuple[str, ...]:
        return (self.id_field,) if self.id_field else _ID_FIELDS

    @property
    def named_fields(self) -> list[str]:
        """The options that only records can honour, of those that are set."""
        are_set = {"`text_field`": self.text_field, "`id_field`": self.id_field}
        return [option for option, is_set in are_set.items() if is_set]


class RawDocument(NamedTuple):
    id: str
    blocks: Iterable[str]
    """Its text. Reading this can fail, as reading any file can."""
    front_page: tuple[str, ...] | None = None
    """The references on a patent's front page. It is None for other documents."""
    is_record: bool = False


Documents = Iterator[RawDocument | EnsembleError]
"""A record or a patent that cannot be read comes as an error in its place."""


def read_documents(stream: TextStream, name: str, options: DocumentOptions) -> Documents:
    """Yields the documents in a text. Those with no id of their own are called after `name`."""
    if (patents := read_patents(stream)) is not None:
        for patent in patents:
            if isinstance(patent, EnsembleError):
                yield patent
            else:
                yield RawDocument(patent.number, [patent.text], patent.front_page)
    elif records := text_records(stream, lambda cells: options.text_key in cells):
        yield from _from_records(records, stream.name, name, options)
    else:
        _check_plain(stream, options)
        yield RawDocument(name, stream.blocks())


def read_parquet(path: Path, name: str, options: DocumentOptions) -> Documents:
    """Yields a document for each row."""
    records = parquet_records(path, [options.text_key, *options.id_fields])
    return _from_records(records, str(path), name, options)


def _check_plain(stream: TextStream, options: DocumentOptions) -> None:
    """Refuses a table that lacks the text's column, and warns of what may be markup or a table."""
    head = stream.head
    tabs = {line.strip().count("\t") for line in head.splitlines()[:20] if line.strip()}
    is_tabbed = len(tabs) == 1 and tabs != {0} and "\n" in head.strip()
    is_tabular = is_tabbed or opens_with_header(stream)
    if head.strip() and (is_named_as_table(stream) or (is_tabular and options.named_fields)):
        line, header = next(csv_rows(stream, guess_delimiter(head) or ","), (1, []))
        raise EnsembleError(
            f"{stream.name}:{line}: this table has no column {options.text_key!r}",
            f"Set `text_field`. {suggest(options.text_key, (cell[:40] for cell in header))}",
        )
    if is_tabular:
        warn(f"{stream.name}: read as one plain text; if it is a table, set `text_field`")
    elif _MARKUP.match(head) or (_MARKUP_NAME.search(stream.name) and "<" in head):
        warn(
            f"{stream.name}: not a kind of XML or HTML that is known here, so it is read as plain "
            "text, tags and all"
        )


def _from_records(records: Records, file: str, name: str, options: DocumentOptions) -> Documents:
    empty = first_empty = 0
    for line, record in records:
        try:
            if isinstance(record, EnsembleError):
                raise record
            place = f"{file}:{line}"
            text, own_id = _text(record, place, options), _id(record, place, options)
            if not text or text.isspace():
                empty, first_empty = empty + 1, first_empty or line
            yield RawDocument(own_id or f"{name}:{line}", [text], is_record=True)
        except EnsembleError as error:
            yield error
    if empty:
        warn(f"{file}:{first_empty}: {options.text_key!r} is empty, in {counted(empty, 'record')}")


def _text(record: Record, place: str, options: DocumentOptions) -> str:
    field = options.text_key
    try:
        text = field_at(record, field)
    except KeyError:
        raise _missing(record, place, field, "text_field") from None
    # A list right at a key is more likely tokens than paragraphs.
    if isinstance(text, list) and field not in record and all(isinstance(p, str) for p in text):
        return "\n\n".join(text)
    if not isinstance(text, str):
        inner = [f"{field}.{path}" for path in field_paths(text)]
        remedy = f"Set `text_field`. {suggest(field, inner)}" if inner else "Fix the row."
        raise EnsembleError(f"{place}: its {field!r} is not text", remedy)
    return text


def _id(record: Record, place: str, options: DocumentOptions) -> str:
    values = []
    for field in options.id_fields:
        with contextlib.suppress(KeyError):
            values.append(field_at(record, field))
    if options.id_field and not values:
        raise _missing(record, place, options.id_field, "id_field")
    if options.id_field and isinstance(values[0], list):
        raise EnsembleError(
            f"{place}: its {options.id_field!r} is a list", "Give each document its own record."
        )
    return next((str(value) for value in values if value not in (None, "")), "")


def _missing(record: Record, place: str, field: str, option: str) -> EnsembleError:
    remedy = f"Set `{option}`. {suggest(field, field_paths(record))}"
    return EnsembleError(f"{place}: has no {field!r}", remedy)
