"""Scores a subset's vote at every k without building its output.

A token's tag depends only on its *pattern*: which tagger gives which tag. For one subset, a
pattern has a leading tag and a number of votes, and holds that tag for every k up to them. So:

- a token opens an entity for a range of k, which its pattern and the one before it decide;
- a gold span is found exactly for a range of k, which its own patterns and its two neighbours do.

Patterns, pairs and gold spans mostly repeat. Each distinct one is looked at once, with a weight.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ensemble.combiners.predictions import Predictions
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints, bounds_of, factorise, ints
from ensemble.core.schemes import Scheme, TagSet
from ensemble.search import kernels
from ensemble.search.counts import SubsetCounts

_ALL_OUTSIDE = 0
"""The number of the pattern in which every tagger says O. It also stands at a sentence's edges."""
_SUBSETS_AT_ONCE = 256


class FastVote:
    def __init__(
        self, predictions: Predictions, gold: Annotation, folds: Ints, scheme: Scheme
    ) -> None:
        self._taggers, self._folds = len(predictions), len(folds) - 1
        codes = kernels.packed_tags(TagSet(scheme, predictions.types))[predictions.codes(scheme)]
        claimed = np.flatnonzero(codes.any(axis=0))
        patterns, ids = factorise(
            [(0,) * len(predictions), *map(tuple, codes[:, claimed].T.tolist())]
        )
        pattern = np.full(len(predictions.corpus), _ALL_OUTSIDE)
        pattern[claimed] = ids[1:]
        self._patterns = np.array(patterns, dtype=codes.dtype)
        self._pattern_weights = np.bincount(pattern, minlength=len(patterns))

        opens = predictions.corpus.opens_sentence
        before = np.where(opens, _ALL_OUTSIDE, np.roll(pattern, 1))
        after = np.where(np.roll(opens, -1), _ALL_OUTSIDE, np.roll(pattern, -1))
        fold = np.repeat(np.arange(self._folds), np.diff(folds))
        pairs = Counter(map(tuple, np.column_stack([before, pattern, fold])[claimed].tolist()))
        self._pairs = _table([(*pair, weight) for pair, weight in pairs.items()], 4)
        self._spans = _distinct_spans(gold, before, pattern, after, fold)

    def __call__(self, subsets: Ints) -> SubsetCounts:
        blocks = np.array_split(subsets, -(-len(subsets) // _SUBSETS_AT_ONCE))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return SubsetCounts.join(list(pool.map(self._count, blocks)))

    def _count(self, subsets: Ints) -> SubsetCounts:
        present = ((subsets >> np.arange(self._taggers)[:, None]) & 1).astype(np.int16)
        leaders, votes, by_top_votes = kernels.elect(self._patterns, self._pattern_weights, present)
        shape = (self._folds, self._taggers + 1, len(subsets))
        correct, predicted = np.zeros((2, *shape), dtype=np.int32)
        kernels.count_correct(leaders, votes, *self._spans, correct)
        kernels.count_predicted(leaders, votes, self._pairs, predicted)

        def by_k(changes: Ints) -> Ints:
            return changes.cumsum(axis=-2, dtype=np.int32)[..., :-1, :].T

        no_agreements = by_k(by_top_votes)
        disagreements = no_agreements[np.arange(len(subsets)), present.sum(axis=0) - 1]
        return SubsetCounts(by_k(correct), by_k(predicted), no_agreements, disagreements)


def _distinct_spans(
    gold: Annotation, before: Ints, pattern: Ints, after: Ints, fold: Ints
) -> tuple[Ints, Ints]:
    spans: Counter[tuple[tuple[int, ...], int, int]] = Counter()
    places = (gold.starts, gold.ends, before[gold.starts], after[gold.ends - 1])
    rows = np.column_stack([*places, gold.type_ids, fold[gold.starts]]).tolist()
    for start, end, opening, closing, type_id, in_fold in rows:
        own = pattern[start:end].tolist()
        if _ALL_OUTSIDE not in own:
            # A third equal pattern in a row tells nothing that the second did not.
            own = [p for i, p in enumerate(own) if i < 2 or not p == own[i - 1] == own[i - 2]]
            spans[(opening, *own, closing), type_id, in_fold] += 1
    bounds = bounds_of(len(patterns) for patterns, _, _ in spans).tolist()
    table = [
        (*bounds[i : i + 2], *span[1:], weight) for i, (span, weight) in enumerate(spans.items())
    ]
    return _table(table, 5), ints(p for patterns, _, _ in spans for p in patterns)


def _table(rows: list[tuple[int, ...]], width: int) -> Ints:
    return np.array(rows, dtype=np.int64).reshape(-1, width)
