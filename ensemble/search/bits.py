"""Bit-parallel logic and counting, in which each bit stands for one subset of the taggers.

An array of `Bits` has a row for each yes-or-no question, such as "does the vote keep this span?".
Its last axis holds the answer for each subset, 64 to a machine word.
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
    """Returns the index and inverse of `np.unique(axis=0)`, but in the rows' byte order."""
    table = np.ascontiguousarray(np.column_stack(columns))
    rows = table.view(f"V{table.itemsize * table.shape[1]}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


class RowGroups:
    """A group-by over an array's rows, planned once and applied to many arrays.

    Row `rows[i]` belongs to `owners[i]`, one of `count` owners. Owners with the same rows share a
    group, so the result for an owner is `reduce(...)[ids[owner]]`.
    """

    def __init__(self, owners: Ints, rows: Ints, count: int) -> None:
        base = int(rows.max(initial=0)) + 1
        owners, rows = np.divmod(np.unique(owners * base + rows), base)
        sizes = np.bincount(owners, minlength=count)
        table = np.zeros((count, sizes.max(initial=0)), dtype=np.int32)
        table[owners, ranges(np.zeros_like(sizes), sizes)] = rows
        firsts, ids = unique_rows(sizes, table)
        order = np.argsort(-sizes[firsts], kind="stable")
        self.ids = np.argsort(order)[ids]
        """Each owner's group."""
        self.count, firsts = len(firsts), firsts[order]
        # Step n takes the nth row of every group that has one. It is far faster than `reduceat`.
        self._steps = [table[firsts[sizes[firsts] > n], n] for n in range(table.shape[1])]

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduces each group's rows of `values` by an operation whose identity is zero."""
        reduced = np.zeros((self.count, *values.shape[1:]), values.dtype)
        for rows in self._steps[:1]:
            values.take(rows, 0, out=reduced[: len(rows)], mode="clip")  # "raise" would buffer.
        for rows in self._steps[1:]:
            operation(reduced[: len(rows)], values.take(rows, 0), out=reduced[: len(rows)])
        return reduced

    def any(self, bits: Bits) -> Bits:
        return self.reduce(np.bitwise_or, bits)


class BitCounter:
    """Computes `result[totals[i]] += weights[i] * bits[rows[i]]`, for `count` totals.

    Unpacking bits is the slow part, so a tree of carry-save adders first cuts the number of rows:
    each turns three rows of one weight into one of sums, and one of carries of twice the weight.
    """

    def __init__(self, rows: Ints, totals: Ints, weights: Ints, count: int) -> None:
        # Add up repeated (row, total) pairs, then split each weight into signed powers of two.
        pairs, pair_of = np.unique(rows * count + totals, return_inverse=True)
        weights = np.bincount(pair_of, weights, len(pairs)).astype(np.int64)
        powers = 1 << np.arange(int(np.abs(weights).max(initial=0)).bit_length())
        pair, power = np.nonzero(np.abs(weights)[:, None] & powers)
        rows, totals = np.divmod(pairs[pair], count)
        weights = np.sign(weights[pair]) * powers[power]

        # Each round reads rows of a pool, and puts its sums and its carries at the pool's end.
        self._input_count = self._pool_size = int(rows.max(initial=-1)) + 1
        self._rounds: list[Ints] = []
        while True:
            order = np.lexsort((weights, totals))
            rows, totals, weights = rows[order], totals[order], weights[order]
            _, first, run, length = np.unique(
                weights * count + totals, return_index=True, return_inverse=True, return_counts=True
            )
            # Rows of one total and weight are added in threes, while over a quarter can be.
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
        pool, end = np.empty((self._pool_size, *bits.shape[1:]), bits.dtype), self._input_count
        pool[:end] = bits[:end]
        for threes in self._rounds:
            a, b, c = pool.take(threes, 0)
            sums, carries = pool[end : end + 2 * len(a)].reshape(2, *a.shape)
            # A full adder, in place: sums = a ^ b ^ c, carries = (a & b) | ((a ^ b) & c).
            np.bitwise_and(a, b, out=carries)
            a ^= b
            np.bitwise_xor(a, c, out=sums)
            a &= c
            carries |= a
            end += 2 * len(a)
        unpacked = np.unpackbits(pool.take(self._rows, 0).view(np.uint8), axis=-1)
        slices = map(slice, self._bounds, self._bounds[1:])
        return np.stack([np.einsum("r,r...->...", self._weights[s], unpacked[s]) for s in slices])
