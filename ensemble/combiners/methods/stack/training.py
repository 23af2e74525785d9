"""Fits the stack's sparse logistic regression, and chooses its penalties by cross-validation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from ensemble.combiners.logistic import LogisticObjective, log_loss, sigmoid
from ensemble.combiners.methods.stack.features import FeatureBlock, Group
from ensemble.common.arrays import Bools, Floats, Ints

# Each `Group` has an L2 penalty of 1 / std². The search for each std starts here.
_PRIOR_STD = np.array([1.0, 0.5, 0.25, 0.5])
_TUNED_TOGETHER = ([Group.WORDS], [Group.TAGGER_OR_TYPE, Group.TAGGER_AND_TYPE])
_MAX_DOUBLINGS = 3
_MIN_GAIN = 1.0
"""The gain in held-out log-likelihood that the nth doubling or halving needs, divided by n."""
_MIN_WORD_WEIGHT = 0.02
"""Lexical features with a smaller absolute weight are not saved."""
_BLOCK_SIZE, _HESSIAN_SAMPLE = 300, 5000


class TrainedModel(NamedTuple):
    weights: dict[str, float]
    held_out: Floats
    """Each example's out-of-fold probability of being correct."""


def train(
    features: Iterable[FeatureBlock],
    visible: Bools,
    labels: Bools,
    folds: Ints,
    prior_mean: Mapping[str, float],
    prior_width: float,
) -> TrainedModel:
    """Trains on the `visible` candidates, each of which has a label and a fold.

    A weight's prior is centred on its `prior_mean`, or 0, and `prior_width` scales its std.
    """
    names, groups, matrix = _design_matrix(features, visible)
    mean = np.array([prior_mean.get(name, 0.0) for name in names])
    all_rows, first_std = np.ones_like(labels), _PRIOR_STD * prior_width
    first_solver = _NewtonCG.at(mean, matrix, labels, mean, first_std[groups])
    weights = first_solver.fit(all_rows, mean, first_std[groups])
    solver = _NewtonCG.at(weights, matrix, labels, mean, first_std[groups])
    train_masks = [folds != fold for fold in np.unique(folds)]

    def cross_validate(prior_std: Floats, warm_starts: list[Floats]) -> _CVResult:
        pairs = zip(train_masks, warm_starts, strict=True)
        models = [solver.fit(mask, initial, prior_std[groups]) for mask, initial in pairs]
        logits = np.select([~mask for mask in train_masks], [matrix @ model for model in models])
        return _CVResult(prior_std, models, logits, float(log_loss(logits, labels).sum()))

    best = cross_validate(first_std, [mean] * len(train_masks))
    # Coordinate search: double these groups' std while that helps, or else try halving it.
    for tuned in _TUNED_TOGETHER:
        start = best
        for factor in (2, 0.5):
            for step in range(1, _MAX_DOUBLINGS + 1):
                prior_std = best.prior_std * np.where(np.isin(list(Group), tuned), factor, 1)
                tried = cross_validate(prior_std, best.models)
                if tried.loss > best.loss - step * _MIN_GAIN:
                    break
                best = tried
            if best is not start:
                break

    weights = solver.fit(all_rows, weights, best.prior_std[groups]).round(3)
    kept = np.flatnonzero(np.abs(weights) > _MIN_WORD_WEIGHT * (groups == Group.WORDS))
    kept = kept[np.lexsort((-np.abs(weights[kept]), groups[kept]))]
    return TrainedModel({names[n]: float(weights[n]) for n in kept}, sigmoid(best.logits))


class _CVResult(NamedTuple):
    prior_std: Floats
    models: list[Floats]
    logits: Floats
    loss: float


def _design_matrix(
    features: Iterable[FeatureBlock], visible: Bools
) -> tuple[list[str], Ints, sparse.csr_array]:
    """Returns each column's name and group, and a matrix with a row for each visible candidate.

    A feature that none of those has is left out.
    """
    names: list[str] = []
    groups: list[Group] = []
    parts = []
    for block in features:
        names += block.names
        groups += [block.group] * len(block.names)
        places = block.rows.astype(np.int32), block.columns.astype(np.int32)
        parts.append(sparse.csc_array((block.values, places), (len(visible), len(block.names))))
    matrix = sparse.hstack(parts, format="csc").tocsr()[visible]
    used = np.flatnonzero(np.bincount(matrix.indices))
    return [names[n] for n in used], np.array(groups)[used], matrix[:, used]


@dataclass(frozen=True, eq=False)
class _NewtonCG:
    """Newton's method with preconditioned conjugate gradients, which never forms the Hessian.

    The most frequent features are strongly correlated, which slows convergence severalfold. So the
    preconditioner has a dense block of the Hessian for them, and its diagonal for the rest.
    """

    matrix: sparse.csr_array
    labels: Bools
    prior_mean: Floats
    diagonal: Floats
    block: Ints
    block_hessian: Floats

    @classmethod
    def at(
        cls,
        weights: Floats,
        matrix: sparse.csr_array,
        labels: Bools,
        prior_mean: Floats,
        prior_std: Floats,
    ) -> Self:
        """Returns a solver whose preconditioner is the Hessian at these weights."""
        probabilities = sigmoid(matrix @ weights)
        curvature = probabilities * (1 - probabilities)
        diagonal = curvature @ matrix.power(2)
        block = np.argsort(-diagonal * prior_std**2, kind="stable")[:_BLOCK_SIZE]
        stride = 1 + len(labels) // _HESSIAN_SAMPLE
        sample = matrix[::stride][:, block].toarray() * np.sqrt(stride * curvature[::stride, None])
        return cls(matrix, labels, prior_mean, diagonal, block, sample.T @ sample)

    def fit(self, mask: Bools, initial: Floats, prior_std: Floats) -> Floats:
        """Returns the weights fitted to the examples in `mask`, starting from `initial`."""
        matrix, transposed, penalties = self.matrix, self.matrix.T, prior_std**-2
        shape, scales = (len(initial), len(initial)), 1 / (self.diagonal + penalties)
        factor = cho_factor(self.block_hessian + np.diag(penalties[self.block]))

        def precondition(vector: Floats) -> Floats:
            scaled = vector * scales
            scaled[self.block] = cho_solve(factor, vector[self.block], check_finite=False)
            return scaled

        def solve(curvature: Floats, gradient: Floats) -> Floats:
            def hessian_vector_product(vector: Floats) -> Floats:
                return transposed @ (curvature * (matrix @ vector)) + penalties * vector

            hessian = LinearOperator(shape, hessian_vector_product, dtype=float)
            inverse = LinearOperator(shape, precondition, dtype=float)
            return cg(hessian, gradient, rtol=0.2, M=inverse)[0]

        objective = LogisticObjective(matrix, self.labels, penalties, self.prior_mean, mask)
        return objective.minimise(initial, solve, tolerance=0.5)
