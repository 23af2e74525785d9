"""Reads raw text from files in order, skipping and counting the documents that are unreadable."""

import glob
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, IncompleteError, counted, warn
from ensemble.extraction.documents import Documents, read_documents
from ensemble.extraction.passages import Passage, cut
from ensemble.formats import data_files
from ensemble.storage.files import content_hash, files_in, fingerprint
from ensemble.storage.paths import stem_of
from ensemble.storage.records import InputOptions, open_inputs
from ensemble.storage.text import TextStream

STDIN = Path("-")
_DRAWING = re.compile(r"(?i)\.(?:tiff?|png|jpe?g|gif|cdx|mol|nb)\Z")
_MAX_FILES_LISTED = 10


@dataclass
class TextInputs:
    """Files of raw text. What cannot be read is warned of, counted and skipped."""

    paths: list[Path]
    options: InputOptions
    documents: int = 0
    records: int = 0
    patents: int = 0
    """How many of the documents were records, and how many patents."""
    skipped: int = 0
    bytes_read: int = 0

    @classmethod
    def named(
        cls, names: Sequence[Path], options: InputOptions, apart_from: Sequence[Path] = ()
    ) -> Self:
        """Expands files, folders and globs, without the command's own outputs in `apart_from`."""
        paths = [path for name in names for path in ([name] if name == STDIN else data_files(name))]
        if missing := [path for path in paths if path != STDIN and not path.exists()]:
            raise EnsembleError(f"{missing[0]}: there is no such file", "Check the path.")
        outputs = [path.resolve() for path in apart_from if path.exists()]

        def without_outputs(files: Iterable[Path]) -> list[Path]:
            distinct = dict.fromkeys(files)
            return [f for f in distinct if not any(map(f.resolve().is_relative_to, outputs))]

        left_out = {file for name in names for file in _files_under(name)}.difference(paths)
        _warn_of_unread(without_outputs(sorted(left_out)), "not named as text to read")
        return cls(without_outputs(paths), options)

    @property
    def can_be_read_again(self) -> bool:
        return all(path != STDIN and path.is_file() for path in self.paths)

    def size(self) -> int:
        return sum(map(_size, self.paths))

    def metadata_hash(self) -> str:
        """Changes when any of the files does, and reads none of them."""
        files = [(str(path), _size(path), path.stat().st_mtime_ns) for path in self.paths]
        return fingerprint(files, repr(self.options))

    def content_hash(self) -> str:
        """A quick hash of what the files hold, which stays the same when they are copied."""
        return fingerprint([content_hash(p) for p in self.paths if p != STDIN and p.is_file()])

    def passages(self) -> Iterator[Passage]:
        stems = Counter(map(stem_of, self.paths))
        done = 0

        def note(step: progress.Step) -> None:
            self.bytes_read = done + step.done

        for path in self.paths:
            name = stem_of(path) if stems[stem_of(path)] == 1 else path.as_posix()
            yield from progress.redirected(note, self._passages_in(path, name))
            self.bytes_read = done = done + _size(path)
        if self.skipped and not self.documents:
            raise EnsembleError("no input could be read", "Nothing was written.")
        fields = [f"`{name}`" for name in ("text_field", "id_field") if getattr(self.options, name)]
        others = self.documents - self.records
        if fields and others:
            warn(
                f"{' and '.join(fields)} can apply only to JSON and tables, and so not to "
                f"{counted(others, 'document')} read as plain text or patents"
            )

    def blocks(self) -> Iterator[str]:
        """All the text, with a line break after each document."""
        total = self.size()
        for passage in self.passages():
            progress.report("reading", self.bytes_read, total)
            yield passage.own_text.replace("\r\n", "\n") + ("\n" if passage.is_last else "")
        progress.report("reading", total, total)

    def require_all_read(self, result: object = None) -> None:
        """Raises an error that carries the job's `result`, if any document was skipped."""
        if self.skipped:
            raise IncompleteError(
                f"skipped {counted(self.skipped, 'unreadable document')}, named above",
                "All the others were read.",
                result,
            )

    def _passages_in(self, path: Path, name: str) -> Iterator[Passage]:
        try:
            for document in self._documents_in(path, name):
                try:
                    if isinstance(document, EnsembleError):
                        raise document
                    yield from cut(document)
                    self.documents += 1
                    self.records += document.is_record
                    self.patents += document.front_page is not None
                except EnsembleError as error:
                    self._skip(error)
        except (EnsembleError, OSError) as error:
            self._skip(error)

    def _documents_in(self, path: Path, name: str) -> Documents:
        if path == STDIN:
            stream = TextStream("stdin", sys.stdin.buffer, self.options.encoding, verbatim=True)
            yield from read_documents(stream, "stdin", self.options)
            return
        drawings = []
        for file in open_inputs(path, self.options.encoding, verbatim=True):
            member = file.name.removeprefix(str(path))
            if _DRAWING.search(member):
                drawings.append(file.name)
                continue
            try:
                yield from read_documents(file, name + member, self.options)
            except EnsembleError as error:
                yield error
        _warn_of_unread(drawings, "drawings")

    def _skip(self, error: Exception) -> None:
        self.skipped += 1
        warn(f"skipped {error}")


def _files_under(name: Path) -> list[Path]:
    """Returns all the files that a folder or a glob covers, but for hidden ones."""
    matches = [name] if name.exists() else map(Path, glob.glob(str(name), recursive=True))  # noqa: PTH207
    return [file for match in matches for file in (files_in(match) if match.is_dir() else [match])]


def _warn_of_unread(files: Sequence[object], reason: str) -> None:
    if files:
        names = ", ".join(map(str, files[:_MAX_FILES_LISTED]))
        if len(files) > _MAX_FILES_LISTED:
            names += ", ..."
        warn(f"passed over {counted(len(files), 'file')} ({reason}): {names}")


def _size(path: Path) -> int:
    return 0 if path == STDIN else path.stat().st_size
