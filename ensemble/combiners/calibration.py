"""Probability calibration: estimates how likely each of a combiner's spans is to be correct.

Extraction fits this as it starts, so it imports nothing heavier than NumPy.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.logistic import fit_logistic, logit, sigmoid
from ensemble.common.arrays import Floats
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.predictions import Predictions
from ensemble.scoring.scores import spans_in

_MIN_SPANS = 50
_MAX_TYPES = 30
# Standard deviations of the weights' Gaussian priors, in log-odds.
_BIAS_STD, _POOLED_STD, _SPECIFIC_STD, _PLATT_STD = 10.0, 1.0, 0.4, 0.1
_SCORE_LOGIT = "log-odds of score"

Confidence = Literal["probabilities", "scores"]


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on a span's score, type and length, and its taggers' confidence.

    It looks at nothing but the span itself, so a batch's other text has no effect.
    """

    weights: dict[str, float]
    """Each feature's coefficient; a missing one is 0. Saved names call confidence `belief`."""
    reads: dict[str, Confidence] = field(default_factory=dict)
    """The kind of confidence that each tagger had on dev. Of the others, only votes are used."""

    @classmethod
    def fit(cls, combined: Annotation, predictions: Predictions, gold: Annotation) -> Self | None:
        """Learns from a combiner's output on dev. Returns None if that has too few spans."""
        combined = combined.covering(gold.coverage)
        if len(combined) < _MIN_SPANS:
            return None
        predictions = predictions.select(
            predictions.present_on(gold.coverage.mask(len(gold.corpus)))
        )
        reads: dict[str, Confidence] = dict.fromkeys(predictions.with_scores, "scores")
        reads.update(dict.fromkeys(predictions.with_probabilities, "probabilities"))
        pooled, each = _features(combined, predictions, reads)
        specific = dict(each)
        commonest = np.argsort(-np.bincount(combined.type_ids), kind="stable")[:_MAX_TYPES]
        specific |= {f"type {combined.types[t]}": combined.type_ids == t for t in commonest}
        priors = dict.fromkeys(pooled, (_POOLED_STD, 0.0)) | {"bias": (_BIAS_STD, 0.0)}
        priors |= dict.fromkeys(specific, (_SPECIFIC_STD, 0.0))
        fitted = cls._fit(combined, gold, pooled | specific, priors)
        return fitted and replace(fitted, reads=reads)

    @classmethod
    def fit_platt(cls, combined: Annotation, gold: Annotation) -> Self | None:
        """Platt scaling, for scores that are already probabilities: sigmoid(a logit(score) + b)."""
        combined = combined.covering(gold.coverage)
        assert combined.scores is not None
        features = {"bias": np.ones(len(combined)), _SCORE_LOGIT: logit(combined.scores)}
        priors = {"bias": (_PLATT_STD, 0.0), _SCORE_LOGIT: (_PLATT_STD, 1.0)}
        return cls._fit(combined, gold, features, priors)

    @classmethod
    def _fit(
        cls,
        combined: Annotation,
        gold: Annotation,
        features: dict[str, Floats],
        priors: dict[str, tuple[float, float]],
    ) -> Self | None:
        """`priors` has the standard deviation and the mean of each feature's weight."""
        if len(combined) < _MIN_SPANS:
            return None
        combined, gold = with_shared_types([combined, gold])
        correct = spans_in(combined.starts, combined.ends, combined.type_ids, gold)
        prior = np.array([priors[name] for name in features]).T
        # Platt's smoothed targets, so that a small dev set with no error does not give certainty.
        targets = np.where(correct, 1 - 1 / (correct.sum() + 2), 1 / ((~correct).sum() + 2))
        weights = fit_logistic(np.column_stack([*features.values()]), targets, *prior)
        named = zip(features, weights.round(4).tolist(), strict=True)
        return cls({name: weight for name, weight in named if weight})

    def apply(self, combined: Annotation, predictions: Predictions) -> Floats | None:
        """Returns the probability that each of the combiner's spans is correct.

        It warns and returns None if a tagger lacks the scores or probabilities that it had on dev,
        since its bare tags would count as full confidence.
        """
        members, weight = predictions.members, self.weights.get
        if missing := [
            f"the {kind} of {name}"
            for name, kind in self.reads.items()
            if name in members and len(members[name]) and getattr(members[name], kind) is None
        ]:
            inputs = ", ".join(missing)
            warn(f"spans get no probability: it was calibrated with {inputs}, now missing")
            return None
        if not len(combined):
            return np.zeros(0)
        pooled, specific = _features(combined, predictions, self.reads)
        logits = np.array([weight(f"type {t}", 0.0) for t in combined.types])[combined.type_ids]
        for name, values in itertools.chain(pooled.items(), specific):
            logits += weight(name, 0.0) * values
        return sigmoid(logits)


def _features(
    combined: Annotation, predictions: Predictions, reads: dict[str, Confidence]
) -> tuple[dict[str, Floats], Iterator[tuple[str, Floats]]]:
    """Returns the features pooled over the taggers present, and the more specific ones.

    Where a tagger abstains, the others' mean confidence stands in for its own.
    """
    spans = combined.starts, combined.ends, combined.type_ids
    members = [_as_read(member, reads.get(name)) for name, member in predictions.members.items()]
    votes, confidence, present = np.zeros((3, len(combined)))
    for member in members:
        votes += spans_in(*spans, member)
        confidence += span_confidence(member, *spans)
        present += member.saw(*spans[:2])
    share, confidence = np.array([votes, confidence]) / np.maximum(present, 1)
    pooled = {
        "bias": np.ones(len(combined)),
        "votes": 4 * share,
        "all votes": (share == 1).astype(float),
        "belief": 4 * confidence,
        "log-odds of belief": logit(confidence),
    }
    if combined.scores is not None:
        pooled |= {"score": 4 * combined.scores, _SCORE_LOGIT: logit(combined.scores)}

    def specific() -> Iterator[tuple[str, Floats]]:
        for name, member in zip(predictions.names, members, strict=True):
            own = confidence if len(members) == 1 else span_confidence(member, *spans)
            if member.covered is not None:
                own = np.where(member.saw(*spans[:2]), own, confidence)
            yield f"{name}: belief", own.astype(float, copy=False)
        yield "log length", np.log(combined.ends - combined.starts)

    return pooled, specific()


def _as_read(member: Annotation, kind: Confidence | None) -> Annotation:
    """Returns the member with no confidence but that of the kind which it had on dev."""
    if member.probabilities is not None and kind != "probabilities":
        member = replace(member, probabilities=None)
    if member.scores is not None and kind != "scores":
        member = replace(member, scores=None)
    return member
