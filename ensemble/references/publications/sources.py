"""The parts of a download that hold records: its files, and the members of its tars."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from ensemble.common.errors import EnsembleError
from ensemble.references.inputs import python_items
from ensemble.references.publications import read_publications, read_stream
from ensemble.references.publications.json_works import read_works
from ensemble.references.publications.publication import Entry
from ensemble.storage.files import files_in, sha256
from ensemble.storage.paths import expand
from ensemble.storage.text import TextStream

_OTHER_ENTITIES = (
    "authors|awards|concepts|continents|countries|domains|fields|funders|institutions|keywords"
    "|languages|licenses|publishers|sdgs|sources|subfields|topics|[a-z]+-types"
)
_HOLDS_NO_WORKS = re.compile(
    rf"""(?ix) \.(?:md5|sha1|sha256|torrent|html)\Z
    | (?:\A|/) (?: (?:manifest|readme|licen[cs]e|release_notes|robots|md5sums?)(?:\.\w+)?\Z
        | \.[^/]*\Z | __MACOSX/ | (?:{_OTHER_ENTITIES})/updated_date= | merged_ids/(?!works/) )"""
)


class Source(NamedTuple):
    """What one worker reads, and what is added to an index whole or not at all."""

    path: Path | None
    position: int
    """How many bytes of all the sources have been read when this one has."""
    member: tarfile.TarInfo | None = None
    rows: list[Mapping[str, Any]] | None = None

    def hash(self) -> str | None:
        """Returns the hash of a file's bytes. Looking into a pipe would use it up."""
        if not (self.path and self.path.is_file()):
            return None
        if not self.member:
            return sha256(self.path)
        with tarfile.open(self.path, "r:") as tar:
            return hashlib.file_digest(self._opened(tar), "sha256").hexdigest()  # type: ignore[call-overload]

    def read(self, encoding: str | None) -> Iterator[Entry]:
        if not self.path:
            yield from read_works(enumerate(self.rows or ()), "`records`")
        elif not self.member:
            yield from read_publications(self.path, encoding, _HOLDS_NO_WORKS)
        else:
            with tarfile.open(self.path, "r:") as tar:
                name = f"{self.path}/{PurePosixPath(self.member.name)}"
                yield from read_stream(TextStream(name, self._opened(tar), encoding))

    def _opened(self, tar: tarfile.TarFile) -> IO[bytes]:
        file = self.member and tar.extractfile(self.member)
        assert file
        return file


@dataclass
class Sources:
    files: list[Path] = field(default_factory=list)
    rows: list[Mapping[str, Any]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Those in tars are known only once they have been reached."""
    size: int = 0
    """The files' bytes. It is 0 if there is a pipe, which no other process could read."""

    def __iter__(self) -> Iterator[Source]:
        position = 0
        for path in self.files:
            size = path.stat().st_size if self.size else 0
            if _is_plain_tar(path):
                yield from self._members(path, position)
            else:
                yield Source(path, position + size)
            position += size
        if self.rows:
            yield Source(None, position, rows=self.rows)

    def _members(self, path: Path, position: int) -> Iterator[Source]:
        try:
            with tarfile.open(path, "r:") as tar:
                # The whole list is read first, so that a download cut short is refused at once.
                members = [member for member in tar.getmembers() if member.isfile()]
        except tarfile.TarError as error:
            raise EnsembleError(
                f"{path}: this tar is damaged or cut short ({error})", "Copy the file again."
            ) from None
        for member in members:
            if _HOLDS_NO_WORKS.search(member.name):
                self.passed_over.append(f"{path}/{member.name}")
            else:
                yield Source(path, position + member.offset, member)


def sources_of(records: Any, index: Path) -> Sources:
    """Sorts out files, folders, globs and dicts. The index may lie in one of the folders."""
    sources = Sources()
    own = {index.resolve(), index.resolve().with_name(f"{index.name}.wal")}
    for number, item in enumerate(python_items(records, "records")):
        if isinstance(item, Mapping):
            sources.rows.append(item)
        elif not isinstance(item, str | os.PathLike):
            raise EnsembleError(
                f"`records`[{number}]: expected a path or a dict, found {item!r:.60}"
            )
        elif (path := Path(item).expanduser()).is_dir() and (files := files_in(path)):
            sources.files += (file for file in files if file.resolve() not in own)
        else:
            sources.files += expand(path)
    for path in sources.files:
        if not path.exists():
            raise EnsembleError(f"{path}: there is no such file", "Check the path.")
    aside = {path: None for path in sources.files if _HOLDS_NO_WORKS.search(path.as_posix())}
    if len(aside) < len(set(sources.files)):  # If they are all that was given, they were meant.
        sources.passed_over = list(map(str, aside))
        sources.files = [path for path in dict.fromkeys(sources.files) if path not in aside]
    if all(map(Path.is_file, sources.files)):
        sources.size = sum(path.stat().st_size for path in sources.files)
    return sources


def _is_plain_tar(path: Path) -> bool:
    """Tells whether each member can be reached without unpacking those before it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(262)[257:] == b"ustar"
