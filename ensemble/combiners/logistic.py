"""L2-regularised logistic regression, fitted by Newton's method with only NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.common.arrays import Bools, Floats

_MAX_ITERATIONS = 50
_EPSILON = 1e-3


def fit_logistic(
    features: Floats,
    targets: Bools | Floats,
    prior_std: Floats | float = 1.0,
    prior_mean: Floats | float = 0.0,
) -> Floats:
    """Returns the weights of a logistic regression on a few dense features.

    This is the MAP estimate under a Gaussian prior, weight ~ N(`prior_mean`, `prior_std`²).
    """
    penalties = np.ones(features.shape[1]) / prior_std**2

    def solve(curvature: Floats, gradient: Floats) -> Floats:
        return np.linalg.solve((features.T * curvature) @ features + np.diag(penalties), gradient)

    regression = LogisticObjective(features, targets, penalties, prior_mean)
    return regression.minimise(np.zeros(len(penalties)) + prior_mean, solve, tolerance=1e-6)


@dataclass(frozen=True, eq=False)
class LogisticObjective:
    """The sum of the examples' log-losses, plus sum(penalties * (weights - prior_mean)²) / 2."""

    features: Any
    """A dense or sparse matrix, with a row for each example."""
    targets: Bools | Floats
    penalties: Floats
    prior_mean: Floats | float = 0.0
    mask: Bools | bool = True
    """The examples to train on."""

    def minimise(
        self, weights: Floats, solve: Callable[[Floats, Floats], Floats], tolerance: float
    ) -> Floats:
        """Takes Newton steps with backtracking, until one would gain less than `tolerance`.

        `solve(curvature, gradient)` returns H⁻¹ gradient, where the Hessian H is
        Xᵀ diag(curvature) X + diag(penalties), and an example's curvature is p (1 - p).
        """
        logits = self.features @ weights
        loss = self._loss(logits, weights)
        for _ in range(_MAX_ITERATIONS):
            probabilities = sigmoid(logits)
            gradient = (self.mask * (probabilities - self.targets)) @ self.features
            gradient += self.penalties * (weights - self.prior_mean)
            step = solve(self.mask * probabilities * (1 - probabilities), gradient)
            if step @ gradient / 2 < tolerance:
                return weights - step
            logit_step = self.features @ step
            while (new_loss := self._loss(logits - logit_step, weights - step)) > loss:
                step, logit_step = step / 2, logit_step / 2
            weights, logits, loss = weights - step, logits - logit_step, new_loss
        return weights

    def _loss(self, logits: Floats, weights: Floats) -> float:
        penalty = self.penalties @ (weights - self.prior_mean) ** 2 / 2
        return float((self.mask * log_loss(logits, self.targets)).sum() + penalty)


def log_loss(logits: Floats, targets: Bools | Floats) -> Floats:
    return np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - logits * targets


def logit(probabilities: Floats) -> Floats:
    """Returns log-odds, kept within about ±7 so that certainty stays finite."""
    return np.log((probabilities + _EPSILON) / (1 - probabilities + _EPSILON))


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
