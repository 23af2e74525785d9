"""An audit's findings, each with its place in the user's own files."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.auditing.review import Review, Suspect
from ensemble.auditing.suspects import Suspicion, suspicions, tags_of
from ensemble.auditing.usage import Usage
from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.label_maps import LabelMapSpec
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.results import Result, Table
from ensemble.core.annotation import Annotation, Span
from ensemble.core.predictions import Predictions
from ensemble.formats.base import Reading
from ensemble.runs.run import TrainedRun
from ensemble.runs.run_folder import OUT_OF_FOLD
from ensemble.runs.splits import read_splits

_CONTEXT, _SHOWN = 8, 15


@dataclass(frozen=True)
class Audit(Result):
    """The likely mistakes in gold labels, and the strings that are labelled in different ways."""

    suspects: list[Suspect]
    inconsistencies: list[dict[str, Any]]
    review: Review | None = None
    shown: int = _SHOWN
    """How many of each a person is shown."""

    def to_json(self) -> dict[str, Any]:
        return {
            "suspects": list(map(asdict, self.suspects)),
            "inconsistencies": self.inconsistencies,
        }

    def blocks(self) -> Iterator[Table | str]:
        yield from map(str, self.suspects[: self.shown])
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
    """Returns the `top` suspects that the review has not rejected, and lists them there."""
    gold = labelled.require_gold()
    if not np.array_equal(gold.corpus.sentence_bounds, labelled.reference.sentence_bounds):
        raise EnsembleError(
            "some predicted spans cut the gold's tokens, or cross its sentences",
            "An audit needs predictions on the gold's own tokens, as 'ensemble predict' gives.",
        )
    auditor = _Auditor(labelled.predictions, gold)
    review = Review.open(review_file) if review_file else None
    wanted = (
        s for s in auditor.suspects(min_score) if not review or review.decision(s) != "reject"
    )
    suspects = list(itertools.islice(wanted, top))
    if review:
        review.renew(suspects)
    return Audit(suspects, auditor.inconsistencies(), review, top or _SHOWN)


def labelled_by_run(run: TrainedRun, label_map: LabelMapSpec) -> LabelledPredictions:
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
    return LabelledPredictions.of(readings, Reading("gold", "", gold.corpus, gold), label_map)


@dataclass(frozen=True)
class _Auditor:
    predictions: Predictions
    gold: Annotation

    def suspects(self, lowest_score: float) -> Iterator[Suspect]:
        ranked = suspicions(self.predictions, self.gold)
        return (self._located(suspicion) for suspicion in ranked if suspicion.score >= lowest_score)

    def inconsistencies(self) -> list[dict[str, Any]]:
        """Returns the strings labelled in different ways, with the first place of each way."""
        return [
            {
                "text": " ".join(words),
                "labels": [
                    {
                        "type": type,
                        "count": len(starts),
                        "first": self.gold.corpus.locate(starts[0]),
                    }
                    for type, starts in places.items()
                ],
            }
            for words, places in Usage(self.gold, self.gold.spans()).inconsistencies()
        ]

    def _located(self, suspicion: Suspicion) -> Suspect:
        corpus, change = self.gold.corpus, suspicion.change
        start, end = change.start, change.end
        document = corpus.document_at(start)
        sentence = int(np.searchsorted(corpus.sentence_bounds, start, "right")) - 1
        first, last = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        shown = range(max(first, start - _CONTEXT), min(last, end + _CONTEXT))
        return Suspect(
            document.file,
            None if corpus.lines is None else int(corpus.lines[start]),
            document.id,
            sentence - self._first_sentences[document.file],
            start - first,
            end - first,
            tags_of(change.gold, start, end),
            tags_of(change.predicted, start, end),
            round(suspicion.score, 6),
            " ".join(corpus.tokens[start:end]),
            *(_bracketed(corpus.tokens, shown, spans) for spans in change),
        )

    @cached_property
    def _first_sentences(self) -> dict[str, int]:
        bounds, documents = self.gold.corpus.sentence_bounds, self.gold.corpus.documents
        return {d.file: int(np.searchsorted(bounds, d.start)) for d in reversed(documents)}


def _bracketed(tokens: Sequence[str], shown: range, spans: Sequence[Span]) -> str:
    words = {position: tokens[position] for position in shown}
    for start, end, type in spans:
        words[start] = f"⟦{words[start]}"
        words[end - 1] += f"⟧{type}"
    return " ".join(words.values())
