"""Estimates each tagger's reliability from the predictions alone, with no gold labels.

Each tagger weighs for or against each candidate span, which scores for / (for + against): its
*share*. A tagger that predicts the span weighs for it, by its estimated precision. One that
predicts a conflicting span weighs as much against. One that predicts nothing there (a *silence*)
weighs against by its estimated recall, scaled by how often it overlaps the span's own taggers: two
gazetteers with no entry in common are no evidence about each other. As in EM, the estimates and
the shares are updated in turn, but each tagger is scored only by the others.

An *isolated* span, which no other tagger overlaps, may be an error or a specialist's find. Its vote
is discounted unless the others' low recall explains it, or its tagger is consistent: it tags the
same words wherever they recur, as a gazetteer does and random noise does not.

Dawid and Skene's model multiplies likelihoods instead. It fails here because it assumes independent
errors, while taggers err on the same hard spans: any two that agree would outweigh the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import span_confidence
from ensemble.common.arrays import Bools, Floats, Ints, factorise, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions

# benchmarks/panels.py cross-validates these three, leaving out one panel at a time.
SILENCE = 1.0
"""Weight of a tagger predicting nothing, times -log(1 - recall). A typical vote weighs 1."""
FRAGMENT = 0.3
"""Weight against a span of predicting only part of it; any other conflict weighs 1."""
TEMPERING = 0.7
"""A vote weighs odds ** TEMPERING: below 1, because the odds are estimated from noisy labels."""

_ITERATIONS = 4
_PRIOR_SPANS = 50
"""Pseudo-count for smoothing an estimate towards a broader one, as a type's to its tagger's."""
_WEAK_PRIOR = 5
_PRIOR_RECALL = 0.8
_MAX_RECALL = 0.85
"""Scales recall down: agreement overestimates it, as spans that all taggers miss go unseen."""
_BASELINE_AGAINST = 0.05
"""Added against every span while fitting, so that one weak vote does not get a share of 1."""


class Trust(NamedTuple):
    """The taggers' weights, with a column for each tagger."""

    votes: Floats
    """The weight of its spans, a row for each type. A typical one is 1."""
    silences: Floats
    """The weight of its predicting nothing, a row for each type."""
    relevance: Floats
    """A factor on `silences` for the spans of the row's tagger, from 0 to 1."""
    alone: Floats
    """The probability that its isolated span is correct, a row for each type."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each tagger's (a column's) evidence for and against each candidate span (a row)."""

    starts: Ints
    ends: Ints
    type_ids: Ints
    predicted: Bools
    overlapped: Bools
    """Whether it predicted any span that shares a token with this one."""
    support: Floats
    """Its confidence in this span, divided by its mean confidence."""
    conflict: Floats
    """The same for a different span that it predicted over this one."""
    silence: Floats
    """1 - its confidence in this span where it predicted nothing, and otherwise 0."""

    @classmethod
    def of(cls, candidates: CandidateSpans, rows: slice, means: Floats) -> Self:
        """Collects the evidence on the candidates in `rows`."""
        spans = candidates.starts[rows], candidates.ends[rows], candidates.type_ids[rows]
        starts, ends, type_ids = spans
        predicted = candidates.votes[rows]
        overlapped = np.zeros(predicted.shape, dtype=bool)
        confidences, conflict = np.zeros((2, *predicted.shape), dtype=np.float32)
        for column, member in enumerate(candidates.predictions.members.values()):
            confidences[:, column] = span_confidence(member, *spans)
            if not len(member):
                continue
            nearest = np.searchsorted(member.ends, starts, "right").clip(max=len(member) - 1)
            rival = member.starts[nearest], member.ends[nearest], member.type_ids[nearest]
            overlapped[:, column] = (rival[0] < ends) & (rival[1] > starts)
            is_fragment = (rival[0] >= starts) & (rival[1] <= ends) & (rival[2] == type_ids)
            severity = np.where(is_fragment, FRAGMENT, 1)
            conflict[:, column] = span_confidence(member, *rival) * severity
        not_predicted = ~predicted * (1 - confidences)
        conflict = overlapped * not_predicted * conflict / means
        return cls(
            *spans,
            predicted,
            overlapped,
            confidences / means,
            conflict,
            ~overlapped * not_predicted,
        )

    def weights(self, trust: Trust) -> tuple[Floats, Floats]:
        """Returns each tagger's weight for each span, and its weight against."""
        votes = trust.votes[self.type_ids]
        voter_weights = self.predicted * votes
        relevance = voter_weights @ trust.relevance / voter_weights.sum(axis=1, keepdims=True)
        silences = self.silence * trust.silences[self.type_ids] * relevance
        support = self.support * votes
        # Lower if another tagger gave the span some probability.
        no_other_support = (self.silence + self.predicted).prod(axis=1, keepdims=True)
        discount = support * self.is_isolated * no_other_support * (1 - trust.alone[self.type_ids])
        return support - discount, discount + self.conflict * votes + silences

    @cached_property
    def is_isolated(self) -> Bools:
        """Whether it predicted this span, and no other tagger overlaps it."""
        return np.asarray(self.predicted & (self.overlapped.sum(axis=1, keepdims=True) == 1))

    def shares(self, trust: Trust) -> Floats:
        """Returns each span's share of the weight."""
        support, against = (weights.sum(axis=1) for weights in self.weights(trust))
        return np.asarray(support / np.maximum(support + against, 1e-12))


