"""Scores combinations the obvious way: build each one's output, and count."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ensemble.combiners.predictions import Predictions
from ensemble.combiners.registry import has_k, make_combiner
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints, ints
from ensemble.scoring.scores import count_between, counts_by_part
from ensemble.search.counts import SubsetCounts, members


@dataclass(frozen=True)
class PlainScorer:
    predictions: Predictions
    gold: Annotation
    folds: Ints
    method: str
    vote_scheme: str
    ks_for: Callable[[int], range]
    """The values of k that are wanted of a subset of each size."""
    count: Callable[[Annotation, Annotation, Ints], Ints] = counts_by_part
    _known: dict[int, SubsetCounts] = field(default_factory=dict)

    def __call__(self, subsets: Ints) -> SubsetCounts:
        for subset in subsets.tolist():
            if subset not in self._known:
                self._known[subset] = self._count(members(subset, self.predictions.names))
        return SubsetCounts.join([self._known[subset] for subset in subsets.tolist()])

    def _count(self, names: tuple[str, ...]) -> SubsetCounts:
        counts = SubsetCounts.for_one_subset(len(self.predictions), len(self.folds) - 1)
        for k in self.ks_for(len(names)):
            combiner = make_combiner(
                self.method, names, k if has_k(self.method) else None, self.vote_scheme
            )
            by_fold = self.count(combiner.combine(self.predictions), self.gold, self.folds)
            counts.correct[0, k - 1], counts.predicted[0, k - 1] = by_fold[:2]
            counts.no_agreements[0, k - 1], counts.disagreements[0] = combiner.agreement(
                self.predictions
            )
        return counts


def counts_by_seqeval(predicted: Annotation, gold: Annotation, bounds: Ints) -> Ints:
    from seqeval.metrics.sequence_labeling import get_entities

    # Our BIO opens every span with B, so the sentences can be handed over as one.
    found, wanted = (set(get_entities(annotation.token_tags())) for annotation in (predicted, gold))
    starts = (ints(start for _, start, _ in spans) for spans in (found & wanted, found, wanted))
    return count_between(bounds, *map(np.sort, starts))
