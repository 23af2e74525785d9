"""How far F1 would move on another sample of such text, and whether a lead is more than luck.

Entities of one document rise and fall together, so the document is the unit that is sampled.
With few of them a bootstrap is too sure of itself. Intervals therefore take a jackknife's
variance with Student's t, and leads are tested by permutation, which is exact at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Floats, Ints
from ensemble.core.errors import counted
from ensemble.scoring.folds import independent_parts
from ensemble.scoring.scores import counts_by_part, f1_of

_FEWEST_DOCUMENTS, _ENOUGH_DOCUMENTS = 5, 30
_TAIL = 0.025
_PERMUTATIONS = 9999
_MOST_EXACT_PARTS = 16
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
    """Returns the share of the ways to swap the systems in some parts that give such a lead."""
    changes = second - first
    changes = changes[:, changes.any(axis=0)]
    parts = changes.shape[1]
    if parts <= _MOST_EXACT_PARTS:
        swaps = np.arange(2**parts)[:, None] >> np.arange(parts) & 1
    else:
        # Parts with equal changes are interchangeable, so only how many of them swap is drawn.
        changes, repeats = np.unique(changes, axis=1, return_counts=True)
        draw = np.random.default_rng(0).binomial
        swaps = np.transpose([np.append(0, draw(n, 0.5, _PERMUTATIONS)) for n in repeats])
    moved = swaps @ changes.T.astype(float)
    leads = np.abs(f1_of(*(first.sum(axis=1) + moved).T) - f1_of(*(second.sum(axis=1) - moved).T))
    return float(np.mean(leads >= leads[0] - _ROUNDING))


def _jackknife(leaving_each_out: Floats) -> float:
    return float((len(leaving_each_out) - 1) * leaving_each_out.var())


def _students_t(sizes: Ints | Floats) -> float:
    """Returns t's 95% bound. Where a few parts hold most of the spans, those count as few."""
    from scipy.special import stdtrit

    equal_parts = sizes.sum() ** 2 / (sizes.astype(float) ** 2).sum()
    return float(stdtrit(max(equal_parts - 1, 1), 1 - _TAIL))
