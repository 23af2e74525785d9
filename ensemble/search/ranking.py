"""Walks through subsets, and keeps the best combinations as each fold's outsiders see them."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensemble.core import progress
from ensemble.core.arrays import Floats, Ints, ints
from ensemble.scoring.scores import f1_of
from ensemble.search.counts import Scorer, sizes_of


class Entries(NamedTuple):
    """Scored (subset, k) pairs, a row each."""

    subsets: Ints
    sizes: Ints
    ks: Ints
    correct: Ints
    predicted: Ints
    no_agreements: Ints
    disagreements: Ints

    def take(self, rows: Ints) -> "Entries":
        return Entries(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["Entries"]) -> "Entries":
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class View:
    """The folds that one selection may look at."""

    seen: Floats
    """1 or 0 for each fold."""
    gold: int

    def f1(self, entries: Entries) -> Floats:
        return f1_of(entries.correct @ self.seen, entries.predicted @ self.seen, self.gold)

    def best(self, entries: Entries, count: int) -> Entries:
        """By F1, then fewer taggers, then fewer no-agreements, then taggers listed earlier."""
        f1 = self.f1(entries)
        if len(f1) > count:
            contenders = np.flatnonzero(f1 >= np.partition(f1, -count)[-count])
            entries, f1 = entries.take(contenders), f1[contenders]
        order = np.lexsort((entries.ks, entries.subsets, entries.no_agreements, entries.sizes, -f1))
        return entries.take(order[:count])


@dataclass(frozen=True)
class Ranker:
    scorer: Scorer
    taggers: int
    size: int | None
    k: int | None
    ks_for: Callable[[int], range]
    """The values of k to score for each size: at least one, since a beam ranks every size."""
    keep: int
    task: str

    @property
    def subset_count(self) -> int:
        return math.comb(self.taggers, self.size) if self.size else 2**self.taggers - 1

    def exhaustive(self, views: Sequence[View], at_once: int) -> tuple[list[Entries], int]:
        """The best for each view, and the number of (subset, k) pairs scored."""
        if self.size:
            bits = [1 << tagger for tagger in range(self.taggers)]
            subsets = ints(map(sum, itertools.combinations(bits, self.size)))
        else:
            subsets = np.arange(1, self.subset_count + 1)
        leaders: list[list[Entries]] = [[] for _ in views]
        evaluated = 0
        for start in progress.tracked(self.task, range(0, len(subsets), at_once)):
            entries = self._asked_for(self.score(subsets[start : start + at_once]))
            evaluated += len(entries.ks)
            for view, kept in zip(views, leaders, strict=True):
                kept.append(view.best(entries, self.keep))
        joined = map(Entries.join, leaders)
        return [view.best(e, self.keep) for view, e in zip(views, joined, strict=True)], evaluated

    def beam(self, views: Sequence[View], width: int) -> tuple[list[Entries], int]:
        """Each view grows its own beam, so that a held-out fold never guides the search."""
        grown = [self._grow(view, width) for view in progress.tracked(self.task, views)]
        best = [view.best(entries, self.keep) for view, entries in zip(views, grown, strict=True)]
        return best, len(grown[0].ks)

    def score(self, subsets: Ints) -> Entries:
        counts = self.scorer(subsets)
        sizes = sizes_of(subsets, self.taggers)
        wanted = np.zeros((self.taggers + 1, self.taggers), dtype=bool)
        for size in range(1, self.taggers + 1):
            wanted[size, ints(self.ks_for(size)) - 1] = True
        rows, columns = np.nonzero(wanted[sizes])
        return Entries(
            subsets[rows],
            sizes[rows],
            columns + 1,
            counts.correct[rows, columns],
            counts.predicted[rows, columns],
            counts.no_agreements[rows, columns],
            counts.disagreements[rows],
        )

    def _grow(self, view: View, width: int) -> Entries:
        bits = 1 << np.arange(self.taggers)
        subsets, scored = np.zeros(1, dtype=np.int64), []
        for _ in range(self.size or self.taggers):
            subsets = np.setdiff1d(subsets[:, None] | bits, subsets)
            entries = self.score(subsets)
            ranked = view.best(entries, len(entries.ks)).subsets
            subsets = ints(dict.fromkeys(ranked.tolist()))[:width]
            scored.append(self._asked_for(entries))
        return Entries.join(scored)

    def _asked_for(self, entries: Entries) -> Entries:
        if self.size:
            entries = entries.take(np.flatnonzero(entries.sizes == self.size))
        return entries.take(np.flatnonzero(entries.ks == self.k)) if self.k else entries
