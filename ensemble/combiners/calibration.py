"""Gives each span that a combiner keeps its chance of being exactly right.

Extraction fits this as it starts, so it needs nothing heavier than numpy.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.beliefs import belief
from ensemble.combiners.learning import logistic_weights, logit, sigmoid
from ensemble.combiners.predictions import Predictions
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.arrays import Floats
from ensemble.scoring.scores import spans_in

_FEWEST_SPANS = 50
_MOST_TYPES = 30
# The prior's standard deviations, in log-odds.
_BIAS, _SHARED, _OWN, _NUDGE = 10.0, 1.0, 0.4, 0.1
_SCORE = "log-odds of score"


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on a span's score, its taggers' beliefs, its type and its length.

    It looks at nothing but the span itself, so a batch's other text has no effect.
    """

    weights: dict[str, float]
    """Log-odds for each feature. One that is absent counts for nothing."""

    @classmethod
    def fit(cls, combined: Annotation, predictions: Predictions, gold: Annotation) -> Self | None:
        """Learns from a combiner's output on dev. Returns None if that has too few spans."""
        shared, own = _features(combined, predictions)
        commonest = np.argsort(-np.bincount(combined.type_ids), kind="stable")[:_MOST_TYPES]
        own |= {f"type {combined.types[t]}": combined.type_ids == t for t in commonest}
        spreads = dict.fromkeys(shared, _SHARED) | dict.fromkeys(own, _OWN) | {"bias": _BIAS}
        return cls._fit(combined, gold, shared | own, spreads, {})

    @classmethod
    def fit_to_chances(cls, combined: Annotation, gold: Annotation) -> Self | None:
        """Like `fit`, where the scores are meant as chances: it only shifts and scales them."""
        assert combined.scores is not None
        features = {"bias": np.ones(len(combined)), _SCORE: logit(combined.scores)}
        return cls._fit(combined, gold, features, dict.fromkeys(features, _NUDGE), {_SCORE: 1})

    @classmethod
    def _fit(
        cls,
        combined: Annotation,
        gold: Annotation,
        features: dict[str, Floats],
        spreads: dict[str, float],
        means: dict[str, float],
    ) -> Self | None:
        if len(combined) < _FEWEST_SPANS:
            return None
        combined, gold = with_shared_types([combined, gold])
        right = spans_in(combined.starts, combined.ends, combined.type_ids, gold)
        prior = np.array([(spreads[name], means.get(name, 0)) for name in features]).T
        weights = logistic_weights(np.column_stack([*features.values()]), right, *prior)
        named = zip(features, weights.round(4).tolist(), strict=True)
        return cls({name: weight for name, weight in named if weight})

    def apply(self, combined: Annotation, predictions: Predictions) -> Floats:
        """Returns the chance of each span that the combiner made of these predictions."""
        weight = self.weights.get
        shared, own = _features(combined, predictions)
        logits = np.array([weight(f"type {t}", 0.0) for t in combined.types])[combined.type_ids]
        for name, values in (shared | own).items():
            logits += weight(name, 0.0) * values
        return sigmoid(logits)


def _features(
    combined: Annotation, predictions: Predictions
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Returns the features of all the taggers together, and the finer ones."""
    spans = combined.starts, combined.ends, combined.type_ids
    members = predictions.members.values()
    votes = np.array([spans_in(*spans, member) for member in members], dtype=float)
    beliefs = np.array([belief(member, *spans) for member in members])
    shared = {
        "bias": np.ones(len(combined)),
        "votes": 4 * votes.mean(axis=0),
        "all votes": votes.min(axis=0),
        "belief": 4 * beliefs.mean(axis=0),
        "log-odds of belief": logit(beliefs.mean(axis=0)),
    }
    if combined.scores is not None:
        shared |= {"score": 4 * combined.scores, _SCORE: logit(combined.scores)}
    own = {f"{name}: belief": row for name, row in zip(predictions.names, beliefs, strict=True)}
    return shared, own | {"log length": np.log(combined.ends - combined.starts)}
