"""A logistic regression that judges each proposed span."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.combiner import Learned
from ensemble.combiners.learning import Examples, logistic_weights, sigmoid
from ensemble.combiners.predictions import Predictions, majority
from ensemble.combiners.stack_features import Detail, describe, gave, gave_type
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats
from ensemble.core.errors import warn

# How freely each kind of weight moves. With little data only the counts do, which is a vote.
_FREEDOM = {Detail.COUNTS: 3.0, Detail.TAGGER_OR_TYPE: 0.5, Detail.TAGGER_AND_TYPE: 0.25}
_FOLDS = 5


@dataclass(frozen=True)
class Stack(Learned):
    """A span is kept if its chance of being right reaches the threshold, or all taggers give it."""

    method = "stack"
    explanation = "The log-odds that a tagger's vote adds to a span of each type:"
    types: tuple[str, ...]
    threshold: float
    weights: dict[str, float]
    """Log-odds for each feature of `stack_features`; one that is absent counts for nothing."""
    with_probabilities: tuple[str, ...] = ()
    """The taggers whose probabilities it learned to read."""

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        examples = Examples.of(predictions, gold, visible)
        if not examples.suffice(cls.method):
            bias = 0.5 - majority(len(predictions))
            return cls(
                predictions.names, predictions.types, 0.5, {"bias": bias, "votes": len(predictions)}
            )

        described = describe(examples.candidates)
        freedom = np.array([_FREEDOM[feature.detail] for feature in described])
        features = np.column_stack([f.values for f in described])[examples.visible] * freedom
        weights = logistic_weights(features, examples.right) * freedom
        held_out = sigmoid(_held_out_logits(features, examples.right))
        named = zip(described, weights.round(4).tolist(), strict=True)
        return cls(
            predictions.names,
            predictions.types,
            round(examples.probability_threshold(held_out), 4),
            {feature.name: weight for feature, weight in named if weight},
            predictions.with_probabilities,
        )

    def explain(self) -> dict[str, dict[str, float]]:
        """The log-odds that a tagger's vote adds to a span of each type, beside the count's."""
        weight = self.weights.get
        share = weight("votes", 0) / len(self.taggers)
        return {
            name: {
                kind: share + weight(gave(name), 0) + weight(gave_type(name, kind), 0)
                for kind in self.types
            }
            for name in self.taggers
        }

    def __str__(self) -> str:
        return f"{super().__str__()}, threshold {self.threshold:.3f}"

    def _combine(self, predictions: Predictions) -> Annotation:
        if bare := [n for n in self.with_probabilities if n not in predictions.with_probabilities]:
            warn(f"the stack was fitted with the probabilities of {', '.join(bare)}, now missing")
        candidates = CandidateSpans.of(predictions)
        logits = np.zeros(len(candidates))
        for feature in describe(candidates):
            logits += self.weights.get(feature.name, 0.0) * feature.values
        chances = sigmoid(logits)
        return candidates.resolve_overlaps(
            chances, (chances >= self.threshold) | candidates.unanimous
        )


def _held_out_logits(features: Floats, right: Bools) -> Floats:
    fold_of = np.arange(len(right)) * _FOLDS // len(right)
    logits = np.empty(len(right))
    for fold in range(_FOLDS):
        held = fold_of == fold
        logits[held] = features[held] @ logistic_weights(features[~held], right[~held])
    return logits
