"""A whole extraction: reads the batches, has them tagged, and writes the results in order."""

import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ensemble.common import machine, progress
from ensemble.common.errors import counted, warn
from ensemble.common.results import Result
from ensemble.common.workers import map_in_order
from ensemble.extraction.output import resuming
from ensemble.extraction.passages import CHARACTERS, batches
from ensemble.extraction.sources import TextInputs
from ensemble.extraction.task import Batch, BatchResults, BatchTask
from ensemble.runs.models import model_hash
from ensemble.storage.files import fingerprint, is_stream
from ensemble.storage.output import (
    JSON_LINES_SUFFIXES,
    check_ending,
    check_records_ending,
    compressed,
)

_TASK = "extracting"


@dataclass
class Extraction(Result):
    """Counts for this invocation, without the batches that an earlier one had finished."""

    cascade: str
    resumed_batches: int = 0
    entities: int = 0
    words: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> str:
        return f"{self.words / max(self.seconds, 1e-3):,.0f} words a second"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[str]:
        resumed = "resumed, and found " if self.resumed_batches else ""
        found = f"{counted(self.entities, 'entity', 'entities')} in {counted(self.words, 'word')}"
        yield f"{resumed}{found}, at {self.rate} ({self.cascade})"


@dataclass(frozen=True)
class ExtractionJob:
    task: BatchTask
    sources: TextInputs
    jobs: int | None = None
    ray: str | None = None

    def into_file(self, output: Path) -> Extraction:
        if is_stream(output):  # It can be neither resumed, nor converted at the end.
            check_ending(output, JSON_LINES_SUFFIXES)
            with output.open("ab") as pipe:
                return self.into(lambda lines: pipe.write(compressed(lines, output)))
        check_records_ending(output)
        with resuming(output, self._fingerprint(), self.task.columns) as (done, append):
            return self.into(append, skipping=done)

    def into(self, write: Callable[[bytes], object], skipping: int = 0) -> Extraction:
        counts, total = Extraction(str(self.task.cascade), skipping), self.sources.size()
        positions: deque[int] = deque()

        def pending() -> Iterator[Batch]:
            for batch in itertools.islice(batches(self.sources.passages()), skipping, None):
                positions.append(self.sources.bytes_read)
                yield batch

        started = time.monotonic()
        with closing(self._results(pending())) as results:
            for lines, words, warnings in results:
                write(lines)
                for message in warnings:
                    warn(message)
                counts.entities += lines.count(b"\n")
                counts.words += words
                counts.seconds = time.monotonic() - started
                progress.report(_TASK, min(positions.popleft(), total - 1), total, counts.rate)
        progress.report(_TASK, total, total)
        return counts

    def _results(self, pending: Iterator[Batch]) -> BatchResults:
        if self.task.cascade.tied_to_process:
            return map_in_order(self.task, pending, 1)
        if self.ray is None:
            gpus = len(machine.gpus()) if self.task.cascade.is_costly else 0
            jobs = machine.workers(self.jobs or gpus or machine.cores())
            return map_in_order(self.task, pending, jobs)
        from ensemble.extraction.cluster import run_on_ray

        return run_on_ray(self.task, pending, self.ray)

    def _fingerprint(self) -> str:
        cascade = self.task.cascade
        if not self.sources.can_be_read_again or len(cascade.models) < len(cascade.members):
            return secrets.token_hex(8)  # Nothing tells whether it, or a live member, is the same.
        models = {name: model_hash(model) for name, model in cascade.models.items()}
        combiner = asdict(cascade.combiner) | {"path": None}
        speed_ups = (cascade.gate, cascade.lazy, cascade.early_exit, cascade.min_probability)
        choices = (combiner, speed_ups, cascade.split_references, self.task.tokeniser)
        return fingerprint(
            self.sources.metadata_hash(), models, repr(choices), self.task.front_page, CHARACTERS
        )
