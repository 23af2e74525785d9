"""A whole extraction: reads the batches, has them tagged, and hands on the lines in order."""

import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ensemble.core import progress
from ensemble.core.errors import require_extra, warn
from ensemble.extraction.local import run_locally
from ensemble.extraction.output import resuming
from ensemble.extraction.passages import CHARACTERS, batches
from ensemble.extraction.sources import Sources
from ensemble.extraction.task import Batch, Harvests, Task
from ensemble.runs.models import model_mark
from ensemble.storage.files import fingerprint

_TASK = "extracting"


@dataclass
class Tally:
    """Of this sitting alone."""

    batches_kept: int = 0
    entities: int = 0
    words: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> str:
        return f"{self.words / max(self.seconds, 1e-3):,.0f} words a second"


@dataclass(frozen=True)
class Extraction:
    task: Task
    sources: Sources
    jobs: int | None = None
    ray: str | None = None

    def into_file(self, output: Path) -> Tally:
        with resuming(output, self._fingerprint()) as file:
            return self.into(file.add, skipping=file.bookmark.batches)

    def into(self, write: Callable[[bytes], object], skipping: int = 0) -> Tally:
        tally, total = Tally(skipping), self.sources.size()
        positions: deque[int] = deque()

        def to_do() -> Iterator[Batch]:
            for batch in itertools.islice(batches(self.sources.passages()), skipping, None):
                positions.append(self.sources.bytes_read)
                yield batch

        started = time.monotonic()
        with closing(self._harvests(to_do())) as harvests:
            for lines, words, warnings in harvests:
                write(lines)
                for message in warnings:
                    warn(message)
                tally.entities += lines.count(b"\n")
                tally.words += words
                tally.seconds = time.monotonic() - started
                progress.report(_TASK, min(positions.popleft(), total - 1), total, tally.rate)
        progress.report(_TASK, total, total)
        return tally

    def _harvests(self, to_do: Iterator[Batch]) -> Harvests:
        if self.ray is None:
            return run_locally(self.task, to_do, self.jobs)
        require_extra("ray", "--ray", "ray")
        from ensemble.extraction.cluster import run_on_ray

        return run_on_ray(self.task, to_do, self.ray)

    def _fingerprint(self) -> str:
        if not self.sources.can_be_read_again:
            return secrets.token_hex(8)
        committee = self.task.committee
        models = {name: model_mark(model) for name, model in committee.models.items()}
        savings = (committee.gate, committee.lazy, committee.consensus)
        choices = (committee.combiner, savings, self.task.tokeniser)
        return fingerprint(
            self.sources.stamp(), models, repr(choices), self.task.front_page, CHARACTERS
        )
