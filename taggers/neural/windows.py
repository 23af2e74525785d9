"""Cuts sentences of any length into overlapping windows that a network can read."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ensemble.common.arrays import Ints, in_chunks
from taggers.neural import OVERLAP

_PREDICTION_BATCH = 32
_BATCHES_SORTED_TOGETHER = 20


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


def batches_by_length(
    windows: Sequence[Window], size: int = _PREDICTION_BATCH
) -> list[list[Window]]:
    """Returns batches with little padding, each with its longest window first."""
    ordered = sorted(windows, key=lambda window: window.cost, reverse=True)
    return list(in_chunks(ordered, size))


def sample_windows(
    windows: Sequence[Window], codes: Ints, empty_ratio: float, rng: np.random.Generator
) -> list[Window]:
    """Returns every window with an entity and a sample of the rest, shuffled."""
    filled = np.array([codes[window.start : window.end].any() for window in windows])
    empty = rng.permutation(np.flatnonzero(~filled))
    sampled = empty[: int(min(len(empty), empty_ratio * max(filled.sum(), 1)))]
    return [windows[i] for i in rng.permutation(np.append(np.flatnonzero(filled), sampled))]


def shuffled_batches(
    windows: Sequence[Window], size: int, rng: np.random.Generator
) -> list[list[Window]]:
    """Groups shuffled windows into batches of similar length, which come in random order."""
    pools = in_chunks(windows, size * _BATCHES_SORTED_TOGETHER)
    batches = [batch for pool in pools for batch in batches_by_length(pool, size)]
    return [batches[i] for i in rng.permutation(len(batches))]
