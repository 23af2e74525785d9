"""Counts the correct and the predicted spans of combinations, by building each one's output.

A batch of subsets of the taggers is a boolean matrix, shaped (subsets, taggers). Among the
values of k, `MAJORITY_K` stands for a majority of the subset's taggers who are present.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from ensemble.combiners.base import Combiner, has_k, make_combiner
from ensemble.combiners.methods.soft import MIN_PROBABILITY
from ensemble.common.arrays import Bools, Ints, ints
from ensemble.common.errors import require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.scoring.folds import Parts, folds
from ensemble.scoring.metrics import Metric
from ensemble.scoring.scores import spans_in

MAJORITY_K = 0


@dataclass(frozen=True, eq=False)
class CountGrid:
    """The cells in which spans are counted: by fold and, for a macro average, by type."""

    gold: Annotation
    metric: Metric

    @cached_property
    def folds(self) -> Parts:
        return folds(self.gold)

    @cached_property
    def _groups(self) -> Ints:
        return self.metric.groups(len(self.gold.types))

    @property
    def shape(self) -> tuple[int, int]:
        return self.folds.size, int(self._groups.max()) + 1

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def of(self, starts: Ints, type_ids: Ints) -> Ints:
        """Returns the number of each span's cell."""
        return self.folds.of(starts) * self.shape[1] + self._groups[type_ids]

    def histogram(self, starts: Ints, type_ids: Ints) -> Ints:
        return np.bincount(self.of(starts, type_ids), minlength=self.size).reshape(self.shape)

    @cached_property
    def gold_counts(self) -> Ints:
        return self.histogram(self.gold.starts, self.gold.type_ids)

    def count(self, predicted: Annotation) -> Ints:
        """Returns the correct and the predicted spans in each cell."""
        starts, type_ids = predicted.starts, predicted.type_ids
        hits = spans_in(starts, predicted.ends, type_ids, self.gold)
        return np.stack(
            [self.histogram(starts[hits], type_ids[hits]), self.histogram(starts, type_ids)]
        )


def every_k(size: int, predictions: Predictions) -> Ints:
    """Returns the values of k to try for this many taggers.

    Where nobody abstains, a majority replaces the number that it equals, since it also suits new
    text on which somebody does.
    """
    ks = np.arange(1, size + 1)
    if size == 1:
        return ks
    if predictions.is_partial:
        return np.append(MAJORITY_K, ks)
    return np.where(ks == majority(size), MAJORITY_K, ks)


class Budget(NamedTuple):
    """How much of a search a scorer can afford."""

    max_subsets: int
    """With more subsets than this, beam search replaces exhaustive search."""
    batch_size: int
    beam_subsets: int
    """About how many subsets a beam may try."""
    patience: int
    """After how many sizes with no gain a beam stops growing."""


@dataclass(eq=False)
class Scorer:
    """The reference scorer, which works for any `Rule`: it runs each combiner, and counts."""

    budget: ClassVar[Budget] = Budget(max_subsets=2**8, batch_size=4, beam_subsets=2**8, patience=3)
    predictions: Predictions
    grid: CountGrid
    method: str
    vote_scheme: str = "BIO"

    def __post_init__(self) -> None:
        """Prepares what all subsets share."""

    @classmethod
    def handles(cls, predictions: Predictions) -> bool:
        """Whether its shortcuts hold for these predictions. If not, the reference scorer counts."""
        return True

    @property
    def gold(self) -> Annotation:
        return self.grid.gold

    def combiner(self, subset: Bools, k: int) -> Combiner:
        names = tuple(itertools.compress(self.predictions.names, subset))
        fixed_k = k if has_k(self.method) and k != MAJORITY_K else None
        combiner = make_combiner(self.method, names, fixed_k, self.vote_scheme)
        return replace(combiner, overlaps=self.predictions.overlaps)

    def count(self, subsets: Bools, ks: Ints) -> Ints:
        """Returns the correct and the predicted counts, each by fold, subset, k and type."""
        counts = [[self._count(self.combiner(s, k)) for k in ks.tolist()] for s in subsets]
        return np.array(counts).transpose(2, 3, 0, 1, 4)

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        """Returns the no-agreements and the disagreements of each subset at its own k."""
        combiners = map(self.combiner, subsets, ks.tolist())
        return np.transpose([combiner.agreement(self.predictions) for combiner in combiners])

    def _count(self, combiner: Combiner) -> Ints:
        return self.grid.count(combiner.combine(self.predictions))


class FastSoft(Scorer):
    """Averages and decodes only the tokens that some subset might not tag O."""

    def __post_init__(self) -> None:
        self._positions = np.flatnonzero(~self._always_outside())
        self._rest = self.predictions.take(self._positions)

    @classmethod
    def handles(cls, predictions: Predictions) -> bool:
        return predictions.is_flat and predictions.covers_whole_sentences

    def _count(self, combiner: Combiner) -> Ints:
        if not len(self._positions):
            return super()._count(combiner)
        combined = replace(combiner.combine(self._rest), probabilities=None)
        return self.grid.count(combined.placed_in(self.gold.corpus, self._positions))

    def _always_outside(self) -> Bools:
        """Marks the tokens that every subset must decode as O.

        There, P(O) / P(any other tag) exceeds the next token's P(I) / P(B), which is all that a
        span could gain. A ratio of means lies between the taggers' own ratios, so theirs bound it.
        """
        gain, loss = np.full(len(self.gold.corpus), np.inf), np.ones(len(self.gold.corpus))
        for member in self.predictions.members.values():
            if member.probabilities is not None:
                tags = member.probabilities + MIN_PROBABILITY
                gain = np.minimum(gain, tags[:, 0] / tags[:, 1:].max(axis=1))
                loss = np.maximum(loss, (tags[:, 2::2] / tags[:, 1::2]).max(axis=1))
        return np.asarray(~self.predictions.codes().any(axis=0) & (gain > 1.01 * np.roll(loss, -1)))


class SeqevalScorer(Scorer):
    """Has seqeval find the entities in each output's tags."""

    def __post_init__(self) -> None:
        require_extra("seqeval", "`scorer` seqeval", "seqeval")

    def _count(self, combiner: Combiner) -> Ints:
        found, wanted = map(self._entities, (combiner.combine(self.predictions), self.gold))
        return np.stack(
            [
                self.grid.histogram(ints(e[1] for e in entities), ints(int(e[0]) for e in entities))
                for entities in (found & wanted, found)
            ]
        )

    @staticmethod
    def _entities(annotation: Annotation) -> set[tuple[str, int, int]]:
        from seqeval.metrics.sequence_labeling import get_entities

        numbered = replace(annotation, types=tuple(map(str, range(len(annotation.types)))))
        # Our BIO opens every span with B, so the sentences can be handed over as one.
        return {entity for own in numbered.levels() for entity in get_entities(own.token_tags())}
