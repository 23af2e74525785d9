"""The tokens that an annotation's author saw. Elsewhere the author abstains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Ints, ranges


@dataclass(frozen=True, eq=False)
class Coverage:
    """Sorted ranges of tokens with gaps between them, so that its size follows what was seen."""

    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, starts: Ints, ends: Ints) -> Self:
        """Returns the union of ranges, which may be in any order, overlap or be empty."""
        filled = np.flatnonzero(starts < ends)
        order = filled[np.argsort(starts[filled], kind="stable")]
        starts, reach = starts[order], np.maximum.accumulate(ends[order])
        follows_gap = starts > np.append(-1, reach)[:-1]
        return cls(starts[follows_gap], reach[np.roll(follows_gap, -1)])

    @classmethod
    def whole(cls, tokens: int) -> Self:
        count = min(tokens, 1)
        return cls(np.zeros(count, dtype=np.int64), np.array([tokens] * count, dtype=np.int64))

    @classmethod
    def of_mask(cls, mask: Bools) -> Self:
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        return cls(edges[::2], edges[1::2])

    @classmethod
    def union(cls, parts: "list[Coverage]") -> Self:
        return cls.of(*np.hstack([[part.starts, part.ends] for part in parts]))

    @property
    def size(self) -> int:
        """The number of tokens."""
        return int((self.ends - self.starts).sum())

    def positions(self) -> Ints:
        return ranges(self.starts, self.ends)

    def mask(self, tokens: int) -> Bools:
        mask = np.zeros(tokens, dtype=bool)
        mask[self.positions()] = True
        return mask

    def contains(self, starts: Ints, ends: Ints) -> Bools:
        """Tells, for each range of tokens, whether all of it is covered."""
        return np.append(self.ends, -1)[np.searchsorted(self.starts, starts, "right") - 1] >= ends
