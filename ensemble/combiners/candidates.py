"""The distinct spans that any tagger predicts, from which a span-level method chooses."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import overlapping_pairs, resolve_overlaps
from ensemble.core.predictions import Predictions
from ensemble.scoring.scores import spans_in

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class CandidateSpans:
    """Spans sorted by start, with who gave each and who was there to.

    `votes` and `present` are tables of spans by taggers, built on demand. All else is sparse.
    """

    predictions: Predictions
    starts: Ints
    ends: Ints
    type_ids: Ints
    given: tuple[Ints, ...]
    """For each tagger, the candidate that each of its spans is."""
    precedence: Ints
    """Breaks ties, lowest first: by the earliest tagger to give it, and that tagger's own order."""

    @classmethod
    def of(cls, predictions: Predictions, extra: Ints | None = None) -> Self:
        """Pools the taggers' spans, and any `extra` rows of starts, ends and type ids."""
        members = predictions.members.values()
        listed = [np.stack([m.starts, m.ends, m.type_ids]) for m in members]
        spans = np.hstack(listed if extra is None else [*listed, extra])
        order = np.lexsort(spans[::-1])
        is_new = np.diff(spans[:, order], prepend=-1).any(axis=0)
        numbers = np.empty_like(order)
        numbers[order] = np.cumsum(is_new) - 1
        given = np.split(numbers, np.cumsum([len(member) for member in members]))[:-1]
        starts, ends, type_ids = spans[:, order[is_new]]
        return cls(predictions, starts, ends, type_ids, tuple(given), order[is_new])

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def spans(self) -> tuple[Ints, Ints, Ints]:
        return self.starts, self.ends, self.type_ids

    @cached_property
    def votes(self) -> Bools:
        """`votes[span, tagger]`: whether it predicted exactly that span."""
        votes = np.zeros((len(self), len(self.predictions)), dtype=bool)
        for tagger, own in enumerate(self.given):
            votes[own, tagger] = True
        return votes

    @cached_property
    def present(self) -> Bools:
        """`present[span, tagger]`: whether it saw all of that span. If not, it abstains."""
        return self.predictions.present(self.starts, self.ends)

    @cached_property
    def vote_counts(self) -> Ints:
        return np.bincount(np.concatenate(self.given), minlength=len(self))

    @cached_property
    def present_counts(self) -> Ints:
        return self.predictions.present_counts(self.starts, self.ends)

    @cached_property
    def vote_shares(self) -> Floats:
        """The share of the taggers present who predicted each span."""
        return self.vote_counts / np.maximum(self.present_counts, 1)

    @property
    def unanimous(self) -> Bools:
        """Whether all the taggers present predicted each span."""
        return np.asarray(self.vote_shares == 1)

    @cached_property
    def rivals(self) -> tuple[Ints, Ints]:
        """The indices `i < j` of each two candidates that `predictions.overlaps` keeps apart.

        By default, two that overlap are rivals unless some tagger gave both. `nested` and `any`
        also let two stand together that differ in both type and edges, as an organisation and a
        place within it do. Two that share either are readings of one entity, and stay rivals.
        """
        policy = self.predictions.overlaps
        one, other = overlapping_pairs(self.starts, self.ends)
        if policy == "flat":
            return one, other
        together = []
        for member, own in zip(self.predictions.members.values(), self.given, strict=True):
            low, high = np.sort(own[np.stack(overlapping_pairs(member.starts, member.ends))], 0)
            together.append(low * len(self) + high)
        clashes = ~np.isin(one * len(self) + other, np.concatenate(together))
        same_start = self.starts[one] == self.starts[other]
        if policy is not None:
            same_edges = same_start & (self.ends[one] == self.ends[other])
            clashes &= same_edges | (self.type_ids[one] == self.type_ids[other])
        if policy == "nested":
            clashes |= ~same_start & (self.ends[other] > self.ends[one])
        return one[clashes], other[clashes]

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

        Of two `rivals` the higher score wins, and then the earlier tagger's.
        """
        listed = np.flatnonzero(wanted | (self.predictions.task == "tokens"))
        ranking = listed[np.lexsort((self.precedence[listed], -scores[listed]))]
        kept = np.flatnonzero(self._unbeaten(ranking))
        kept = kept[np.lexsort((self.precedence[kept], -self.ends[kept], self.starts[kept]))]
        return Annotation(
            self.predictions.corpus,
            self.starts[kept],
            self.ends[kept],
            self.type_ids[kept],
            self.predictions.types,
            scores=scores[kept],
            task=self.predictions.task,
        )

    def _unbeaten(self, ranking: Ints) -> Bools:
        """Keeps each ranked candidate in turn, unless a rival is already kept."""
        if self.predictions.gives_flat:
            return resolve_overlaps(self.starts, self.ends, ranking)
        kept = np.zeros(len(self), dtype=bool)
        kept[ranking] = True
        pairs = np.column_stack(self.rivals)
        rivals_of = defaultdict(list)
        for one, other in pairs[kept[pairs].all(axis=1)].tolist():
            rivals_of[one].append(other)
            rivals_of[other].append(one)
        for span in ranking.tolist():
            if span in rivals_of and kept[span]:
                kept[rivals_of[span]] = False
        return kept
