"""A weighted vote on spans, whose weights are learned from the predictions alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.unsupervised.trust import (
    Evidence,
    Trust,
    estimate_similarity,
    estimate_trust,
    mean_confidence,
)
from ensemble.combiners.methods.vote import Vote
from ensemble.common.arrays import Bools, Floats
from ensemble.common.results import Table
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.scoring.metrics import metric_named
from ensemble.scoring.scores import Counts, f1_of, spans_in

_MIN_THRESHOLD = 0.4
"""A floor for F1's threshold: where taggers agree little, a share overstates a probability."""
_BATCH_SIZE = 50_000
"""Candidates are scored in batches of this size, and fitting samples at most this many."""
_COPY_SIMILARITY = 0.5
_ADVICE_TOKENS, _ADVICE_MIN_SPANS, _ADVICE_MAX_F1 = 50_000, 100, 0.9


@dataclass(frozen=True)
class TaggerWeights:
    """The parameters of one tagger, as they are saved. `Trust` holds them all as arrays."""

    votes: dict[str, float]
    """The weight of its spans of each type. A typical one is 1."""
    silences: dict[str, float]
    """For each type, the weight against a span when this tagger predicts nothing there."""
    relevance: dict[str, float]
    """A factor on `silences` for each other tagger's spans: low if the two rarely overlap."""
    alone: dict[str, float]
    """For each type, the probability that its span is correct when no other tagger overlaps it."""
    usual_belief: float = 1.0
    """Its mean confidence in its own spans."""
    quality: dict[str, float] = field(default_factory=dict)
    """Its precision, recall and F1 against the ensemble. These are only shown."""
    copy_of: str | None = None
    """An earlier tagger that makes the same errors. The weights already allow for that."""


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
    members: dict[str, TaggerWeights]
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
        means = np.array(list(map(mean_confidence, predictions.members.values()))).round(4)
        sample = slice(None, None, len(candidates) // _BATCH_SIZE + 1)
        evidence = Evidence.of(candidates, sample, means)
        similarity = estimate_similarity(evidence.predicted)
        trust = estimate_trust(predictions, evidence, similarity)

        def named(names: tuple[str, ...], weights: Floats) -> dict[str, float]:
            return dict(zip(names, weights.round(8).tolist(), strict=True))

        members = {}
        for column, name in enumerate(predictions.names):
            copied = np.flatnonzero(similarity[column, :column] >= _COPY_SIMILARITY)
            members[name] = TaggerWeights(
                named(predictions.types, trust.votes[:, column]),
                named(predictions.types, trust.silences[:, column]),
                named(predictions.names, trust.relevance[:, column]),
                named(predictions.types, trust.alone[:, column]),
                float(means[column]),
                copy_of=predictions.names[copied[0]] if len(copied) else None,
            )
        combined = cls(predictions.names, members, 0)._predict(candidates)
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
        return self._predict(CandidateSpans.of(predictions))

    def _predict(self, candidates: CandidateSpans) -> Annotation:
        members, types = [self.members[name] for name in self.taggers], candidates.predictions.types
        trust = Trust(
            _weight_matrix([member.votes for member in members], types),
            _weight_matrix([member.silences for member in members], types),
            _weight_matrix([member.relevance for member in members], self.taggers),
            _weight_matrix([member.alone for member in members], types),
        )
        means = np.array([member.usual_belief for member in members])
        shares = np.empty(len(candidates))
        for first in range(0, len(candidates), _BATCH_SIZE):
            rows = slice(first, first + _BATCH_SIZE)
            shares[rows] = Evidence.of(candidates, rows, means).shares(trust)
        return candidates.resolve_overlaps(
            shares, (shares >= self.threshold) | candidates.unanimous
        )


def suggest_unsupervised(predictions: Predictions) -> str | None:
    """Returns advice to use `unsupervised`, or None if it would agree with a majority vote.

    The two are compared on the start of the text only.
    """
    start = np.arange(min(len(predictions.corpus), _ADVICE_TOKENS))
    sample = Predictions({name: own.take(start) for name, own in predictions.members.items()})
    if max(map(len, sample.members.values())) < _ADVICE_MIN_SPANS:
        return None
    voted = Vote(sample.names, majority(len(sample))).combine(sample)
    weighted = Unsupervised.fit(sample).combine(sample)
    if _quality(voted, weighted)["f1"] >= _ADVICE_MAX_F1:
        return None
    return "These taggers are unequal or specialised: `method` unsupervised should beat a majority."


def _threshold(shares: Floats, beta: float) -> float:
    """Returns the threshold expected F1 / (1 + beta²), taking the shares as probabilities."""
    kept = shares[shares >= _MIN_THRESHOLD]
    expected = f1_of(kept.sum(), len(kept), shares.sum())
    return round(max(float(expected), 2 * _MIN_THRESHOLD) / (1 + beta**2), 4)


def _weight_matrix(weights: list[dict[str, float]], keys: tuple[str, ...]) -> Floats:
    """Returns a row for each key. One that was never seen gets each tagger's mean weight."""
    means = [fmean(own.values()) if own else 1.0 for own in weights]
    rows = [own.get(key, mean) for key in keys for own, mean in zip(weights, means, strict=True)]
    return np.reshape(rows, (len(keys), len(weights)))


def _quality(spans: Annotation, reference: Annotation) -> dict[str, float]:
    shared = int(spans_in(spans.starts, spans.ends, spans.type_ids, reference).sum())
    counts = Counts(shared, len(spans), len(reference))
    return {name: round(getattr(counts, name), 4) for name in ("precision", "recall", "f1")}
