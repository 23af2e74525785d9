"""The objects of a JSON file too large to hold: one a line, one after another, or in an array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ensemble.core.errors import EnsembleError, excerpt
from ensemble.storage.streams import TextStream

MOST_CHARACTERS = 2**28

_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff\x1a]+|(?:#|//|```).*\n)*")
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_ENDED_LINE = re.compile(r"\S.*\n")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for a gap.


def holds_json(stream: TextStream) -> bool:
    start = _skip(stream.head, 0)
    return stream.head.startswith("{", start) or (start > 0 and start == len(stream.head))


def json_objects(stream: TextStream) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with the line that it starts on."""
    blocks, text, line, end, ended = stream.blocks(), "", 1, 0, False
    counted_to = 0
    while True:
        start = _skip(text, end)
        if decoded := _decode(text, start, ended, stream.name, line, counted_to):
            line, counted_to = line + text.count("\n", counted_to, start), start
            value, end = decoded
            yield line, value
        elif ended:
            return
        else:
            line += text.count("\n", counted_to, end)
            held, end, counted_to = text[end:], 0, 0
            if len(held) > MOST_CHARACTERS:
                raise EnsembleError(
                    f"{stream.name}:{line}: over the limit of {MOST_CHARACTERS:,} characters "
                    "for one JSON object",
                    "Save the records as JSON Lines.",
                )
            text = held + _at_least(len(held) + 1, blocks)  # Doubling keeps the retries few.
            ended = len(text) == len(held)


def _decode(
    text: str, start: int, ended: bool, name: str, line: int, counted_to: int
) -> tuple[dict[str, Any], int] | None:
    """The object at `start` and its end, or None if more of the file is needed to tell."""
    at = start
    try:
        if text.startswith("{", start):
            value, end = _DECODER.raw_decode(text, start)
            if _HALF_A_CHARACTER.search(text, start, end):
                value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            return value, end
        if start == len(text):
            return None
        found = text[start : start + 80].partition("\n")[0]
        fault = f"expected an object in braces, found {excerpt(found)}"
    except json.JSONDecodeError as error:
        at, fault = error.pos, f"this is not JSON: {error.msg.removesuffix(' at')}"
        if later := text.count("\n", start, at):
            fault += f" on line {line + text.count(chr(10), counted_to, start) + later}"
    except (ValueError, RecursionError):
        fault = "a number here is too long, or the nesting too deep"
    if not ended and not _ENDED_LINE.match(text, at):
        return None
    line += text.count("\n", counted_to, start)
    raise EnsembleError(f"{name}:{line}: {fault}", "Mend the JSON.")


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_OBJECTS.match(text, position)
    return gap.end() if gap else position


def _at_least(size: int, blocks: Iterator[str]) -> str:
    taken = []
    for block in blocks:
        taken.append(block)
        if (size := size - len(block)) <= 0:
            break
    return "".join(taken)
