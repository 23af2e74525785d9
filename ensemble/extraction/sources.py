"""The documents that `extract` reads."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ensemble.core import progress
from ensemble.core.errors import EnsembleError, warn
from ensemble.formats.paths import expand, stem_of
from ensemble.formats.text import decode, read_text

STDIN = Path("-")


@dataclass
class TextFiles:
    """Yields `(doc, text)`. An unreadable file is warned of, remembered and passed over."""

    paths: list[Path]
    encoding: str | None = None
    unreadable: list[Path] = field(default_factory=list)

    @classmethod
    def named(cls, sources: Sequence[Path], encoding: str | None) -> "TextFiles":
        paths = [path for s in sources for path in ([s] if s == STDIN else expand(s))]
        if missing := [path for path in paths if path != STDIN and not path.exists()]:
            raise EnsembleError(f"{missing[0]}: there is no such file", "Check the path.")
        return cls(list(dict.fromkeys(paths)), encoding)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        sizes = [1 + (0 if path == STDIN else path.stat().st_size) for path in self.paths]
        stems = Counter(map(stem_of, self.paths))
        done, total = 0, sum(sizes)
        for path, size in zip(self.paths, sizes, strict=True):
            progress.report("extracting", done, total)
            done += size
            try:
                if path == STDIN:
                    yield "stdin", decode(sys.stdin.buffer.read(), "stdin", self.encoding).content
                else:
                    doc = stem_of(path) if stems[stem_of(path)] == 1 else path.as_posix()
                    yield doc, read_text(path, self.encoding).content
            except (EnsembleError, OSError) as error:
                self.unreadable.append(path)
                warn(f"skipped {error}")
        progress.report("extracting", total, total)
        if len(self.unreadable) == len(self.paths):
            raise EnsembleError("no input could be read", "Nothing was written.")
