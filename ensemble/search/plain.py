"""Scores combinations the obvious way: build each one's output, and count."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ensemble.combiners.predictions import Panel
from ensemble.combiners.registry import by_rule
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints, ints
from ensemble.scoring.scores import count_between, counts_by_part
from ensemble.search.counts import Tally, members


@dataclass(frozen=True)
class PlainScorer:
    panel: Panel
    gold: Annotation
    folds: Ints
    method: str
    vote_scheme: str
    ks_for: Callable[[int], range]
    """The values of k that are wanted of a subset of each size."""
    count: Callable[[Annotation, Annotation, Ints], Ints] = counts_by_part
    _known: dict[int, Tally] = field(default_factory=dict)

    def __call__(self, subsets: Ints) -> Tally:
        for subset in subsets.tolist():
            if subset not in self._known:
                self._known[subset] = self._tally(members(subset, self.panel.names))
        return Tally.join([self._known[subset] for subset in subsets.tolist()])

    def _tally(self, names: tuple[str, ...]) -> Tally:
        tally = Tally.for_one_subset(len(self.panel), len(self.folds) - 1)
        for k in self.ks_for(len(names)):
            combiner = by_rule(
                self.method, names, None if self.method == "soft" else k, self.vote_scheme
            )
            counts = self.count(combiner.combine(self.panel), self.gold, self.folds)
            tally.correct[0, k - 1], tally.predicted[0, k - 1] = counts[:2]
            tally.no_agreements[0, k - 1], tally.disagreements[0] = combiner.agreement(self.panel)
        return tally


def counts_by_seqeval(predicted: Annotation, gold: Annotation, bounds: Ints) -> Ints:
    from seqeval.metrics.sequence_labeling import get_entities

    # Our BIO opens every span with B, so the sentences can be handed over as one.
    found, wanted = (set(get_entities(annotation.token_tags())) for annotation in (predicted, gold))
    starts = (ints(start for _, start, _ in spans) for spans in (found & wanted, found, wanted))
    return count_between(bounds, *map(np.sort, starts))
