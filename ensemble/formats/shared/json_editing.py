"""Changes the labels in JSON records, and no other byte."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ensemble.formats.base import ReadOptions
from ensemble.formats.shared.editing import (
    Edit,
    edited,
)
from ensemble.formats.shared.labels import label_names_beside
from ensemble.formats.shared.records import LabelledRecords, is_accepted
from ensemble.storage.json_stream import decode_value
from ensemble.storage.records import Record

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+([\[\]{{}}])')
_SCALAR = re.compile(rf"{_STRING}|-?\d+|null")
_MEMBER = re.compile(rf"[\s,]*({_STRING})\s*:\s*")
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
                value, end = decode_value(text, found.start())
                self._values.append(value)
                self._locate(value, _BRACKET.finditer(text, found.start(), end))
        self.records = LabelledRecords(
            enumerate(self._values),
            name,
            replace(options, skip_bad_rows=True),
            label_names_beside(Path(name)),
        )
        self.accepted = [r for _, r in self.records.parse(lambda record: record) if is_accepted(r)]
        self._unmatched = iter(self.accepted)
        self._separators = (
            (",", ":") if re.search(r'"\w+":["\[\d]', text[:10_000]) else (", ", ": ")
        )
        self._is_ascii = text.isascii()
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._outermost = set(map(id, self._values))

    def _locate(self, value: Any, brackets: Iterator[re.Match[str]]) -> None:
        if isinstance(value, list | dict):
            start = next(brackets).start(1)
            for item in value.values() if isinstance(value, dict) else value:
                self._locate(item, brackets)
            self._places[id(value)] = start, next(brackets).end()

    def pass_over(self, records: Sequence[Record]) -> None:
        """Leaves these records as they are. Call it before any is looked for."""
        passed = set(map(id, records))
        self.accepted = [record for record in self.accepted if id(record) not in passed]
        self._unmatched = iter(self.accepted)

    def next_holding(self, content: Callable[[Any], bool]) -> Record:
        """Returns the next record that has such a value. Those before it were not read."""
        for record in self._unmatched:
            data = record["data"] if isinstance(record.get("data"), dict) else record
            if any(map(content, data.values())):
                return record
        raise LookupError

    def record_with_text(self, text: str) -> Record:
        return self.next_holding(partial(is_text, text))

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
        else:
            self.set_field(record, field, items)

    def set_field(self, record: Record, field: str, value: Any) -> None:
        start, end = self._places[id(record)]
        position, (comma, colon) = start + 1, self._separators
        while member := _MEMBER.match(self._text, position, end):
            position = _DECODER.raw_decode(self._text, member.end())[1]
            if _DECODER.decode(member[1]) == field:
                self._edits.append((member.end(), position, self.dumps(value)))
                return
        added = f"{comma}{self.dumps(field)}{colon}{self.dumps(value)}"
        self._edits.append((position, position, added))

    def replace(self, record: Record, new: Record) -> None:
        self._edits.append((*self._places[id(record)], self.dumps(new)))

    def add_after(self, record: Record, new: Record) -> None:
        """Adds a record on a line of its own, or in the same array."""
        end = self._places[id(record)][1]
        separator = self._newline if id(record) in self._outermost else self._separators[0]
        self._edits.append((end, end, separator + self.dumps(new)))

    def _source_of(self, item: Any) -> str:
        """Returns the text of one of the file's own lists or objects, or "" for a new one."""
        return self._text[slice(*self._places.get(id(item), (0, 0)))]

    def edited(self) -> str:
        return edited(self._text, self._edits)


def _indented(item: Any, before: str, after: str, is_ascii: bool) -> str:
    """Lays an item out for a list that has this white space before its items, and at its end."""
    step = before.removeprefix(after)
    return json.dumps(item, indent=step, ensure_ascii=is_ascii).replace("\n", before)


def is_text(text: str, value: Any) -> bool:
    return text == (" ".join(map(str, value)) if isinstance(value, list) else value)
