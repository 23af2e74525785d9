"""An output file that a killed extraction can go on with, losing and doubling nothing."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ensemble.common.errors import EnsembleError, warn
from ensemble.storage.files import locked, remove
from ensemble.storage.versioned import restore, store

FORMAT_VERSION = 1


@dataclass
class ResumeState:
    job: str
    """A hash of all that the output depends on."""
    batches: int = 0
    bytes: int = 0


def working_files(output: Path) -> tuple[Path, Path, Path]:
    """Returns where to keep the lines so far, the state to resume from, and the lock."""
    folder, name = output.parent, output.name
    return folder / f"{name}.partial", folder / f".{name}.bookmark", folder / f".{name}.lock"


@dataclass
class Output:
    state: ResumeState
    _state_file: Path
    _file: BinaryIO
    _packed: bool

    def add(self, lines: bytes) -> None:
        """Appends one batch's lines, which are on the disk before the state says so."""
        self._file.write(gzip.compress(lines, 6, mtime=0) if self._packed else lines)
        self._file.flush()
        os.fsync(self._file.fileno())
        self.state.batches += 1
        self.state.bytes = self._file.tell()
        store(self._state_file, self.state, FORMAT_VERSION)


@contextmanager
def resuming(output: Path, job: str) -> Iterator[Output]:
    """Yields the partial file to add to. `output` itself appears when the block ends well."""
    output = output.resolve()
    partial, state_file, lock = working_files(output)
    with locked(lock, output, temporary=True):
        state = _saved_state(state_file, partial, job)
        try:
            with partial.open("ab") as file:
                file.truncate(state.bytes)
                file.seek(state.bytes)
                yield Output(state, state_file, file, output.suffix.lower() == ".gz")
            partial.replace(output)
            remove(state_file)
        finally:
            if not state.batches:
                remove(partial)


def _saved_state(path: Path, partial: Path, job: str) -> ResumeState:
    if path.exists() and partial.exists():
        try:
            earlier: ResumeState = restore(path, ResumeState, FORMAT_VERSION, "")
        except EnsembleError:
            earlier = ResumeState("")
        if earlier.job == job and earlier.bytes <= partial.stat().st_size:
            return earlier
        aside = partial.with_name(f"{partial.name}.{earlier.job[:8] or 'old'}")
        partial.replace(aside)
        warn(f"starting again, as the inputs, models or options have changed; kept {aside}")
    remove(path)
    return ResumeState(job)
