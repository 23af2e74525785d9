"""Reads references with labelled fields: TEI's `<bibl>`, or records with `text` and `spans`."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ensemble.common.errors import EnsembleError, excerpt
from ensemble.storage import records
from ensemble.storage.markup import Element, parse_xml, plain_text
from ensemble.storage.paths import expand
from ensemble.storage.text import TextStream

_TEI_FIELDS = {
    ("title", "a"): "title",
    ("title", "j"): "journal",
    ("title", "m"): "booktitle",
    ("title", "s"): "series",
    **dict.fromkeys([("biblScope", "vol"), ("biblScope", "volume")], "volume"),
    **dict.fromkeys([("biblScope", "pp"), ("biblScope", "page")], "pages"),
    ("biblScope", "issue"): "issue",
}
_SHAPE = (
    'A record reads like {"text": "Gene 12:34", "spans": [[0, 4, "journal"], [5, 7, "volume"]]}.'
)


class LabelledReference(NamedTuple):
    text: str
    fields: list[tuple[str, str]]
    """Each label with the text that it marks, from left to right."""


def read_labelled(source: Any, encoding: str | None) -> Iterator[LabelledReference]:
    """Reads files, folders, globs and dicts."""
    for number, item in enumerate(records.python_items(source, "labelled")):
        if not isinstance(item, str | os.PathLike):
            yield _from_record(item, f"`labelled`[{number}]")
            continue
        for path in expand(os.fspath(item)):
            for file in records.open_inputs(path, encoding):
                yield from _from_file(file)


def _from_file(file: records.Input) -> Iterator[LabelledReference]:
    if isinstance(file, TextStream) and file.head.lstrip().startswith("<"):
        root = parse_xml("".join(file.blocks()).lstrip(), file.name)
        yield from map(_from_tei, root.iter("{*}bibl"))
    elif (rows := records.read_records(file, lambda _: False)) is not None:
        yield from (_from_record(row, f"{file.name}:{line}") for line, row in records.strict(rows))
    else:
        raise EnsembleError(f"{file.name}:1: this is neither TEI XML nor JSON", _SHAPE)


def _from_tei(bibl: Element) -> LabelledReference:
    fields = []
    for child in bibl.iterchildren("{*}*"):
        tag = child.tag.rpartition("}")[2]
        kind = child.get("level") or child.get("unit") or child.get("type")
        fields.append((_TEI_FIELDS.get((tag, kind), tag), plain_text(child)))
    return LabelledReference(plain_text(bibl), fields)


def _from_record(record: Any, place: str) -> LabelledReference:
    match record:
        case {"text": str(text), "spans": [*spans]}:
            checked = sorted(_span(span, len(text), place) for span in spans)
            return LabelledReference(
                text, [(name, text[start:end]) for start, end, name in checked]
            )
    raise EnsembleError(
        f"{place}: expected 'text' and 'spans', found {excerpt(str(record))}", _SHAPE
    )


def _span(span: Any, length: int, place: str) -> tuple[int, int, str]:
    parts = list(map(span.get, ("start", "end", "label"))) if isinstance(span, Mapping) else span
    match parts:
        case [int(start), int(end), str(label)] if 0 <= start <= end <= length:
            return start, end, label.lower()
    raise EnsembleError(f"{place}: {excerpt(str(span))} is not a span of this text", _SHAPE)
