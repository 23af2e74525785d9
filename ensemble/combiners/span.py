"""A vote on whole spans."""

from dataclasses import dataclass

from ensemble.combiners.candidates import Proposals
from ensemble.combiners.combiner import Counting
from ensemble.combiners.predictions import Panel
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools


@dataclass(frozen=True)
class SpanVote(Counting):
    """A span that at least `k` taggers give exactly is kept."""

    method = "span"

    def undecided(self, so_far: Panel) -> Bools:
        proposals = Proposals.of(so_far)
        to_come = len(self.taggers) - len(so_far)
        return proposals.undecided(proposals.given.sum(axis=1), to_come, self.k)

    def _combine(self, panel: Panel) -> Annotation:
        proposals = Proposals.of(panel)
        votes = proposals.given.sum(axis=1)
        return proposals.choose(votes / len(panel), votes >= self.k)
