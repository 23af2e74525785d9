"""How far F1 would move on another sample of such text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Floats
from ensemble.scoring.folds import independent_parts
from ensemble.scoring.scores import counts_by_part, f1_of

RESAMPLES = 2000
_FEWEST_DOCUMENTS = 5


@dataclass(frozen=True)
class Difference:
    difference: float
    interval: tuple[float, float]
    p_value: float


class Bootstrap:
    """Scores every prediction on the same resamples, which is what makes a comparison paired."""

    def __init__(self, predictions: Sequence[Annotation], gold: Annotation) -> None:
        bounds, self.unit = independent_parts(gold, _FEWEST_DOCUMENTS)
        self.units = len(bounds) - 1
        # Parts with equal counts are interchangeable, so each kind is drawn as one.
        by_part = np.concatenate([counts_by_part(p, gold, bounds) for p in predictions])
        kinds, repeats = np.unique(by_part, axis=1, return_counts=True)
        draws = np.random.default_rng(0).multinomial(self.units, repeats / self.units, RESAMPLES)
        totals = kinds.astype(float) @ np.vstack([repeats, draws]).T
        f1 = f1_of(totals[0::3], totals[1::3], totals[2::3])
        self._observed, self._resampled = f1[:, 0], f1[:, 1:]

    def interval(self, prediction: int) -> tuple[float, float]:
        return _middle_95_percent(self._resampled[prediction])

    def compare(self, first: int, second: int) -> Difference:
        """The first's lead, and the two-sided chance of one so large if there were none."""
        observed = float(self._observed[first] - self._observed[second])
        leads = self._resampled[first] - self._resampled[second]
        as_large = int((np.abs(leads - observed) >= abs(observed)).sum())
        return Difference(observed, _middle_95_percent(leads), (as_large + 1) / (RESAMPLES + 1))


def _middle_95_percent(values: Floats) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high
