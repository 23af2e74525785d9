"""Cross-validation: each part of the labelled data is tagged by models that never saw it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.common.errors import warn
from ensemble.common.results import Result, Table, duration, percent
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import Scheme
from ensemble.formats.stored_labels import read_labels, write_labels
from ensemble.runs.config import TaggerSpec
from ensemble.runs.run_folder import FORMAT_VERSION, OUT_OF_FOLD, MemberRecord
from ensemble.scoring.scores import Scores, score
from ensemble.storage.files import remove
from ensemble.storage.versioned import restore, store
from ensemble.training.job import Job, JobResult, Target
from ensemble.training.retraining import RetrainingStage
from ensemble.training.stage import TrainingResult

_TAGS, _DONE = "held-out.conll", "done.json"


@dataclass(frozen=True)
class CrossValidation(Result):
    """Each tagger's scores on the folds that it did not learn from, pooled and one by one."""

    run: Path
    taggers: Sequence[TrainingResult]
    folds: dict[str, list[Scores]]

    def to_json(self) -> dict[str, Any]:
        taggers = [
            tagger.to_json("out_of_fold")
            | {"folds": [fold.to_json() for fold in self.folds.get(tagger.member.name, ())]}
            for tagger in self.taggers
        ]
        return {"run": str(self.run), "taggers": taggers}

    def blocks(self) -> Iterator[Table]:
        rows = []
        for tagger in self.taggers:
            f1s = [fold.f1 for fold in self.folds.get(tagger.member.name, ()) if fold.gold]
            spread = (percent(pick(f1s, default=None)) for pick in (min, max))
            cells = [*tagger.score_cells(), *spread, duration(tagger.seconds)]
            rows.append([tagger.member.name, tagger.status, *cells])
        header = ["tagger", "status", "P", "R", "F1", "worst fold", "best fold", "training"]
        yield Table(header, rows, left=(0, 1))


@dataclass
class FoldTraining(RetrainingStage):
    """Trains each member once a fold, and joins what they predict for the folds held out."""

    title = " (folds)"

    def __post_init__(self) -> None:
        earlier = self.first.cross_validation
        self.earlier = earlier.taggers if earlier else {}
        # Such a member's predictions were made elsewhere, for dev and test alone.
        fixed = [
            m for m in self.members if not (m.learns or self.first.taggers[m.name].reads_raw_text)
        ]
        if fixed:
            warn(f"left out, as unable to tag train: {', '.join(m.name for m in fixed)}")
        self.members = [member for member in self.members if member not in fixed]

    def on_start(self) -> None:
        self.folder.write_split(OUT_OF_FOLD, self.labelled.corpus, self.labelled, self._scheme)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        everything = np.arange(len(self.labelled.corpus))
        for number in self._unfinished_folds(member):
            start, end = self.plan.folds[number : number + 2]
            folder = self._folder(member, number)
            held_out = Target(self.labelled.corpus.take(everything[start:end]), self._scheme)
            yield self.job(
                f"{member.name}, fold {number + 1} of {self._fold_count}",
                member,
                self.labelled.take(np.delete(everything, slice(start, end))),
                folder / "model",
                folder / "checkpoints",
                {folder / _TAGS: held_out},
            )

    def job_count(self, member: TaggerSpec) -> int:
        return len(self._unfinished_folds(member))

    def on_job_done(self, job: Job, result: JobResult) -> None:
        folder = job.checkpoints.parent
        store(folder / _DONE, {"seconds": result.training_seconds or 0.0}, FORMAT_VERSION)
        remove(folder / "model")

    def on_member_done(self, member: TaggerSpec, last: JobResult) -> JobResult:
        folders = [self._folder(member, number) for number in range(self._fold_count)]
        parts = [read_labels(folder / _TAGS, self.first.task).tagged() for folder in folders]
        joined = replace(Annotation.concatenate(parts), corpus=self.labelled.corpus)
        write_labels(joined, self.folder.predictions(OUT_OF_FOLD, member.name), self._scheme)
        remedy = "Delete it, and run this again."
        done = [restore(folder / _DONE, dict, FORMAT_VERSION, remedy) for folder in folders]
        return JobResult(last.reads_raw_text, round(sum(fold["seconds"] for fold in done), 1))

    def predictions_hashes(self, name: str) -> dict[str, str]:
        train = self.splits["train"].record
        return {OUT_OF_FOLD: self.folder.predictions_hash(OUT_OF_FOLD, name, train)}

    def has_model(self, member: TaggerSpec) -> bool:
        return True  # The folds' models are deleted, so none can be missing.

    def record(self, finished: dict[str, MemberRecord]) -> None:
        done = replace(self.plan, taggers=finished)
        self.folder.write_record(replace(self.first, cross_validation=done))
        for name in finished:
            remove(self.folder.folds(name))

    def scores(self, member: TaggerSpec) -> Scores:
        return score(self._predicted(member), self.labelled)

    def fold_scores(self, member: TaggerSpec) -> list[Scores]:
        predicted = self._predicted(member)
        folds = itertools.starmap(np.arange, itertools.pairwise(self.plan.folds))
        return [score(predicted.take(fold), self.labelled.take(fold)) for fold in folds]

    def _predicted(self, member: TaggerSpec) -> Annotation:
        stored = read_labels(self.folder.predictions(OUT_OF_FOLD, member.name), self.first.task)
        return replace(stored.tagged(), corpus=self.labelled.corpus)

    @property
    def _fold_count(self) -> int:
        return len(self.plan.folds) - 1

    @property
    def _scheme(self) -> Scheme:
        return self.splits["train"].scheme

    def _folder(self, member: TaggerSpec, number: int) -> Path:
        return self.folder.folds(member.name) / self.fingerprint(member) / str(number)

    def _unfinished_folds(self, member: TaggerSpec) -> list[int]:
        """Returns the unfinished folds, or the last one if only their joining is left."""
        numbers = range(self._fold_count)
        unfinished = [n for n in numbers if not (self._folder(member, n) / _DONE).exists()]
        return unfinished or [numbers[-1]]
