"""Changes the labels in JSON records, and no other byte."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ensemble.core.annotation import Span
from ensemble.formats.base import ReadOptions, Relabelling
from ensemble.formats.shared.editing import (
    Edit,
    SpanChange,
    edited,
    is_rewritten,
    span_changes,
)
from ensemble.formats.shared.labels import label_names_beside
from ensemble.formats.shared.mentions import (
    EDGE_FIELDS,
    NO_OFFSET,
    SPAN_FIELDS,
    STRING_FIELDS,
    is_region,
    read_mention,
    type_field,
)
from ensemble.formats.shared.records import LabelledRecords, is_accepted
from ensemble.storage.records import Record

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+([\[\]{{}}])')
_SCALAR = re.compile(rf"{_STRING}|-?\d+")
_OPENING = re.compile(r"[\[{]|(?:#|//).*")
_DECODER = json.JSONDecoder(strict=False)


class JsonEditor:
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

    def record_with_text(self, text: str) -> Record:
        return self.next_holding(partial(_is_text, text))

    def dumps(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=self._is_ascii, separators=self._separators)

    def set_items(self, items: list[Any], changes: dict[int, Any]) -> None:
        """Changes some items in a list of strings or integers."""
        found = list(_SCALAR.finditer(self._text, *self._places[id(items)]))
        self._edits += ((*found[n].span(), self.dumps(new)) for n, new in changes.items())

    def set_list(self, record: Record, field: str, items: Sequence[Any]) -> None:
        """Gives a record this list. Items that are already in the file keep their bytes."""
        old, separator = record.get(field), self._separators[0]
        if isinstance(old, list):
            start, end = self._places[id(old)]
            inside = self._text[start + 1 : end - 1]
            before, after = inside[: -len(inside.lstrip())], inside[len(inside.rstrip()) :]
            is_indented = bool(old) and "\n" in self._source_of(old[0]) and "\n" in before
            pieces = (
                self._source_of(item)
                or (
                    _indented(item, before, after, self._is_ascii)
                    if is_indented
                    else self.dumps(item)
                )
                for item in items
            )
            separator = f",{before}" if "\n" in before else separator
            self._edits.append((start, end, f"[{before}{separator.join(pieces)}{after}]"))
            return
        start, end = self._places[id(record)]
        key, listed = self.dumps(field), self.dumps(items)
        if field not in record:
            at = start + len(self._text[start : end - 1].rstrip())
            self._edits.append((at, at, f"{separator}{key}{self._separators[1]}{listed}"))
        elif null := re.compile(rf"{re.escape(key)}\s*:\s*(null)").search(self._text, start, end):
            self._edits.append((*null.span(1), listed))

    def _source_of(self, item: Any) -> str:
        """Returns the text of one of the file's own lists or objects, or "" for a new one."""
        return self._text[slice(*self._places.get(id(item), (0, 0)))]

    def edited(self) -> str:
        return edited(self._text, self._edits)


def _indented(item: Any, before: str, after: str, is_ascii: bool) -> str:
    """Lays an item out for a list that has this white space before its items, and at its end."""
    step = before.removeprefix(after)
    return json.dumps(item, indent=step, ensure_ascii=is_ascii).replace("\n", before)


def patch_spans(
    file: JsonEditor,
    change: Relabelling,
    holder: Callable[[Record], tuple[Record, str]],
    usual: Any,
) -> None:
    """Changes each record's list of spans. New ones take the shape of the file's first.

    Args:
        file: The text to edit.
        change: The spans that it has, and those that it should have.
        holder: Returns the object that holds a record's list, and the list's name.
        usual: A span in the shape to use if the file has none.
    """
    changes = list(span_changes(change))
    holders = [holder(file.record_with_text(own.text)) for own in changes]
    items = (item for record, field in holders for item in record.get(field) or ())
    example = next(filter(_is_span, items), usual)
    labels = file.records.names_in(change.reading.label_field, SPAN_FIELDS)
    for (record, field), own in zip(holders, changes, strict=True):
        if own.old != own.new or is_rewritten(change.reading):
            listed = changed_spans(record.get(field) or [], own, labels, example)
            if listed != record.get(field):
                file.set_list(record, field, listed)


def _is_text(text: str, value: Any) -> bool:
    return text == (" ".join(map(str, value)) if isinstance(value, list) else value)


def _is_span(item: Any) -> bool:
    """Label Studio lists relations and choices among its spans."""
    is_result = isinstance(item, dict) and ("from_id" in item or "from_name" in item)
    return not is_result or is_region(item.get("value"))


def changed_spans(
    items: Iterable[Any], change: SpanChange, labels: Sequence[str], example: Any
) -> list[Any]:
    kept: list[tuple[int, Any]] = []
    added = set(change.new)
    for item in items:
        if not (_is_span(item) and is_accepted(item)):
            kept.append((len(change.text), item))
            continue
        mention = read_mention(item, labels)
        span = change.read(mention.start, mention.end, mention.type)
        if mention.start != NO_OFFSET and span in change.new:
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
