"""A vote on spans in which some taggers count for more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.combiner import Learned
from ensemble.combiners.learning import Examples, logistic_weights, sigmoid
from ensemble.combiners.predictions import Predictions, majority
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools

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
        examples = Examples.of(predictions, gold, visible)
        weights = np.ones(len(predictions))
        needed = majority(len(predictions)) - 0.5
        if examples.suffice(cls.method):
            given = examples.candidates.votes[examples.visible]
            shared = np.column_stack([np.ones(len(given)), given.sum(axis=1)])
            features = np.column_stack([_SHARED * shared, _OWN * given])
            fitted = logistic_weights(features, examples.right)
            bias, each = _SHARED * fitted[:2]
            if (learned := np.maximum(each + _OWN * fitted[2:], 0)).any():
                weights = learned
                chance = max(examples.probability_threshold(sigmoid(features @ fitted)), 1e-6)
                needed = np.log(chance / (1 - chance)) - bias
        shares = (weights / weights.sum()).round(6).tolist()
        threshold = round(float(np.clip(needed / weights.sum(), 0.001, 0.999)), 6)
        return cls(predictions.names, dict(zip(predictions.names, shares, strict=True)), threshold)

    def explain(self) -> dict[str, dict[str, float]]:
        return {name: {"weight": self.weights[name]} for name in self.taggers}

    def __str__(self) -> str:
        return f"{super().__str__()}, threshold {self.threshold:.3f}"

    def undecided(self, so_far: Predictions) -> Bools:
        candidates = CandidateSpans.of(so_far)
        totals = candidates.votes @ np.array([self.weights[name] for name in so_far.names])
        to_come = sum(weight for name, weight in self.weights.items() if name not in so_far.names)
        return candidates.undecided(totals, to_come, self.threshold)

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(predictions)
        totals = candidates.votes @ np.array([self.weights[name] for name in self.taggers])
        return candidates.resolve_overlaps(np.minimum(totals, 1), totals >= self.threshold)
