"""Gives each span that a combiner keeps its chance of being exactly right.

Extraction fits this as it starts, so it needs nothing heavier than numpy.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from ensemble.combiners.confidence import belief
from ensemble.combiners.logistic import logistic_weights, logit, sigmoid
from ensemble.common.arrays import Floats
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.predictions import Predictions
from ensemble.scoring.scores import spans_in

_FEWEST_SPANS = 50
_MOST_TYPES = 30
# The prior's standard deviations, in log-odds.
_BIAS, _SHARED, _OWN, _NUDGE = 10.0, 1.0, 0.4, 0.1
_SCORE = "log-odds of score"

Confidence = Literal["probabilities", "scores"]


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on a span's score, its taggers' beliefs, its type and its length.

    It looks at nothing but the span itself, so a batch's other text has no effect.
    """

    weights: dict[str, float]
    """Log-odds for each feature. One that is absent counts for nothing."""
    reads: dict[str, Confidence] = field(default_factory=dict)
    """How each tagger gave its confidence on dev. The others' are read as plain votes."""

    @classmethod
    def fit(cls, combined: Annotation, predictions: Predictions, gold: Annotation) -> Self | None:
        """Learns from a combiner's output on dev. Returns None if that has too few spans."""
        reads: dict[str, Confidence] = dict.fromkeys(with_scores(predictions), "scores")
        reads.update(dict.fromkeys(predictions.with_probabilities, "probabilities"))
        shared, own = _features(combined, predictions, reads)
        commonest = np.argsort(-np.bincount(combined.type_ids), kind="stable")[:_MOST_TYPES]
        own |= {f"type {combined.types[t]}": combined.type_ids == t for t in commonest}
        spreads = dict.fromkeys(shared, _SHARED) | dict.fromkeys(own, _OWN) | {"bias": _BIAS}
        fitted = cls._fit(combined, gold, shared | own, spreads, {})
        return fitted and replace(fitted, reads=reads)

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
        # Platt's targets, so that a small dev set with no error does not give certainty.
        targets = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
        weights = logistic_weights(np.column_stack([*features.values()]), targets, *prior)
        named = zip(features, weights.round(4).tolist(), strict=True)
        return cls({name: weight for name, weight in named if weight})

    def apply(self, combined: Annotation, predictions: Predictions) -> Floats | None:
        """Returns the chance of each span that the combiner made of these predictions.

        It warns and returns None if a tagger has lost its confidence, since a bare tag would pass
        for certainty.
        """
        members, weight = predictions.members, self.weights.get
        if lost := [
            f"the {kind} of {name}"
            for name, kind in self.reads.items()
            if name in members and len(members[name]) and getattr(members[name], kind) is None
        ]:
            warn(f"spans get no probability: it was calibrated with {', '.join(lost)}, now missing")
            return None
        shared, own = _features(combined, predictions, self.reads)
        logits = np.array([weight(f"type {t}", 0.0) for t in combined.types])[combined.type_ids]
        for name, values in (shared | own).items():
            logits += weight(name, 0.0) * values
        return sigmoid(logits)


def with_scores(predictions: Predictions) -> tuple[str, ...]:
    """Returns the taggers whose only confidence is a score for each span."""
    members = predictions.members.items()
    return tuple(name for name, m in members if m.scores is not None and m.probabilities is None)


def _features(
    combined: Annotation, predictions: Predictions, reads: dict[str, Confidence]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Returns the features of all the taggers together, and the finer ones."""
    spans = combined.starts, combined.ends, combined.type_ids
    members = [
        replace(
            member,
            probabilities=member.probabilities if reads.get(name) == "probabilities" else None,
            scores=member.scores if reads.get(name) == "scores" else None,
        )
        for name, member in predictions.members.items()
    ]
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
