"""Ranks the places where the taggers would label otherwise than the gold does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ensemble.auditing.usage import Usage
from ensemble.combiners.methods.soft import Soft
from ensemble.common.arrays import Floats, ints
from ensemble.core.annotation import Annotation, Span
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, TagSet
from ensemble.scoring.errors import Mistake, mistakes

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
    consensus = Soft(predictions.names).combine(predictions)
    assert consensus.probabilities is not None
    logs = np.log(consensus.probabilities + _LEAST_PROBABILITY)
    changes = {m for p in (consensus, *predictions.members.values()) for m in mistakes(p, gold)}
    usage = Usage(gold, [span for change in changes for span in change.gold + change.predicted])
    tagset = TagSet(BIO, gold.types)

    scored = []
    for change in sorted(changes):
        odds = _taggers_lead(change, logs, tagset) + _usage_lead(change, usage)
        scored.append(Suspicion(change, float(1 / (1 + np.exp(-odds)))))
    starts, ends = (ints(getattr(s.change, edge) for s in scored) for edge in ("start", "end"))
    ranking = np.argsort([-suspicion.score for suspicion in scored], kind="stable")
    return [scored[n] for n in ranking[resolve_overlaps(starts, ends, ranking)[ranking]]]


def tags_of(spans: Sequence[Span], start: int, end: int) -> list[str]:
    """Returns the BIO tags that these spans give the tokens from `start` to `end`."""
    tags = ["O"] * (end - start)
    for span in spans:
        first, inside = (f"{prefix}-{span.type}" if span.type else prefix for prefix in "BI")
        tags[span.start - start : span.end - start] = [first] + [inside] * (
            span.end - span.start - 1
        )
    return tags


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
