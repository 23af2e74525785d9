"""A weighted vote on spans, whose weights are learned from the predictions alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.unsupervised.trust import (
    Ballots,
    Trust,
    estimate_likeness,
    estimate_trust,
    usual_belief,
)
from ensemble.combiners.methods.vote import Vote
from ensemble.common.arrays import Bools, Floats
from ensemble.common.results import Table
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.scoring.metrics import metric_named
from ensemble.scoring.scores import f1_of, spans_in

_LEAST_THRESHOLD = 0.4
"""Where taggers agree little, a share overstates a span's chance."""
_MOST_CANDIDATES = 50_000
"""How many are read at a time, and how many are enough to learn from."""
_LIKENESS_OF_COPIES = 0.5
_TOKENS_TO_ADVISE_BY, _FEWEST_TO_ADVISE_BY, _AGREEMENT_TO_ADVISE_BELOW = 50_000, 100, 0.9


@dataclass(frozen=True)
class Member:
    """What was learned of one tagger."""

    votes: dict[str, float]
    """The weight of its spans of each type. A typical one is 1."""
    silences: dict[str, float]
    """The weight, against a span of each type, of its giving nothing there."""
    relevance: dict[str, float]
    """How far its silence bears on each tagger's spans: little, if they mark different places."""
    alone: dict[str, float]
    """The chance that its span of each type is real, where no other tagger marks any."""
    usual_belief: float = 1.0
    """Its mean score, or probability, for its own spans."""
    quality: dict[str, float] = field(default_factory=dict)
    """Its precision, recall and F1 against the ensemble. These are only shown."""
    copy_of: str | None = None
    """An earlier tagger that errs as it does. Their weights are already shared out."""


@dataclass(frozen=True)
class Unsupervised(Learned):
    """Keeps a span if the taggers that give it hold a share `threshold` of the weight.

    It needs no gold. The module `trust` tells how the weights are learned.

    >>> import ensemble
    >>> chemicals, diseases = [["B-CHEM", "O", "O"]], [["O", "O", "B-DIS"]]
    >>> ensemble.project([chemicals, diseases], method="unsupervised").tags()
    [['B-CHEM', 'O', 'B-DIS']]
    """

    method = "unsupervised"
    needs_gold = False
    explanation = (
        "Each tagger's quality, judged by the ensemble and so flattering; "
        "then the weight of its vote for each type:"
    )
    members: dict[str, Member]
    threshold: float

    def __post_init__(self) -> None:
        named = [set(self.members), *(set(member.relevance) for member in self.members.values())]
        if any(names != set(self.taggers) for names in named):
            raise ValueError("each tagger needs its weights")

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        candidates = CandidateSpans.of(predictions)
        usual = np.array(list(map(usual_belief, predictions.members.values()))).round(4)
        sample = slice(None, None, len(candidates) // _MOST_CANDIDATES + 1)
        ballots = Ballots.of(candidates, sample, usual)
        likeness = estimate_likeness(ballots.gave)
        trust = estimate_trust(predictions, ballots, likeness)

        def named(names: tuple[str, ...], weights: Floats) -> dict[str, float]:
            return dict(zip(names, weights.round(8).tolist(), strict=True))

        members = {}
        for column, name in enumerate(predictions.names):
            copied = np.flatnonzero(likeness[column, :column] >= _LIKENESS_OF_COPIES)
            members[name] = Member(
                named(predictions.types, trust.votes[:, column]),
                named(predictions.types, trust.silences[:, column]),
                named(predictions.names, trust.relevance[:, column]),
                named(predictions.types, trust.alone[:, column]),
                float(usual[column]),
                copy_of=predictions.names[copied[0]] if len(copied) else None,
            )
        combined = cls(predictions.names, members, 0)._choose(candidates)
        assert combined.scores is not None
        threshold = _threshold(combined.scores, metric_named(metric).beta)
        if predictions.task == "entities":
            combined = combined.select(combined.scores >= threshold)
        for name, own in predictions.members.items():
            members[name] = replace(members[name], quality=_quality(own, combined))
        return cls(predictions.names, members, threshold)

    def explain(self) -> dict[str, dict[str, float]]:
        """Returns each tagger's estimated quality, and the weight of its vote for each type."""
        return {
            name: member.quality
            | {
                kind: vote * (member.silences.get(kind, 0) > 0)
                for kind, vote in member.votes.items()
            }
            for name, member in self.members.items()
        }

    def blocks(self) -> Iterator[Table | str]:
        yield from super().blocks()
        for name, member in self.members.items():
            if member.copy_of:
                yield f"{name} errs as {member.copy_of} does, so they share a vote."

    def _combine(self, predictions: Predictions) -> Annotation:
        return self._choose(CandidateSpans.of(predictions))

    def _choose(self, candidates: CandidateSpans) -> Annotation:
        members, types = [self.members[name] for name in self.taggers], candidates.predictions.types
        trust = Trust(
            _table([member.votes for member in members], types),
            _table([member.silences for member in members], types),
            _table([member.relevance for member in members], self.taggers),
            _table([member.alone for member in members], types),
        )
        usual = np.array([member.usual_belief for member in members])
        shares = np.empty(len(candidates))
        for first in range(0, len(candidates), _MOST_CANDIDATES):
            rows = slice(first, first + _MOST_CANDIDATES)
            shares[rows] = Ballots.of(candidates, rows, usual).shares(trust)
        return candidates.resolve_overlaps(
            shares, (shares >= self.threshold) | candidates.unanimous
        )


def advise(predictions: Predictions) -> str | None:
    """Returns a line for whoever votes on taggers that a majority serves badly, or else None.

    That is where, on the start of the text, learning whom to trust changes much of the result.
    """
    start = np.arange(min(len(predictions.corpus), _TOKENS_TO_ADVISE_BY))
    sample = Predictions({name: own.take(start) for name, own in predictions.members.items()})
    if max(map(len, sample.members.values())) < _FEWEST_TO_ADVISE_BY:
        return None
    voted = Vote(sample.names, majority(len(sample))).combine(sample)
    if (
        _quality(voted, Unsupervised.fit(sample).combine(sample))["f1"]
        >= _AGREEMENT_TO_ADVISE_BELOW
    ):
        return None
    return "These taggers are unequal or specialised: `method` unsupervised should beat a majority."


def _threshold(shares: Floats, beta: float) -> float:
    """Returns the share from which a span raises the score: for F1, half the expected F1."""
    kept = shares[shares >= _LEAST_THRESHOLD]
    expected = f1_of(kept.sum(), len(kept), shares.sum())
    return round(max(float(expected), 2 * _LEAST_THRESHOLD) / (1 + beta**2), 4)


def _table(weights: list[dict[str, float]], keys: tuple[str, ...]) -> Floats:
    """Returns a row for each key. One that was never seen gets each tagger's mean weight."""
    means = [fmean(own.values()) if own else 1.0 for own in weights]
    rows = [own.get(key, mean) for key in keys for own, mean in zip(weights, means, strict=True)]
    return np.reshape(rows, (len(keys), len(weights)))


def _quality(spans: Annotation, reference: Annotation) -> dict[str, float]:
    shared = int(spans_in(spans.starts, spans.ends, spans.type_ids, reference).sum())
    return {
        "precision": round(shared / max(len(spans), 1), 4),
        "recall": round(shared / max(len(reference), 1), 4),
        "f1": round(float(f1_of(shared, len(spans), len(reference))), 4),
    }
