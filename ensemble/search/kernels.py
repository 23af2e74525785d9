"""The compiled loops of `fast_vote`.

The last axis of every array runs over subsets, and so does every inner loop, with no branches:
the processor then takes many subsets in one instruction. A count that holds for the ks above
`low` and up to `high` is added at `low` and taken away at `high`; a running sum gives each k's.
"""

import numpy as np
from numba import njit

from ensemble.core.arrays import Ints
from ensemble.core.schemes import TagSet

_CONTINUES, _GOES_ON, _FLAG_BITS = 1, 2, 2


def packed_tags(tagset: TagSet) -> Ints:
    """Each tag as its type and how it joins its neighbours, so that no table need be looked up."""
    flags = _CONTINUES * tagset.joins.any(axis=0) + _GOES_ON * tagset.joins.any(axis=1)
    # The tags of one type all differ in their flags, so no two are packed alike. O is 0.
    return ((tagset.type_ids + 1) << _FLAG_BITS | flags).astype(np.int16)


@njit(inline="always")
def _joins(before: int, after: int) -> int:
    same_type = before >> _FLAG_BITS == after >> _FLAG_BITS
    return same_type & (before & _GOES_ON != 0) & (after & _CONTINUES != 0)


@njit(cache=True, nogil=True)
def elect(patterns: Ints, weights: Ints, present: Ints) -> tuple[Ints, Ints, Ints]:
    """Each pattern's leading tag and its votes, and the tokens at each top count, O's too."""
    taggers, subsets = present.shape
    leaders = np.zeros((len(patterns), subsets), np.int16)
    votes = np.zeros((len(patterns), subsets), np.int16)
    by_top_votes = np.zeros((taggers + 1, subsets), np.int32)
    # A tag's votes gather in the row of the first tagger to give it, and O's in the last row.
    support, row_of = np.empty((taggers + 1, subsets), np.int16), np.empty(taggers, np.int64)
    for pattern in range(len(patterns)):
        tags, leader, most = patterns[pattern], leaders[pattern], votes[pattern]
        support.fill(0)
        for tagger in range(taggers):
            row = 0 if tags[tagger] else taggers
            while row < taggers and tags[row] != tags[tagger]:
                row += 1
            row_of[tagger] = row
            _add(present[tagger], support[row])
        for tagger in range(taggers):
            if tags[tagger]:
                _challenge(tags[tagger], support[row_of[tagger]], present[tagger], leader, most)
        for s in range(subsets):
            by_top_votes[np.uint16(max(most[s], support[taggers, s])), s] += weights[pattern]
    return leaders, votes, by_top_votes


@njit(inline="always")
def _add(row: Ints, total: Ints) -> None:
    for s in range(len(row)):
        total[s] += row[s]


@njit(inline="always")
def _challenge(tag: int, support: Ints, present: Ints, leader: Ints, most: Ints) -> None:
    """A tagger's tag takes the lead where it has more votes, so ties stay with the earlier."""
    for s in range(len(most)):
        count, held, leading = np.int16(support[s] * present[s]), most[s], leader[s]
        leader[s] = leading + (tag - leading) * (count > held)
        most[s] = max(count, held)


@njit(cache=True, nogil=True)
def count_predicted(leaders: Ints, votes: Ints, pairs: Ints, changes: Ints) -> None:
    """`pairs` has rows of: the pattern before, the pattern, the fold, the weight."""
    continued = np.empty(votes.shape[1], np.int16)
    for before, pattern, fold, weight in pairs:
        for s in range(len(continued)):
            continued[s] = votes[before, s] * _joins(leaders[before, s], leaders[pattern, s])
        _add_between(continued, votes[pattern], weight, changes[fold])


@njit(cache=True, nogil=True)
def count_correct(leaders: Ints, votes: Ints, spans: Ints, patterns: Ints, changes: Ints) -> None:
    """`spans` has rows of: a range of `patterns`, neighbours included; type, fold, weight."""
    subsets = votes.shape[1]
    whole, too_long = np.empty(subsets, np.int16), np.empty(subsets, np.int16)
    for start, end, type_id, fold, weight in spans:
        before, first = patterns[start], patterns[start + 1]
        last, after = patterns[end - 2], patterns[end - 1]
        for s in range(subsets):
            whole[s] = votes[first, s] * (leaders[first, s] >> _FLAG_BITS == np.int16(type_id + 1))
        for place in range(start + 2, end - 1):
            previous, pattern = patterns[place - 1], patterns[place]
            for s in range(subsets):
                joined = _joins(leaders[previous, s], leaders[pattern, s])
                whole[s] = min(whole[s], np.int16(votes[pattern, s] * joined))
        for s in range(subsets):
            too_long[s] = max(
                np.int16(votes[before, s] * _joins(leaders[before, s], leaders[first, s])),
                np.int16(votes[after, s] * _joins(leaders[last, s], leaders[after, s])),
            )
        _add_between(too_long, whole, weight, changes[fold])


@njit(inline="always")
def _add_between(low: Ints, high: Ints, weight: int, changes: Ints) -> None:
    for s in range(len(low)):
        changes[np.uint16(min(low[s], high[s])), s] += weight
        changes[np.uint16(high[s]), s] -= weight
