"""Spans that share tokens: finding them, and keeping only those that may stand together."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from ensemble.common.arrays import Bools, Ints, ranges

Overlaps = Literal["flat", "nested", "any"]
"""What spans may do: share no token; lie inside one another; or also cross."""


def widest(policies: Iterable[Overlaps]) -> Overlaps:
    """Returns the narrowest policy that allows all of these."""
    return max(policies, key=get_args(Overlaps).index, default="flat")


def overlapping_pairs(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Returns the indices `i < j` of each two spans that overlap. Spans are sorted by start."""
    numbers, reach = np.arange(len(starts)), np.searchsorted(starts, ends)
    return np.repeat(numbers, reach - numbers - 1), ranges(numbers + 1, reach)


def interval_join(
    starts: Ints, ends: Ints, other_starts: Ints, other_ends: Ints
) -> tuple[Ints, Ints]:
    """Returns the indices of each span and other span that overlap. The others are sorted."""
    first = np.searchsorted(np.maximum.accumulate(other_ends), starts, "right")
    last = np.maximum(np.searchsorted(other_starts, ends), first)
    own, other = np.repeat(np.arange(len(starts)), last - first), ranges(first, last)
    overlaps = other_ends[other] > starts[own]
    return own[overlaps], other[overlaps]


def resolve_overlaps(starts: Ints, ends: Ints, ranking: Ints, allowed: Overlaps = "flat") -> Bools:
    """Greedy non-maximum suppression: keeps each span in turn, unless it clashes with a kept one.

    Returns a mask. `ranking` lists the spans' indices, best first; one left out is not kept.
    """
    kept, is_contested = np.zeros((2, len(starts)), dtype=bool)
    kept[ranking] = True
    if allowed == "any":
        return kept
    by_start = ranking[np.argsort(starts[ranking], kind="stable")]
    overlaps_earlier = starts[by_start] < np.append(0, np.maximum.accumulate(ends[by_start]))[:-1]
    is_contested[by_start] = overlaps_earlier | np.roll(overlaps_earlier, -1)

    # Only the few spans that overlap another need the loop.
    contested = ranking[is_contested[ranking]]
    spans = np.column_stack([contested, starts[contested], ends[contested]]).tolist()
    if allowed == "nested":
        kept[_crossing(spans)] = False
        return kept
    taken = bytearray(int(ends.max(initial=0)))
    for span, start, end in spans:
        if 1 in taken[start:end]:
            kept[span] = False
        else:
            taken[start:end] = b"\1" * (end - start)
    return kept


def _crossing(spans: list[list[int]]) -> list[int]:
    """Returns the spans that cross an earlier one that is kept."""
    furthest_end: dict[int, int] = {}
    furthest_start: dict[int, int] = {}
    crossing = []
    for span, start, end in spans:
        if any(
            furthest_end.get(inside, end) > end or furthest_start.get(inside, start) < start
            for inside in range(start + 1, end)
        ):
            crossing.append(span)
        else:
            furthest_end[start] = max(furthest_end.get(start, end), end)
            furthest_start[end] = min(furthest_start.get(end, start), start)
    return crossing
