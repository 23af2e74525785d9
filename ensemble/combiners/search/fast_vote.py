"""Scores a subset's vote at every k without building its output.

A token's tag depends only on its *pattern*: which tagger gives which tag. For one subset, a
pattern has a leading tag and a number of votes, and holds that tag for every k up to them. So:

- a token opens an entity for a range of k, which its pattern and the one before it decide;
- a gold span is found exactly for a range of k, which its own patterns and its two neighbours do.

Patterns, pairs and gold spans mostly repeat. Each distinct one is looked at once, with a weight.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange, types
from numba.extending import intrinsic

from ensemble.combiners.panel import Panel
from ensemble.combiners.search.tally import Tally
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Ints, bounds_of, factorise, ints
from ensemble.core.schemes import Scheme, TagSet

_ALL_OUTSIDE = 0
"""The number of the pattern in which every tagger says O. It also stands at a sentence's edges."""


class _Evidence(NamedTuple):
    choice_bounds: Ints
    """Pattern `p` has the choices `choice_bounds[p]:choice_bounds[p + 1]`."""
    choice_tags: Ints
    choice_voters: Ints
    pattern_weights: Ints
    pairs: Ints
    """Rows of: the pattern before, the pattern, the fold, the weight."""
    spans: Ints
    """Rows of: start and end in `span_patterns`, neighbours included; type, fold, weight."""
    span_patterns: Ints
    joins: Bools
    tag_types: Ints


class FastVote:
    def __init__(self, panel: Panel, gold: Annotation, folds: Ints, scheme: Scheme) -> None:
        self._shape = (len(panel), len(folds) - 1)
        tagset = TagSet(scheme, panel.types)
        codes = panel.codes(scheme)
        claimed = np.flatnonzero(codes.any(axis=0))
        patterns, ids = factorise([(0,) * len(panel), *map(tuple, codes[:, claimed].T.tolist())])
        pattern = np.full(len(panel.corpus), _ALL_OUTSIDE)
        pattern[claimed] = ids[1:]

        opens = panel.corpus.opens_sentence
        before = np.where(opens, _ALL_OUTSIDE, np.roll(pattern, 1))
        after = np.where(np.roll(opens, -1), _ALL_OUTSIDE, np.roll(pattern, -1))
        fold = np.repeat(np.arange(len(folds) - 1), np.diff(folds))
        pairs = Counter(map(tuple, np.column_stack([before, pattern, fold])[claimed].tolist()))
        choices = list(map(_choices, patterns))
        self._evidence = _Evidence(
            bounds_of(map(len, choices)),
            ints(tag for choice in choices for tag in choice),
            ints(voters for choice in choices for voters in choice.values()),
            np.bincount(pattern, minlength=len(patterns)),
            _table([(*pair, weight) for pair, weight in pairs.items()], 4),
            *_distinct_spans(gold, before, pattern, after, fold),
            tagset.joins,
            tagset.type_ids,
        )

    def __call__(self, subsets: Ints) -> Tally:
        tally = Tally.zeros(len(subsets), *self._shape)
        _tally(subsets, self._evidence, *tally)
        return tally


def _choices(pattern: tuple[int, ...]) -> dict[int, int]:
    """The taggers behind each tag but O."""
    voters: dict[int, int] = {}
    for tagger, tag in enumerate(pattern):
        if tag:
            voters[tag] = voters.get(tag, 0) | 1 << tagger
    return voters


def _distinct_spans(
    gold: Annotation, before: Ints, pattern: Ints, after: Ints, fold: Ints
) -> tuple[Ints, Ints]:
    spans: Counter[tuple[tuple[int, ...], int, int]] = Counter()
    for start, end, type_id in zip(gold.starts, gold.ends, gold.type_ids, strict=True):
        own = pattern[start:end].tolist()
        if _ALL_OUTSIDE not in own:
            # A third equal pattern in a row tells nothing that the second did not.
            own = [p for i, p in enumerate(own) if i < 2 or not p == own[i - 1] == own[i - 2]]
            spans[(before[start], *own, after[end - 1]), type_id, fold[start]] += 1
    bounds = bounds_of(len(patterns) for patterns, _, _ in spans)
    rows = [
        (*bounds[i : i + 2], *span[1:], weight) for i, (span, weight) in enumerate(spans.items())
    ]
    return _table(rows, 5), ints(p for patterns, _, _ in spans for p in patterns)


