"""Changes the labels in JSON records, and no other byte."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ensemble.core.annotation import Annotation, Span
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.jsonl import NAME_FIELDS, TAG_FIELDS
from ensemble.formats.label_studio import WORK_FIELDS, is_region, work_in
from ensemble.formats.shared.editing import (
    Attempt,
    Edit,
    SpanChange,
    edited,
    new_tags,
    span_changes,
    speller,
)
from ensemble.formats.shared.labels import label_names_beside
from ensemble.formats.shared.mentions import (
    EDGE_FIELDS,
    NO_OFFSET,
    SPAN_FIELDS,
    STRING_FIELDS,
    read_mention,
    type_field,
)
from ensemble.formats.shared.records import LabelledRecords, first_of
from ensemble.formats.spans import is_accepted
from ensemble.storage.records import Record

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+([\[\]{{}}])')
_SCALAR = re.compile(rf"{_STRING}|-?\d+")
_OPENING = re.compile(r"[\[{]|(?:#|//).*")
_DECODER = json.JSONDecoder(strict=False)
_REGION = {
    "value": {"start": 0, "end": 0, "text": "", "labels": [""]},
    "from_name": "label",
    "to_name": "text",
    "type": "labels",
}
"""A span under the names in Label Studio's own template for entities."""


class _Json:
    """A JSON text that knows where each of its lists and objects stands, and can be edited."""

    def __init__(self, text: str, name: str, options: ReadOptions) -> None:
        self._text, self._edits = text, list[Edit]()
        self._places: dict[int, tuple[int, int]] = {}
        self._values, end = [], 0
        while found := _OPENING.search(text, end):
            end = found.end()
            with suppress(ValueError, RecursionError, StopIteration):
                value, end = _DECODER.raw_decode(text, found.start())
                self._values.append(value)
                self._locate(value, _BRACKET.finditer(text, found.start(), end))
        self.records = LabelledRecords(
            enumerate(self._values),
            name,
            replace(options, skip_bad_rows=True),
            label_names_beside(Path(name)),
        )
        self._unmatched = (record for _, record in self.records.parse(lambda record: record))
        self._separators = (
            (",", ":") if re.search(r'"\w+":["\[\d]', text[:10_000]) else (", ", ": ")
        )
        self._is_ascii = text.isascii()

    def _locate(self, value: Any, brackets: Iterator[re.Match[str]]) -> None:
        if isinstance(value, list | dict):
            start = next(brackets).start(1)
            for item in value.values() if isinstance(value, dict) else value:
                self._locate(item, brackets)
            self._places[id(value)] = start, next(brackets).end()

    def next_holding(self, content: Callable[[Any], bool]) -> Record:
        """Returns the next record that has such a value. Those before it were not read."""
        for record in filter(is_accepted, self._unmatched):
            data = record["data"] if isinstance(record.get("data"), dict) else record
            if any(map(content, data.values())):
                return record
        raise LookupError

    def dumps(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=self._is_ascii, separators=self._separators)

    def set_items(self, items: list[Any], changes: dict[int, Any]) -> None:
        """Changes some items in a list of strings or integers."""
        found = list(_SCALAR.finditer(self._text, *self._places[id(items)]))
        self._edits += ((*found[n].span(), self.dumps(new)) for n, new in changes.items())

    def set_list(self, record: Record, field: str, items: Sequence[Any]) -> None:
        """Gives a record this list. Items that are already in the file keep their bytes."""
        old, separator = record.get(field), self._separators[0]
        places = (self._places.get(id(item)) for item in items)
        pieces = [
            self._text[slice(*p)] if p else self.dumps(i)
            for p, i in zip(places, items, strict=True)
        ]
        if isinstance(old, list):
            start, end = self._places[id(old)]
            inside = self._text[start + 1 : end - 1]
            before, after = inside[: -len(inside.lstrip())], inside[len(inside.rstrip()) :]
            separator = f",{before}" if "\n" in before else separator
            self._edits.append((start, end, f"[{before}{separator.join(pieces)}{after}]"))
            return
        start, end = self._places[id(record)]
        key, listed = self.dumps(field), f"[{separator.join(pieces)}]"
        if field not in record:
            at = start + len(self._text[start : end - 1].rstrip())
            self._edits.append((at, at, f"{separator}{key}{self._separators[1]}{listed}"))
        elif null := re.compile(rf"{re.escape(key)}\s*:\s*(null)").search(self._text, start, end):
            self._edits.append((*null.span(1), listed))

    def edited(self) -> str:
        return edited(self._text, self._edits)


