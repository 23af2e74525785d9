"""The one way to open text: a block at a time, whatever its compression and encoding."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, warn
from ensemble.storage import limits

_BLOCK = 2**16
# Left to itself, xopen trusts a file's name, and takes any text that opens with "BZh" for bzip2.
_COMPRESSION = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8))|(?P<xz>\xfd7zXZ)|(?P<zst>\(\xb5/\xfd)"
)
_ZIP = b"PK\x03\x04"
_AS_A_TABLE, _AS_JSON = "Save it as CSV or text.", "Export it as JSON Lines."
_OTHER_FILES: dict[bytes | tuple[bytes, ...], tuple[str, str]] = {
    _ZIP: ("a zip archive inside another", "Unpack it."),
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
_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_THROUGH_FIRST_NON_ASCII_LINE = re.compile(rb"(?s)([\x01-\x7f]*+)(?:[^\0\n]*+\n(?=[^\0]*+\Z)|.*)")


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
        """As given or detected. It is None for as long as the text is all ASCII."""
        blocks = self._decoded(source, on_block)
        self._unread = blocks if verbatim else with_line_feeds(blocks)

    @classmethod
    def of(cls, text: str, name: str) -> Self:
        """Returns a stream over text that is already in memory."""
        stream = cls(name, None, None)
        stream._unread = iter([text[:_BLOCK], text[_BLOCK:]])
        return stream

    @cached_property
    def head(self) -> str:
        """The first block, for detecting the format. Reading it does not consume it."""
        return next(self._unread, "").removeprefix("\ufeff")

    def blocks(self) -> Iterator[str]:
        return itertools.chain([self.head], self._unread)

    def lines(self) -> Iterator[str]:
        """Yields lines that end in LF. U+2028 and its like end none: they may stand inside JSON."""
        begun: list[str] = []
        count = 0
        for block in with_line_feeds(self.blocks()):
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
        with reporting_damage(lambda: f"{self.name}:{line}"):
            source = _decompressing(source)
            for number in itertools.count():
                block = source.read(_BLOCK)
                if number == 0:
                    _refuse_other_files(block, self.name)
                # ASCII is the same in UTF-8 and Windows-1252, so detection waits for other bytes.
                if not decoder and (not block.isascii() or (number == 0 and b"\0" in block)):
                    block += source.read(_BLOCK)  # The first such byte may be the block's last.
                    self.encoding = _detect_encoding(block, self.name, line)
                    decoder = _decoder(self.encoding)
                try:
                    text = decoder.decode(block, final=not block) if decoder else block.decode()
                except UnicodeError as error:
                    line += getattr(error, "object", b"").count(
                        b"\n", 0, getattr(error, "start", 0)
                    )
                    raise EnsembleError(
                        f"{self.name}:{line}: the bytes here are not {self.encoding}",
                        "Fix this line, or name the file's real `encoding`.",
                    ) from None
                if number == 0:
                    _refuse_nulls(text[:4096], self.name)
                line += text.count("\n")
                on_block()
                if text:
                    yield text
                if not block:
                    return


def text_streams(
    path: Path, encoding: str | None = None, *, verbatim: bool = False
) -> Generator[TextStream, None, None]:
    """Yields the file, or each member of a zip or a tar. Asking for one closes the one before."""
    if not path.exists():
        raise EnsembleError(f"{path}: there is no such file", "Check the path.")
    task, size = f"reading {path.name}", path.stat().st_size

    def report_position() -> None:
        progress.report(task, file.tell() if file.seekable() else 0, size)  # A pipe has none.

    try:
        with path.open("rb") as file, reporting_damage(lambda: str(path)):
            for name, source in _members(file, str(path)):
                yield TextStream(name, source, encoding, report_position, verbatim=verbatim)
    finally:
        progress.report(task, size, size)


def decompressed(content: bytes) -> bytes:
    """Returns the bytes inside a compressed file, or the same bytes if it is not compressed."""
    return _decompressing(io.BytesIO(content)).read()


@contextmanager
def reporting_damage(place: Callable[[], str]) -> Iterator[None]:
    """Reports a failure to unpack at `place()`. The decompressors' errors share no base class."""
    try:
        yield
    except (EnsembleError, Warning, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:  # The disk's fault, and not the data's.
            raise
        raise EnsembleError(
            f"{place()}: the compressed data is damaged or cut short ({error})",
            "Copy the file again.",
        ) from None


def _refuse_other_files(head: bytes, name: str) -> None:
    for signature, (kind, remedy) in _OTHER_FILES.items():
        if head.startswith(signature):
            raise EnsembleError(f"{name}: this is {kind}, not text", remedy)


def _refuse_nulls(text: str, name: str) -> None:
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise EnsembleError(
            f"{name}:{line}: this is binary data, not text", "Check that this is the right file."
        )


def _detect_encoding(block: bytes, name: str, line: int) -> str:
    import chardet

    # One line decides, so that a stray byte in UTF-8 is an error, and does not garble the rest.
    sample = _THROUGH_FIRST_NON_ASCII_LINE.match(block)
    assert sample
    line += sample[1].count(b"\n")
    encoding = chardet.detect(
        sample[0], include_encodings=_ENCODINGS, max_bytes=len(block), compat_names=False
    )["encoding"]
    if encoding is None:
        raise EnsembleError(
            f"{name}:{line}: this is binary data, or text in a rare encoding",
            "Check that this is the right file, or name its `encoding`.",
        )
    if encoding == "cp1252":
        warn(f"{name}:{line}: not UTF-8, so read as Windows-1252; `encoding` names another")
        return "Windows-1252"
    return encoding.removesuffix("-sig").upper()


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # This refuses codecs that are not for text.
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise EnsembleError(f"unknown encoding {encoding!r}", "Try utf-8 or cp1252.") from None


def with_line_feeds(blocks: Iterator[str]) -> Iterator[str]:
    """Turns CR and CRLF into LF."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(line_ends.decode, blocks)
    if last := line_ends.decode("", final=True):
        yield last


def _decompressing(source: Any) -> io.BufferedReader:
    buffered = source if isinstance(source, io.BufferedReader) else io.BufferedReader(source)
    if not (compression := _COMPRESSION.match(buffered.peek())):
        return buffered
    from xopen import xopen

    stream: Any = xopen(buffered, "rb", threads=0, format=compression.lastgroup)
    return io.BufferedReader(stream)


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def _members(file: io.BufferedReader, name: str) -> Iterator[tuple[str, Any]]:
    content = _decompressing(file)
    if is_tar(content.peek()):
        import tarfile

        with tarfile.open(fileobj=content, mode="r|") as tar:
            for entry in tar:
                if entry.isfile() and not _is_hidden(entry.name):
                    yield f"{name}/{PurePosixPath(entry.name)}", tar.extractfile(entry)
    elif content is file and file.peek().startswith(_ZIP):
        import zipfile

        archive = zipfile.ZipFile(file)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise EnsembleError(f"{name}: this is an Office file, not text", _AS_A_TABLE)
        try:
            for member in archive.infolist():
                if not (member.is_dir() or _is_hidden(member.filename)):
                    with archive.open(member) as source:
                        yield f"{name}/{member.filename}", source
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise EnsembleError(f"{name}: cannot be unzipped ({error})", "Unpack it.") from None
    else:
        yield name, content


def _is_hidden(member: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member).parts)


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
                size += len(block)
                limits.check_size(size, str(path))
            found = stream.encoding
    content = "".join(blocks)
    _refuse_nulls(content, str(path))
    return Text(content, found or "UTF-8")
