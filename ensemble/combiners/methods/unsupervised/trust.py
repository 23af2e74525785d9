"""Estimates each tagger's reliability from the predictions alone, with no gold labels.

The module `evidence` defines the vote. As in EM, its weights and the spans' shares are updated in
turn, but each tagger is scored only by the others:

- A *vote* weighs by the tagger's precision on that type, and by its skill at detection: how seldom
  it misses or invents an entity. That is all that can rank two taggers, since every conflict
  between them lowers both precisions alike.
- A *conflict* counts as far as the tagger gets spans of that type right where it marks them. The
  LOC of one that calls every team a place says little against ORG.
- A *silence* weighs by its recall, scaled by how often it overlaps the span's own taggers: two
  gazetteers with no entry in common are no evidence about each other.

An *isolated* span, which no other tagger overlaps, may be an error or a specialist's find. Its vote
is discounted unless the others' low recall explains it, or its tagger is consistent: it tags the
same words wherever they recur, as a gazetteer does and random noise does not.

Dawid and Skene's model multiplies likelihoods instead. It fails here because it assumes independent
errors, while taggers err on the same hard spans: any two that agree would outweigh the rest.
"""

from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.methods.unsupervised.evidence import Evidence, Trust
from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage

# benchmarks/unlabelled.py cross-validates the first two, leaving out one data set at a time.
SILENCE = 1.0
"""Weight of a tagger predicting nothing, times -log(1 - recall). A typical vote weighs 1."""
TEMPERING = 0.7
"""The power to which odds and other ratios are raised: below 1, as they come from noisy labels."""
MAX_RECALL = 0.85
"""Scales recall down: agreement overestimates it, as spans that all taggers miss go unseen."""

_BLIND_RATIO = 3
_ITERATIONS = 6
_PRIOR_SPANS = 50
"""Pseudo-count for smoothing an estimate towards a broader one, as a type's to its tagger's."""
_RATE_PRIOR = 20
_WEAK_PRIOR = 5
_PRIOR_RECALL = 0.8
_BASELINE_AGAINST = 0.05
"""Added against every span while fitting, so that one weak vote does not get a share of 1."""


def estimate_similarity(evidence: Evidence) -> Floats:
    """Returns the similarity of each pair of taggers, from 0 to 1, to detect near-copies.

    It is the cube of their spans' Jaccard index, with each span weighted by how much the taggers
    disagree on it, since good taggers agree on easy spans without being copies.
    """
    ballots, predicted = evidence.ballots, evidence.predicted
    is_active = (ballots.by_tagger(predicted) > 0)[ballots.taggers]
    agreement = (ballots.totals(predicted) - 1) / np.maximum(ballots.totals(is_active) - 1, 1)
    disputed = predicted * (1 - agreement) ** 2
    both, own = ballots.by_pair(disputed, predicted), ballots.by_pair(disputed, is_active)
    similarity = (both / (own + own.T - both + 1)) ** 3  # Only an index near 1 shows copying.
    similarity = np.maximum(similarity, _kinship(evidence, is_active))
    np.fill_diagonal(similarity, 1)
    return similarity


def _kinship(evidence: Evidence, is_active: Bools) -> Floats:
    """Returns how far two taggers agree with each other more than with any third, from 0 to 1.

    Two good taggers among poor ones do that too. So it counts only for two that share blind spots:
    each misses far more of some third tagger's spans than that one misses of theirs.
    """
    by_pair, predicted = evidence.ballots.by_pair, evidence.predicted
    met = by_pair(predicted, evidence.overlapped)
    if len(met) < 3:
        return np.zeros_like(met)
    differ = 1 - _smoothed(by_pair(predicted, predicted), (met + met.T) / 2, 0.8, _RATE_PRIOR)
    differ[(met == 0) | np.eye(len(met), dtype=bool)] = 1
    from_third = np.partition(differ, 1, axis=1)[:, 1]
    ratio = differ / np.minimum.outer(from_third, from_third)
    misses = 1 - _smoothed(met, by_pair(predicted, is_active), 0.9, _RATE_PRIOR)
    is_outdone = (misses > _BLIND_RATIO * misses.T) & (met > 0)
    return np.asarray((is_outdone.T @ is_outdone.astype(float) > 0) * np.maximum(1 - ratio**4, 0))