def correct_json_tokens(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Attempt:
    """Returns the text with its tags changed, or added."""
    usual, corpus = TAG_FIELDS[wanted.task], reading.corpus
    field = reading.label_field or str(options.tag_column or usual[0])
    if reading.label_field:
        changes = new_tags(reading, wanted, speller(text, reading, ()))
    else:
        changes = dict(enumerate(tag for tags in wanted.tags() for tag in tags))
    file = _Json(text, reading.name, options)
    labels = options.labels or first_of(file.records.first, *NAME_FIELDS)
    numbers = {tag: n for n, tag in enumerate(labels or file.records.names_in(field, usual))}
    for start, end in corpus.sentence_ranges():
        record = file.next_holding(partial(_spells, corpus.tokens[start:end]))
        new = {at - start: changes[at] for at in range(start, end) if at in changes}
        if not reading.label_field:
            file.set_list(record, field, list(new.values()))
        elif new:
            old = record[field]
            numbered = {
                n: type(old[n])(numbers[tag])
                for n, tag in new.items()
                if str(old[n]).isdecimal() and tag in numbers
            }
            file.set_items(old, new | numbered)
    return file.edited(), options


def _spells(tokens: Sequence[str], value: Any) -> bool:
    return isinstance(value, list) and len(value) == len(tokens) and list(map(str, value)) == tokens


def _is_text(text: str, value: Any) -> bool:
    return text == (" ".join(map(str, value)) if isinstance(value, list) else value)


def correct_json_spans(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions, keeps_unread: bool
) -> str:
    """Returns the text with its spans changed. New ones take the shape of the file's first."""
    file = _Json(text, reading.name, options)
    changes = list(span_changes(reading, wanted, keeps_unread))
    records = [file.next_holding(partial(_is_text, change.text)) for change in changes]
    is_task = isinstance(records[0].get("data"), dict) and "text" not in records[0]
    if is_task and reading.annotation is None:  # Label Studio imports these as suggestions.
        for record, change in zip(records, changes, strict=True):
            file.set_list(record, "predictions", [{"result": _changed([], change, (), _REGION)}])
        return file.edited()
    holders = [_holder(record, reading, options) for record in records]
    items = (item for record, field in holders for item in record.get(field) or ())
    usual = [0, 0, ""] if holders[0][1] in ("ner", "label") else {"start": 0, "end": 0, "label": ""}
    example = next(filter(_is_span, items), _REGION if is_task else usual)
    labels = file.records.names_in(reading.label_field, SPAN_FIELDS)
    for (record, field), change in zip(holders, changes, strict=True):
        if change.old != change.new or not keeps_unread:
            listed = _changed(record.get(field) or [], change, labels, example)
            if listed != record.get(field):
                file.set_list(record, field, listed)
    return file.edited()


def _holder(record: Record, reading: Reading, options: ReadOptions) -> tuple[Record, str]:
    """Returns the object that holds a record's list of spans, and the list's name."""
    if reading.label_field in WORK_FIELDS and isinstance(record.get("data"), dict):
        return work_in(record, reading.label_field)[0], "result"
    return record, reading.label_field or str(options.tag_column or "spans")


def _is_span(item: Any) -> bool:
    """Label Studio lists relations and choices among its spans."""
    is_result = isinstance(item, dict) and ("from_id" in item or "from_name" in item)
    return not is_result or is_region(item.get("value"))


def _changed(
    items: Iterable[Any], change: SpanChange, labels: Sequence[str], example: Any
) -> list[Any]:
    kept: list[tuple[int, Any]] = []
    added = set(change.new)
    for item in items:
        if not (_is_span(item) and is_accepted(item)):
            kept.append((len(change.text), item))
            continue
        span = change.read(*(mention := read_mention(item, labels))[:3])
        if mention.start != NO_OFFSET and change.keeps(span):
            kept.append((span.start, item))
            added.discard(span)
    for span in sorted(added):
        earlier = sum(start < span.start for start, _ in kept)
        kept.insert(earlier, (span.start, _shaped_like(example, span, change, labels)))
    return [item for _, item in kept]


def _shaped_like(example: Any, span: Span, change: SpanChange, labels: Sequence[str]) -> Any:
    start, end = change.ruler.offsets(span.start, span.end)
    quote = change.text[span.start : span.end]

    def label(old: Any) -> Any:
        match old:
            case int():
                return labels.index(span.type)
            case [dict(), *_]:  # Flair's.
                return [{"value": span.type}]
        return [span.type] if isinstance(old, list) else span.type

    match example:
        case {"value": dict(value)}:
            names = {
                key: example[key] for key in ("from_name", "to_name", "type") if key in example
            }
            return {"value": _shaped_like(value, span, change, labels)} | names
        case [str(), str()]:
            return [quote, span.type]
        case [str(first), int(), int(), *_] if not first.isdecimal():
            return [span.type, start, end]
        case [_, _, old, *_]:
            return [start, end, label(old)]
    values: Record = dict.fromkeys(STRING_FIELDS, quote)
    values |= {key: label(example[key]) for key in [type_field(example)] if key}
    values |= dict.fromkeys(EDGE_FIELDS, start) | dict.fromkeys(EDGE_FIELDS.values(), end)
    return {key: values[key] for key in example if key in values}
