"""A sparse table of candidate spans by taggers, with a cell only where the tagger saw the span."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints

_BLOCK_SPANS = 512


class _Block(NamedTuple):
    """Consecutive spans as a dense table. Neighbours were seen by few taggers, so it is narrow."""

    ballots: slice
    taggers: Ints
    cells: Ints
    """Each ballot's index in the flattened table."""

    def table(self, values: Floats | Bools) -> Floats:
        table = np.zeros(_BLOCK_SPANS * len(self.taggers))
        table[self.cells] = values[self.ballots]
        return table.reshape(_BLOCK_SPANS, -1)


@dataclass(frozen=True, eq=False)
class Ballots:
    """A *ballot* is one tagger's say on one span. Methods take an array with a value for each."""

    spans: Ints
    """Each ballot's span, in rising order."""
    taggers: Ints
    span_types: Ints
    shape: tuple[int, int]
    """The numbers of types and of taggers."""

    @cached_property
    def _type_cells(self) -> Ints:
        return self.span_types[self.spans] * self.shape[1] + self.taggers

    def lookup(self, table: Floats) -> Floats:
        """Returns each ballot's entry in a table of types by taggers."""
        return table.ravel()[self._type_cells]

    def by_type(self, values: Floats | Bools) -> Floats:
        """Sums the values into a table of types by taggers."""
        sums = np.bincount(self._type_cells, values, self.shape[0] * self.shape[1])
        return sums.reshape(self.shape).astype(float)

    def by_tagger(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.taggers, values, self.shape[1]).astype(float)

    def by_span(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.spans, values, len(self.span_types)).astype(float)

    def totals(self, values: Floats | Bools) -> Floats:
        """Returns, for each ballot, the sum over all the ballots on its span."""
        return self.by_span(values)[self.spans]

    def weighted_totals(self, values: Floats | Bools, weights: Floats) -> Floats:
        """Returns `totals`, in which tagger i's value counts `weights[i, j]` times for tagger j."""
        totals = np.empty(len(self.spans))
        for block in self._blocks:
            product = block.table(values) @ weights[block.taggers[:, None], block.taggers]
            totals[block.ballots] = product.ravel()[block.cells]
        return totals

    def by_pair(self, first: Floats | Bools, second: Floats | Bools) -> Floats:
        """Returns, at [i, j], the sum over spans of tagger i's `first` times j's `second`."""
        sums = np.zeros((self.shape[1], self.shape[1]))
        for block in self._blocks:
            sums[block.taggers[:, None], block.taggers] += block.table(first).T @ block.table(
                second
            )
        return sums

    @cached_property
    def _blocks(self) -> list[_Block]:
        firsts = np.arange(0, len(self.span_types) + _BLOCK_SPANS, _BLOCK_SPANS)
        blocks = []
        for start, end in pairwise(np.unique(np.searchsorted(self.spans, firsts))):
            is_present = np.bincount(self.taggers[start:end]) > 0
            taggers = np.flatnonzero(is_present)
            columns = np.cumsum(is_present)[self.taggers[start:end]] - 1
            cells = self.spans[start:end] % _BLOCK_SPANS * len(taggers) + columns
            blocks.append(_Block(slice(start, end), taggers, cells))
        return blocks
