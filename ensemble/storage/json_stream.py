"""The one JSON reader: values one a line, one after another, or in an array of any size."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ensemble.common.errors import EnsembleError, excerpt
from ensemble.storage.text import TextStream

MOST_CHARACTERS_HELD = 2**25

_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```).*)*+")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*(?:[\[\]{]|\Z)")
# The first two alternatives only step over an escaped backslash and a whole surrogate pair.
_ESCAPE = re.compile(r"\\(?i:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]\w\w|u0000))")
_NO_CHARACTER = re.compile(r"\\u(?:[dD][89a-fA-F]|0000)")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN is a gap.


def holds_json(stream: TextStream) -> bool:
    """Returns whether the text opens with an object, or an array of objects or of nothing."""
    rest = stream.head[_skip(stream.head, 0) :]
    return bool(stream.head and re.match(r"[\s,\[\]]*(?:\{|\Z)", rest))


def json_values(stream: TextStream) -> Iterator[tuple[int, Any]]:
    """Yields each value with its line. An array of objects or of arrays stands for its items.

    A bad line of JSON Lines comes as an `EnsembleError` in its place, so that it can be skipped.
    Any other fault is raised. Half of a character, or a null one, becomes U+FFFD.
    """
    if _runs_over_lines(stream.head):
        held: list[str] = []
        blocks, size = stream.blocks(), 0
        for block in blocks:
            if size > MOST_CHARACTERS_HELD:
                yield from _streamed(itertools.chain(held, [block], blocks), stream)
                return
            held.append(block)
            size += len(block)
        yield from _values(re.sub(r"\r\n?", "\n", "".join(held)), stream.name, 1)
        return
    for number, line in enumerate(stream.lines(), start=1):
        try:
            values = list(_values(line.rstrip(), stream.name, number))
        except EnsembleError as error:
            values = [(number, error)]
        yield from values


def json_objects(stream: TextStream) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each object with its line, and raises at anything else."""
    for line, value in json_values(stream):
        if isinstance(value, EnsembleError):
            raise value
        if not isinstance(value, dict):
            fault = f"expected an object in braces, found {excerpt(json.dumps(value))}"
            raise _fault(stream.name, line, fault)
        yield line, value


def _runs_over_lines(head: str) -> bool:
    first, *below = re.split(r"[\r\n]", head[_skip(head.replace("\r", "\n"), 0) :], maxsplit=1)
    if not below:  # The line may go on past the head, so its end tells nothing.
        return bool(_ARRAY_OF_RECORDS.match(first))
    if (first := first.rstrip()).endswith(","):
        return first.count("[") + first.count("{") != first.count("]") + first.count("}")
    return first.endswith(("[", "{")) or (first.startswith("[") and not first.endswith("]"))


def _values(text: str, name: str, line: int) -> Iterator[tuple[int, Any]]:
    if _NO_CHARACTER.search(text):
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    first_line, end, counted_to, in_array = line, 0, 0, False
    while (start := _skip(text, end)) < len(text):
        if text[start] == "]" if in_array else _ARRAY_OF_RECORDS.match(text, start):
            in_array, end = not in_array, start + 1
            continue
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            fault = f"this is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise _fault(name, first_line + error.lineno - 1, fault) from None
        except (ValueError, RecursionError):
            raise _fault(name, line, "a number here is too long, or the nesting too deep") from None
        yield line, value
    if in_array:
        raise _fault(name, line, "this is not JSON: the array is cut short")


def _streamed(blocks: Iterable[str], stream: TextStream) -> Iterator[tuple[int, Any]]:
    """Yields the values of a file too large to hold, each with the line on which it ends."""
    import ijson

    values, line = ijson.sendable_list(), 1
    prefix = "item" if stream.head.lstrip().startswith("[") else ""
    parser = ijson.items_coro(values, prefix, use_float=True, multiple_values=True)
    try:
        for block in blocks:
            for piece in block.encode().splitlines(keepends=True):
                parser.send(piece)
                if values:
                    yield from ((line, value) for value in values)
                    values.clear()
                line += piece.endswith(b"\n")
        parser.close()
    except ijson.JSONError as error:
        raise _fault(stream.name, line, f"this is not JSON: {str(error).splitlines()[0]}") from None


def _skip(text: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(text, position)) else position


def _fault(name: str, line: int, cause: str) -> EnsembleError:
    return EnsembleError(f"{name}:{line}: {cause}", "Fix the JSON.")
