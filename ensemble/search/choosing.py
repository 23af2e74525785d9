"""Chooses among methods on held-out folds, and leaves the stack only on evidence."""

from collections.abc import Mapping

import numpy as np

from ensemble.combiners.methods.stack import Stack
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.combiners.methods.weighted import Weighted
from ensemble.common.arrays import Ints
from ensemble.scoring.metrics import Metric

_STANDARD_ERRORS = 3.0
"""The lead that a method needs. It is large because the best of several is taken, on few folds."""
_RELATED = {Unsupervised.method: 1.0, Weighted.method: 1.0}
"""These need less: they share the stack's no-label model, and are not the best of many subsets."""


def choose_method(held_out: Mapping[str, Ints], gold: Ints, metric: Metric) -> str:
    """Returns the method whose lead over `stack` has the highest lower confidence bound.

    Without `stack` to compare with, it is the one with the best score.

    Args:
        held_out: Each method's correct and predicted counts, by fold and type.
        gold: The gold's counts, by fold and type.
        metric: The score to compare.
    """

    def score(counts: Ints) -> float:
        correct, predicted = counts.sum(axis=1)
        return float(metric.of(correct, predicted, gold.sum(axis=0)))

    if Stack.method not in held_out:
        return max(held_out, key=lambda method: score(held_out[method]))
    baseline = held_out[Stack.method]
    chosen, best_bound = Stack.method, 0.0
    if len(gold) < 2:  # Nothing was held out.
        return chosen
    for method, counts in held_out.items():
        error = _standard_error(counts, baseline, gold, metric)
        bound = score(counts) - score(baseline) - _RELATED.get(method, _STANDARD_ERRORS) * error
        if bound > best_bound:
            chosen, best_bound = method, bound
    return chosen


def _without_each_fold(counts: Ints) -> Ints:
    """Returns counts by fold and type, with each fold's replaced by the sum of the others'."""
    return np.asarray(counts.sum(axis=-2, keepdims=True) - counts)


def _standard_error(counts: Ints, baseline: Ints, gold: Ints, metric: Metric) -> float:
    """Returns the standard error of a difference in score, by the jackknife over folds.

    A few folds may agree by chance. So it is at least what independent spans would give, if each
    two that differ were one correction, which moves the score by 1 / gold.
    """
    own, other = (
        metric.of(*map(_without_each_fold, (correct, predicted, gold)))
        for correct, predicted in (counts, baseline)
    )
    jackknife = np.sqrt((len(gold) - 1) * np.var(own - other))
    correct, predicted = counts - baseline
    differing = np.abs(correct).sum() + np.abs(predicted - correct).sum()
    return float(max(jackknife, np.sqrt(differing / 2) / max(gold.sum(), 1)))
