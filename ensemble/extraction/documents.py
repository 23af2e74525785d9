"""Detects what a file holds, and streams it as documents: plain text, records or patents."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.references.patents import read_patents
from ensemble.storage import records
from ensemble.storage.records import Input, InputOptions, Record, Records
from ensemble.storage.text import TextStream

_ID_FIELDS = ("id", "doc", "doc_id", "_id")
_MARKUP = re.compile(r"\s*(?:<\?xml|<!(?i:doctype)|<!--|<([\w:.-]+)(?:\s[^<>]*)?>\s*<)")
_MARKUP_NAME = re.compile(r"(?i)\.(?:xml|x?html?|sgml?)(?:\.(?:gz|bz2|xz|zst))?\Z")


class RawDocument(NamedTuple):
    id: str
    blocks: Iterable[str]
    """Its text. Reading this can fail, as reading any file can."""
    front_page: tuple[str, ...] | None = None
    """The references on a patent's front page. It is None for other documents."""
    is_record: bool = False


Documents = Iterator[RawDocument | EnsembleError]
"""A record or a patent that cannot be read comes as an error in its place."""


def read_documents(file: Input, name: str, options: InputOptions) -> Documents:
    """Yields the documents in a file. Those with no id of their own are named after `name`."""
    if isinstance(file, TextStream) and (patents := read_patents(file)) is not None:
        for patent in patents:
            if isinstance(patent, EnsembleError):
                yield patent
            else:
                yield RawDocument(patent.number, [patent.text], patent.front_page)
        return
    field = options.text_field or "text"
    fields = [field, *([options.id_field] if options.id_field else _ID_FIELDS)]
    rows = records.read_records(file, lambda cells: field in cells, may_be="prose", fields=fields)
    if rows:
        yield from _from_records(rows, file.name, name, field, options.id_field)
    elif isinstance(file, TextStream):
        _check_plain(file, options)
        yield RawDocument(name, file.blocks())


def _check_plain(stream: TextStream, options: InputOptions) -> None:
    """Refuses a table that lacks the text's column, and warns of what may be markup or a table."""
    head = stream.head
    tabs = {line.strip().count("\t") for line in head.splitlines()[:20] if line.strip()}
    is_tabbed = len(tabs) == 1 and tabs != {0} and "\n" in head.strip()
    is_tabular = is_tabbed or records.opens_with_header(stream)
    wants_fields = options.text_field or options.id_field
    if head.strip() and (records.is_named_as_table(stream) or (is_tabular and wants_fields)):
        raise records.missing_text_column(stream, options.text_field or "text")
    if is_tabular:
        warn(f"{stream.name}: read as one plain text; if it is a table, set `text_field`")
    elif _MARKUP.match(head) or (_MARKUP_NAME.search(stream.name) and "<" in head):
        warn(
            f"{stream.name}: not a kind of XML or HTML that is known here, so it is read as plain "
            "text, tags and all"
        )


def _from_records(
    rows: Records, file: str, name: str, text_field: str, id_field: str | None
) -> Documents:
    empty = first_empty = 0
    for line, record in rows:
        try:
            if isinstance(record, EnsembleError):
                raise record
            place = f"{file}:{line}"
            text, own_id = _text(record, text_field, place), _id(record, id_field, place)
            if not text or text.isspace():
                empty, first_empty = empty + 1, first_empty or line
            yield RawDocument(own_id or f"{name}:{line}", [text], is_record=True)
        except EnsembleError as error:
            yield error
    if empty:
        warn(f"{file}:{first_empty}: {text_field!r} is empty, in {counted(empty, 'record')}")


def _text(record: Record, field: str, place: str) -> str:
    text = records.required_field(record, field, place, "text_field")
    # A list right at a key is more likely tokens than paragraphs.
    if isinstance(text, list) and field not in record and all(isinstance(p, str) for p in text):
        return "\n\n".join(text)
    if not isinstance(text, str):
        raise records.not_text(record, field, place)
    return text


def _id(record: Record, field: str | None, place: str) -> str:
    if not field:
        values = map(record.get, _ID_FIELDS)
        return next((str(value) for value in values if value not in (None, "")), "")
    value = records.required_field(record, field, place, "id_field")
    if isinstance(value, list):
        raise EnsembleError(
            f"{place}: its {field!r} is a list", "Give each document its own record."
        )
    return "" if value is None else str(value)
