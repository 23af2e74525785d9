"""What each tagger says of each candidate span, and the weighted vote that follows.

Each tagger that saw a span weighs for or against it, and the span scores for / (for + against): its
*share*. A tagger that predicts the span weighs for it. One that predicts a rival weighs against it.
One that predicts nothing there (a *silence*) weighs against by a weight of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.methods.unsupervised.ballots import Ballots
from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.core.overlaps import interval_join

FRAGMENT = 0.3
"""Weight against a span of predicting only part of it; any other conflict weighs 1."""


class Trust(NamedTuple):
    """The taggers' weights, with a column for each tagger."""

    votes: Floats
    """The weight of its spans, a row for each type. A typical one is 1."""
    conflicts: Floats
    """A factor on `votes` when it predicts a rival of a span, a row for each type of that span."""
    silences: Floats
    """The weight of its predicting nothing, a row for each type."""
    relevance: Floats
    """A factor on `silences` for the spans of the row's tagger, from 0 to 1."""
    alone: Floats
    """The probability that its isolated span is correct, a row for each type."""


class Shares(NamedTuple):
    """The share of the weight that is for each span."""

    typed: Floats
    untyped: Floats
    """The share that is for its edges, with any type."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The arrays have a value for each ballot."""

    ballots: Ballots
    predicted: Bools
    overlapped: Bools
    """Whether the tagger predicted this span or a rival."""
    has_edges: Bools
    """Whether it predicted this span, or a rival that differs only in type."""
    support: Floats
    """Its confidence in this span, divided by its mean confidence."""
    conflict: Floats
    """The same for a rival that it predicted instead."""
    silence: Floats
    """1 - its confidence in this span where it predicted nothing, and otherwise 0."""
    witness: Floats | float = 1.0
    """What it counts for as a witness of another tagger's span: 1 / its number of copies."""

    @classmethod
    def of(
        cls, candidates: CandidateSpans, means: Sequence[float], copies: Sequence[int] = ()
    ) -> Self:
        """Collects the evidence.

        Args:
            candidates: The spans to vote on.
            means: Each tagger's mean confidence in its own spans.
            copies: For each tagger, how many are the same system. By default, only itself.
        """
        predictions = candidates.predictions
        parts = [_ballots_of(candidates, tagger, mean) for tagger, mean in enumerate(means)]
        taggers = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        spans, *columns = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(spans, kind="stable")
        shape = len(predictions.types), len(predictions)
        ballots = Ballots(spans[order], taggers[order], candidates.type_ids, shape)
        witness = 1 / np.take(copies, ballots.taggers) if max(copies, default=1) > 1 else 1.0
        return replace(cls(ballots, *(column[order] for column in columns)), witness=witness)

    def weights(self, trust: Trust) -> tuple[Floats, Floats]:
        """Returns each ballot's weight for its span, and its weight against."""
        ballots = self.ballots
        votes = ballots.lookup(trust.votes)
        voters = self.predicted * votes
        total = ballots.totals(voters)
        relevance = ballots.weighted_totals(voters, trust.relevance)
        relevance = np.divide(relevance, total, out=np.ones_like(total), where=total > 0)
        silences = self.silence * ballots.lookup(trust.silences) * relevance
        support = self.support * votes
        discount = support * self._unsupported * (1 - ballots.lookup(trust.alone))
        conflicts = self.conflict * votes * ballots.lookup(trust.conflicts)
        return support - discount, discount + conflicts + silences

    def shares(self, trust: Trust) -> Shares:
        """Returns each span's shares, rounded so that the order of the sums cannot break a tie."""
        support, against = self.weights(trust)
        retyped = against * (self.has_edges & ~self.predicted)
        total = np.maximum(self.ballots.by_span(support + against), 1e-12)
        sums = self.ballots.by_span(support), self.ballots.by_span(support + retyped)
        return Shares(*((own / total).round(9) for own in sums))

    @cached_property
    def is_isolated(self) -> Bools:
        """Whether it predicted this span, and no other tagger predicted it or a rival."""
        return self.predicted & (self.ballots.totals(self.overlapped * self.witness).round(9) <= 1)

    @cached_property
    def _unsupported(self) -> Floats:
        """1 for an isolated span, or less if another tagger gave it some probability."""
        disbelief = np.ones(len(self.ballots.span_types))
        own = (self.silence + self.predicted) ** self.witness
        np.multiply.at(disbelief, self.ballots.spans, own)
        return self.is_isolated * disbelief[self.ballots.spans]


def _ballots_of(
    candidates: CandidateSpans, tagger: int, mean: float
) -> tuple[Ints, Bools, Bools, Bools, Floats, Floats, Floats]:
    """Returns the candidates that a tagger saw, and then its part of each array of `Evidence`."""
    member = candidates.predictions.members[candidates.predictions.names[tagger]]
    coverage = member.coverage
    seen = ranges(*np.searchsorted(candidates.starts, [coverage.starts, coverage.ends]))
    seen = seen[coverage.contains(candidates.starts[seen], candidates.ends[seen])]
    starts, ends, type_ids = (column[seen] for column in candidates.spans)
    predicted = member.index_of(starts, ends, type_ids) >= 0
    confidence = span_confidence(member, starts, ends, type_ids)

    rows, own = interval_join(starts, ends, member.starts, member.ends)
    if not candidates.predictions.gives_flat:
        low, high = np.sort([seen[rows], candidates.given[tagger][own]], axis=0)
        one, other = candidates.rivals
        is_rival = np.isin(low * len(candidates) + high, one * len(candidates) + other)
        rows, own = rows[is_rival], own[is_rival]
    is_first = np.diff(rows, prepend=-1) > 0
    rows, own = rows[is_first], own[is_first]
    rival = member.starts[own], member.ends[own], member.type_ids[own]
    is_fragment = (rival[0] >= starts[rows]) & (rival[1] <= ends[rows])
    is_fragment &= rival[2] == type_ids[rows]

    overlapped, has_edges, conflict = predicted.copy(), predicted.copy(), np.zeros(len(seen))
    overlapped[rows] = True
    has_edges[rows] |= (rival[0] == starts[rows]) & (rival[1] == ends[rows])
    conflict[rows] = span_confidence(member, *rival) * np.where(is_fragment, FRAGMENT, 1)
    doubt = ~predicted * (1 - confidence)
    support, conflict, silence = confidence / mean, doubt * conflict / mean, doubt * ~overlapped
    return seen, predicted, overlapped, has_edges, support, conflict, silence
