"""L2-regularised logistic regression, fitted by Newton's method with only NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.common.arrays import Bools, Floats

_MOST_STEPS = 50
_DOUBT = 1e-3


def logistic_weights(
    features: Floats,
    right: Bools | Floats,
    spreads: Floats | float = 1.0,
    means: Floats | float = 0.0,
) -> Floats:
    """Fits a logistic regression to a few dense features.

    Each weight has a normal prior, with a standard deviation in `spreads` and a mean in `means`.
    """
    penalties = np.ones(features.shape[1]) / spreads**2

    def solve(curvature: Floats, gradient: Floats) -> Floats:
        return np.linalg.solve((features.T * curvature) @ features + np.diag(penalties), gradient)

    regression = Regression(features, right, penalties, means)
    return regression.minimise(np.zeros(len(penalties)), solve, tolerance=1e-6)


@dataclass(frozen=True, eq=False)
class Regression:
    """The log-loss of some examples, plus a ridge penalty that pulls the weights to `means`."""

    features: Any
    """A dense or sparse matrix, with a row for each example."""
    right: Bools | Floats
    penalties: Floats
    means: Floats | float = 0.0
    seen: Bools | bool = True
    """The examples that count."""

    def minimise(
        self, weights: Floats, solve: Callable[[Floats, Floats], Floats], tolerance: float
    ) -> Floats:
        """Takes Newton steps from `weights`, until one would gain less than `tolerance`.

        `solve(curvature, gradient)` divides the gradient by the Hessian that the examples'
        curvatures give.
        """
        logits = self.features @ weights
        least = self._loss(logits, weights)
        for _ in range(_MOST_STEPS):
            chances = sigmoid(logits)
            gradient = (self.seen * (chances - self.right)) @ self.features
            gradient += self.penalties * (weights - self.means)
            step = solve(self.seen * chances * (1 - chances), gradient)
            if step @ gradient / 2 < tolerance:
                return weights - step
            shift = self.features @ step
            while (lower := self._loss(logits - shift, weights - step)) > least:
                step, shift = step / 2, shift / 2
            weights, logits, least = weights - step, logits - shift, lower
        return weights

    def _loss(self, logits: Floats, weights: Floats) -> float:
        penalty = self.penalties @ (weights - self.means) ** 2 / 2
        return float((self.seen * log_loss(logits, self.right)).sum() + penalty)


def log_loss(logits: Floats, right: Bools | Floats) -> Floats:
    return np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - logits * right


def logit(chances: Floats) -> Floats:
    """Returns log-odds, kept within about ±7 so that certainty stays finite."""
    return np.log((chances + _DOUBT) / (1 - chances + _DOUBT))


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
