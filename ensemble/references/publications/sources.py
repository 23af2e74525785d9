"""Splits the input of an index into shards: files, the members of plain tars, and dicts."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ensemble.common.errors import EnsembleError
from ensemble.references.publications import read_input, read_publications
from ensemble.references.publications.json_works import read_works
from ensemble.references.publications.publication import Entry
from ensemble.storage.files import files_in
from ensemble.storage.paths import expand
from ensemble.storage.records import first_bytes, python_items
from ensemble.storage.text import TextStream, is_tar, reporting_damage

_OTHER_ENTITIES = (
    "authors|awards|concepts|continents|countries|domains|fields|funders|institutions|keywords"
    "|languages|licenses|publishers|sdgs|sources|subfields|topics|[a-z]+-types"
)
_HOLDS_NO_WORKS = re.compile(
    rf"""(?ix) \.(?:md5|sha1|sha256|torrent|html)\Z
    | (?:\A|/) (?: (?:manifest|readme|licen[cs]e|release_notes|robots|md5sums?)(?:\.\w+)?\Z
        | \.[^/]*\Z | __MACOSX/ | (?:{_OTHER_ENTITIES})/updated_date= | merged_ids/(?!works/) )"""
)


class Shard(NamedTuple):
    """What one worker reads, and what is added to an index whole or not at all."""

    path: Path | None
    position: int
    """How many bytes of all the shards have been read when this one has."""
    member: tarfile.TarInfo | None = None
    rows: list[Mapping[str, Any]] | None = None

    def hash(self) -> str | None:
        """Returns the SHA-256 of its bytes, or None for dicts or a pipe."""
        if not (self.path and self.path.is_file()):
            return None
        with self._open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, encoding: str | None) -> Iterator[Entry]:
        if not self.path:
            yield from read_works(enumerate(self.rows or ()), "`records`")
        elif not self.member:
            yield from read_publications(self.path, encoding, _HOLDS_NO_WORKS)
        else:
            with self._open() as file:
                name = f"{self.path}/{PurePosixPath(self.member.name)}"
                yield from read_input(TextStream(name, file, encoding))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        assert self.path
        with self.path.open("rb") as file:
            yield tarfile.TarFile(fileobj=file).extractfile(self.member) if self.member else file


@dataclass
class Shards:
    files: list[Path] = field(default_factory=list)
    rows: list[Mapping[str, Any]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Those in tars are known only once they have been reached."""
    size: int = 0
    """The files' bytes. It is 0 if there is a pipe, which no other process could read."""

    def __iter__(self) -> Iterator[Shard]:
        position = 0
        for path in self.files:
            size = path.stat().st_size if self.size else 0
            if is_tar(first_bytes(path)):  # Not compressed, so each member can be read alone.
                yield from self._members(path, position)
            else:
                yield Shard(path, position + size)
            position += size
        if self.rows:
            yield Shard(None, position, rows=self.rows)

    def _members(self, path: Path, position: int) -> Iterator[Shard]:
        # The whole list is read first, so that a download cut short is refused at once.
        with reporting_damage(lambda: str(path)), tarfile.open(path, "r:") as tar:
            members = [member for member in tar.getmembers() if member.isfile()]
        for member in members:
            if _HOLDS_NO_WORKS.search(member.name):
                self.passed_over.append(f"{path}/{member.name}")
            else:
                yield Shard(path, position + member.offset, member)


def shards_of(records: Any, index: Path) -> Shards:
    """Expands files, folders, globs and dicts. The index may lie in one of the folders."""
    shards = Shards()
    index_files = {index.resolve(), index.resolve().with_name(f"{index.name}.wal")}
    for number, item in enumerate(python_items(records, "records")):
        if isinstance(item, Mapping):
            shards.rows.append(item)
        elif not isinstance(item, str | os.PathLike):
            raise EnsembleError(
                f"`records`[{number}]: expected a path or a dict, found {item!r:.60}"
            )
        elif (path := Path(item).expanduser()).is_dir() and (files := files_in(path)):
            shards.files += (file for file in files if file.resolve() not in index_files)
        else:
            shards.files += expand(path)
    for path in shards.files:
        if not path.exists():
            raise EnsembleError(f"{path}: there is no such file", "Check the path.")
    not_works = {path: None for path in shards.files if _HOLDS_NO_WORKS.search(path.as_posix())}
    if len(not_works) < len(set(shards.files)):  # If they are all that was given, they were meant.
        shards.passed_over = list(map(str, not_works))
        shards.files = [path for path in dict.fromkeys(shards.files) if path not in not_works]
    if all(map(Path.is_file, shards.files)):
        shards.size = sum(path.stat().st_size for path in shards.files)
    return shards
