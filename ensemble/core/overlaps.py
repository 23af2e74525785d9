"""Greedy non-maximum suppression of overlapping spans."""

import numpy as np

from ensemble.common.arrays import Bools, Ints


def resolve_overlaps(starts: Ints, ends: Ints, ranking: Ints) -> Bools:
    """Returns a mask of the spans kept, when each in turn is kept unless it overlaps a kept one.

    `ranking` lists the spans' indices, best first. One that it leaves out is not kept.
    """
    by_start = ranking[np.argsort(starts[ranking], kind="stable")]
    overlaps_earlier = starts[by_start] < np.append(0, np.maximum.accumulate(ends[by_start]))[:-1]
    kept, is_contested = np.zeros((2, len(starts)), dtype=bool)
    kept[ranking] = True
    is_contested[by_start] = overlaps_earlier | np.roll(overlaps_earlier, -1)

    # Only the few spans that overlap another need the loop.
    contested = ranking[is_contested[ranking]]
    taken = bytearray(int(ends.max(initial=0)))
    for span, start, end in np.column_stack(
        [contested, starts[contested], ends[contested]]
    ).tolist():
        if 1 in taken[start:end]:
            kept[span] = False
        else:
            taken[start:end] = b"\1" * (end - start)
    return kept
