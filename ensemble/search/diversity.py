"""Ensemble diversity: leave-one-out F1, pairwise disagreement, and the oracle's F1."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools, Ints
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.metrics import METRICS
from ensemble.scoring.scores import f1_of
from ensemble.search.fast_votes import FastVote
from ensemble.search.scorers import CountGrid, Scorer, every_k

_MAX_COLUMNS = 20


@dataclass(frozen=True)
class Contribution:
    f1: float
    f1_without: float | None
    """The F1 of the vote of all the others, at its best k."""
    only_finder: int
    """The gold entities that no other tagger found."""
    disagreements: dict[str, int]
    """The tokens on which it differs from each tagger, of those that both saw."""


@dataclass(frozen=True)
class Diversity(Result):
    contributions: dict[str, Contribution]
    f1_of_all: float
    """The F1 of the vote of all, at its best k."""
    oracle_f1: float
    """The F1 of keeping just the gold entities that some tagger found."""
    measure: str = "F1"

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "measure"}

    def blocks(self) -> Iterator[Table | str]:
        taggers = self.contributions
        others = len(taggers) if len(taggers) <= _MAX_COLUMNS else 0
        rows = []
        for number, (name, t) in enumerate(taggers.items(), start=1):
            own = f"{number} {name}", percent(t.f1), percent(t.f1_without), t.only_finder
            rows.append([*own, *list(t.disagreements.values())[:others]])
        versus = [f"vs {number + 1}" for number in range(others)]
        yield Table(["tagger", self.measure, "vote without it", "only finder", *versus], rows)
        at_best_k = ", at its best k" if self.measure == "F1" else ""
        legend = " 'vs' counts the tokens on which two differ." if others else ""
        yield (
            f"Vote of all{at_best_k}: {percent(self.f1_of_all)}. "
            f"Oracle: {percent(self.oracle_f1)}.{legend}"
        )


def measure_diversity(predictions: Predictions, gold: Annotation) -> Diversity:
    """Measures each tagger against the others. Under the task `tokens`, F1 is accuracy."""
    taggers, is_entities = len(predictions), predictions.task != "tokens"
    kind = FastVote if FastVote.handles(predictions) else Scorer
    scorer = kind(predictions, CountGrid(gold, METRICS["f1"]), "vote")

    def f1_at_best_k(subsets: Bools) -> list[float]:
        ks = every_k(int(subsets[0].sum()), predictions)
        correct, predicted = scorer.count(subsets, ks).sum(axis=(1, 4))
        return list(f1_of(correct, predicted, len(gold)).max(axis=1).tolist())

    without = f1_at_best_k(~np.eye(taggers, dtype=bool)) if taggers > 1 else [None]
    [of_all] = f1_at_best_k(np.ones((1, taggers), dtype=bool))

    candidates = CandidateSpans.of(predictions)
    finders = candidates.votes[candidates.found_in(gold)]
    alone = finders[finders.sum(axis=1) == 1].sum(axis=0).tolist()
    own = f1_of(finders.sum(axis=0), candidates.votes.sum(axis=0), len(gold)).tolist()
    disagreements = _disagreements(predictions).tolist()
    contributions = {
        name: Contribution(
            own[row],
            without[row],
            alone[row],
            dict(zip(predictions.names, disagreements[row], strict=True)),
        )
        for row, name in enumerate(predictions.names)
    }
    kept = len(finders) if is_entities else len(gold)
    oracle = float(f1_of(len(finders), kept, len(gold)))
    return Diversity(contributions, of_all, oracle, "F1" if is_entities else "accuracy")


def _disagreements(predictions: Predictions) -> Ints:
    """Counts, for each two taggers, the tokens that both saw and tag differently on any level."""
    codes = np.stack([level.codes_or_absent() for level in predictions.levels()])
    codes = codes[:, :, (codes > 0).any(axis=(0, 1))]
    rows = []
    for tagger, seen in enumerate(codes[0] >= 0):
        shared = codes[:, :, seen]
        differs = (shared != shared[:, [tagger]]).any(axis=0)
        rows.append((differs & (shared[0] >= 0)).sum(axis=1))
    return np.array(rows)
