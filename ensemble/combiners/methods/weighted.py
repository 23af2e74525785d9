"""A vote on spans in which some taggers count for more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import fit_logistic, sigmoid
from ensemble.combiners.methods.examples import MAJORITY_MARGIN, TrainingExamples
from ensemble.common.arrays import Bools, Floats
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.metrics import Metric, metric_named

# Prior standard deviations. The bias and the weight that all taggers share are barely penalised,
# so with little data the taggers' weights stay nearly equal.
_POOLED_STD, _PER_TAGGER_STD = 10.0, 0.5


@dataclass(frozen=True)
class Weighted(Learned):
    """A span is kept if its taggers' share of the weight of those present reaches the threshold."""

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
        objective = metric_named(metric)
        voters = predictions.select(predictions.present_on(visible) or predictions.names)
        examples = TrainingExamples.of(CandidateSpans.of(voters), gold, visible)
        weights = np.ones(len(voters))
        cutoff = len(voters) / 2 + MAJORITY_MARGIN
        if examples.has_enough_data(cls.method):
            # Those present vote for the whole panel, as they do when it combines.
            scales = len(voters) / examples.candidates.present_counts[examples.visible, None]
            votes = examples.candidates.votes[examples.visible] * scales
            features = np.column_stack([np.ones(len(votes)), votes.sum(axis=1), votes])
            prior_std = np.repeat([_POOLED_STD, _PER_TAGGER_STD], [2, len(voters)])
            fitted = fit_logistic(features, examples.is_correct, prior_std)
            bias, common_weight = fitted[:2]
            learned = np.maximum(common_weight + fitted[2:], 0)
            if learned.any():
                weights = learned
                probability = max(_threshold(examples, sigmoid(features @ fitted), objective), 1e-6)
                cutoff = np.log(probability / (1 - probability)) - bias
        shares = dict.fromkeys(predictions.names, round(1 / len(voters), 6))  # The unseen: average.
        shares.update(zip(voters.names, (weights / weights.sum()).round(6).tolist(), strict=True))
        threshold = round(float(np.clip(cutoff / weights.sum(), 0.001, 0.999)), 6)
        if predictions.task == "tokens":  # Every token takes its best label.
            threshold = 0.0
        return cls(predictions.names, shares, threshold)

    def explain(self) -> dict[str, dict[str, float]]:
        return {name: {"weight": self.weights[name]} for name in self.taggers}

    def __str__(self) -> str:
        return super().__str__() + (f", threshold {self.threshold:.3f}" if self.threshold else "")

    def undecided(self, so_far: Predictions) -> Bools:
        candidates, everyone = CandidateSpans.of(so_far), sum(self.weights.values())
        remaining = sum(weight for name, weight in self.weights.items() if name not in so_far.names)
        votes = candidates.votes @ self._weights_of(so_far)
        undecided = candidates.undecided(votes, remaining, self.threshold * everyone)
        return undecided | (so_far.present_by_token() < len(so_far))

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates, weights = CandidateSpans.of(predictions), self._weights_of(predictions)
        present = candidates.present @ weights
        # Where only taggers of no weight are present, their votes count equally.
        shares = np.divide(
            candidates.votes @ weights,
            present,
            out=candidates.vote_shares.copy(),
            where=present > 0,
        )
        return candidates.resolve_overlaps(np.minimum(shares, 1), shares >= self.threshold)

    def _weights_of(self, predictions: Predictions) -> Floats:
        return np.array([self.weights[name] for name in predictions.names])


def _threshold(examples: TrainingExamples, probabilities: Floats, metric: Metric) -> float:
    """Returns one probability threshold for all types: for a macro average, by grid search."""
    if not metric.is_macro:
        return examples.thresholds(probabilities, metric)[0]
    grid = np.linspace(0.5, 0.05, 10).tolist()
    return max(
        grid, key=lambda t: float(metric.of(*examples.counts(examples.predict(probabilities, t))))
    )
