"""The records of a JSON Lines file or of a JSON array, each with its line."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ensemble.core.errors import EnsembleError
from ensemble.core.tags import is_tag
from ensemble.storage import limits
from ensemble.storage.text import split_lines

Record = dict[str, Any]
Parsed = TypeVar("Parsed")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*\{\s*"|\s*(\[\s*)+"[^"]*"\s*,|\s*\[\s*\["')
_DECODER = json.JSONDecoder()


class BadRecordError(Exception):
    """The cause; `JsonRecords` adds the file and the line."""


def is_json(text: str) -> bool:
    head = text[:100_000]
    if not _STARTS_AS_JSON.match(head):
        return False
    # A first token may look like JSON, but no line of JSON ends in a tag.
    last_cell = re.split(r"[\r\n]", head.lstrip(), maxsplit=1)[0].rpartition("\t")[2]
    return not (is_tag(last_cell) and last_cell[-1].isalnum())


@dataclass
class JsonRecords:
    text: str
    name: str
    skip_bad_rows: bool
    skipped: list[int] = field(default_factory=list)

    def parse(self, parser: Callable[[Record], Parsed]) -> Iterator[tuple[int, Parsed]]:
        for line, source in self._sources():
            with self._skipping(line):
                for record in _unwrap(self._decode(source, line)):
                    with self._skipping(line):  # One line may hold a whole array.
                        if not isinstance(record, dict):
                            raise BadRecordError("expected an object in braces")
                        yield line, parser(record)

    @contextmanager
    def _skipping(self, line: int) -> Iterator[None]:
        try:
            yield
        except BadRecordError as fault:
            if not self.skip_bad_rows:
                remedy = "Mend the record, or pass --skip-bad-rows."
                raise EnsembleError(f"{self.name}:{line}: {fault}", remedy) from None
            self.skipped.append(line)

    def _sources(self) -> Iterator[tuple[int, str]]:
        lines = split_lines(self.text, self.name)
        stripped = enumerate((line.strip("\ufeff \t") for line in lines), start=1)
        filled = ((n, line) for n, line in stripped if line and not line.startswith(("#", "//")))
        opening = list(itertools.islice(filled, 1))
        if opening and _runs_on(opening[0][1]):
            return self._spread_values()
        return ((n, line.removesuffix(",")) for n, line in itertools.chain(opening, filled))

    def _spread_values(self) -> Iterator[tuple[int, str]]:
        """Values that run over several lines, one after another or in an array."""
        text = re.sub(r"\r\n?", "\n", self.text.rstrip())
        limits.check_nesting(text, self.name)
        in_array = text.lstrip().startswith("[") and text.endswith("]")
        position, stop = (text.index("[") + 1, len(text) - 1) if in_array else (0, len(text))
        line, counted_to = 1, 0
        while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < stop:
            line, counted_to = line + text.count("\n", counted_to, start), start
            try:
                position = _DECODER.raw_decode(text, start)[1]
            except ValueError as error:
                place = f"{self.name}:{getattr(error, 'lineno', line)}"
                raise EnsembleError(f"{place}: {_not_json(error)}", "Mend the JSON.") from None
            yield line, text[start:position]

    def _decode(self, source: str, line: int) -> Any:
        limits.check_nesting(source, f"{self.name}:{line}")
        try:
            value = json.loads(source)
            if re.search(r"\\u[dD]", source):
                json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise BadRecordError("a \\u escape here is half of a character") from None
        except ValueError as error:
            raise BadRecordError(_not_json(error)) from None
        if "\\u0000" in source.replace("\\\\", ""):
            raise BadRecordError("this holds a null character")
        return value


def _runs_on(line: str) -> bool:
    """Whether the value that a file's first line opens goes on below it."""
    if line.endswith(","):
        return line.count("[") + line.count("{") != line.count("]") + line.count("}")
    return line.endswith(("[", "{")) or (line.startswith("[") and not line.endswith("]"))


def _not_json(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"this is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "a number here is too long"


def _unwrap(value: Any) -> Iterator[Any]:
    match value:
        case {"annotations": list(records)} | {"data": list(records)} if "text" not in value:
            yield from _unwrap(records)
        case [str(text), dict(annotations)]:  # spaCy's training examples.
            yield annotations | {"text": text}
        case list():
            for item in value:
                yield from _unwrap(item)
        case _:
            yield value


def first_of(record: Record, *keys: str) -> Any:
    """The value of the first of these fields that the record fills."""
    return next((record[key] for key in keys if record.get(key) is not None), None)
