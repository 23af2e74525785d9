"""The files that raw text is read from, in order, past whatever is unreadable."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ensemble.core import progress
from ensemble.core.errors import EnsembleError, counted, warn
from ensemble.extraction.documents import DocumentOptions, RawDocument, read_documents
from ensemble.extraction.passages import Passage, cut
from ensemble.references.patents import holds_patents, read_patents
from ensemble.storage.files import content_hash, fingerprint
from ensemble.storage.paths import expand, stem_of
from ensemble.storage.streams import TextStream, text_streams

STDIN = Path("-")


@dataclass
class Sources:
    """What cannot be read is warned of, counted and passed over."""

    paths: list[Path]
    options: DocumentOptions
    documents: int = 0
    skipped: int = 0
    bytes_read: int = 0

    @classmethod
    def named(
        cls, names: Sequence[Path], options: DocumentOptions, apart_from: Sequence[Path] = ()
    ) -> Self:
        """From files, folders and globs. `apart_from` is what the command itself is writing."""
        paths = [path for name in names for path in ([name] if name == STDIN else expand(name))]
        if missing := [path for path in paths if path != STDIN and not path.exists()]:
            raise EnsembleError(f"{missing[0]}: there is no such file", "Check the path.")
        ours = [path.resolve() for path in apart_from if path.exists()]
        kept = (p for p in paths if not any(p.resolve().is_relative_to(own) for own in ours))
        return cls(list(dict.fromkeys(kept)), options)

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
            yield from progress.heard_by(note, self._passages_in(path, name))
            self.bytes_read = done = done + _size(path)
        if self.skipped and not self.documents:
            raise EnsembleError("no input could be read", "Nothing was written.")

    def blocks(self) -> Iterator[str]:
        """All the text, with a line break after each document."""
        total = self.size()
        for passage in self.passages():
            progress.report("reading", self.bytes_read, total)
            yield passage.own_text.replace("\r\n", "\n") + "\n" * passage.is_last
        progress.report("reading", total, total)

    def require_all_read(self) -> None:
        if self.skipped:
            raise EnsembleError(
                f"skipped {counted(self.skipped, 'unreadable document')}, named above",
                "All the others were read.",
            )

    def _passages_in(self, path: Path, name: str) -> Iterator[Passage]:
        try:
            for document in self._documents_in(path, name):
                try:
                    if isinstance(document, EnsembleError):
                        raise document
                    yield from cut(document)
                    self.documents += 1
                except EnsembleError as error:
                    self._skip(error)
        except (EnsembleError, OSError) as error:
            self._skip(error)

    def _documents_in(self, path: Path, name: str) -> Iterator[RawDocument | EnsembleError]:
        if path == STDIN:
            stream = TextStream("stdin", sys.stdin.buffer, self.options.encoding, verbatim=True)
            yield from read_documents(stream, "stdin", self.options)
        elif holds_patents(path):
            for patent in read_patents(path):
                if isinstance(patent, EnsembleError):
                    yield patent
                else:
                    yield RawDocument(patent.number, [patent.text], patent.front_page)
        else:
            for stream in text_streams(path, self.options.encoding, verbatim=True):
                member = stream.name.removeprefix(str(path))
                try:
                    yield from read_documents(stream, name + member, self.options)
                except EnsembleError as error:
                    yield error

    def _skip(self, error: Exception) -> None:
        self.skipped += 1
        warn(f"skipped {error}")


def _size(path: Path) -> int:
    return 0 if path == STDIN else path.stat().st_size
