"""A stage trains every member of a config once, and records each as it finishes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, IncompleteError
from ensemble.common.results import percent
from ensemble.common.workers import CrashError, run_in_subprocesses
from ensemble.runs.config import TaggerSpec
from ensemble.runs.run_folder import MemberRecord, RunFolder
from ensemble.runs.splits import Split
from ensemble.scoring.scores import Scores
from ensemble.storage.files import remove, write_bytes
from ensemble.training.job import Job, JobResult

Status = Literal["trained", "unchanged", "failed"]


@dataclass(frozen=True)
class TrainingResult:
    member: TaggerSpec
    status: Status
    seconds: float = 0.0
    error: EnsembleError | None = None
    scores: Scores | None = None
    """On the labelled text that it was to tag but did not learn from, if there is any."""

    def to_json(self, scores_key: str = "") -> dict[str, Any]:
        return {
            "name": self.member.name,
            "kind": self.member.kind,
            "status": self.status,
            "training_seconds": self.seconds,
            "error": self.error and str(self.error),
        } | ({scores_key: self.scores and self.scores.to_json()} if scores_key else {})

    def score_cells(self) -> list[str]:
        return [percent(getattr(self.scores, key, None)) for key in ("precision", "recall", "f1")]


def require_success(results: Sequence[TrainingResult], summary: object = None) -> None:
    """Raises an error, which carries `summary`, if any tagger failed."""
    if failed := [result for result in results if result.error]:
        causes = (f"{result.member.name}: {result.error}" for result in failed)
        raise IncompleteError(
            f"could not train {', '.join(result.member.name for result in failed)}",
            "\n  ".join([*causes, "Fix that and run this again; what is finished is kept."]),
            summary,
        )


@dataclass
class TrainingStage(ABC):
    """Skips what is finished, and runs the rest in workers. The run folder must be locked."""

    title: ClassVar[str] = ""
    """What follows a tagger's name in messages."""

    folder: RunFolder
    members: Sequence[TaggerSpec]
    splits: Mapping[str, Split]
    earlier: Mapping[str, MemberRecord] = field(default_factory=dict, init=False)
    """What the same stage recorded last time."""

    def run(self, workers: int) -> list[TrainingResult]:
        """Returns each member's result, in the config's order. A failure does not stop the rest."""
        results = {}
        for result in self._results(workers):
            results[result.member.name] = result
            cause = f": {result.error.cause}" if result.error else ""
            progress.note(f"{result.member.name}{self.title}: {result.status}{cause}")
        return [results[member.name] for member in self.members]

    @abstractmethod
    def fingerprint(self, member: TaggerSpec) -> str:
        """Returns a hash of the settings and data that the member is to be trained with."""

    @abstractmethod
    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        """Yields at least one job, and `job_count` in all."""

    def job_count(self, member: TaggerSpec) -> int:
        return 1

    @abstractmethod
    def predictions_hashes(self, name: str) -> dict[str, str]:
        """Returns a hash of the member's predictions for each split, as they now are."""

    @abstractmethod
    def has_model(self, member: TaggerSpec) -> bool: ...

    @abstractmethod
    def record(self, finished: dict[str, MemberRecord]) -> None:
        """Writes the run's record, with these as the stage's finished members."""

    def scores(self, member: TaggerSpec) -> Scores | None:
        """Scores a finished member."""
        return None

    def on_start(self) -> None:  # noqa: B027
        """Is called before any job starts."""

    def on_job_done(self, job: Job, result: JobResult) -> None:  # noqa: B027
        """Is called as each job ends."""

    def on_member_done(self, member: TaggerSpec, last: JobResult) -> JobResult:
        """Is called when all of a member's jobs have ended, and returns their joint result."""
        return last

    def _results(self, workers: int) -> Iterator[TrainingResult]:
        finished = {m.name: self.earlier[m.name] for m in self.members if self._is_finished(m)}
        self._record_in_order(finished)
        self.on_start()
        waiting = {m.name: m for m in self.members if m.name not in finished}
        for member in self.members:
            if member.name in finished:
                seconds = finished[member.name].training_seconds
                yield TrainingResult(member, "unchanged", seconds, scores=self.scores(member))

        failed: set[str] = set()
        jobs_left = Counter({name: self.job_count(member) for name, member in waiting.items()})
        jobs = (job for name, m in waiting.items() for job in self.jobs(m) if name not in failed)
        for job, result in run_in_subprocesses(jobs, workers):
            name = job.member.name
            if name in failed:
                continue
            if isinstance(result, EnsembleError):
                failed.add(name)
                yield TrainingResult(waiting[name], "failed", error=self._log_crash(name, result))
                continue
            self.on_job_done(job, result)
            jobs_left[name] -= 1
            if not jobs_left[name]:
                yield self._finish(waiting[name], result, finished)

    def _is_finished(self, member: TaggerSpec) -> bool:
        earlier = self.earlier.get(member.name)
        return (
            earlier is not None
            and earlier.fingerprint == self.fingerprint(member)
            and earlier.predicted == self.predictions_hashes(member.name)
            and self.has_model(member)
        )

    def _log_crash(self, name: str, error: EnsembleError) -> EnsembleError:
        if not isinstance(error, CrashError):
            return error
        write_bytes(log := self.folder.log(name), error.traceback.encode(errors="replace"))
        return EnsembleError(error.cause, f"Its traceback is in {log}.")

    def _finish(
        self, member: TaggerSpec, last: JobResult, finished: dict[str, MemberRecord]
    ) -> TrainingResult:
        reads_raw_text, seconds = self.on_member_done(member, last)
        status: Status = "unchanged" if seconds is None else "trained"
        if seconds is None:
            earlier = self.earlier.get(member.name)
            seconds = earlier.training_seconds if earlier else 0.0
        finished[member.name] = MemberRecord(
            self.fingerprint(member), reads_raw_text, seconds, self.predictions_hashes(member.name)
        )
        self._record_in_order(finished)
        remove(self.folder.log(member.name))
        return TrainingResult(member, status, seconds, scores=self.scores(member))

    def _record_in_order(self, finished: Mapping[str, MemberRecord]) -> None:
        self.record({m.name: finished[m.name] for m in self.members if m.name in finished})
