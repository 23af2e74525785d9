"""An output file that a killed extraction can go on with, losing and doubling nothing."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ensemble.core.errors import EnsembleError, warn
from ensemble.storage.files import locked, remove
from ensemble.storage.versioned import restore, store

FORMAT_VERSION = 1


@dataclass
class Bookmark:
    job: str
    """A hash of all that the output depends on."""
    batches: int = 0
    bytes: int = 0


def working_files(output: Path) -> tuple[Path, Path, Path]:
    """The lines so far, the bookmark and the lock."""
    folder, name = output.parent, output.name
    return folder / f"{name}.partial", folder / f".{name}.bookmark", folder / f".{name}.lock"


@dataclass
class Output:
    bookmark: Bookmark
    _bookmark_file: Path
    _file: BinaryIO
    _packed: bool

    def add(self, lines: bytes) -> None:
        """One batch's. They are on the disk before the bookmark says so."""
        self._file.write(gzip.compress(lines, 6, mtime=0) if self._packed else lines)
        self._file.flush()
        os.fsync(self._file.fileno())
        self.bookmark.batches += 1
        self.bookmark.bytes = self._file.tell()
        store(self._bookmark_file, self.bookmark, FORMAT_VERSION)


@contextmanager
def resuming(output: Path, job: str) -> Iterator[Output]:
    """`output` itself appears only when the block ends well."""
    output = output.resolve()
    partial, bookmark_file, lock = working_files(output)
    with locked(lock, output):
        bookmark = _bookmark(bookmark_file, partial, job)
        try:
            with partial.open("ab") as file:
                file.truncate(bookmark.bytes)
                file.seek(bookmark.bytes)
                yield Output(bookmark, bookmark_file, file, output.suffix.lower() == ".gz")
            partial.replace(output)
            remove(bookmark_file)
        finally:
            if not bookmark.batches:
                remove(partial)
            remove(lock)


def _bookmark(path: Path, partial: Path, job: str) -> Bookmark:
    if path.exists() and partial.exists():
        try:
            earlier: Bookmark = restore(path, Bookmark, FORMAT_VERSION, "")
        except EnsembleError:
            earlier = Bookmark("")
        if earlier.job == job and earlier.bytes <= partial.stat().st_size:
            return earlier
        aside = partial.with_name(f"{partial.name}.{earlier.job[:8] or 'old'}")
        partial.replace(aside)
        warn(f"starting again, as the inputs, models or options have changed; kept {aside}")
    remove(path)
    return Bookmark(job)
