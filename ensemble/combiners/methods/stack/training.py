"""Fits the stack's sparse logistic regression, and chooses its penalties by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from ensemble.combiners.logistic import Regression, log_loss, sigmoid
from ensemble.combiners.methods.stack.features import Features, Group
from ensemble.common.arrays import Bools, Floats, Ints

# Each group's penalty is a normal prior. These are the standard deviations to start from.
_SPREADS = np.array([1.0, 0.5, 0.25, 0.5])
_TUNED_TOGETHER = ([Group.WORDS], [Group.TAGGER_OR_TYPE, Group.TAGGER_AND_TYPE])
_MOST_DOUBLINGS = 3
_WORTH_A_STEP = 1.0
"""How far the held-out log-likelihood must rise for a first doubling. Each next takes more."""
_NEGLIGIBLE = 0.02
"""The least weight of a word that is worth storing."""
_COMMON_FEATURES, _SAMPLED_ROWS = 300, 5000


class Trained(NamedTuple):
    weights: dict[str, float]
    held_out: Floats
    """Each example's chance of being right, by the model that was fitted without its fold."""


def train(features: Iterable[Features], visible: Bools, right: Bools, folds: Ints) -> Trained:
    """Learns from the `visible` candidates, of which `right` and `folds` each have one entry."""
    names, groups, matrix = _assemble(features, visible)
    everything, zeros = np.ones_like(right), np.zeros(len(names))
    rough = _Solver.near(zeros, matrix, right, _SPREADS[groups])
    weights = rough.fit(everything, zeros, _SPREADS[groups])
    solver = _Solver.near(weights, matrix, right, _SPREADS[groups])
    outside = [folds != fold for fold in np.unique(folds)]

    def cross_validate(spreads: Floats, guesses: list[Floats]) -> _Trial:
        pairs = zip(outside, guesses, strict=True)
        models = [solver.fit(seen, guess, spreads[groups]) for seen, guess in pairs]
        logits = np.select([~seen for seen in outside], [matrix @ model for model in models])
        return _Trial(spreads, models, logits, float(log_loss(logits, right).sum()))

    best = cross_validate(_SPREADS, [zeros] * len(outside))
    for tuned in _TUNED_TOGETHER:
        start = best
        for factor in (2, 0.5):
            for step in range(1, _MOST_DOUBLINGS + 1):
                spreads = best.spreads * np.where(np.isin(list(Group), tuned), factor, 1)
                tried = cross_validate(spreads, best.models)
                if tried.loss > best.loss - step * _WORTH_A_STEP:
                    break
                best = tried
            if best is not start:
                break

    weights = solver.fit(everything, weights, best.spreads[groups]).round(3)
    kept = np.flatnonzero(np.abs(weights) > _NEGLIGIBLE * (groups == Group.WORDS))
    kept = kept[np.lexsort((-np.abs(weights[kept]), groups[kept]))]
    return Trained({names[n]: float(weights[n]) for n in kept}, sigmoid(best.logits))


class _Trial(NamedTuple):
    spreads: Floats
    models: list[Floats]
    logits: Floats
    loss: float


def _assemble(
    features: Iterable[Features], visible: Bools
) -> tuple[list[str], Ints, sparse.csr_array]:
    """Returns each column's name and group, and a matrix with a row for each visible candidate."""
    names: list[str] = []
    groups: list[Group] = []
    parts = []
    for block in features:
        names += block.names
        groups += [block.group] * len(block.names)
        places = block.rows.astype(np.int32), block.columns.astype(np.int32)
        parts.append(sparse.csc_array((block.values, places), (len(visible), len(block.names))))
    return names, np.array(groups), sparse.hstack(parts, format="csc").tocsr()[visible]


@dataclass(frozen=True, eq=False)
class _Solver:
    """Takes Newton steps by conjugate gradients, so that nothing large is ever dense.

    The commonest features are much alike, which slows conjugate gradients severalfold. They are
    therefore preconditioned by their exact Hessian, and the rest by its diagonal.
    """

    matrix: sparse.csr_array
    right: Bools
    diagonal: Floats
    common: Ints
    common_hessian: Floats

    @classmethod
    def near(cls, weights: Floats, matrix: sparse.csr_array, right: Bools, spreads: Floats) -> Self:
        """Returns a solver that is quickest for models like this one."""
        chances = sigmoid(matrix @ weights)
        curvature = chances * (1 - chances)
        diagonal = curvature @ matrix.power(2)
        common = np.argsort(-diagonal * spreads**2, kind="stable")[:_COMMON_FEATURES]
        stride = 1 + len(right) // _SAMPLED_ROWS
        sample = matrix[::stride][:, common].toarray() * np.sqrt(stride * curvature[::stride, None])
        return cls(matrix, right, diagonal, common, sample.T @ sample)

    def fit(self, seen: Bools, guess: Floats, spreads: Floats) -> Floats:
        """Returns the best weights for the examples that are `seen`, starting from a guess."""
        matrix, transposed, penalties = self.matrix, self.matrix.T, spreads**-2
        shape, scales = (len(guess), len(guess)), 1 / (self.diagonal + penalties)
        factor = cho_factor(self.common_hessian + np.diag(penalties[self.common]))

        def precondition(vector: Floats) -> Floats:
            scaled = vector * scales
            scaled[self.common] = cho_solve(factor, vector[self.common], check_finite=False)
            return scaled

        def solve(curvature: Floats, gradient: Floats) -> Floats:
            def bend(vector: Floats) -> Floats:
                return transposed @ (curvature * (matrix @ vector)) + penalties * vector

            hessian, inverse = (LinearOperator(shape, f, dtype=float) for f in (bend, precondition))
            return cg(hessian, gradient, rtol=0.2, M=inverse)[0]

        return Regression(matrix, self.right, penalties, seen=seen).minimise(guess, solve, 0.5)
