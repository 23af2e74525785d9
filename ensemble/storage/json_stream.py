"""The one JSON reader: values one a line, one after another, or in an array of any size."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ensemble.common.errors import EnsembleError
from ensemble.storage.text import TextStream, with_line_feeds

_SEPARATORS_AND_COMMENTS = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```).*)*+")
_ARRAY_END = re.compile(r"\]")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*(?:[\[\]{]|\Z)")
# The first two alternatives only step over an escaped backslash and a whole surrogate pair.
_ESCAPE = re.compile(r"\\(?i:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]\w\w|u0000))")
_NULL_OR_SURROGATE = re.compile(r"\\u(?:[dD][89a-fA-F]|0000)")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN is missing.
_LONGEST_TOKEN = 16
"""Within this distance of the buffer's end, a number, `null` or an escape may be cut short."""


def holds_json(stream: TextStream) -> bool:
    """Returns whether the text opens with an object, or an array of objects or of nothing."""
    rest = stream.head[_skip(stream.head, 0) :]
    return bool(stream.head and re.match(r"[\s,\[\]]*(?:\{|\Z)", rest))


def json_values(stream: TextStream) -> Iterator[tuple[int, Any]]:
    """Yields each value with its line. An array of objects or of arrays stands for its items.

    A bad line of JSON Lines comes as an `EnsembleError` in its place, so that it can be skipped.
    Any other fault is raised. A lone surrogate or a null character becomes U+FFFD.
    """
    if _is_multiline(stream.head):
        yield from _values("", stream.name, 1, with_line_feeds(stream.blocks()))
        return
    for number, line in enumerate(stream.lines(), start=1):
        if line[0] == "{" and not _NULL_OR_SURROGATE.search(line):  # Most lines are one object.
            try:
                value, end = _DECODER.raw_decode(line)
            except (ValueError, RecursionError):
                end = 0
            if end and not line[end:].strip():
                yield number, value
                continue
        try:
            values = list(_values(line.rstrip(), stream.name, number))
        except EnsembleError as error:
            values = [(number, error)]
        yield from values


def _is_multiline(head: str) -> bool:
    first, *below = re.split(r"[\r\n]", head[_skip(head.replace("\r", "\n"), 0) :], maxsplit=1)
    if not below:  # The line may go on past the head, so its end tells nothing.
        return bool(_ARRAY_OF_RECORDS.match(first))
    if (first := first.rstrip()).endswith(","):
        return first.count("[") + first.count("{") != first.count("]") + first.count("}")
    return first.endswith(("[", "{")) or (first.startswith("[") and not first.endswith("]"))


def _values(
    text: str, name: str, line: int, blocks: Iterator[str] | None = None
) -> Iterator[tuple[int, Any]]:
    """Parses `text`, and then `blocks` through a sliding buffer that holds about one value."""
    position = counted_to = column = 0
    in_array = False
    while True:
        end = start = _skip(text, position)
        bracket, error = None, None
        if start < len(text):
            bracket = (_ARRAY_END if in_array else _ARRAY_OF_RECORDS).match(text, start)
            try:
                value, end = (None, bracket.end()) if bracket else decode_value(text, start)
            except json.JSONDecodeError as found:
                error, end = found, len(text) if "Unterminated" in found.msg else found.pos
            except (ValueError, RecursionError):
                line += text.count("\n", counted_to, start)
                raise _fault(
                    name, line, "a number here is too long, or the nesting too deep"
                ) from None
        if blocks and end + _LONGEST_TOKEN > len(text):
            line += text.count("\n", counted_to, position)
            column = _column(text, position, column)
            text, blocks = _doubled(text[position:], blocks)
            position = counted_to = 0
            continue
        if start == len(text):
            break
        line += text.count("\n", counted_to, error.pos if error else start)
        if error:
            cause = (
                f"{error.msg.removesuffix(' at')} at column {_column(text, error.pos, column) + 1}"
            )
            raise _fault(name, line, f"this is not JSON: {cause}")
        if bracket:
            in_array, end = not in_array, start + 1
        else:
            yield line, value
        position, counted_to = end, start
    if in_array:
        raise _fault(name, line, "this is not JSON: the array is cut short")


def decode_value(text: str, start: int) -> tuple[Any, int]:
    """Returns the value at `start` and its end. A NUL or half a surrogate pair becomes U+FFFD."""
    value, end = _DECODER.raw_decode(text, start)
    if _NULL_OR_SURROGATE.search(text, start, end):
        value = _DECODER.decode(_ESCAPE.sub(lambda m: r"\ufffd" if m[1] else m[0], text[start:end]))
    return value, end


def _doubled(text: str, blocks: Iterator[str]) -> tuple[str, Iterator[str] | None]:
    """Doubles the buffer, which keeps parsing linear. Returns None for blocks that have run out."""
    pieces, added = [text], 0
    for block in blocks:
        pieces.append(block)
        added += len(block)
        if added > len(text):
            return "".join(pieces), blocks
    return "".join(pieces), None


def _column(text: str, position: int, first_column: int) -> int:
    line_start = text.rfind("\n", 0, position) + 1
    return position - line_start if line_start else first_column + position


def _skip(text: str, position: int) -> int:
    return gap.end() if (gap := _SEPARATORS_AND_COMMENTS.match(text, position)) else position


def _fault(name: str, line: int, cause: str) -> EnsembleError:
    return EnsembleError(f"{name}:{line}: {cause}", "Fix the JSON.")
