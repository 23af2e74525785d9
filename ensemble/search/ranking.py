"""Ranks subsets of the taggers on all folds, and again with each fold held out.

Each of those rankings is a *view*. View 0 sees every fold, and view `f + 1` all but fold `f`.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensemble.combiners.base import has_k
from ensemble.common import progress
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.search.scorers import MAJORITY_K, Budget, Scorer, every_k

_MAX_BEAM_WIDTH = 64


class ScoredSubsets(NamedTuple):
    """Scored pairs of a subset and a k, a row each."""

    subsets: Bools
    ks: Ints
    scores: Floats
    """A column for each view: minus infinity where that view's beam did not lead here."""
    counts: Ints
    """Correct and predicted, each by fold and type."""

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.subsets.sum(axis=1))

    def take(self, rows: Ints | Bools) -> "ScoredSubsets":
        return ScoredSubsets._make(column[rows] for column in self)

    @staticmethod
    def join(parts: Sequence["ScoredSubsets"]) -> "ScoredSubsets":
        return ScoredSubsets._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(eq=False)
class Ranker:
    """Searches the subsets of the taggers: exhaustively if the budget allows, or else by beam."""

    scorer: Scorer
    budget: Budget
    size: int | None
    k: int | None
    keep: int
    """How many of each size's best must be kept for each view."""
    evaluated: int = 0
    """The pairs of a subset and a k that view 0 has ranked."""

    @property
    def taggers(self) -> int:
        return len(self.scorer.predictions)

    @property
    def subset_count(self) -> int:
        return sum(math.comb(self.taggers, size) for size in self._sizes)

    @property
    def is_exhaustive(self) -> bool:
        return self.subset_count <= self.budget.max_subsets

    def shortlist(self) -> ScoredSubsets:
        """Scores the subsets, and returns those that some view ranks high among their size."""
        return ScoredSubsets.join(list(self._all_subsets() if self.is_exhaustive else self._beam()))

    def best(self, entries: ScoredSubsets, view: int, count: int) -> ScoredSubsets:
        """Ranks by score, then fewer taggers, then fewer no-agreements, then earlier taggers."""
        entries = entries.take(np.isfinite(entries.scores[:, view]))
        scores, sizes = entries.scores[:, view], entries.sizes
        last = np.lexsort((sizes, -scores))[:count][-1]
        ties = (scores == scores[last]) & (sizes <= sizes[last])
        entries = entries.take((scores > scores[last]) | ties)
        if len(entries.ks) == 1:
            return entries
        no_agreements = self.scorer.agreement(entries.subsets, entries.ks)[0]
        ks = np.where(entries.ks == MAJORITY_K, entries.sizes // 2 + 0.5, entries.ks)
        keys = ks, *entries.subsets.T, no_agreements, entries.sizes
        return entries.take(np.lexsort((*keys, -entries.scores[:, view]))[:count])

    @property
    def _sizes(self) -> range:
        return range(self.size or self.k or 1, (self.size or self.taggers) + 1)

    def _ks(self, size: int) -> Ints:
        if self.k:
            return np.array([min(self.k, size)])  # Beam search also visits smaller sizes.
        if has_k(self.scorer.method) and self.scorer.predictions.task != "tokens":
            return every_k(size, self.scorer.predictions)
        return np.array([MAJORITY_K])

    def _all_subsets(self) -> Iterator[ScoredSubsets]:
        done, total = 0, self.subset_count
        batch_size = max(
            self.budget.batch_size // self.scorer.grid.shape[1], min(self.budget.batch_size, 256)
        )
        for size in self._sizes:
            members = itertools.chain.from_iterable(
                itertools.combinations(range(self.taggers), size)
            )
            while len(block := np.fromiter(itertools.islice(members, batch_size * size), int)):
                progress.report(self.scorer.method, done, total)
                subsets = np.zeros((len(block) // size, self.taggers), dtype=bool)
                np.put_along_axis(subsets, block.reshape(-1, size), True, axis=1)
                yield self._top_scoring(subsets, *self._score(subsets))
                done += len(subsets)
        progress.report(self.scorer.method, total, total)

    def _beam(self) -> Iterator[ScoredSubsets]:
        """Each view grows its own beam, so that a held-out fold never guides its search."""
        views, sizes = self.scorer.grid.folds.size + 1, self._sizes
        width = int(np.clip(2 * self.budget.beam_subsets // self.taggers**2, 1, _MAX_BEAM_WIDTH))
        beams, best = [np.zeros((1, self.taggers), dtype=bool)] * views, np.full(views, -np.inf)
        since_gain = np.zeros(views, dtype=int)
        for size in progress.tracked(self.scorer.method, range(1, sizes.stop)):
            if size == self.taggers:  # All together are worth a try, even after a beam stops.
                beams = [~np.eye(1, self.taggers, dtype=bool)] * views
            grown = [self._extensions(beam) for beam in beams]
            if not any(map(len, grown)):
                continue
            subsets, rows = np.unique(np.concatenate(grown), axis=0, return_inverse=True)
            reached = np.zeros((views, len(subsets)), dtype=bool)
            reached[np.repeat(np.arange(views), list(map(len, grown))), rows.ravel()] = True
            subsets, reached = subsets[::-1], reached[:, ::-1]  # Earlier taggers win ties.
            scores, counts = self._score(subsets)
            scores[~reached] = -np.inf
            at_best_k = scores.max(axis=2)
            if size in sizes:
                yield self._top_scoring(subsets, scores, counts)
                since_gain = np.where(at_best_k.max(axis=1) > best, 0, since_gain + 1)
                best = np.maximum(best, at_best_k.max(axis=1))
            growing = since_gain < self.budget.patience
            widths = np.minimum(reached.sum(axis=1), width) * growing
            ranked = np.argsort(-at_best_k, axis=1, kind="stable")
            beams = [subsets[order[:n]] for order, n in zip(ranked, widths, strict=True)]

    def _extensions(self, beam: Bools) -> Bools:
        return np.asarray(beam[:, None] | np.eye(self.taggers, dtype=bool))[~beam]

    def _score(self, subsets: Bools) -> tuple[Floats, Ints]:
        """Returns scores by view, subset and k, and the scorer's counts. All are of one size."""
        grid = self.scorer.grid
        counts = self.scorer.count(subsets, self._ks(int(subsets[0].sum())))
        correct, predicted, gold = map(_sum_by_view, (*counts, grid.gold_counts[:, None, None]))
        return grid.metric.of(correct, predicted, gold), counts

    def _top_scoring(self, subsets: Bools, scores: Floats, counts: Ints) -> ScoredSubsets:
        self.evaluated += int(np.isfinite(scores[0]).sum())
        flat = scores.reshape(len(scores), -1)
        keep = min(self.keep, flat.shape[1])
        cutoffs = np.maximum(np.partition(flat, -keep)[:, -keep], 0)
        rows, columns = np.nonzero((scores >= cutoffs[:, None, None]).any(axis=0))
        return ScoredSubsets(
            subsets[rows],
            self._ks(int(subsets[0].sum()))[columns],
            scores[:, rows, columns].T,
            counts[:, :, rows, columns].transpose(2, 0, 1, 3),
        )


def _sum_by_view(by_fold: Ints) -> Ints:
    total = by_fold.sum(axis=0, keepdims=True, dtype=by_fold.dtype)
    return np.concatenate([total, total - by_fold])
