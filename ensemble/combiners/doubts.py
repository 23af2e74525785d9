"""Ranks the places where an ensemble is likeliest to be wrong, with no gold labels.

A combiner says nothing of the spans that it rejects, and its scores need not be probabilities.
So every candidate span gets its probability from one step of Dawid and Skene's model, with the
combiner's own decisions as the labels. A calibrated combiner speaks for the spans that it keeps.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.logistic import sigmoid
from ensemble.common.arrays import Bools, Floats, Ints, ranges
from ensemble.core.annotation import Annotation, Span
from ensemble.core.overlaps import interval_join
from ensemble.core.predictions import Predictions

_PSEUDO_COUNT = 10
"""How many spans' worth of all the members' habits each member's own are smoothed with."""
_TEMPERATURE = 2
"""Members are not independent, so naive Bayes is too sure."""


class Doubts:
    """The places where the ensemble or any member has a span, the most doubtful first.

    A place is a run of tokens that candidate spans link, directly or in a chain. Its score is the
    expected number of errors: the sum, over its candidates, of the chance that the ensemble is
    wrong to keep or to reject each.
    """

    def __init__(self, predictions: Predictions, combined: Annotation) -> None:
        """`predictions` are the combiner's `inputs`, and `combined` is what it made of them."""
        own = np.stack([combined.starts, combined.ends, combined.type_ids])
        self._candidates = candidates = CandidateSpans.of(predictions, own)
        in_combined = combined.index_of(*candidates.spans)
        self._is_kept = is_kept = in_combined >= 0
        self._probabilities = _probabilities(candidates, is_kept)
        if combined.span_probabilities is not None:
            self._probabilities[is_kept] = combined.span_probabilities[in_combined[is_kept]]
        self._errors = np.abs(is_kept - self._probabilities)

        firsts, ends = overlapping_runs(candidates.starts, candidates.ends)
        scores = np.add.reduceat(self._errors, firsts)
        order = np.argsort(-scores.round(9), kind="stable")
        self._firsts, self._lasts = firsts[order], np.append(firsts[1:], len(candidates))[order]
        self.starts: Ints = candidates.starts[self._firsts]
        self.ends: Ints = ends[order]
        self.scores: Floats = scores[order]

    def __len__(self) -> int:
        return len(self.scores)

    def kept(self, place: int) -> list[Span]:
        """Returns the ensemble's spans in a place."""
        return self._spans([n for n in self._numbers(place) if self._is_kept[n]])

    def alternative(self, place: int) -> list[Span]:
        """Returns the likeliest labels for a place, given that its weakest decision is wrong."""
        numbers, chances = self._numbers(place), self._probabilities
        weakest = max(numbers, key=lambda n: self._errors[n])
        chosen = [weakest]
        if self._is_kept[weakest]:
            rival = max(self._rivals[weakest], key=lambda n: chances[n], default=None)
            is_tokens = self._candidates.predictions.task == "tokens"  # Each must have a label.
            if rival is None:
                chosen = [weakest] if is_tokens else []
            else:
                nothing = 1 - chances[weakest] - chances[rival]
                chosen = [rival] if is_tokens or chances[rival] > nothing else []
        for n in sorted(numbers, key=lambda n: -chances[n]):
            if chances[n] > 0.5 and n != weakest and self._rivals[n].isdisjoint(chosen):
                chosen.append(n)
        return self._spans(sorted(set(chosen)))

    def _numbers(self, place: int) -> range:
        return range(self._firsts[place], self._lasts[place])

    def _spans(self, numbers: list[int]) -> list[Span]:
        starts, ends, type_ids = self._candidates.spans
        types = self._candidates.predictions.types
        return [Span(int(starts[n]), int(ends[n]), types[type_ids[n]]) for n in numbers]

    @cached_property
    def _rivals(self) -> defaultdict[int, set[int]]:
        rivals = defaultdict(set)
        for one, other in np.column_stack(self._candidates.rivals).tolist():
            rivals[one].add(other)
            rivals[other].add(one)
        return rivals


def overlapping_runs(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Groups sorted spans that overlap in a chain. Returns each group's first span, and its end."""
    reach = np.append(0, np.maximum.accumulate(ends))
    firsts = np.flatnonzero(starts >= reach[:-1])
    return firsts, reach[np.append(firsts, len(starts))[1:]]


def _probabilities(candidates: CandidateSpans, is_kept: Bools) -> Floats:
    """Naive Bayes on the members' responses, with a confusion matrix for each member and type."""
    predictions = candidates.predictions
    numbers, responses = zip(
        *(_responses(member, candidates) for member in predictions.members.values()), strict=True
    )
    spans, response = np.concatenate(numbers), np.concatenate(responses)
    members = np.repeat(np.arange(len(predictions)), list(map(len, numbers)))
    groups = members * len(predictions.types) + candidates.type_ids[spans]

    def log_likelihoods(in_class: Bools) -> Floats:
        counts = np.column_stack([np.bincount(groups, in_class * kind) for kind in response.T])
        pooled = counts.sum(axis=0) + 1
        smoothed = counts + _PSEUDO_COUNT * pooled / pooled.sum()
        rates = smoothed / smoothed.sum(axis=1, keepdims=True)
        return np.asarray((response * np.log(rates)[groups]).sum(axis=1))

    evidence = log_likelihoods(is_kept[spans]) - log_likelihoods(~is_kept[spans])
    prior = np.log((is_kept.sum() + 1) / ((~is_kept).sum() + 1))
    return sigmoid((prior + np.bincount(spans, evidence, len(candidates))) / _TEMPERATURE)


def _responses(member: Annotation, candidates: CandidateSpans) -> tuple[Ints, Floats]:
    """Returns the candidates that a member saw, and a row of three shares for each.

    They are its confidence in that span, and the rest as a rival's vote or else as silence.
    """
    seen = member.coverage
    near = ranges(*np.searchsorted(candidates.starts, [seen.starts, seen.ends]))
    numbers = near[seen.contains(candidates.starts[near], candidates.ends[near])]
    starts, ends, type_ids = (column[numbers] for column in candidates.spans)
    confidence = span_confidence(member, starts, ends, type_ids)
    overlapped, _ = interval_join(starts, ends, member.starts, member.ends)
    has_rival = np.bincount(overlapped, minlength=len(numbers)) > (
        member.index_of(starts, ends, type_ids) >= 0
    )
    rest = 1 - confidence
    return numbers, np.column_stack([confidence, rest * has_rival, rest * ~has_rival])
