"""A vote on whole spans."""

from dataclasses import dataclass

from ensemble.combiners.base import Counting
from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, has_quorum


@dataclass(frozen=True)
class SpanVote(Counting):
    """A span that at least `k` taggers give exactly is kept."""

    method = "span"
    reads_overlaps = True

    def _undecided(self, so_far: Predictions) -> Bools:
        candidates = CandidateSpans.of(so_far)
        remaining = len(self.taggers) - len(so_far)
        return candidates.undecided(candidates.vote_counts.astype(float), remaining, self.quorum)

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(predictions)
        wanted = has_quorum(candidates.vote_counts, candidates.present_counts, self.fixed_k)
        return candidates.resolve_overlaps(candidates.vote_shares, wanted)
