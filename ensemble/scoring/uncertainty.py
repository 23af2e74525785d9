"""How far F1 would move on another sample of such text, and whether a lead is more than luck.

Entities of one document rise and fall together, so the document is the unit that is sampled.
With few of them a bootstrap is too sure of itself. Intervals therefore take a jackknife's
variance with Student's t, and leads are tested by permutation, which is exact at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.common.arrays import Floats, Ints
from ensemble.common.errors import counted
from ensemble.core.annotation import Annotation
from ensemble.scoring.folds import independent_parts
from ensemble.scoring.scores import counts_by_part, f1_of

_FEWEST_DOCUMENTS, _ENOUGH_DOCUMENTS = 5, 30
_TAIL = 0.025
_PERMUTATIONS = 9999
_MOST_EXACT_PARTS, _PARTS_AT_ONCE = 16, 256
_ROUNDING = 1e-12

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One system's lead in F1 over another, with its 95% interval."""

    difference: float
    interval: Interval
    p_value: float
    """The two-sided chance of so large a lead if the two were interchangeable."""
    differing_parts: int
    """The documents or sentences in which their counts differ: all that the test has to go on."""


class Uncertainty:
    """Gives intervals and paired tests for some predictions, by their place in the list."""

    def __init__(self, predictions: Sequence[Annotation], gold: Annotation) -> None:
        bounds, self.unit = independent_parts(gold, _FEWEST_DOCUMENTS)
        self.units, self._documents = len(bounds) - 1, len(gold.corpus.documents)
        self._counts = [counts_by_part(prediction, gold, bounds) for prediction in predictions]

    @property
    def caveat(self) -> str | None:
        """What the intervals cannot say, where there are too few documents to sample."""
        if self.unit != "document":
            return (
                f"From {counted(self._documents, 'document')} they cannot say how other documents "
                f"would score: that takes {_FEWEST_DOCUMENTS}."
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
    Korn and Graubard's interval: the exact binomial one, for as many independent spans as would
    vary as much as these parts do.
    """
    from scipy.special import betaincinv, ndtri

    correct, distinct = counts[0], counts[1] + counts[2] - counts[0]
    if np.count_nonzero(distinct) < 2:
        return 0.0, 1.0
    correct, distinct = correct[distinct > 0], distinct[distinct > 0]
    share, spans = correct.sum() / distinct.sum(), float(distinct.sum())
    variance = _jackknife((correct.sum() - correct) / (distinct.sum() - distinct))
    if variance > _ROUNDING:
        spans = min(spans, share * (1 - share) / variance)
    spans *= (ndtri(1 - _TAIL) / _students_t(distinct)) ** 2
    hits, misses = spans * share, spans * (1 - share)
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1
    return float(2 * low / (1 + low)), float(2 * high / (1 + high))


def difference(first: Ints, second: Ints) -> Difference:
    """Returns the first's lead, from two systems' counts as `f1_interval` takes them."""
    totals = [counts.sum(axis=1, keepdims=True) for counts in (first, second)]
    lead = float((f1_of(*totals[0]) - f1_of(*totals[1]))[0])
    sizes = (first[1:] + second[1:]).sum(axis=0) / 2
    reach = 2.0
    if np.count_nonzero(sizes) >= 2:
        leads = f1_of(*(totals[0] - first)) - f1_of(*(totals[1] - second))
        # As if each had won one more entity, since two that have not yet differed still may.
        variance = _jackknife(leads[sizes > 0]) + 2 * (2 / sizes.sum()) ** 2
        reach = _students_t(sizes) * float(variance) ** 0.5
    interval = max(lead - reach, -1.0), min(lead + reach, 1.0)
    differing = int((first != second).any(axis=0).sum())
    return Difference(lead, interval, _permutation_test(first, second), differing)


def _permutation_test(first: Ints, second: Ints) -> float:
    """Returns the share of the ways to swap the systems in some parts that give such a lead.

    Leads are measured in their own standard errors. Plain ones make the test too eager where a
    careful and a bold system have the same F1, since those are not interchangeable.
    """
    # A part is a row with the numerator and the denominator of each system's F1.
    parts = np.column_stack([2 * first[0], first[1:].sum(0), 2 * second[0], second[1:].sum(0)])
    sums = _with_products(parts).sum(axis=0) + _swapping(parts[(first != second).any(axis=0)])
    sizes = np.maximum(sums[:, [1, 3]], 1)
    one, other = (sums[:, [0, 2]] / sizes).T
    slopes = np.column_stack(np.broadcast_arrays(1, -one, -1, other)) / sizes.repeat(2, axis=1)
    variances = np.einsum("si,sij,sj->s", slopes, sums[:, 4:].reshape(-1, 4, 4), slopes)
    leads = np.abs(one - other) / np.sqrt(variances + sizes.sum(axis=1) ** -2)  # Never zero.
    return float(np.mean(leads >= leads[0] * (1 - 1e-9)))


def _swapping(parts: Ints) -> Floats:
    """Returns what each way of swapping these parts adds to their sums. The first swaps none."""

    def changes(rows: Ints) -> Floats:
        return _with_products(np.roll(rows, 2, axis=1)) - _with_products(rows)

    if len(parts) <= _MOST_EXACT_PARTS:
        swaps = np.arange(2 ** len(parts))[:, None] >> np.arange(len(parts)) & 1
        return swaps @ changes(parts)
    # Equal parts are interchangeable, so only how many of them swap is drawn.
    parts, repeats = np.unique(parts, axis=0, return_counts=True)
    draw, added = np.random.default_rng(0).binomial, np.zeros((_PERMUTATIONS + 1, 20))
    for start in range(0, len(parts), _PARTS_AT_ONCE):
        block = slice(start, start + _PARTS_AT_ONCE)
        drawn = np.array([draw(n, 0.5, _PERMUTATIONS) for n in repeats[block]], dtype=float)
        added[1:] += drawn.T @ changes(parts[block])
    return added


def _with_products(rows: Ints) -> Floats:
    """Appends to each row of four counts the products of all their pairs."""
    return np.hstack([rows, (rows[:, :, None] * rows[:, None]).reshape(-1, 16)]).astype(float)


def _jackknife(leaving_each_out: Floats) -> float:
    return float((len(leaving_each_out) - 1) * leaving_each_out.var())


def _students_t(sizes: Ints | Floats) -> float:
    """Returns t's 95% bound. Where a few parts hold most of the spans, those count as few."""
    from scipy.special import stdtrit

    equal_parts = sizes.sum() ** 2 / (sizes.astype(float) ** 2).sum()
    return float(stdtrit(max(equal_parts - 1, 1), 1 - _TAIL))
