"""The metrics that a search or a learned threshold can maximise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.common.arrays import Floats, Ints
from ensemble.common.errors import EnsembleError, suggest


@dataclass(frozen=True)
class Metric:
    """An F-score, of all entities together or averaged over their types."""

    name: str
    title: str
    beta: float = 1
    """How many times as much recall matters as precision."""
    is_macro: bool = False

    def of(self, correct: Any, predicted: Any, gold: Any) -> Floats:
        """Returns the score of counts whose last axis runs over types, or over `groups`.

        As in seqeval, the macro average is over the types that the gold or the prediction has.

        >>> counts = np.array([[9, 0], [9, 1], [9, 1]])
        >>> float(METRICS["f1"].of(*counts)), float(METRICS["macro-f1"].of(*counts))
        (0.9, 0.5)
        """
        if not self.is_macro:
            return f_score(correct.sum(-1), predicted.sum(-1), gold.sum(-1), self.beta)
        by_type = f_score(correct, predicted, gold, self.beta)
        return np.asarray(by_type.sum(-1) / np.maximum((predicted + gold > 0).sum(-1), 1))

    def groups(self, types: int) -> Ints:
        """Returns a group for each type. Only the macro average needs types counted apart."""
        return np.arange(types) * self.is_macro


METRICS = {
    metric.name: metric
    for metric in (
        Metric("f1", "F1"),
        Metric("macro-f1", "macro F1", is_macro=True),
        Metric("f2", "F2", beta=2),
        Metric("f0.5", "F0.5", beta=0.5),
    )
}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise EnsembleError(f"unknown `metric` {name!r}", suggest(str(name), METRICS))
    return METRICS[name]


def f_score(correct: Any, predicted: Any, gold: Any, beta: float = 1) -> Floats:
    """Returns the F-score of counts, or of arrays of them. With nothing to count it is 0."""
    return (1 + beta**2) * correct / np.maximum(predicted + beta**2 * gold, 1)