def _table(rows: list[tuple[int, ...]], width: int) -> Ints:
    return np.array(rows, dtype=np.int64).reshape(-1, width)


@intrinsic
def _count_bits(context: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@njit(cache=True, parallel=True)
def _tally(
    subsets: Ints,
    evidence: _Evidence,
    correct: Ints,
    predicted: Ints,
    no_agreements: Ints,
    disagreements: Ints,
) -> None:
    for row in prange(len(subsets)):
        size = _count_bits(subsets[row])
        leaders, votes, tokens_by_top_votes = _elect(subsets[row], evidence)
        no_agreements[row, :size] = np.cumsum(tokens_by_top_votes)[:size]
        disagreements[row] = no_agreements[row, size - 1]
        _count_predicted(leaders, votes, evidence, predicted[row, :size])
        _count_correct(leaders, votes, evidence, correct[row, :size])


@njit(cache=True)
def _elect(subset: int, evidence: _Evidence) -> tuple[Ints, Ints, Ints]:
    """Each pattern's leading tag and its votes, and the tokens at each top count, O's too."""
    size = _count_bits(subset)
    bounds, weights = evidence.choice_bounds, evidence.pattern_weights
    choice_voters, choice_tags = evidence.choice_voters, evidence.choice_tags
    leaders, votes = np.empty(len(weights), np.int64), np.empty(len(weights), np.int64)
    tokens_by_top_votes = np.zeros(size + 1, np.int64)
    for pattern in range(len(weights)):
        leader = most = earliest = 0
        outside = size
        for choice in range(bounds[pattern], bounds[pattern + 1]):
            voters = choice_voters[choice] & subset
            count, first_voter = _count_bits(voters), voters & -voters
            outside -= count
            if (count > most) | ((count == most) & (first_voter < earliest)):
                leader, most, earliest = choice_tags[choice], count, first_voter
        leaders[pattern], votes[pattern] = leader, most
        tokens_by_top_votes[max(most, outside)] += weights[pattern]
    return leaders, votes, tokens_by_top_votes


@njit(cache=True)
def _count_predicted(leaders: Ints, votes: Ints, evidence: _Evidence, out: Ints) -> None:
    pairs, joins = evidence.pairs, evidence.joins
    changes = np.zeros((len(out) + 1, out.shape[1]), np.int64)
    for row in range(len(pairs)):
        before, pattern, fold, weight = pairs[row, 0], pairs[row, 1], pairs[row, 2], pairs[row, 3]
        continues_up_to = votes[before] * joins[leaders[before], leaders[pattern]]
        changes[min(continues_up_to, votes[pattern]), fold] += weight
        changes[votes[pattern], fold] -= weight
    _accumulate(changes, out)


@njit(cache=True)
def _count_correct(leaders: Ints, votes: Ints, evidence: _Evidence, out: Ints) -> None:
    spans, patterns = evidence.spans, evidence.span_patterns
    joins, tag_types = evidence.joins, evidence.tag_types
    changes = np.zeros((len(out) + 1, out.shape[1]), np.int64)
    for row in range(len(spans)):
        start, end, fold, weight = spans[row, 0], spans[row, 1], spans[row, 3], spans[row, 4]
        before, first = patterns[start], patterns[start + 1]
        last, after = patterns[end - 2], patterns[end - 1]
        whole_up_to = votes[first] * (tag_types[leaders[first]] == spans[row, 2])
        for place in range(start + 2, end - 1):
            joined = joins[leaders[patterns[place - 1]], leaders[patterns[place]]]
            whole_up_to = min(whole_up_to, votes[patterns[place]] * joined)
        too_long_up_to = max(
            votes[before] * joins[leaders[before], leaders[first]],
            votes[after] * joins[leaders[last], leaders[after]],
        )
        changes[min(too_long_up_to, whole_up_to), fold] += weight
        changes[whole_up_to, fold] -= weight
    _accumulate(changes, out)


@njit(cache=True)
def _accumulate(changes: Ints, out: Ints) -> None:
    for fold in range(out.shape[1]):
        total = 0
        for k in range(len(out)):
            total += changes[k, fold]
            out[k, fold] = total
