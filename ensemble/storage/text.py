"""The one way to open text: a block at a time, however it is packed and encoded."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import math
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, warn
from ensemble.storage import limits

_BLOCK = 2**16
_COMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY&SY": bz2, b"\xfd7zXZ\0": lzma}
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)
_ZIP = b"PK\x03\x04"
_AS_A_TABLE, _AS_JSON = "Save it as CSV or text.", "Export it as JSON Lines."
_OTHER_FILES: dict[bytes | tuple[bytes, ...], tuple[str, str]] = {
    _ZIP: ("a zip archive inside another", "Unpack it."),
    b"\x28\xb5\x2f\xfd": ("a Zstandard file", "Unpack it."),
    b"7z\xbc\xaf": ("a 7z archive", "Unpack it."),
    b"Rar!\x1a": ("a RAR archive", "Unpack it."),
    b"\xd0\xcf\x11\xe0": ("an old Office file", _AS_A_TABLE),
    b"SQLite format 3\0": ("an SQLite database", _AS_JSON),
    b"PAR1\x15": ("a Parquet file", _AS_JSON),
    (b"ARROW1\0", b"\xff\xff\xff\xff"): ("an Arrow file", _AS_JSON),
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): ("a Python pickle", _AS_JSON),
    b"\x93NUMPY": ("a NumPy array", _AS_JSON),
    b"\xac\xed\0\5": ("a serialised Java object", "Export it as WebAnno TSV 3 or CoNLL."),
    b"%PDF-": ("a PDF", "Turn it into text first, for instance with pdftotext."),
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): ("an image", "Run OCR on it first."),
}
_ENCODINGS = {
    "utf_8": "UTF-8",
    "cp1252": "Windows-1252",
    "utf_16": "UTF-16",
    "utf_32": "UTF-32",
    "utf_16_le": "UTF-16-LE",
    "utf_16_be": "UTF-16-BE",
}
_PART_OF_A_CHARACTER = re.compile(rb"(?s)(?:[\xc2-\xff]|[\xd8-\xff].|[\xf0-\xff]..)\Z")
_TO_THE_FIRST_LINE_PAST_ASCII = re.compile(rb"[\x01-\x7f]*+[^\0\n]*+\n(?=[^\0]*+\Z)")


class NotTextError(EnsembleError):
    """The bytes are sound, but of another kind, such as an image."""


class TextStream:
    """The text of one file, or of one member of an archive. It can be read once.

    Every line end comes as LF, unless `verbatim`.
    """

    def __init__(
        self,
        name: str,
        source: Any,
        encoding: str | None,
        on_block: Callable[[], None] = lambda: None,
        *,
        verbatim: bool = False,
    ) -> None:
        self.name = name
        self.encoding = encoding
        """As given or guessed. It is None for as long as the text is all ASCII."""
        blocks = self._decoded(source, on_block)
        self._unread = blocks if verbatim else _with_line_feeds(blocks)

    @classmethod
    def of(cls, text: str, name: str) -> Self:
        """Returns a stream over text that is already in memory."""
        stream = cls(name, None, None)
        stream._unread = iter([text[:_BLOCK], text[_BLOCK:]])
        return stream

    @cached_property
    def head(self) -> str:
        """The first block, to tell the format by."""
        return next(self._unread, "").removeprefix("\ufeff")

    def blocks(self) -> Iterator[str]:
        return itertools.chain([self.head], self._unread)

    def lines(self) -> Iterator[str]:
        """Yields lines that end in LF. U+2028 and its like end none: they may stand inside JSON."""
        begun: list[str] = []
        count = 0
        for block in _with_line_feeds(self.blocks()):
            *ended, rest = block.split("\n")
            if ended:
                ended[0] = "".join([*begun, ended[0]])
                begun.clear()
            for count, line in enumerate(ended, count + 1):  # noqa: B020
                if len(line) > limits.LINE_CHARACTERS:
                    limits.check_line(len(line), f"{self.name}:{count}")
                yield line + "\n"
            begun.append(rest)
            limits.check_line(sum(map(len, begun)), f"{self.name}:{count + 1}")
        if last := "".join(begun):
            yield last

    def _decoded(self, source: Any, on_block: Callable[[], None]) -> Iterator[str]:
        line, decoder = 1, self.encoding and _decoder(self.encoding)
        try:
            for number, block in enumerate(_byte_blocks(_unpacked(source), self.name)):
                # ASCII is the same in UTF-8 and Windows-1252, so the guess waits for other bytes.
                if not decoder and (not block.isascii() or (number == 0 and b"\0" in block)):
                    self.encoding = _guess_encoding(block, self.name, line)
                    decoder = _decoder(self.encoding)
                text = decoder.decode(block, final=not block) if decoder else block.decode()
                if number == 0:
                    refuse_nulls(text[:4096], self.name)
                line += text.count("\n")
                on_block()
                if text:
                    yield text
        except UnicodeError as error:
            sound = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line += sound.count(b"\n")
            raise EnsembleError(
                f"{self.name}:{line}: the bytes here are not {self.encoding}",
                "Fix this line, or name the file's real `encoding`.",
            ) from None
        except _DAMAGE as error:
            raise _damaged(f"{self.name}:{line}", error) from None


def text_streams(
    path: Path, encoding: str | None = None, *, verbatim: bool = False
) -> Generator[TextStream, None, None]:
    """Yields the file, or each member of a zip or a tar. Asking for one closes the one before."""
    with _opened(path) as (file, on_block):
        for name, source in _members(file, str(path)):
            yield TextStream(name, source, encoding, on_block, verbatim=verbatim)


def compressor_of(content: bytes) -> Any:
    """Returns the module (gzip, bz2 or lzma) that these bytes were packed with, or None."""
    return next((module for mark, module in _COMPRESSORS.items() if content.startswith(mark)), None)


def decompressed(content: bytes) -> bytes:
    """Returns the bytes inside a compressed file, or the same bytes if it is not compressed."""
    return _unpacked(io.BytesIO(content)).read()


def refuse_nulls(text: str, name: str) -> None:
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise NotTextError(
            f"{name}:{line}: this is binary data, not text", "Check that this is the right file."
        )


def _guess_encoding(block: bytes, name: str, line: int) -> str:
    from charset_normalizer import from_bytes

    # One line settles it, so that a file of two encodings fails at a line and is not garbled.
    sample = found[0] if (found := _TO_THE_FIRST_LINE_PAST_ASCII.match(block)) else block
    matches = from_bytes(
        sample, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    fitting = [code for match in matches for code in match.could_be_from_charset]
    # The library ranks by how much a text looks like prose, and a column of tokens does not.
    has_wide_lines = b"\0\n" in sample or b"\n\0" in sample
    ranked = fitting if has_wide_lines else ["utf_32", "utf_16", "utf_8", "cp1252"]
    best = next((code for code in ranked if code in fitting), None)
    if best is None:
        raise NotTextError(
            f"{name}: this is binary data, or text in a rare encoding",
            "Check that this is the right file, or name its `encoding`.",
        )
    if best == "cp1252" and b"\0" not in sample:
        line += sample.count(b"\n", 0, -1)
        warn(f"{name}:{line}: not UTF-8, so read as Windows-1252; `encoding` names another")
    return _ENCODINGS[best]


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # This refuses codecs that are not for text.
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise EnsembleError(f"unknown encoding {encoding!r}", "Try utf-8 or cp1252.") from None


def _byte_blocks(source: io.BufferedReader, name: str) -> Iterator[bytes]:
    """Yields blocks that end between characters, and then an empty one."""
    block = source.read(_BLOCK)
    for signature, (kind, remedy) in _OTHER_FILES.items():
        if block.startswith(signature):
            raise NotTextError(f"{name}: this is {kind}, not text", remedy)
    while block:
        while _PART_OF_A_CHARACTER.search(block[-3:]) and (more := source.read(4)):
            block += more
        yield block
        block = source.read(_BLOCK)
    yield b""


def _with_line_feeds(blocks: Iterator[str]) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(line_ends.decode, blocks)
    if last := line_ends.decode("", final=True):
        yield last


def _unpacked(source: Any) -> io.BufferedReader:
    buffered = source if isinstance(source, io.BufferedReader) else io.BufferedReader(source)
    module = compressor_of(buffered.peek())
    return io.BufferedReader(module.open(buffered)) if module else buffered


def _members(file: io.BufferedReader, name: str) -> Iterator[tuple[str, Any]]:
    try:
        if (content := _unpacked(file)).peek()[257:262] == b"ustar":
            with tarfile.open(fileobj=content, mode="r|") as tar:
                for entry in tar:
                    if entry.isfile() and _is_content(entry.name):
                        yield f"{name}/{PurePosixPath(entry.name)}", tar.extractfile(entry)
        elif content is file and file.peek().startswith(_ZIP):
            archive = zipfile.ZipFile(file)
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise NotTextError(f"{name}: this is an Office file, not text", _AS_A_TABLE)
            for member in archive.infolist():
                if not member.is_dir() and _is_content(member.filename):
                    with archive.open(member) as source:
                        yield f"{name}/{member.filename}", source
        else:
            yield name, content
    except _DAMAGE as error:
        raise _damaged(name, error) from None
    except RuntimeError as error:  # A password, or a method that Python lacks.
        raise EnsembleError(f"{name}: cannot be unzipped ({error})", "Unpack it.") from None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, Callable[[], None]]]:
    """Yields the file, and a call that reports how much of it has been read."""
    if not path.exists():
        raise EnsembleError(f"{path}: there is no such file", "Check the path.")
    task, size = f"reading {path.name}", path.stat().st_size
    with path.open("rb") as file:
        try:
            # A pipe has neither a size nor a position.
            yield file, lambda: progress.report(task, file.tell() if file.seekable() else 0, size)
        finally:
            progress.report(task, size, size)


def _is_content(member: str) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member).parts)


def _damaged(place: str, error: Exception) -> EnsembleError:
    return EnsembleError(
        f"{place}: the compressed data is damaged or cut short ({error})", "Copy the file again."
    )


class Text(NamedTuple):
    content: str
    """With its line ends as they were stored."""
    encoding: str


def read_text(path: Path, encoding: str | None = None) -> Text:
    """Returns the text of a file, which may be compressed or the only member of an archive."""
    blocks, size, found = [], 0, None
    with progress.listening(None):
        for number, stream in enumerate(text_streams(path, encoding, verbatim=True)):
            if number:
                raise EnsembleError(f"{path}: this archive holds several files", "Unpack it.")
            for block in stream.blocks():
                blocks.append(block)
                limits.check_size(size := size + len(block), str(path))
            found = stream.encoding
    refuse_nulls(content := "".join(blocks), str(path))
    return Text(content, found or "UTF-8")
