"""An output file that a killed extraction can resume, with no entity lost or duplicated.

Batches are appended to a partial file as JSON Lines. Other formats are converted from it last.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, warn
from ensemble.storage.files import locked, remove
from ensemble.storage.output import JSON_LINES_SUFFIXES, RECORD_SUFFIXES, compressed, write_records
from ensemble.storage.paths import suffix_of
from ensemble.storage.text import text_streams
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


@contextmanager
def resuming(
    output: Path, job: str, columns: Mapping[str, Any]
) -> Iterator[tuple[int, Callable[[bytes], None]]]:
    """Yields how many batches are done, and a function that appends the next one's lines.

    `output` itself appears when the block ends without an error.
    """
    target = output.resolve()
    partial, state_file, lock = working_files(target)

    def append(lines: bytes) -> None:
        file.write(compressed(lines, output))  # Compressed streams can be concatenated.
        file.flush()
        os.fsync(file.fileno())  # The lines are on the disk before the state says so.
        state.batches, state.bytes = state.batches + 1, file.tell()
        store(state_file, state, FORMAT_VERSION)

    with locked(lock, target, temporary=True):
        state = _saved_state(state_file, partial, job)
        try:
            with partial.open("ab") as file:
                file.truncate(state.bytes)
                file.seek(state.bytes)
                yield state.batches, append
                if not state.batches:
                    append(b"")  # An empty file is not valid gzip.
            if suffix_of(output) in set(RECORD_SUFFIXES).difference(JSON_LINES_SUFFIXES):
                lines = (
                    line for stream in text_streams(partial, "utf-8") for line in stream.lines()
                )
                write_records(map(json.loads, lines), output, columns)
                remove(partial)
            else:
                partial.replace(target)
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
