"""A weighted vote on spans, whose weights are learned from the predictions alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.unsupervised.consistency import Consistency
from ensemble.combiners.methods.unsupervised.duplicates import find_duplicates
from ensemble.combiners.methods.unsupervised.evidence import Evidence, Shares, Trust
from ensemble.combiners.methods.unsupervised.habits import (
    Habits,
    learn_habits,
    without_habits,
)
from ensemble.combiners.methods.unsupervised.trust import (
    estimate_similarity,
    estimate_trust,
    mean_confidence,
)
from ensemble.combiners.methods.unsupervised.words import Words
from ensemble.common.arrays import Bools, Floats
from ensemble.common.errors import counted
from ensemble.common.results import Table
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.metrics import metric_named
from ensemble.scoring.scores import Counts, f1_of, spans_in

_MIN_THRESHOLD = 0.4
"""A floor for F1's threshold: where taggers agree little, a share overstates a probability."""
_MAX_LISTED = 20
"""A tagger's `relevance` names at most this many others, so a file grows linearly with taggers."""
_MIN_SHARE = 0.01
_PREFERENCE = 2.0
"""The preferred tagger's vote is this many times the heaviest other."""
_RANKING_RATIO = 1.25
"""Taggers are ranked if one's votes weigh at least this many times another's."""
_COPY_SIMILARITY = 0.5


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
    usual_relevance: float = 1.0
    """Its `relevance` for the taggers that are not listed there."""
    conflicts: dict[str, float] = field(default_factory=dict)
    """For each type, a factor on its weight against a span when it predicts a rival."""
    habits: Habits = field(default_factory=Habits)

    @classmethod
    def of(cls, trust: Trust, column: int, predictions: Predictions, met: Floats) -> Self:
        """Takes one tagger's weights. `met` counts the spans of each tagger that this one saw."""

        def named(names: Sequence[str], weights: Floats) -> dict[str, float]:
            return dict(zip(names, weights.round(8).tolist(), strict=True))

        names, types, relevance = predictions.names, predictions.types, trust.relevance[:, column]
        listed = np.sort(np.argsort(-met, kind="stable")[: min(_MAX_LISTED, (met > 0).sum())])
        return cls(
            votes=named(types, trust.votes[:, column]),
            silences=named(types, trust.silences[:, column]),
            relevance=named([names[other] for other in listed], relevance[listed]),
            alone=named(types, trust.alone[:, column]),
            usual_relevance=round(float((relevance @ met + 1) / (met.sum() + 1)), 8),
            conflicts=named(types, trust.conflicts[:, column]),
        )

    def shared_by(self, copies: int) -> Self:
        """Returns the weights of each of this many duplicates, which have one vote in all."""
        votes, silences = (
            {kind: weight / copies for kind, weight in own.items()}
            for own in (self.votes, self.silences)
        )
        return replace(self, votes=votes, silences=silences)


