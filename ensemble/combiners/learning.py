"""What the learned methods share: their examples, and when there are too few of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.predictions import Predictions
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats
from ensemble.core.errors import warn
from ensemble.scoring.scores import f1_of

_FEWEST_OF_EACH = 15
_MOST_STEPS, _CONVERGED = 50, 1e-7
_DOUBT = 1e-3


@dataclass(frozen=True, eq=False)
class Examples:
    candidates: CandidateSpans
    visible: Bools
    """The proposals that may be learned from."""
    right: Bools
    """Which of the visible ones are gold."""
    gold_count: int

    @classmethod
    def of(cls, predictions: Predictions, gold: Annotation | None, visible_tokens: Bools) -> Self:
        assert gold is not None  # `Learned.fit` has checked.
        candidates = CandidateSpans.of(predictions)
        visible = visible_tokens[candidates.starts]
        right = candidates.found_in(gold)[visible]
        return cls(candidates, visible, right, int(visible_tokens[gold.starts].sum()))

    def suffice(self, method: str) -> bool:
        """Only spans that the taggers dispute show whom to trust."""
        disputed = self.right[~self.candidates.unanimous[self.visible]]
        right, wrong = int(disputed.sum()), int((~disputed).sum())
        if min(right, wrong) < _FEWEST_OF_EACH:
            warn(
                f"{method}: too little to learn from ({right} right and {wrong} wrong disputed "
                f"spans, of {_FEWEST_OF_EACH} each), so it is a majority vote on spans"
            )
        return min(right, wrong) >= _FEWEST_OF_EACH

    def f1(self, scores: Floats, threshold: float) -> float:
        """Of choosing by these scores of the visible proposals."""
        everywhere = np.full(len(self.candidates), -np.inf)
        everywhere[self.visible] = scores
        chosen = self.candidates.resolve_overlaps(everywhere, everywhere >= threshold)
        correct = self.right[self.candidates.found_in(chosen)[self.visible]].sum()
        return float(f1_of(correct, len(chosen), self.gold_count))

    def probability_threshold(self, probabilities: Floats) -> float:
        """A span raises F1 when its chance is above half that F1: steadier than a search."""
        threshold = 0.25
        for _ in range(4):
            threshold = self.f1(probabilities, threshold) / 2
        return threshold


def logistic_weights(features: Floats, right: Bools) -> Floats:
    """Fits a ridge logistic regression to a few dense features, by Newton's method.

    Scaling a feature up weakens the penalty on it.
    """

    def loss(weights: Floats) -> float:
        logits = features @ weights
        return float(
            np.logaddexp(0, np.where(right, -logits, logits)).sum() + weights @ weights / 2
        )

    weights = np.zeros(features.shape[1])
    for _ in range(_MOST_STEPS):
        chances = sigmoid(features @ weights)
        gradient = features.T @ (chances - right) + weights
        hessian = (features.T * (chances * (1 - chances))) @ features + np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _CONVERGED:
            break
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights -= step
    return weights


def logit(chances: Floats) -> Floats:
    """Returns log-odds, kept within about ±7 so that certainty stays finite."""
    return np.log((chances + _DOUBT) / (1 - chances + _DOUBT))


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
