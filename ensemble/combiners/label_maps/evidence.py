"""Which types different taggers give to the same spans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import interval_join


def overlapping(one: Annotation, other: Annotation) -> tuple[Ints, Ints, Floats]:
    """Returns the indices of each two spans that overlap, and their intersection over union."""
    left, right = interval_join(one.starts, one.ends, other.starts, other.ends)
    starts = np.stack([one.starts[left], other.starts[right]])
    ends = np.stack([one.ends[left], other.ends[right]])
    intersection = ends.min(axis=0) - starts.max(axis=0)
    return left, right, intersection / (ends.max(axis=0) - starts.min(axis=0))


def coinciding(one: Annotation, other: Annotation) -> tuple[Ints, Ints]:
    """Returns the indices of each two spans whose intersection over union is above a half.

    That allows for a leading "the", and keeps most nested spans apart from their outer ones.
    """
    left, right, overlap = overlapping(one, other)
    return left[overlap > 0.5], right[overlap > 0.5]


def bare(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Returns just the spans, over one list of types."""
    return with_shared_types([replace(a, probabilities=None, scores=None) for a in annotations])


class Tally(NamedTuple):
    """The types that some taggers give to the distinct spans of one type."""

    seen: int
    """How many of the spans lie in text that any of those taggers saw."""
    spans: Ints
    type_ids: Ints
    """With `spans`, each distinct pair of a span and a type that it is given."""

    def counts(self, types: int) -> Ints:
        """Counts, for each type, the spans that get it."""
        return np.bincount(self.type_ids, minlength=types)

    def without(self, type_id: int) -> "Tally":
        """Returns the tally of the spans that none of the taggers gives this type."""
        rest = ~np.isin(self.spans, self.spans[self.type_ids == type_id])
        return Tally(self.seen, self.spans[rest], self.type_ids[rest])

    def share(self, spans: int) -> float:
        return spans / max(self.seen, 1)


class Coincidences:
    """A sparse table with a row for each distinct span and each tagger's span that coincides.

    A span counts once however many taggers give it, since taggers that are alike err alike.
    """

    def __init__(self, annotations: Sequence[Annotation]) -> None:
        members = bare(annotations)
        self._pooled = pooled = Annotation.union(members)
        self._coverages = [member.coverage for member in members]
        self.types = pooled.types
        parts = []
        for number, member in enumerate(members):
            own, spans = coinciding(member, pooled)
            parts.append(np.stack([spans, np.full(len(own), number), member.type_ids[own]]))
        rows = np.hstack(parts)
        self._rows = rows[:, np.argsort(pooled.type_ids[rows[0]], kind="stable")]
        self._bounds = np.searchsorted(
            pooled.type_ids[self._rows[0]], np.arange(len(self.types) + 1)
        )

    def tally(self, type_id: int, taggers: Bools) -> Tally:
        """Returns what the taggers in a mask, at least one, make of the spans of a type."""
        spans, owners, given = self._rows_of(type_id)
        distinct = np.unique(spans)
        covered = Coverage.union([self._coverages[number] for number in np.flatnonzero(taggers)])
        seen = distinct[
            covered.contains(self._pooled.starts[distinct], self._pooled.ends[distinct])
        ]
        kept = taggers[owners] & np.isin(spans, seen)
        pairs = np.unique(spans[kept] * len(self.types) + given[kept])
        return Tally(len(seen), *np.divmod(pairs, len(self.types)))

    def count_doubly_typed(self, type_id: int, other_id: int) -> int:
        """Counts the spans of a type to which one and the same tagger gives both types."""
        spans, owners, given = self._rows_of(type_id)
        keys = spans * len(self._coverages) + owners
        both = np.intersect1d(keys[given == type_id], keys[given == other_id])
        return len(np.unique(both // len(self._coverages)))

    def _rows_of(self, type_id: int) -> Ints:
        return self._rows[:, self._bounds[type_id] : self._bounds[type_id + 1]]