def estimate_trust(
    candidates: CandidateSpans, evidence: Evidence, similarity: Floats, words: Ints
) -> Trust:
    """Returns the taggers' weights. Near-copies split one tagger's weight between them."""
    ballots, predicted = evidence.ballots, evidence.predicted
    independence = 1 - similarity  # No tagger is scored by itself, or by its copies.
    counts, consistency = ballots.by_type(predicted), _Consistency.of(candidates, evidence, words)
    credibility = _credibility(*consistency.totals(predicted))
    present = np.ones(len(predicted))
    copies = ballots.by_tagger(ballots.weighted_totals(present, similarity))
    copies = np.maximum(copies / np.maximum(ballots.by_tagger(present), 1), 1)
    # Each tagger's base weight, which is lower for noise and for near-copies.
    base = np.minimum(2 * credibility, 1) ** 2 / copies
    predicts_type = ballots.lookup(counts) > 0
    # The others' silence is discounted only for a tagger that is consistent.
    relevance = 1 - (1 - _overlap_rates(evidence, predicts_type)) * credibility[:, None]

    # The others can confirm a type only if they predict about as many spans of it.
    of_others = ballots.by_type(ballots.weighted_totals(predicted, independence))
    checkable = np.minimum(of_others / np.maximum(counts, 1), 1)
    unconfirmed = evidence.is_isolated * ballots.lookup(checkable)
    errors = _false_positives(evidence, predicts_type, independence, copies)
    false_share = errors / (ballots.by_tagger(unconfirmed) + _WEAK_PRIOR)
    consistent = _smoothed(*consistency.totals(unconfirmed), 0.5, 2)
    alone = 1 - checkable * false_share.clip(0, 1) * (1 - consistent.clip(0, 1))

    invented = ballots.by_tagger(evidence.is_isolated * (1 - ballots.lookup(alone)))

    relevant = ballots.weighted_totals(predicted, relevance) / ballots.totals(predicted)
    misses = ~evidence.overlapped * relevant  # A specialist is not blamed for the rest.
    ones = np.ones_like(counts)
    trust = Trust(ones * base, ones, np.zeros_like(counts), relevance, alone)
    for _ in range(_ITERATIONS):
        support, against = (
            ballots.weighted_totals(weights, independence) for weights in evidence.weights(trust)
        )
        shares = support / (support + against + _BASELINE_AGAINST)
        judged = predicted * np.minimum(support + against, 1)
        odds = _relative_odds(ballots.by_type(shares * judged), ballots.by_type(judged), base)
        importance = shares**2  # Missing a doubtful span barely lowers recall.
        total = ballots.by_type(importance)
        found = ballots.by_type(importance * evidence.overlapped)
        exact = ballots.by_type(importance * predicted)
        skill = _detection_skill(ballots.by_type(importance * misses), total, counts, invented)
        trust = trust._replace(
            votes=base * (odds * skill) ** TEMPERING,
            conflicts=_relative_surprise(exact, found) ** TEMPERING,
            silences=base * SILENCE * -np.log1p(-MAX_RECALL * _recall(found, total, counts)),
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
    ballots, predicted = evidence.ballots, evidence.predicted
    hits = ballots.by_pair(predicted, evidence.overlapped & predicts_type)
    overlapped = _smoothed(hits, ballots.by_pair(predicted, predicts_type), 1.0, _WEAK_PRIOR)
    return (overlapped + overlapped.T) / 2


def _relative_odds(correct: Floats, judged: Floats, base: Floats) -> Floats:
    """Returns the odds ratio of a tagger's precision on each type to the mean precision."""
    of_all = _smoothed(correct.sum(axis=0) @ base, judged.sum(axis=0) @ base, 0.5, 2)
    of_tagger = _smoothed(correct.sum(axis=0), judged.sum(axis=0), of_all)
    precision = _smoothed(correct, judged, of_tagger, 2 * _PRIOR_SPANS)
    return precision / (1 - precision) * (1 - of_all) / of_all


def _detection_skill(missed: Floats, total: Floats, counts: Floats, invented: Floats) -> Floats:
    """Returns the typical rate of misses and false alarms, divided by each tagger's own."""
    missed, total = (missed * (counts > 0)).sum(axis=0), (total * (counts > 0)).sum(axis=0)
    spans = counts.sum(axis=0)
    errors = np.zeros_like(spans)
    for faults, chances in ((missed, total), (invented, spans)):
        errors += _smoothed(
            faults, chances, _smoothed(faults.sum(), chances.sum(), 0.5, 2), _RATE_PRIOR
        )
    logs = np.log(errors)
    return np.exp(logs @ spans / max(spans.sum(), 1) - logs)


def _relative_surprise(exact: Floats, found: Floats) -> Floats:
    """Returns -log P(a tagger gets a true span of each type wrong), relative to the typical one."""
    of_all = _smoothed(exact.sum(), found.sum(), 0.5, 2)
    of_tagger = _smoothed(exact.sum(axis=0), found.sum(axis=0), of_all, _RATE_PRIOR)
    return np.log1p(-_smoothed(exact, found, of_tagger, _RATE_PRIOR)) / np.log1p(-of_all)


def _recall(found: Floats, total: Floats, counts: Floats) -> Floats:
    """Returns each tagger's smoothed recall by type, which is 0 for one that it never predicts."""
    found, is_known = found * (counts > 0), counts > 0
    of_tagger = _smoothed(found.sum(axis=0), (total * is_known).sum(axis=0), _PRIOR_RECALL, 10)
    return _smoothed(found, total, np.minimum(of_tagger, counts / (total + 1e-9)))


def _false_positives(
    evidence: Evidence, predicts_type: Bools, independence: Floats, copies: Floats
) -> Floats:
    """Estimates how many of each tagger's spans are wrong, by capture-recapture.

    A span that a third tagger overlaps is assumed correct. If the others overlap a tagger's correct
    spans twice as often as they overlap all its spans, then half of its spans are wrong.
    """
    ballots, predicted = evidence.ballots, evidence.predicted
    overlaps = evidence.overlapped & predicts_type
    witnesses = ballots.weighted_totals(overlaps / copies[ballots.taggers], independence)
    # One witness is the span's own tagger, and the square discounts what is left of a near-copy.
    is_real = predicts_type * np.clip(witnesses - 1, 0, 1) ** 2
    observed, chances = (ballots.by_pair(predicted, own) for own in (overlaps, predicts_type))
    found, real = (ballots.by_pair(predicted, own) for own in (overlaps * is_real, is_real))
    expected = chances * _smoothed(found, real, observed / np.maximum(chances, 1), _WEAK_PRIOR)
    observed, expected = ((own * independence).sum(axis=1) for own in (observed, expected))
    precision = _smoothed(observed, expected, 1.0, _WEAK_PRIOR)
    is_checked = ballots.weighted_totals(predicts_type, independence) > 0
    return (1 - precision) * ballots.by_tagger(predicted & is_checked)


class _Consistency(NamedTuple):
    """For each ballot, whether the tagger also tags the span's rarest word elsewhere."""

    evidence: Evidence
    recurs: Bools
    tagged_elsewhere: Floats
    """The share of the word's other occurrences that it tags, less its rate on all tokens."""

    @classmethod
    def of(cls, candidates: CandidateSpans, evidence: Evidence, words: Ints) -> Self:
        uses, lengths = np.bincount(words), candidates.ends - candidates.starts
        inside = ranges(candidates.starts, candidates.ends)
        by_rarity = uses[words[inside]] * len(words) + inside
        rarest = words[np.minimum.reduceat(by_rarity, np.cumsum(lengths) - lengths) % len(words)]
        votes = np.flatnonzero(evidence.predicted)
        recurs, elsewhere = np.zeros_like(evidence.predicted), np.zeros_like(evidence.support)
        for tagger, member in enumerate(candidates.predictions.members.values()):
            own = votes[evidence.ballots.taggers[votes] == tagger]
            word = rarest[evidence.ballots.spans[own]]
            seen = uses
            if member.covered is not None:
                seen = np.bincount(words[member.covered.positions()], minlength=len(uses))
            marked = Coverage.of(member.starts, member.ends).positions()
            tagged = np.bincount(words[marked], minlength=len(uses))
            recurs[own] = seen[word] > 1
            again = (tagged[word] - 1) / np.maximum(seen[word] - 1, 1)
            elsewhere[own] = again - len(marked) / max(member.coverage.size, 1)
        return cls(evidence, recurs, elsewhere)

    def totals(self, weights: Floats | Bools) -> tuple[Floats, Floats]:
        """Returns each tagger's weighted sum of `tagged_elsewhere`, and how many spans recur."""
        by_tagger, recurring = self.evidence.ballots.by_tagger, self.recurs * weights
        return by_tagger(self.tagged_elsewhere * recurring), by_tagger(recurring)


def _credibility(tagged_elsewhere: Floats, recurring: Floats) -> Floats:
    """Returns 1 - (the best consistency - each tagger's), which is low for one that tags at random.

    Agreement alone cannot tell such noise from a specialist. The measure is relative, so that no
    tagger is penalised on a text where consistency is low for all.
    """
    best = _smoothed(
        tagged_elsewhere, recurring, 0.0, _RATE_PRIOR
    ).max()  # A few spans cannot set it.
    return np.clip(1 - best + _smoothed(tagged_elsewhere, recurring, best, _WEAK_PRIOR), 0.01, 1)


def _smoothed(
    hits: Floats, trials: Floats | int, prior: Floats | float, pseudo_count: float = _PRIOR_SPANS
) -> Floats:
    """Returns the rate hits / trials, with additive smoothing towards `prior`."""
    return (hits + pseudo_count * prior) / (trials + pseudo_count)
