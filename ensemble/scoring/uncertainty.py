"""Confidence intervals for F1, and a paired significance test between two systems.

The entities of one document are correlated, so the document is the sampling unit. With few
documents a bootstrap's intervals are too narrow. Intervals therefore use the jackknife variance
with Student's t, and differences get a permutation test, which is exact at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.common.arrays import Floats, Ints
from ensemble.common.errors import counted
from ensemble.core.annotation import Annotation
from ensemble.scoring.folds import independent_parts, labelled_bounds
from ensemble.scoring.scores import counts_by_part, f1_of

_MIN_DOCUMENTS, _ENOUGH_DOCUMENTS = 5, 30
_TAIL = 0.025
_PERMUTATIONS = 9999
_MAX_PARTS_FOR_EXACT_TEST, _BATCH_SIZE = 16, 256
_EPSILON = 1e-12

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One system's F1 minus another's, with its 95% interval."""

    difference: float
    interval: Interval
    p_value: float
    """Two-sided, under the null hypothesis that the systems are exchangeable."""
    differing_parts: int
    """The documents or sentences in which their counts differ: the test's sample size."""


class Uncertainty:
    """Gives intervals and paired tests for some predictions, by their place in the list."""

    def __init__(self, predictions: Sequence[Annotation], gold: Annotation) -> None:
        bounds, self.unit = independent_parts(gold, _MIN_DOCUMENTS)
        self.units = len(bounds) - 1
        self._documents = len(labelled_bounds(gold.corpus.document_bounds, gold)) - 1
        self._counts = [counts_by_part(prediction, gold, bounds) for prediction in predictions]

    @property
    def caveat(self) -> str | None:
        """A warning to print with the intervals, if there are too few documents."""
        if self.unit != "document":
            return (
                f"From {counted(self._documents, 'document')} they cannot say how other documents "
                f"would score: that takes {_MIN_DOCUMENTS}."
            )
        if self.units < _ENOUGH_DOCUMENTS:
            return "With so few, they cannot allow for a rare kind of document that scores far off."
        return None

    def interval(self, prediction: int) -> Interval:
        return f1_interval(self._counts[prediction])

    def compare(self, first: int, second: int) -> Difference:
        return difference(self._counts[first], self._counts[second])

    def __str__(self) -> str:
        sampled = f"Intervals resample {counted(self.units, self.unit)}."
        return f"{sampled} {self.caveat}" if self.caveat else sampled


def f1_interval(counts: Ints) -> Interval:
    """Returns a 95% interval from rows of correct, predicted and gold counts, a column a part.

    F1 is 2J / (1 + J), where J is the share of all distinct spans that both sides have. J gets
    Korn and Graubard's interval: Clopper-Pearson, with the effective sample size that the
    jackknife variance implies.
    """
    from scipy.special import betaincinv, ndtri

    correct, distinct = counts[0], counts[1] + counts[2] - counts[0]
    if np.count_nonzero(distinct) < 2:
        return 0.0, 1.0
    correct, distinct = correct[distinct > 0], distinct[distinct > 0]
    share, spans = correct.sum() / distinct.sum(), float(distinct.sum())
    variance = _jackknife_variance((correct.sum() - correct) / (distinct.sum() - distinct))
    if variance > _EPSILON:
        spans = min(spans, share * (1 - share) / variance)
    spans *= (ndtri(1 - _TAIL) / _students_t(distinct)) ** 2
    hits, misses = spans * share, spans * (1 - share)
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1
    return float(2 * low / (1 + low)), float(2 * high / (1 + high))


def difference(first: Ints, second: Ints) -> Difference:
    """Returns the first's F1 minus the second's, from counts as `f1_interval` takes them."""
    totals = [counts.sum(axis=1, keepdims=True) for counts in (first, second)]
    delta = float((f1_of(*totals[0]) - f1_of(*totals[1]))[0])
    sizes = (first[1:] + second[1:]).sum(axis=0) / 2
    margin = 2.0
    if np.count_nonzero(sizes) >= 2:
        deltas = f1_of(*(totals[0] - first)) - f1_of(*(totals[1] - second))
        # Smoothing: as if each had won one more entity, so that equal systems get an interval.
        variance = _jackknife_variance(deltas[sizes > 0]) + 2 * (2 / sizes.sum()) ** 2
        margin = _students_t(sizes) * float(variance) ** 0.5
    interval = max(delta - margin, -1.0), min(delta + margin, 1.0)
    differing = int((first != second).any(axis=0).sum())
    return Difference(delta, interval, _permutation_test(first, second), differing)


def _permutation_test(first: Ints, second: Ints) -> float:
    """Returns the p-value of a paired permutation test, which swaps the systems within parts.

    The statistic is studentised, by the delta method. The raw difference rejects too often when
    a high-precision and a high-recall system have the same F1, since those are not exchangeable.
    """
    # A part is a row with the numerator and the denominator of each system's F1.
    parts = np.column_stack([2 * first[0], first[1:].sum(0), 2 * second[0], second[1:].sum(0)])
    differing = parts[(first != second).any(axis=0)]
    sums = _with_products(parts).sum(axis=0) + _permutation_deltas(differing)
    sizes = np.maximum(sums[:, [1, 3]], 1)
    one, other = (sums[:, [0, 2]] / sizes).T
    gradients = np.column_stack(np.broadcast_arrays(1, -one, -1, other)) / sizes.repeat(2, axis=1)
    variances = np.einsum("si,sij,sj->s", gradients, sums[:, 4:].reshape(-1, 4, 4), gradients)
    statistics = np.abs(one - other) / np.sqrt(variances + sizes.sum(axis=1) ** -2)  # Never 0.
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-9)))


def _permutation_deltas(parts: Ints) -> Floats:
    """Returns what each way of swapping these parts adds to their sums. The first swaps none."""

    def changes(rows: Ints) -> Floats:
        return _with_products(np.roll(rows, 2, axis=1)) - _with_products(rows)

    if len(parts) <= _MAX_PARTS_FOR_EXACT_TEST:
        swaps = np.arange(2 ** len(parts))[:, None] >> np.arange(len(parts)) & 1
        return swaps @ changes(parts)
    # Equal parts are interchangeable, so only how many of them swap is drawn.
    parts, repeats = np.unique(parts, axis=0, return_counts=True)
    draw, added = np.random.default_rng(0).binomial, np.zeros((_PERMUTATIONS + 1, 20))
    for start in range(0, len(parts), _BATCH_SIZE):
        block = slice(start, start + _BATCH_SIZE)
        drawn = np.array([draw(n, 0.5, _PERMUTATIONS) for n in repeats[block]], dtype=float)
        added[1:] += drawn.T @ changes(parts[block])
    return added


def _with_products(rows: Ints) -> Floats:
    """Appends to each row of four counts the products of all their pairs."""
    return np.hstack([rows, (rows[:, :, None] * rows[:, None]).reshape(-1, 16)]).astype(float)


def _jackknife_variance(leave_one_out: Floats) -> float:
    return float((len(leave_one_out) - 1) * leave_one_out.var())


def _students_t(sizes: Ints | Floats) -> float:
    """Returns t's 95% critical value, with degrees of freedom from Kish's effective sample size."""
    from scipy.special import stdtrit

    effective_parts = sizes.sum() ** 2 / (sizes.astype(float) ** 2).sum()
    return float(stdtrit(max(effective_parts - 1, 1), 1 - _TAIL))
