"""Samples windows, and groups them into batches for a network."""

from collections.abc import Sequence

import numpy as np

from ensemble.common.arrays import Ints, in_chunks
from ensemble.core.windows import Window

_PREDICTION_BATCH = 32
_BATCHES_SORTED_TOGETHER = 20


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
