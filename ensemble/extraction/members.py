"""A member of a cascade: a tagger that many threads may share, loaded when it is first needed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from ensemble.core.tagger import Cost, Tagger
from ensemble.runs.models import LOADING, is_nested, kind_in, load_tagger, unloaded_tagger
from ensemble.storage.files import files_in


class Member:
    """A saved tagger's folder, or a live tagger. Only a folder can be sent to another process."""

    def __init__(self, source: Path | Tagger) -> None:
        self.folder = source if isinstance(source, Path) else None
        self.loaded = source if isinstance(source, Tagger) else None
        self._turn = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Member, (self.folder or self.loaded,)

    @property
    def tagger(self) -> Tagger:
        if self.loaded is None:
            assert self.folder is not None
            with LOADING:
                self.loaded = self.loaded or load_tagger(self.folder)
        return self.loaded

    @contextmanager
    def in_use(self) -> Iterator[Tagger]:
        """Yields the tagger, to one thread at a time unless it is thread-safe."""
        tagger = self.tagger
        with nullcontext() if tagger.thread_safe else self._turn:
            yield tagger

    @cached_property
    def kind(self) -> type[Tagger]:
        return kind_in(self.folder) if self.folder else type(self.tagger)

    @cached_property
    def described(self) -> Tagger:
        """The tagger, perhaps without its weights, to ask what it can do."""
        return unloaded_tagger(self.folder) if self.folder else self.tagger

    @cached_property
    def rank(self) -> tuple[bool, int, int]:
        """Orders members by their declared cost, and then by size: a timing would vary."""
        size = sum(file.stat().st_size for file in files_in(self.folder)) if self.folder else 0
        if self.kind.cheap:
            return False, 0, size
        return True, get_args(Cost).index(self.described.cost), size

    @property
    def is_paid(self) -> bool:
        return self.described.cost == "paid"

    @cached_property
    def is_nested(self) -> bool:
        return self.folder is not None and is_nested(self.folder)
