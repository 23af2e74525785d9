"""The distinct spans that any tagger predicts, from which a span-level method chooses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.predictions import Predictions
from ensemble.scoring.scores import spans_in

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class CandidateSpans:
    predictions: Predictions
    starts: Ints
    ends: Ints
    type_ids: Ints
    votes: Bools
    """`votes[span, tagger]`: whether it predicted exactly that span. Spans are sorted by start."""

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        members = predictions.members.values()
        spans = np.concatenate([[m.starts, m.ends, m.type_ids] for m in members], axis=1)
        taggers = np.repeat(np.arange(len(predictions)), [len(member) for member in members])
        order = np.lexsort(spans[::-1])
        spans, taggers = spans[:, order], taggers[order]
        is_new = np.diff(spans, prepend=-1).any(axis=0)
        votes = np.zeros((is_new.sum(), len(predictions)), dtype=bool)
        votes[np.cumsum(is_new) - 1, taggers] = True
        starts, ends, type_ids = spans[:, is_new]
        return cls(predictions, starts, ends, type_ids, votes)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def spans(self) -> tuple[Ints, Ints, Ints]:
        return self.starts, self.ends, self.type_ids

    @property
    def unanimous(self) -> Bools:
        return np.asarray(self.votes.all(axis=1))

    def found_in(self, annotation: Annotation) -> Bools:
        return spans_in(*self.spans, annotation)

    def undecided(self, votes: Floats, remaining: float, threshold: float) -> Bools:
        """Marks the tokens whose result could change if a candidate got `remaining` more votes."""
        size, remaining = len(self.predictions.corpus), remaining + _TOLERANCE
        if self.predictions.task == "tokens":  # The best label wins, whatever the threshold.
            return ~self._leads_by(votes, remaining)
        if remaining >= threshold:  # Enough for a span that nobody has predicted yet.
            return np.ones(size, dtype=bool)

        def covering(chosen: Bools) -> Ints:
            return np.bincount(ranges(self.starts[chosen], self.ends[chosen]), minlength=size)

        possible = votes + remaining >= threshold
        return (covering(possible) > 1) | (covering(possible & (votes < threshold)) > 0)

    def _leads_by(self, votes: Floats, margin: float) -> Bools:
        """Returns the tokens whose best label has over `margin` more votes than any other."""
        best = np.zeros(len(self.predictions.corpus))
        np.maximum.at(best, self.starts, votes)
        close = self.starts[votes + margin >= best[self.starts]]
        return (best > margin) & (np.bincount(close, minlength=len(best)) == 1)

    def resolve_overlaps(self, scores: Floats, wanted: Bools) -> Annotation:
        """Returns the wanted spans, or under the task `tokens` the best label of every token.

        Of two spans that overlap the higher score wins, and then the earlier tagger's.
        """
        listed = np.flatnonzero(wanted | (self.predictions.task == "tokens"))
        ranking = listed[np.lexsort((self.votes[listed].argmax(axis=1), -scores[listed]))]
        kept = resolve_overlaps(self.starts, self.ends, ranking)
        return Annotation(
            self.predictions.corpus,
            self.starts[kept],
            self.ends[kept],
            self.type_ids[kept],
            self.predictions.types,
            scores=scores[kept],
            task=self.predictions.task,
        )
