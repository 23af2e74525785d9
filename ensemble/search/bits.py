"""Logic and sums over rows of bits, in which each bit stands for one combination of taggers.

One operation on a row then judges thousands of combinations, 64 to a machine word. An array of
bits has a row for each thing judged, and its last axis runs over subsets, packed into words.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemble.core.arrays import Bools, Ints

Bits = NDArray[np.uint64]
WORD = 64


def pack(truths: Bools) -> Bits:
    """Packs the last axis, whose length must be a multiple of `WORD`."""
    words = np.packbits(truths.ravel()).view(np.uint64)
    return words.reshape(*truths.shape[:-1], truths.shape[-1] // WORD)


class Lists:
    """Numbered lists of rows, made from pairs of a list's number and a row's."""

    def __init__(self, lists: Ints, rows: Ints, count: int) -> None:
        order = np.argsort(lists, kind="stable")
        lengths = np.bincount(lists, minlength=count)
        longest_first = np.argsort(-lengths, kind="stable")
        firsts = (np.cumsum(lengths) - lengths)[longest_first]
        # Step n takes the nth row of every list that has one. That beats `reduceat` many times.
        self._steps = [
            rows[order[firsts[: (lengths > n).sum()] + n]] for n in range(lengths.max(initial=0))
        ]
        self._places = np.argsort(longest_first)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Returns each list's rows of `values` joined by an operation that starts from zero."""
        joined = np.zeros((len(self._places), *values.shape[1:]), values.dtype)
        for rows in self._steps:
            operation(joined[: len(rows)], values.take(rows, 0), out=joined[: len(rows)])
        return joined.take(self._places, 0)

    def any(self, bits: Bits) -> Bits:
        return self.reduce(np.bitwise_or, bits)


class Sums:
    """Adds rows of bits into totals, given which row goes into which total, and how many times.

    Unpacking bits is the slow part. So three rows of one weight are first added bit by bit into
    a row of that weight and a row of carries, of twice it, until few rows are left.
    """

    def __init__(self, rows: Ints, totals: Ints, weights: Ints, count: int) -> None:
        pairs, pair_of = np.unique(rows * count + totals, return_inverse=True)
        weights = np.bincount(pair_of, weights, len(pairs)).astype(np.int64)
        powers = 1 << np.arange(int(np.abs(weights).max(initial=0)).bit_length())
        pair, power = np.nonzero(np.abs(weights)[:, None] & powers)
        self._rows, totals = np.divmod(pairs[pair], count)
        weights = np.sign(weights[pair]) * powers[power]

        self._rounds: list[tuple[Ints, ...]] = []
        while True:
            order = np.lexsort((weights, totals))
            totals, weights = totals[order], weights[order]
            _, first, run, length = np.unique(
                weights * count + totals, True, return_inverse=True, return_counts=True
            )
            in_three = np.arange(len(run)) - first[run] < length[run] // 3 * 3
            if in_three.sum() <= len(run) // 2:
                break
            self._rounds.append((*order[in_three].reshape(-1, 3).T, order[~in_three]))
            added = np.flatnonzero(in_three)[::3]
            totals = np.concatenate([totals[added], totals[added], totals[~in_three]])
            weights = np.concatenate([weights[added], 2 * weights[added], weights[~in_three]])
        self._order, self._weights = order, weights.astype(np.int32)
        self._bounds = np.searchsorted(totals, np.arange(count + 1)).tolist()

    def __call__(self, bits: Bits) -> Ints:
        """Returns a row for each total, with a count for each bit."""
        bits = bits.take(self._rows, 0)
        for round_ in self._rounds:
            a, b, c, rest = (bits.take(rows, 0) for rows in round_)
            odd = a ^ b
            bits = np.concatenate([odd ^ c, (a & b) | (odd & c), rest])
        ones = np.unpackbits(bits.take(self._order, 0).view(np.uint8), axis=-1)
        spans = map(slice, self._bounds, self._bounds[1:])
        return np.stack([np.einsum("r,r...->...", self._weights[s], ones[s]) for s in spans])
