"""The counts of many combinations at once. A subset of taggers is a bit mask."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ensemble.core.arrays import Ints


class Tally(NamedTuple):
    """Indexed by subset, then by k - 1, then by fold."""

    correct: Ints
    predicted: Ints
    no_agreements: Ints
    disagreements: Ints

    @classmethod
    def zeros(cls, subsets: int, taggers: int, folds: int) -> "Tally":
        shape = (subsets, taggers, folds)
        return cls(*(np.zeros(shape[:rank], dtype=np.int32) for rank in (3, 3, 2, 1)))

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


Scorer = Callable[[Ints], Tally]


def members(subset: int, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(names) if subset >> bit & 1)


def sizes_of(subsets: Ints, taggers: int) -> Ints:
    return ((subsets[:, None] >> np.arange(taggers)) & 1).sum(axis=1)