def estimate_similarity(predicted: Bools) -> Floats:
    """Returns the similarity of each pair of taggers, from 0 to 1, to detect near-copies.

    It is the cube of their spans' Jaccard index, with each span weighted by how much the taggers
    disagree on it, since good taggers agree on easy spans without being copies.
    """
    active_taggers = predicted.any(axis=0).sum()
    disagreement = 1 - (predicted.sum(axis=1) - 1) / max(active_taggers - 1, 1)
    both = predicted.T @ (predicted * disagreement[:, None] ** 2)
    either = both.diagonal()[:, None] + both.diagonal() - both
    similarity = (both / (either + 1)) ** 3  # Only an index near 1 shows copying.
    np.fill_diagonal(similarity, 1)
    return similarity


def estimate_trust(predictions: Predictions, evidence: Evidence, similarity: Floats) -> Trust:
    """Returns the taggers' weights. Near-copies split one tagger's weight between them."""
    independence = 1 - similarity  # No tagger is scored by itself, or by its copies.

    def by_type(values: Floats | Bools) -> Floats:
        sums = [np.bincount(evidence.type_ids, own, len(predictions.types)) for own in values.T]
        return np.stack(sums, axis=1).astype(float)

    counts, consistency = by_type(evidence.predicted), _Consistency.of(predictions, evidence)
    credibility = _credibility(*consistency.totals(evidence.predicted))
    # Each tagger's base weight, which is lower for noise and for near-copies.
    base = np.minimum(2 * credibility, 1) ** 2 / similarity.sum(axis=1)
    predicts_type = counts[evidence.type_ids] > 0
    # The others' silence is discounted only for a tagger that is consistent.
    relevance = 1 - (1 - _overlap_rates(evidence, predicts_type)) * credibility[:, None]

    # The others can confirm a type only if they predict about as many spans of it.
    checkable = np.minimum(counts @ independence / np.maximum(counts, 1), 1)
    unconfirmed = evidence.is_isolated * checkable[evidence.type_ids]
    errors = _false_positives(evidence, predicts_type, independence)
    false_share = errors / (unconfirmed.sum(axis=0) + _WEAK_PRIOR)
    consistent = _smoothed(*consistency.totals(unconfirmed), 0.5, 2)
    alone = 1 - checkable * false_share.clip(0, 1) * (1 - consistent.clip(0, 1))

    trust = Trust(np.ones_like(counts) * base, np.zeros_like(counts), relevance, alone)
    for _ in range(_ITERATIONS):
        support, against = (weights @ independence for weights in evidence.weights(trust))
        shares = support / (support + against + _BASELINE_AGAINST)
        judged = evidence.predicted * np.minimum(support + against, 1)
        odds = _relative_odds(by_type(shares * judged), by_type(judged), base)
        importance = shares**2  # Missing a doubtful span barely lowers recall.
        recall = _recall(by_type(importance * evidence.overlapped), by_type(importance), counts)
        trust = trust._replace(
            votes=base * odds**TEMPERING,
            silences=base * SILENCE * -np.log1p(-_MAX_RECALL * recall),
        )
    return trust


def mean_confidence(member: Annotation) -> float:
    """Returns a tagger's mean confidence in its own spans, to put scores on a common scale."""
    own = span_confidence(member, member.starts, member.ends, member.type_ids)
    return float(_smoothed(own.sum(), len(own), 1.0, _WEAK_PRIOR))


