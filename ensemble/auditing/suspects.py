"""Ranks the places where the taggers would label otherwise than the gold does."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ensemble.auditing.tags import tags_of
from ensemble.auditing.usage import Usage
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.methods.soft import Soft
from ensemble.common.arrays import Bools, Floats, ints
from ensemble.core.annotation import Annotation, Span
from ensemble.core.overlaps import interval_join, resolve_overlaps
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, TagSet
from ensemble.scoring.errors import Mistake, mistakes
from ensemble.scoring.scores import where_present

_LEAST_PROBABILITY = 1e-3
_PSEUDO_COUNT = 0.5


class Suspicion(NamedTuple):
    change: Mistake
    """Its `predicted` spans are what is suggested in the place of its `gold` ones."""
    score: float


def suspicions(predictions: Predictions, gold: Annotation) -> list[Suspicion]:
    """Returns the changes that the taggers suggest, the likeliest first and none overlapping.

    A change's odds are how much more probable the taggers' mean finds its tags than the gold's,
    times how much more often the rest of the gold labels the same words its way.
    """
    if gold.overlaps == "flat":  # It has no place for inner spans.
        outer = [member.flattened() for member in predictions.members.values()]
        leads = _leads_by_tag(predictions.with_members(outer), gold)
    else:
        leads = _leads_by_span(predictions, gold)
    usage = Usage(gold, [span for change in leads for span in change.gold + change.predicted])
    scored = []
    for change in sorted(leads):
        odds = leads[change] + _usage_lead(change, usage)
        scored.append(Suspicion(change, float(1 / (1 + np.exp(-odds)))))
    starts, ends = (ints(getattr(s.change, edge) for s in scored) for edge in ("start", "end"))
    ranking = np.argsort([-suspicion.score for suspicion in scored], kind="stable")
    return [scored[n] for n in ranking[resolve_overlaps(starts, ends, ranking)[ranking]]]


def _changes(systems: Iterable[Annotation], gold: Annotation) -> set[Mistake]:
    """Returns each system's differences from the gold, on the text that both labelled."""
    return {m for system in systems for m in mistakes(system, where_present(gold, system))}


def _leads_by_tag(predictions: Predictions, gold: Annotation) -> Mapping[Mistake, float]:
    consensus = Soft(predictions.names).combine(predictions).covering(predictions.coverage)
    assert consensus.probabilities is not None
    logs, tagset = np.log(consensus.probabilities + _LEAST_PROBABILITY), TagSet(BIO, gold.types)
    changes = _changes([consensus, *predictions.members.values()], gold)
    return {change: _taggers_lead(change, logs, tagset) for change in changes}


def _leads_by_span(predictions: Predictions, gold: Annotation) -> Mapping[Mistake, float]:
    """Returns the mean log-odds of each change's spans, since nested ones have no single tag."""
    changes = _changes(predictions.members.values(), gold)
    changed = {span for change in changes for span in change.gold + change.predicted}
    spans = Annotation.from_spans(gold.corpus, sorted(changed)).with_types(gold.types)
    support, voters = np.zeros((2, len(spans)))
    for member in predictions.members.values():
        can_vote = _can_vote(member, spans, gold)
        support += can_vote * span_confidence(member, spans.starts, spans.ends, spans.type_ids)
        voters += can_vote
    share = support / np.maximum(voters, 1)
    log_odds = np.log((share + _LEAST_PROBABILITY) / (1 - share + _LEAST_PROBABILITY))
    judged = dict(zip(spans.select(voters > 0).spans(), log_odds[voters > 0], strict=True))
    return {
        change: fmean([judged[s] for s in change.predicted] + [-judged[s] for s in change.gold])
        for change in changes
        if all(span in judged for span in change.gold + change.predicted)
    }


def _can_vote(member: Annotation, spans: Annotation, gold: Annotation) -> Bools:
    """A flat tagger must choose one level, so its silence on another says nothing."""
    can_vote = member.coverage.contains(spans.starts, spans.ends)
    if member.overlaps == "flat":
        own = spans.starts, spans.ends, spans.type_ids
        right = member.select(gold.index_of(member.starts, member.ends, member.type_ids) >= 0)
        is_hidden = (gold.index_of(*own) >= 0) & (gold.flattened().index_of(*own) < 0)
        is_hidden[interval_join(spans.starts, spans.ends, right.starts, right.ends)[0]] = True
        can_vote &= ~is_hidden | (member.index_of(*own) >= 0)
    return can_vote


def _taggers_lead(change: Mistake, logs: Floats, tagset: TagSet) -> float:
    """Returns the log-odds for each changed token, so that length makes no span surer."""
    start, end = change.start, change.end
    old, new = (
        np.array([tagset.tags.index(t) for t in tags_of(side, start, end)]) for side in change
    )
    tokens = np.arange(start, end)
    return float((logs[tokens, new] - logs[tokens, old])[old != new].mean())


def _usage_lead(change: Mistake, usage: Usage) -> float:
    def elsewhere(side: Sequence[Span], other: Sequence[Span], own: int) -> float:
        """Counts how often the words are labelled as this side has them, which may be O."""
        counts = [usage.count(s, s.type) for s in side] or [usage.count(s, None) for s in other]
        return max(min(counts) - own, 0) + _PSEUDO_COUNT

    gold, suggested = change
    return float(np.log(elsewhere(suggested, gold, 0) / elsewhere(gold, suggested, 1)))
