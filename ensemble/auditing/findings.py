"""An audit's findings, each with its place in the user's own files."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.auditing.locating import Locator
from ensemble.auditing.review import Review, Subject, Suspect
from ensemble.auditing.suspects import suspicions
from ensemble.auditing.tags import spans_between
from ensemble.auditing.usage import Usage
from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.doubts import Doubts
from ensemble.combiners.label_maps import LabelMapSpec
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.results import Result, Table
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.formats.base import Reading
from ensemble.runs.run import TrainedRun
from ensemble.runs.run_folder import OUT_OF_FOLD
from ensemble.runs.splits import read_splits

_SHOWN = 15


@dataclass(frozen=True)
class Audit(Result):
    """The likely mistakes in labels, and the strings that a gold labels in different ways."""

    suspects: list[Suspect]
    inconsistencies: list[dict[str, Any]]
    review: Review | None = None
    shown: int = _SHOWN
    """How many of each a person is shown."""
    subject: Subject = "gold"

    def to_json(self) -> dict[str, Any]:
        return {
            "suspects": [suspect.to_json() for suspect in self.suspects],
            "inconsistencies": self.inconsistencies,
        }

    def blocks(self) -> Iterator[Table | str]:
        yield from map(str, self.suspects[: self.shown])
        if self.subject == "ensemble":
            yield f"{counted(len(self.suspects), 'place')} in all, the most doubtful first."
            return
        yield f"{counted(len(self.suspects), 'suspect')} in all.\n"
        rows = [
            (row["text"], ", ".join(map(_usage, row["labels"])), row["labels"][-1]["first"])
            for row in self.inconsistencies[: self.shown]
        ]
        yield Table(["labelled in different ways", "as", "the rarest at"], rows, left=range(3))


def _usage(label: dict[str, Any]) -> str:
    return f"{'O' if label['type'] is None else label['type'] or 'entity'} {label['count']}"


def audit_labels(
    labelled: LabelledPredictions, top: int | None, min_score: float, review_file: Path | None
) -> Audit:
    """Returns the gold's `top` suspects that the review has not rejected, and lists them there."""
    predictions, gold = _on_the_golds_tokens(labelled)
    locator = Locator(gold.corpus, "gold")

    def located() -> Iterator[Suspect]:
        for change, score in suspicions(predictions, gold):
            if score >= min_score:
                current = spans_between(gold, change.start, change.end)
                # Order matters: of two spans with the same edges, the first is the outer one.
                turn = current.index(change.gold[0]) if change.gold else len(current)
                rest = [span for span in current[turn:] if span not in change.gold]
                suggested = [*current[:turn], *change.predicted, *rest]
                yield locator.suspect(change.start, change.end, current, suggested, score)

    suspects, review = _listed(located(), top, review_file, "gold")
    return Audit(suspects, _inconsistencies(gold), review, top or _SHOWN)


def audit_ensemble(
    predictions: Predictions,
    combined: Annotation,
    top: int | None,
    min_score: float,
    review_file: Path | None,
) -> Audit:
    """As `audit_labels`, for an ensemble's most doubtful places."""
    doubts, locator = Doubts(predictions, combined), Locator(combined.corpus, "ensemble")
    places = zip(doubts.starts.tolist(), doubts.ends.tolist(), doubts.scores.tolist(), strict=True)
    located = (
        locator.suspect(start, end, doubts.kept(place), doubts.alternative(place), score)
        for place, (start, end, score) in enumerate(places)
        if score >= min_score
    )
    changes = (suspect for suspect in located if suspect.suggested != suspect.gold)
    suspects, review = _listed(changes, top, review_file, "ensemble")
    return Audit(suspects, [], review, top or _SHOWN, "ensemble")


def _listed(
    ranked: Iterable[Suspect], top: int | None, review_file: Path | None, subject: Subject
) -> tuple[list[Suspect], Review | None]:
    if review_file is None:
        return list(itertools.islice(ranked, top)), None
    review = Review.open(review_file, subject)
    suspects = list(itertools.islice((s for s in ranked if review.decision(s) != "reject"), top))
    review.renew(suspects)
    return suspects, review


def _on_the_golds_tokens(labelled: LabelledPredictions) -> tuple[Predictions, Annotation]:
    """Returns both on the gold's own text, in its own order, as corrections will find it."""
    gold, predictions = labelled.require_gold(), labelled.predictions
    assert labelled.gold_as_read is not None
    own = labelled.gold_as_read.corpus
    if not own.has_text:
        return predictions, gold
    gold, *members = align(own, [gold, *predictions.members.values()], quiet=True)
    if not np.array_equal(gold.corpus.sentence_bounds, own.sentence_bounds):
        raise EnsembleError(
            "some predicted spans cut the gold's tokens, or cross its sentences",
            "An audit needs predictions on the gold's own tokens, as 'ensemble predict' gives.",
        )
    return predictions.with_members(members), gold


def labelled_by_run(
    run: TrainedRun, label_map: LabelMapSpec, types: tuple[str, ...] = ()
) -> LabelledPredictions:
    """Returns a run's predictions for text that it did not learn, on the user's own files."""
    splits = read_splits(run.config)
    run.require_data({name: split.record for name, split in splits.items()})
    folds = run.record.cross_validation
    if folds and run.record.current(folds):
        predicted, covered = OUT_OF_FOLD, folds.splits
    else:
        warn("only dev is audited: run 'ensemble cross-validate' first to cover train too")
        predicted, covered = "dev", ("dev",)
    readings = run.readings(predicted)
    gold = Annotation.concatenate([splits[name].reading.tagged() for name in covered])
    labels = Reading("gold", "", gold.corpus, gold)
    return LabelledPredictions.of(readings, labels, label_map, types=types, purpose="fitting")


def _inconsistencies(gold: Annotation) -> list[dict[str, Any]]:
    """Returns the strings labelled in different ways, with the first place of each way."""
    return [
        {
            "text": " ".join(words),
            "labels": [
                {"type": type, "count": len(starts), "first": gold.corpus.locate(starts[0])}
                for type, starts in places.items()
            ],
        }
        for words, places in Usage(gold, gold.spans()).inconsistencies()
    ]