def _overlap_rates(evidence: Evidence, predicts_type: Bools) -> Floats:
    """Returns the share of each tagger's spans that each other overlaps, in types both predict.

    It is made symmetric, or a tagger that predicts far too much would escape the others' silence.
    """
    predicted = evidence.predicted.T.astype(float)
    hits = predicted @ (evidence.overlapped & predicts_type)
    overlapped = _smoothed(hits, predicted @ predicts_type, 1.0, _WEAK_PRIOR)
    return (overlapped + overlapped.T) / 2


def _relative_odds(correct: Floats, judged: Floats, base: Floats) -> Floats:
    """Returns the odds ratio of a tagger's precision on each type to the mean precision."""
    of_all = _smoothed(correct.sum(axis=0) @ base, judged.sum(axis=0) @ base, 0.5, 2)
    of_tagger = _smoothed(correct.sum(axis=0), judged.sum(axis=0), of_all)
    precision = _smoothed(correct, judged, of_tagger, 2 * _PRIOR_SPANS)
    return precision / (1 - precision) * (1 - of_all) / of_all


def _recall(found: Floats, total: Floats, counts: Floats) -> Floats:
    """Returns each tagger's smoothed recall by type, which is 0 for one that it never predicts."""
    found, is_known = found * (counts > 0), counts > 0
    of_tagger = _smoothed(found.sum(axis=0), (total * is_known).sum(axis=0), _PRIOR_RECALL, 10)
    return _smoothed(found, total, np.minimum(of_tagger, counts / (total + 1e-9)))


def _false_positives(evidence: Evidence, predicts_type: Bools, independence: Floats) -> Floats:
    """Estimates how many of each tagger's spans are wrong, by capture-recapture.

    A span that a third tagger overlaps is assumed correct. If the others overlap a tagger's correct
    spans twice as often as they overlap all its spans, then half of its spans are wrong.
    """
    counts = []
    for own, others in zip(evidence.predicted.T, independence, strict=True):
        eligible = predicts_type[own]
        overlaps = evidence.overlapped[own] * eligible * others
        is_real = eligible * np.minimum(overlaps @ independence, 1)
        recalls = (overlaps * is_real).sum(axis=0) / np.maximum(is_real.sum(axis=0), 1e-9)
        precision = _smoothed(overlaps.sum(), (eligible @ recalls).sum(), 1.0, _WEAK_PRIOR)
        counts.append((1 - precision) * (eligible @ others > 0).sum())
    return np.array(counts)


class _Consistency(NamedTuple):
    """Whether each tagger (a column) also tags each span's rarest word elsewhere in the text."""

    recurs: Bools
    tagged_elsewhere: Floats
    """The share of the word's other occurrences that it tags, less its rate on all tokens."""

    @classmethod
    def of(cls, predictions: Predictions, evidence: Evidence) -> Self:
        words = factorise(predictions.corpus.tokens)[1].astype(np.int64)
        uses, lengths = np.bincount(words), evidence.ends - evidence.starts
        inside = words[ranges(evidence.starts, evidence.ends)]
        by_rarity = uses[inside] * len(uses) + inside
        rarest = np.minimum.reduceat(by_rarity, np.cumsum(lengths) - lengths) % max(len(uses), 1)
        columns = []
        for member in predictions.members.values():
            overlaps = np.bincount(words[ranges(member.starts, member.ends)], minlength=len(uses))
            again = (overlaps[rarest] - 1) / np.maximum(uses[rarest] - 1, 1)
            columns.append(again - overlaps.sum() / max(len(words), 1))
        return cls(uses[rarest] > 1, np.stack(columns, axis=1))

    def totals(self, spans: Floats | Bools) -> tuple[Floats, Floats]:
        """Returns each tagger's sum of `tagged_elsewhere` over its `spans`, and how many recur."""
        return self.recurs @ (self.tagged_elsewhere * spans), self.recurs @ spans.astype(float)


def _credibility(tagged_elsewhere: Floats, recurring: Floats) -> Floats:
    """Returns 1 - (the best consistency - each tagger's), which is low for one that tags at random.

    Agreement alone cannot tell such noise from a specialist. The measure is relative, so that no
    tagger is penalised on a text where consistency is low for all.
    """
    best = _smoothed(tagged_elsewhere, recurring, 0.0, 20).max()  # A few spans cannot set it.
    return np.clip(1 - best + _smoothed(tagged_elsewhere, recurring, best, _WEAK_PRIOR), 0.01, 1)


def _smoothed(
    hits: Floats, trials: Floats | int, prior: Floats | float, pseudo_count: float = _PRIOR_SPANS
) -> Floats:
    """Returns the rate hits / trials, with additive smoothing towards `prior`."""
    return (hits + pseudo_count * prior) / (trials + pseudo_count)
