"""Logic and sums over rows of bits, in which each bit stands for one combination of taggers.

One operation on a row then judges thousands of combinations, 64 to a machine word. An array of
bits has a row for each thing judged, and its last axis runs over subsets, packed into words.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemble.common.arrays import Bools, Ints, ranges

Bits = NDArray[np.uint64]
WORD = 64


def pack(truths: Bools) -> Bits:
    """Packs the last axis, whose length must be a multiple of `WORD`."""
    words = np.packbits(truths.ravel()).view(np.uint64)
    return words.reshape(*truths.shape[:-1], truths.shape[-1] // WORD)


def unique_rows(*columns: NDArray[np.integer[Any]]) -> tuple[Ints, Ints]:
    """Returns where each distinct row of these columns first occurs, and each row's number."""
    table = np.ascontiguousarray(np.column_stack(columns))
    rows = table.view(f"V{table.itemsize * table.shape[1]}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


class RowGroups:
    """Groups of row indices to reduce over, from (owner, row) pairs. Equal groups are shared."""

    def __init__(self, owners: Ints, rows: Ints, count: int) -> None:
        base = int(rows.max(initial=0)) + 1
        owners, rows = np.divmod(np.unique(owners * base + rows), base)
        sizes = np.bincount(owners, minlength=count)
        table = np.zeros((count, sizes.max(initial=0)), dtype=np.int32)
        table[owners, ranges(0 * sizes, sizes)] = rows
        firsts, ids = unique_rows(sizes, table)
        order = np.argsort(-sizes[firsts], kind="stable")
        self.ids = np.argsort(order)[ids]
        """Each owner's group."""
        self.count, firsts = len(firsts), firsts[order]
        # Step n takes the nth row of every group that has one. That beats `reduceat` many times.
        self._steps = [table[firsts[sizes[firsts] > n], n] for n in range(table.shape[1])]

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduces each group's rows of `values` by an operation whose identity is zero."""
        joined = np.zeros((self.count, *values.shape[1:]), values.dtype)
        for rows in self._steps[:1]:
            values.take(rows, 0, joined[: len(rows)], "clip")  # That mode needs no buffer.
        for rows in self._steps[1:]:
            operation(joined[: len(rows)], values.take(rows, 0), out=joined[: len(rows)])
        return joined

    def any(self, bits: Bits) -> Bits:
        return self.reduce(np.bitwise_or, bits)


class BitCounter:
    """Adds rows of bits into totals, given which row goes into which total, and how many times.

    Unpacking bits is the slow part, so a tree of carry-save adders first cuts the number of rows:
    each turns three rows of one weight into one of sums, and one of carries of twice the weight.
    """

    def __init__(self, rows: Ints, totals: Ints, weights: Ints, count: int) -> None:
        pairs, pair_of = np.unique(rows * count + totals, return_inverse=True)
        weights = np.bincount(pair_of, weights, len(pairs)).astype(np.int64)
        powers = 1 << np.arange(int(np.abs(weights).max(initial=0)).bit_length())
        pair, power = np.nonzero(np.abs(weights)[:, None] & powers)
        rows, totals = np.divmod(pairs[pair], count)
        weights = np.sign(weights[pair]) * powers[power]

        # Each round reads rows of a pool, and puts its sums and its carries at the pool's end.
        self._inputs = self._pool_size = int(rows.max(initial=-1)) + 1
        self._rounds: list[Ints] = []
        while True:
            order = np.lexsort((weights, totals))
            rows, totals, weights = rows[order], totals[order], weights[order]
            _, first, run, length = np.unique(
                weights * count + totals, return_index=True, return_inverse=True, return_counts=True
            )
            added = np.arange(len(run)) - first[run] < length[run] // 3 * 3
            if added.sum() <= len(run) // 4:
                break
            self._rounds.append(rows[added].reshape(-1, 3).T.copy())
            total, weight = totals[added][::3], weights[added][::3]
            rows = np.append(rows[~added], self._pool_size + np.arange(2 * len(total)))
            totals = np.concatenate([totals[~added], total, total])
            weights = np.concatenate([weights[~added], weight, 2 * weight])
            self._pool_size += 2 * len(total)
        self._rows, self._weights = rows, weights.astype(np.int32)
        self._bounds = np.searchsorted(totals, np.arange(count + 1)).tolist()

    def __call__(self, bits: Bits) -> Ints:
        """Returns a row for each total, with a count for each bit."""
        pool, end = np.empty((self._pool_size, *bits.shape[1:]), bits.dtype), self._inputs
        pool[:end] = bits[:end]
        for threes in self._rounds:
            a, b, c = pool.take(threes, 0)
            sums, carries = pool[end : end + 2 * len(a)].reshape(2, *a.shape)
            np.bitwise_and(a, b, out=carries)
            a ^= b
            np.bitwise_xor(a, c, out=sums)
            a &= c
            carries |= a
            end += 2 * len(a)
        ones = np.unpackbits(pool.take(self._rows, 0).view(np.uint8), axis=-1)
        spans = map(slice, self._bounds, self._bounds[1:])
        return np.stack([np.einsum("r,r...->...", self._weights[s], ones[s]) for s in spans])
