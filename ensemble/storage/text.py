"""Bytes to text, however the file was compressed and encoded."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from ensemble.core.arrays import Ints, factorise
from ensemble.core.errors import EnsembleError, warn
from ensemble.storage import limits

_MARKS = (  # UTF-32's marks begin like UTF-16's, so they come first.
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)
_OTHER_FILES = {
    b"PK\x03\x04": ("a zip archive or an Office file", "Unpack it, or save it as CSV or text."),
    b"\xd0\xcf\x11\xe0": ("an old Office file", "Save it as CSV or text."),
    b"\xfd7zXZ\0": ("an xz file", "Unpack it; only gzip is read as it is."),
    b"BZh91AY&SY": ("a bzip2 file", "Unpack it; only gzip is read as it is."),
    b"PAR1\x15": ("a Parquet file", "Export it as JSON Lines."),
    b"%PDF-": ("a PDF", "Turn it into text first, for instance with pdftotext."),
}
# As browsers read it: the five bytes that Windows-1252 leaves undefined keep their Latin-1 values.
_WINDOWS_1252 = "".join(
    bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)
)


class Text(NamedTuple):
    content: str
    """With its line ends as they were stored."""
    encoding: str


def read_text(path: Path, encoding: str | None = None) -> Text:
    try:
        with path.open("rb") as file:
            return decode(file.read(limits.FILE_BYTES + 1), str(path), encoding)
    except FileNotFoundError:
        raise EnsembleError(f"{path}: there is no such file", "Check the path.") from None


def decode(content: bytes, name: str, encoding: str | None = None) -> Text:
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(content, name)
    limits.check_size(len(content), name)
    for signature, (kind, remedy) in _OTHER_FILES.items():
        if content.startswith(signature):
            raise EnsembleError(f"{name}: this is {kind}, not text", remedy)

    declared = encoding or _wide_encoding(content)
    try:
        text = Text(content.decode(declared or "UTF-8"), declared or "UTF-8")
    except UnicodeDecodeError as error:
        text = _in_windows_1252(content, name, declared, error)
    except (LookupError, UnicodeError):
        raise EnsembleError(f"unknown encoding {encoding!r}", "Try utf-8 or cp1252.") from None
    if (position := text.content.find("\0")) >= 0:
        line = text.content.count("\n", 0, position) + 1
        raise EnsembleError(f"{name}:{line}: this is binary data, not text", "Save it as UTF-8.")
    return Text(text.content.removeprefix("\ufeff"), text.encoding)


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
    """Chat models wrap their output in a Markdown fence. Its lines stay, blank, to be counted."""
    opening = re.match(r"\s*(```[a-z]*)[\r\n]", text)
    if opening and (body := text.rstrip()).endswith(("\n```", "\r```")):
        return text[: opening.start(1)] + body[opening.end(1) : -3]
    return text


def head_lines(text: str) -> list[str]:
    """Enough of the first lines to tell the format by."""
    return re.split(r"\r\n?|\n", text[:50_000])[:1000]


def _gunzip(content: bytes, name: str) -> bytes:
    try:
        # Measured first and in pieces, so that refusing a huge file takes no memory.
        with gzip.GzipFile(fileobj=BytesIO(content)) as file:
            limits.check_size(file.seek(limits.FILE_BYTES + 1), name)
        return gzip.decompress(content)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise EnsembleError(
            f"{name}: the gzip data is damaged or cut short ({error})", "Copy the file again."
        ) from None


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the zero half of every ASCII character.
    even, odd = content[0:4096:2].count(0), content[1:4096:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), len(content[:4096]) // 16):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    return None


def _in_windows_1252(
    content: bytes, name: str, declared: str | None, error: UnicodeDecodeError
) -> Text:
    line = content[: error.start].decode(declared or "UTF-8", "ignore").count("\n") + 1
    if declared:
        raise EnsembleError(
            f"{name}:{line}: the bytes here are not {declared}", "Save the file again as UTF-8."
        )
    lenient = content.decode("UTF-8", "replace")
    damaged = lenient.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f\ufffd]", lenient)) >= damaged:
        raise EnsembleError(
            f"{name}:{line}: the file is UTF-8 elsewhere, but not here",
            "Mend this line, or name the real encoding with --encoding.",
        )
    if b"\0" not in content:
        warn(f"{name}:{line}: not UTF-8, so read as Windows-1252; --encoding names another")
    return Text(codecs.charmap_decode(content, "strict", _WINDOWS_1252)[0], "Windows-1252")
