"""The lines of a text that is held in memory."""

import re
from collections.abc import Iterator
from io import BytesIO

from ensemble.common.arrays import Ints, factorise
from ensemble.storage import limits


def split_lines(text: str, name: str) -> Iterator[str]:
    """Only CR and LF end a line: U+2028 and its like may be tokens."""
    for number, line in enumerate(_byte_lines(text), start=1):
        decoded = line.decode().removesuffix("\n")
        limits.check_line(len(decoded), f"{name}:{number}")
        yield decoded


def distinct_lines(text: str, name: str) -> tuple[list[str], Ints]:
    """`factorise(split_lines(...))`, but decoding each distinct line only once."""
    distinct, ids = factorise(_byte_lines(text))
    lines = [line.decode().removesuffix("\n") for line in distinct]
    if lines:
        longest = max(lines, key=len)
        limits.check_line(len(longest), f"{name}:{(ids == lines.index(longest)).argmax() + 1}")
    return lines, ids


def _byte_lines(text: str) -> Iterator[bytes]:
    content = text.encode()
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return BytesIO(content)


def without_fence(text: str) -> str:
    """Blanks a Markdown code fence around the text, as chat models add, keeping line numbers."""
    opening = re.match(r"\s*(```[a-z]*)[\r\n]", text)
    if opening and (body := text.rstrip()).endswith(("\n```", "\r```")):
        return text[: opening.start(1)] + body[opening.end(1) : -3]
    return text


def head_lines(text: str) -> list[str]:
    """Returns enough of the first lines to detect the format."""
    return text[:50_000].replace("\r\n", "\n").replace("\r", "\n").split("\n", 1000)[:1000]
