"""A vote on whole spans."""

from dataclasses import dataclass

from ensemble.combiners.base import Counting
from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions


@dataclass(frozen=True)
class SpanVote(Counting):
    """A span that at least `k` taggers give exactly is kept."""

    method = "span"
    reads_overlaps = True

    def undecided(self, so_far: Predictions) -> Bools:
        candidates = CandidateSpans.of(so_far)
        remaining = len(self.taggers) - len(so_far)
        return candidates.undecided(candidates.votes.sum(axis=1), remaining, self.k)

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(predictions)
        votes = candidates.votes.sum(axis=1)
        return candidates.resolve_overlaps(votes / len(predictions), votes >= self.k)
