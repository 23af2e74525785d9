"""A vote on spans in which some taggers count for more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import logistic_weights, sigmoid
from ensemble.combiners.methods.examples import Examples
from ensemble.common.arrays import Bools, Floats
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.scoring.metrics import Metric, metric_named

# What all taggers share is barely penalised, so that thin data leaves the weights near equal.
_SHARED, _OWN = 10.0, 0.5


@dataclass(frozen=True)
class Weighted(Learned):
    """A span is kept if the weights of its taggers, which sum to one, reach the threshold."""

    method = "weighted"
    weights: dict[str, float]
    threshold: float

    def __post_init__(self) -> None:
        if set(self.weights) != set(self.taggers):
            raise ValueError("each tagger needs one weight")

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        assert gold is not None
        aim = metric_named(metric)
        examples = Examples.of(CandidateSpans.of(predictions), gold, visible)
        weights = np.ones(len(predictions))
        needed = majority(len(predictions)) - 0.5
        if examples.suffice(cls.method):
            given = examples.candidates.votes[examples.visible]
            features = np.column_stack([np.ones(len(given)), given.sum(axis=1), given])
            spreads = np.repeat([_SHARED, _OWN], [2, len(predictions)])
            fitted = logistic_weights(features, examples.right, spreads)
            bias, each = fitted[:2]
            if (learned := np.maximum(each + fitted[2:], 0)).any():
                weights = learned
                chance = max(_threshold(examples, sigmoid(features @ fitted), aim), 1e-6)
                needed = np.log(chance / (1 - chance)) - bias
        shares = (weights / weights.sum()).round(6).tolist()
        threshold = round(float(np.clip(needed / weights.sum(), 0.001, 0.999)), 6)
        if predictions.task == "tokens":  # There the best label wins, however light.
            threshold = 0.0
        return cls(predictions.names, dict(zip(predictions.names, shares, strict=True)), threshold)

    def explain(self) -> dict[str, dict[str, float]]:
        return {name: {"weight": self.weights[name]} for name in self.taggers}

    def __str__(self) -> str:
        return super().__str__() + (f", threshold {self.threshold:.3f}" if self.threshold else "")

    def undecided(self, so_far: Predictions) -> Bools:
        candidates = CandidateSpans.of(so_far)
        totals = candidates.votes @ np.array([self.weights[name] for name in so_far.names])
        to_come = sum(weight for name, weight in self.weights.items() if name not in so_far.names)
        return candidates.undecided(totals, to_come, self.threshold)

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(predictions)
        totals = candidates.votes @ np.array([self.weights[name] for name in self.taggers])
        return candidates.resolve_overlaps(np.minimum(totals, 1), totals >= self.threshold)


def _threshold(examples: Examples, chances: Floats, metric: Metric) -> float:
    """Returns the chance from which to keep a span. For a macro average it takes a search."""
    if not metric.is_macro:
        return examples.thresholds(chances, metric)[0]
    levels = np.linspace(0.5, 0.05, 10).tolist()
    return max(
        levels, key=lambda t: float(metric.of(*examples.counts(examples.choose(chances, t))))
    )