@dataclass(frozen=True)
class Unsupervised(Learned):
    """Keeps a span if the taggers that give it hold a share `threshold` of the weight.

    It needs no gold. The module `trust` tells how the weights are learned, and `consistency` how
    the other occurrences of a span's words move its share.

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
    untyped_threshold: float | None = None
    """With this share for a span's edges, it is kept as its best type, however the types split."""
    prefer: str | None = None
    """The tagger that the user knows to be the best. The weights already allow for that."""
    is_ranked: bool = True
    """Whether the predictions showed which taggers are better. If not, `prefer` would help."""
    consistency: Consistency = field(default_factory=Consistency, repr=False)
    unwanted_types: tuple[str, ...] = ()
    """In a supervised method's prior, the types that its gold plainly does not label."""
    duplicates: dict[str, str] = field(default_factory=dict)
    """For each tagger that gave exactly another's spans, that other. They count as one."""

    def __post_init__(self) -> None:
        if set(self.members) != set(self.taggers):
            raise ValueError("each tagger needs its weights")

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        """Learns from all the predictions, and ignores `gold` and `visible`."""
        names, prefer = predictions.names, predictions.prefer
        duplicates = find_duplicates(predictions)
        distinct = predictions.select([name for name in names if name not in duplicates])
        fitted = cls._fit_distinct(distinct, prefer and duplicates.get(prefer, prefer), metric)
        copies, members = Counter(duplicates.get(name, name) for name in names), {}
        for name in names:
            first = duplicates.get(name, name)
            own = fitted.members[first].shared_by(copies[first])
            members[name] = own if name == first else replace(own, copy_of=first)
        prefer = prefer if prefer in names else None
        return replace(fitted, taggers=names, members=members, prefer=prefer, duplicates=duplicates)

    @classmethod
    def _fit_distinct(cls, predictions: Predictions, prefer: str | None, metric: str) -> Self:
        words = Words.of(predictions.corpus.tokens)
        habits = learn_habits(predictions, words)
        candidates = CandidateSpans.of(without_habits(predictions, habits))
        names, mended = predictions.names, candidates.predictions.members.values()
        means = [round(mean_confidence(member), 4) for member in mended]
        evidence = Evidence.of(candidates, means)
        similarity = estimate_similarity(evidence)
        trust = estimate_trust(candidates, evidence, similarity, words.ids)
        is_ranked = _is_ranked(trust, evidence)
        if prefer in names:
            trust = _preferring(trust, names.index(prefer))

        scores = evidence.shares(trust).typed
        best = candidates.resolve_overlaps(scores, scores > 0)
        assert best.scores is not None
        threshold = _threshold(best.scores, metric_named(metric).beta)
        if predictions.task == "entities":
            best = best.select(best.scores >= threshold)

        met = evidence.ballots.by_pair(evidence.predicted, np.ones_like(evidence.predicted))
        members = {}
        for column, (name, own) in enumerate(predictions.members.items()):
            copied = np.flatnonzero(similarity[column, :column] >= _COPY_SIMILARITY)
            members[name] = replace(
                TaggerWeights.of(trust, column, predictions, met[:, column]),
                usual_belief=means[column],
                quality=_quality(own, best),
                copy_of=names[copied[0]] if len(copied) else None,
                habits=habits[column],
            )
        consistency = Consistency.fit(candidates, scores, words)
        return cls(names, members, threshold, (1 + threshold) / 2, prefer, is_ranked, consistency)

    def candidates(self, predictions: Predictions) -> CandidateSpans:
        """Returns the taggers' spans, and their trimmed forms, which no tagger need have given."""
        mended = self._without_habits(predictions)
        if mended is predictions:
            return CandidateSpans.of(predictions)
        return CandidateSpans.of(predictions, np.stack(CandidateSpans.of(mended).spans))

    def log_odds(self, candidates: CandidateSpans) -> Floats:
        """Returns each span's score as finite log-odds, shifted so that the threshold is at 0.

        The candidates are any spans over its own taggers' renamed predictions, in their order.
        """
        mended = self._without_habits(candidates.predictions)
        if mended is candidates.predictions:
            shares = self._shares(candidates).typed
        else:
            pooled = CandidateSpans.of(mended, np.stack(candidates.spans))
            asked = Annotation(mended.corpus, *candidates.spans, mended.types).in_order()
            shares = self._shares(pooled).typed[pooled.found_in(asked)]
        shares = shares * self.has_wanted_type(candidates)
        shares = np.append(shares, self.threshold).clip(_MIN_SHARE, 1 - _MIN_SHARE)
        logits = np.log(shares / (1 - shares))
        return np.asarray(logits[:-1] - logits[-1])

    def has_wanted_type(self, candidates: CandidateSpans) -> Bools:
        return ~np.isin(candidates.predictions.types, self.unwanted_types)[candidates.type_ids]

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
            if strays := len({*member.habits.leading, *member.habits.trailing}):
                yield f"{name} takes {counted(strays, 'common word')} into its spans: they are cut."
            if member.habits.reach is not None:
                yield f"{name} abstains after about {member.habits.reach:,} tokens of a text."

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(self._without_habits(predictions))
        shares = self._shares(candidates)
        wanted = (shares.typed >= self.threshold) | candidates.unanimous
        if self.untyped_threshold is not None:
            wanted |= shares.untyped >= self.untyped_threshold
        return candidates.resolve_overlaps(shares.typed, wanted)

    def _without_habits(self, predictions: Predictions) -> Predictions:
        return without_habits(predictions, [self.members[name].habits for name in self.taggers])

    def _shares(self, candidates: CandidateSpans) -> Shares:
        means = [self.members[name].usual_belief for name in self.taggers]
        copies = Counter(self._originals)
        evidence = Evidence.of(candidates, means, [copies[name] for name in self._originals])
        shares = evidence.shares(self._trust(candidates.predictions.types))
        return shares._replace(typed=self.consistency.adjust(candidates, shares.typed))

    def _trust(self, types: tuple[str, ...]) -> Trust:
        members = [self.members[name] for name in self.taggers]
        return Trust(
            _weight_matrix([member.votes for member in members], types),
            _weight_matrix([member.conflicts for member in members], types),
            _weight_matrix([member.silences for member in members], types),
            self._relevance,
            _weight_matrix([member.alone for member in members], types),
        )

    @cached_property
    def _originals(self) -> list[str]:
        return [self.duplicates.get(name, name) for name in self.taggers]

    @cached_property
    def _relevance(self) -> Floats:
        members = [self.members[name] for name in self.taggers]
        return np.array(
            [
                [own.relevance.get(n, own.usual_relevance) for own in members]
                for n in self._originals
            ]
        )


def _is_ranked(trust: Trust, evidence: Evidence) -> bool:
    """Whether the taggers that predict anything differ clearly in their mean weight."""
    counts = evidence.ballots.by_type(evidence.predicted)
    weights = (counts.sum(axis=1) @ trust.votes)[counts.any(axis=0)]
    return len(weights) < 2 or bool(weights.max() >= _RANKING_RATIO * weights.min())


def _preferring(trust: Trust, tagger: int) -> Trust:
    """Returns the weights with one tagger's raised above the others', but not its silence."""
    votes, conflicts = trust.votes.copy(), trust.conflicts.copy()
    others = np.delete(votes, tagger, axis=1).max(axis=1, initial=0)
    votes[:, tagger] = np.maximum(votes[:, tagger], _PREFERENCE * others)
    conflicts[:, tagger] = conflicts.max(axis=1)
    return trust._replace(votes=votes, conflicts=conflicts)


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
    reference = reference.covering(spans.coverage)
    shared = int(spans_in(spans.starts, spans.ends, spans.type_ids, reference).sum())
    counts = Counts(shared, len(spans), len(reference))
    return {name: round(getattr(counts, name), 4) for name in ("precision", "recall", "f1")}
