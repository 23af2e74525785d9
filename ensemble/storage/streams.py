"""Text too large to hold, read a block at a time from plain, gzipped and zipped files."""

import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ensemble.core import progress
from ensemble.core.errors import EnsembleError, warn
from ensemble.storage import limits
from ensemble.storage.text import decode

_BLOCK = 2**16
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_AS_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


class NotTextError(EnsembleError):
    """The bytes are sound, but of another kind, such as an image."""


class TextStream:
    """One file, or one member of a zip. It is read once.

    Every line end comes as LF, unless `verbatim`.
    """

    def __init__(
        self,
        name: str,
        source: IO[bytes],
        encoding: str | None,
        on_block: Callable[[], None] = lambda: None,
        *,
        verbatim: bool = False,
    ) -> None:
        self.name = name
        self._newline = "" if verbatim else None
        self._unread = self._read(source, encoding, on_block)

    @cached_property
    def head(self) -> str:
        """The first block, to tell the format by."""
        return next(self._unread, "").removeprefix("\ufeff")

    def blocks(self) -> Iterator[str]:
        return itertools.chain([self.head], self._unread)

    def lines(self) -> Iterator[str]:
        """Each ending in LF. U+2028 and its like end none, as they may stand inside JSON."""
        begun: list[str] = []
        count = 0
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        for block in self.blocks():
            *ended, rest = line_ends.decode(block).split("\n")
            if ended:
                ended[0] = "".join([*begun, ended[0]])
                begun.clear()
                count += len(ended)
                yield from (line + "\n" for line in ended)
            begun.append(rest)
            limits.check_line(sum(map(len, begun)), f"{self.name}:{count + 1}")
        if last := "".join(begun):
            yield last

    def _read(
        self, source: IO[bytes], declared: str | None, on_block: Callable[[], None]
    ) -> Iterator[str]:
        line, warned = 1, False
        try:
            buffered = _buffered(source)
            if buffered.peek().startswith(b"\x1f\x8b"):
                buffered = _buffered(gzip.GzipFile(fileobj=buffered))
            encoding = declared or _encoding_of(buffered.peek(), self.name)
            errors = "surrogateescape" if encoding == "UTF-8" and not declared else "strict"
            with io.TextIOWrapper(buffered, encoding, errors, self._newline) as text:
                while block := text.read(_BLOCK):
                    if not block.isascii() and (stray := _NOT_UTF_8.search(block)):
                        if not warned:
                            at = line + block.count("\n", 0, stray.start())
                            warn(f"{self.name}:{at}: not UTF-8, so read as Windows-1252")
                        block, warned = block.translate(_AS_WINDOWS_1252), True
                    line += block.count("\n")
                    on_block()
                    yield block
        except UnicodeError:
            raise EnsembleError(
                f"{self.name}: at or after line {line}, the bytes are not {encoding}",
                "Save the file again as UTF-8.",
            ) from None
        except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
            raise _damaged(f"{self.name}:{line}", error) from None


def text_streams(
    path: Path, encoding: str | None = None, *, verbatim: bool = False
) -> Generator[TextStream, None, None]:
    """The file, or each member of a zip in turn. Asking for the next closes the one before."""
    with _opened(path) as (file, on_block):
        if not file.peek().startswith(b"PK\x03\x04"):
            yield TextStream(str(path), file, encoding, on_block, verbatim=verbatim)
            return
        try:
            archive = zipfile.ZipFile(file)
            if "[Content_Types].xml" in archive.namelist():
                raise NotTextError(f"{path}: this is an Office file, not text", "Save it as CSV.")
            for member in filter(_is_content, archive.infolist()):
                with archive.open(member) as content:
                    name = f"{path}/{member.filename}"
                    yield TextStream(name, content, encoding, on_block, verbatim=verbatim)
        except zipfile.BadZipFile as error:
            raise _damaged(str(path), error) from None
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise EnsembleError(f"{path}: cannot be unzipped ({error})", "Unpack it.") from None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, Callable[[], None]]]:
    """The file, and a call that reports how much of it has been read."""
    if not path.exists():
        raise EnsembleError(f"{path}: there is no such file", "Check the path.")
    task, size = f"reading {path.name}", path.stat().st_size
    with path.open("rb") as file:
        try:
            # A pipe has neither a size nor a position.
            yield file, lambda: progress.report(task, file.tell() if file.seekable() else 0, size)
        finally:
            progress.report(task, size, size)


def _buffered(source: Any) -> io.BufferedReader:
    return io.BufferedReader(source, _BLOCK)


def _encoding_of(head: bytes, name: str) -> str:
    # Only the marks and zeros that show a wide encoding count here. The other bytes are masked,
    # since the last character may be cut in two.
    sample = head[:8] + re.sub(rb"[\x80-\xff]", b"?", head[8:4096])
    if b"\0" not in sample and not sample.startswith((b"%PDF-", b"BZh9")):
        return "UTF-8"
    try:
        return decode(sample, name).encoding
    except EnsembleError as error:
        raise NotTextError(error.cause, error.remedy) from None


def _is_content(member: zipfile.ZipInfo) -> bool:
    parts = PurePosixPath(member.filename).parts
    return not member.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in parts)


def _damaged(place: str, error: Exception) -> EnsembleError:
    return EnsembleError(
        f"{place}: the compressed data is damaged or cut short ({error})", "Copy the file again."
    )
