"""What each tagger adds, how they differ, and how much there is to gain."""

from dataclasses import dataclass

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.predictions import Predictions
from ensemble.combiners.vote import Vote
from ensemble.core.annotation import Annotation
from ensemble.scoring.scores import Counts, score


@dataclass(frozen=True)
class Contribution:
    f1: float
    f1_without: float | None
    """Of the vote of all the others, at its best k."""
    only_finder: int
    """Gold entities that no other tagger found."""
    disagreements: dict[str, int]
    """With each tagger, in tokens."""


@dataclass(frozen=True)
class Diversity:
    contributions: dict[str, Contribution]
    f1_of_all: float
    """Of the vote of all, at its best k."""
    oracle_f1: float
    """Of keeping just the gold entities that some tagger found."""


def measure_diversity(predictions: Predictions, gold: Annotation) -> Diversity:
    def best_vote(names: tuple[str, ...]) -> float:
        votes = (Vote(names, k).combine(predictions) for k in range(1, len(names) + 1))
        return max(score(vote, gold).f1 for vote in votes)

    candidates = CandidateSpans.of(predictions)
    finders = candidates.votes[candidates.found_in(gold)]
    alone = finders[finders.sum(axis=1) == 1].sum(axis=0).tolist()
    codes = predictions.codes()
    taggers = {}
    for row, name in enumerate(predictions.names):
        others = tuple(other for other in predictions.names if other != name)
        differing = (codes != codes[row]).sum(axis=1).tolist()
        taggers[name] = Contribution(
            score(predictions.members[name], gold).f1,
            best_vote(others) if others else None,
            alone[row],
            dict(zip(predictions.names, differing, strict=True)),
        )
    oracle = Counts(len(finders), len(finders), len(gold))
    return Diversity(taggers, best_vote(predictions.names), oracle.f1)
