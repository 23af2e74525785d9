"""A round trains every member of a config once, and records each as it finishes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ensemble.core.errors import EnsembleError
from ensemble.core.workers import run_apart
from ensemble.runs.config import TaggerSpec
from ensemble.runs.run_folder import MemberRecord, RunFolder
from ensemble.runs.splits import Split
from ensemble.training.job import Job, Result

Status = Literal["trained", "unchanged", "failed"]


@dataclass(frozen=True)
class TrainingResult:
    member: TaggerSpec
    status: Status
    seconds: float = 0.0
    error: EnsembleError | None = None


@dataclass
class TrainingStage(ABC):
    """Only for a run folder that is locked."""

    run: RunFolder
    members: Sequence[TaggerSpec]
    splits: Mapping[str, Split]
    earlier: Mapping[str, MemberRecord] = field(default_factory=dict, init=False)
    """What the same round recorded last time."""

    def carry_out(self, at_once: int) -> Iterator[TrainingResult]:
        """Yields each member's outcome as it comes. One that fails does not stop the rest."""
        finished = {m.name: self.earlier[m.name] for m in self.members if self._is_finished(m)}
        self._record_in_order(finished)
        self.begin()
        waiting = [member for member in self.members if member.name not in finished]
        for member in self.members:
            if member.name in finished:
                yield TrainingResult(member, "unchanged", finished[member.name].training_seconds)

        failed: set[str] = set()
        left = Counter({member.name: self.job_count(member) for member in waiting})
        jobs = (job for member in waiting for job in self.jobs(member) if member.name not in failed)
        for job, result in run_apart(jobs, at_once):
            name = job.member.name
            member = next(member for member in waiting if member.name == name)
            if name in failed:
                continue
            if isinstance(result, EnsembleError):
                failed.add(name)
                yield TrainingResult(member, "failed", error=result)
                continue
            self.collect(job, result)
            left[name] -= 1
            if not left[name]:
                yield self._finish(member, result, finished)

    @abstractmethod
    def fingerprint(self, member: TaggerSpec) -> str: ...

    @abstractmethod
    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        """At least one, and `job_count` in all."""

    def job_count(self, member: TaggerSpec) -> int:
        return 1

    @abstractmethod
    def predictions_hashes(self, member: TaggerSpec) -> dict[str, str]:
        """Of its predictions as they now are."""

    @abstractmethod
    def has_model(self, member: TaggerSpec) -> bool: ...

    @abstractmethod
    def record(self, finished: dict[str, MemberRecord]) -> None: ...

    def begin(self) -> None:  # noqa: B027
        """Called before any job starts."""

    def collect(self, job: Job, result: Result) -> None:  # noqa: B027
        """Called as each job ends."""

    def gather(self, member: TaggerSpec, last: Result) -> Result:
        """Called when all of a member's jobs have ended."""
        return last

    def _is_finished(self, member: TaggerSpec) -> bool:
        earlier = self.earlier.get(member.name)
        return (
            earlier is not None
            and earlier.fingerprint == self.fingerprint(member)
            and earlier.predicted == self.predictions_hashes(member)
            and self.has_model(member)
        )

    def _finish(
        self, member: TaggerSpec, last: Result, finished: dict[str, MemberRecord]
    ) -> TrainingResult:
        reads_raw_text, seconds = self.gather(member, last)
        status: Status = "unchanged" if seconds is None else "trained"
        if seconds is None:
            earlier = self.earlier.get(member.name)
            seconds = earlier.training_seconds if earlier else 0.0
        finished[member.name] = MemberRecord(
            self.fingerprint(member), reads_raw_text, seconds, self.predictions_hashes(member)
        )
        self._record_in_order(finished)
        return TrainingResult(member, status, seconds)

    def _record_in_order(self, finished: Mapping[str, MemberRecord]) -> None:
        self.record({m.name: finished[m.name] for m in self.members if m.name in finished})
