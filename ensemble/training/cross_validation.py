"""Cross-validation: each part of the labelled data is tagged by models that never saw it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError, counted, warn
from ensemble.core.schemes import Scheme
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.runs.config import TaggerSpec
from ensemble.runs.run_folder import FORMAT_VERSION, OUT_OF_FOLD, MemberRecord
from ensemble.scoring.scores import Scores, score
from ensemble.storage.files import remove
from ensemble.storage.versioned import restore, store
from ensemble.training.final import RetrainingStage
from ensemble.training.job import Job, Result, Target, write_labels

_TAGS, _DONE = "held-out.conll", "done.json"


def cut_folds(corpus: Corpus, count: int | None) -> tuple[int, ...]:
    """The bounds of `count` folds of like size, or with None of one fold a document.

    Folds are runs of whole documents if there are enough, else of sentences: neighbours share
    entities, so shuffling them apart would flatter the scores.
    """
    documents = len(corpus.documents)
    if count is None:
        if documents < 3:
            raise EnsembleError(
                f"cannot leave one document out of {documents}",
                "Mark documents with -DOCSTART- rows or give a file each, or use --folds.",
            )
        return tuple(corpus.document_bounds.tolist())
    if corpus.sentence_count < count:
        raise EnsembleError(
            f"cannot cut {counted(corpus.sentence_count, 'sentence')} into {count} folds",
            "Ask for fewer with --folds.",
        )
    return _even_cuts(
        corpus.document_bounds if documents >= count else corpus.sentence_bounds, count
    )


def _even_cuts(bounds: Ints, count: int) -> tuple[int, ...]:
    places = [0]
    for left in range(count, 0, -1):
        start = bounds[places[-1]]
        nearest = int(np.abs(bounds - start - (bounds[-1] - start) / left).argmin())
        places.append(min(max(nearest, places[-1] + 1), len(bounds) - left))
    return tuple(bounds[places].tolist())


@dataclass
class CrossValidation(RetrainingStage):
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

    def begin(self) -> None:
        write_labels(self.labelled, self.run.gold(OUT_OF_FOLD), self._scheme)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        everything = np.arange(len(self.labelled.corpus))
        for number in self._to_do(member):
            start, end = self.plan.folds[number : number + 2]
            folder = self._folder(member, number)
            held_out = Target(self.labelled.corpus.take(everything[start:end]), self._scheme)
            yield self.job(
                f"{member.name}, fold {number + 1} of {self._count}",
                member,
                self.labelled.take(np.delete(everything, slice(start, end))),
                folder / "model",
                folder / "checkpoints",
                {folder / _TAGS: held_out},
            )

    def job_count(self, member: TaggerSpec) -> int:
        return len(self._to_do(member))

    def collect(self, job: Job, result: Result) -> None:
        folder = job.checkpoints.parent
        store(folder / _DONE, {"seconds": result.training_seconds or 0.0}, FORMAT_VERSION)
        remove(folder / "model")

    def gather(self, member: TaggerSpec, last: Result) -> Result:
        folders = [self._folder(member, number) for number in range(self._count)]
        parts = [read(folder / _TAGS, ReadOptions()).tagged() for folder in folders]
        joined = replace(Annotation.concatenate(parts), corpus=self.labelled.corpus)
        write_labels(joined, self.run.predictions(OUT_OF_FOLD, member.name), self._scheme)
        remedy = "Delete it, and run this again."
        done = [restore(folder / _DONE, dict, FORMAT_VERSION, remedy) for folder in folders]
        return Result(last.reads_raw_text, round(sum(fold["seconds"] for fold in done), 1))

    def predictions_hashes(self, member: TaggerSpec) -> dict[str, str]:
        return {
            OUT_OF_FOLD: self.run.predictions_hash(
                OUT_OF_FOLD, member.name, self.splits["train"].record
            )
        }

    def has_model(self, member: TaggerSpec) -> bool:
        return True  # None is kept.

    def record(self, finished: dict[str, MemberRecord]) -> None:
        done = replace(self.plan, taggers=finished)
        self.run.write_record(replace(self.first, cross_validation=done))
        for name in finished:
            remove(self.run.folds(name))

    def scores(self, member: TaggerSpec) -> tuple[Scores, list[Scores]]:
        """Over all the folds, and in each."""
        predicted = read(self.run.predictions(OUT_OF_FOLD, member.name), ReadOptions()).tagged()
        predicted = replace(predicted, corpus=self.labelled.corpus)
        folds = itertools.starmap(np.arange, itertools.pairwise(self.plan.folds))
        by_fold = [score(predicted.take(fold), self.labelled.take(fold)) for fold in folds]
        return score(predicted, self.labelled), by_fold

    @property
    def _count(self) -> int:
        return len(self.plan.folds) - 1

    @property
    def _scheme(self) -> Scheme:
        return self.splits["train"].reading.scheme

    def _folder(self, member: TaggerSpec, number: int) -> Path:
        return self.run.folds(member.name) / self.fingerprint(member) / str(number)

    def _to_do(self, member: TaggerSpec) -> list[int]:
        """If it was stopped just before joining the folds, the last is done again."""
        numbers = range(self._count)
        return [n for n in numbers if not (self._folder(member, n) / _DONE).exists()] or [
            numbers[-1]
        ]
