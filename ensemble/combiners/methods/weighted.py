"""A vote on spans in which some taggers count for more."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import fit_logistic, sigmoid
from ensemble.combiners.methods.examples import TrainingExamples
from ensemble.combiners.methods.prior import fit_prior, is_undisputed, prior_log_odds, prior_width
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common.arrays import Bools, Floats
from ensemble.common.results import Table
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.metrics import Metric, metric_named

_PRIOR_WEIGHT = 6.0
"""The log-odds that the prior's full vote adds, before any labels."""
_PRIOR_STD, _BIAS_STD, _TAGGER_STD = 3.0, 1.0, 1.0
"""Standard deviations of the Gaussian priors on the weights, given many labels."""


@dataclass(frozen=True)
class Weighted(Learned):
    """A span is kept if its taggers' share of the weight of those present reaches the threshold.

    The no-label model votes too, with a fraction for each span. Until labels show otherwise, it
    has all the weight.
    """

    method = "weighted"
    weights: dict[str, float]
    threshold: float
    prior: Unsupervised | None = field(default=None, repr=False)
    """The no-label model. Files before format version 3 have none."""
    prior_weight: float = 0.0
    """Its share of the weight. The taggers have the rest."""

    def __post_init__(self) -> None:
        if set(self.weights) != set(self.taggers):
            raise ValueError("each tagger needs one weight")
        if self.prior and self.prior.taggers != self.taggers:
            raise ValueError("the prior is for other taggers")

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        assert gold is not None
        objective, prior = metric_named(metric), fit_prior(predictions, gold, visible, metric)
        candidates = prior.candidates(predictions)
        examples = TrainingExamples.of(candidates, gold, visible)
        log_odds = prior_log_odds(prior, candidates)
        is_seen = np.isin(predictions.names, predictions.present_on(visible))
        # Those present vote for the whole panel, as they do when it combines.
        scales = is_seen.sum() / np.maximum(candidates.present_counts, 1)
        votes = candidates.votes[:, is_seen] * scales[:, None]
        features = np.column_stack([np.ones(len(votes)), sigmoid(log_odds) - 0.5, votes])
        features = features[examples.visible]
        fitted = _fit_non_negative(features, examples, examples.prior_bias(log_odds, objective))
        probability = _threshold(examples, sigmoid(features @ fitted), objective)
        bias, prior_weight, learned = fitted[0] - fitted[1] / 2, fitted[1], fitted[2:]
        if not (total := fitted[1:].sum()):  # No vote foretells the gold, so there is no better.
            return cls(predictions.names, dict.fromkeys(predictions.names, 0.0), 0.5, prior, 1.0)
        weights = np.full(len(predictions), learned.sum() / max(len(learned), 1))
        weights[is_seen] = learned
        cutoff = np.log(probability / (1 - probability)) - bias
        threshold = round(float(np.clip(cutoff / total, 0.001, 0.999)), 6)
        if predictions.task == "tokens":  # Every token takes its best label.
            threshold = 0.0
        shares = dict(zip(predictions.names, (weights / total).round(6).tolist(), strict=True))
        return cls(
            predictions.names, shares, threshold, prior, round(float(prior_weight / total), 6)
        )

    def explain(self) -> dict[str, dict[str, float]]:
        return {name: {"weight": self.weights[name]} for name in self.taggers}

    def blocks(self) -> Iterator[Table | str]:
        yield from super().blocks()
        if self.prior:
            yield f"The no-label model has the rest of the weight, {self.prior_weight:.2f}."

    def __str__(self) -> str:
        return super().__str__() + (f", threshold {self.threshold:.3f}" if self.threshold else "")

    @property
    def skips_exactly(self) -> bool:
        return not self.prior  # Its vote depends on every tagger.

    def undecided(self, so_far: Predictions) -> Bools:
        if not self.skips_exactly:
            return super().undecided(so_far)
        candidates, everyone = CandidateSpans.of(so_far), sum(self.weights.values())
        remaining = sum(weight for name, weight in self.weights.items() if name not in so_far.names)
        votes = candidates.votes @ self._weights_of(so_far)
        undecided = candidates.undecided(votes, remaining, self.threshold * everyone)
        return undecided | (so_far.present_by_token() < len(so_far))

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = (self.prior.candidates if self.prior else CandidateSpans.of)(predictions)
        weights = self._weights_of(predictions)
        present = candidates.present @ weights
        # Where only taggers of no weight are present, their votes count equally.
        shares = np.divide(
            candidates.votes @ weights,
            present,
            out=candidates.vote_shares.copy(),
            where=present > 0,
        )
        if self.prior:
            prior_votes = sigmoid(prior_log_odds(self.prior, candidates))
            shares += self.prior_weight * (prior_votes - shares)
        wanted = (shares >= self.threshold) | is_undisputed(self.prior, candidates)
        return candidates.resolve_overlaps(np.minimum(shares, 1), wanted)

    def _weights_of(self, predictions: Predictions) -> Floats:
        return np.array([self.weights[name] for name in predictions.names])


def _fit_non_negative(features: Floats, examples: TrainingExamples, bias: float) -> Floats:
    """Returns the bias, the prior's weight and each tagger's, refitting without any below 0."""
    taggers = features.shape[1] - 2
    mean = np.append([bias, _PRIOR_WEIGHT], np.zeros(taggers))
    std = np.append([_BIAS_STD, _PRIOR_STD], np.full(taggers, _TAGGER_STD))
    std *= prior_width(len(examples.gold))
    is_free = np.ones(len(mean), dtype=bool)
    while True:
        weights = np.zeros(len(mean))
        weights[is_free] = fit_logistic(
            features[:, is_free], examples.is_correct, std[is_free], mean[is_free]
        )
        if (weights[1:] >= 0).all():
            return weights
        is_free[1:] &= weights[1:] >= 0


def _threshold(examples: TrainingExamples, probabilities: Floats, metric: Metric) -> float:
    """Returns one probability threshold for all types: for a macro average, by grid search."""
    if not metric.is_macro:
        return examples.thresholds(probabilities, metric)[0]
    grid = np.linspace(0.5, 0.05, 10).tolist()
    return max(
        grid, key=lambda t: float(metric.of(*examples.counts(examples.predict(probabilities, t))))
    )
