"""Cuts text of any length into overlapping windows that a model can read."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ensemble.common.arrays import Ints

OVERLAP = 0.125


class Window(NamedTuple):
    """Tokens `start:end` are read, and `keep_start:keep_end` are tagged from this reading."""

    start: int
    end: int
    keep_start: int
    keep_end: int
    cost: int

    def kept(self, rows: Any) -> Any:
        """Returns the rows of the kept tokens, given a row for each token read."""
        return rows[self.keep_start - self.start : self.keep_end - self.start]

    def kept_of(self, rows: Any) -> Any:
        """Returns the rows of the kept tokens, given a row for each token of the corpus."""
        return rows[self.keep_start : self.keep_end]


def plan_windows(bounds: Ints, costs: Ints, size: int, overlap: float = OVERLAP) -> list[Window]:
    """Plans windows that cost at most `size` and cross no bound. Kept parts tile the tokens.

    A token's cost, such as its number of subwords, is between one and half of `size`. At a cut,
    the share `overlap` of a window is read only as context.
    """
    cumulative = np.append(0, np.cumsum(costs))
    margin = int(size * overlap)

    def last_within(budget: int) -> int:
        return int(np.searchsorted(cumulative, budget, "right")) - 1

    windows = []
    for first, last in itertools.pairwise(bounds.tolist()):
        kept = first
        while kept < last:
            start = max(first, int(np.searchsorted(cumulative, cumulative[kept] - margin)))
            end = min(last, last_within(cumulative[start] + size))
            keep_end = last if end == last else max(kept + 1, last_within(cumulative[end] - margin))
            windows.append(
                Window(start, end, kept, keep_end, int(cumulative[end] - cumulative[start]))
            )
            kept = keep_end
    return windows
