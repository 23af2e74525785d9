"""The counts of many combinations at once. A subset of taggers is a bit mask."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ensemble.core.arrays import Ints


class SubsetCounts(NamedTuple):
    """Indexed by subset, then by k - 1, then by fold."""

    correct: Ints
    predicted: Ints
    no_agreements: Ints
    disagreements: Ints

    @classmethod
    def for_one_subset(cls, taggers: int, folds: int) -> "SubsetCounts":
        correct, predicted = np.zeros((2, 1, taggers, folds), dtype=np.int32)
        return cls(correct, predicted, np.zeros((1, taggers), np.int32), np.zeros(1, np.int32))

    @classmethod
    def join(cls, parts: Sequence["SubsetCounts"]) -> "SubsetCounts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


Scorer = Callable[[Ints], SubsetCounts]


def members(subset: int, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(names) if subset >> bit & 1)


def sizes_of(subsets: Ints, taggers: int) -> Ints:
    return ((subsets[:, None] >> np.arange(taggers)) & 1).sum(axis=1)
