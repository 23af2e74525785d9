"""Error analysis: the kind of each mistake, and where inside entities a tagger predicts O."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import numpy as np

from ensemble.common.arrays import Floats, Ints, ranges
from ensemble.core.annotation import Annotation, Span, overlapping_groups

ErrorKind = Literal["missed", "spurious", "wrong type", "wrong boundary", "split", "merged"]
KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)


class Mistake(NamedTuple):
    """Gold and predicted spans that overlap, directly or in a chain, without matching exactly."""

    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]

    @property
    def start(self) -> int:
        return min(span.start for span in self.gold + self.predicted)

    @property
    def end(self) -> int:
        return max(span.end for span in self.gold + self.predicted)

    @property
    def kind(self) -> ErrorKind:
        match self.gold, self.predicted:
            case _, ():
                return "missed"
            case (), _:
                return "spurious"
            case (gold,), (predicted,):
                return "wrong type" if gold[:2] == predicted[:2] else "wrong boundary"
            case (_,), _:
                return "split"
            case _, (_,):
                return "merged"
        return "wrong boundary"


def mistakes(predicted: Annotation, gold: Annotation) -> Iterator[Mistake]:
    wanted, given = set(gold.spans()), set(predicted.spans())
    for group in overlapping_groups(sorted(wanted ^ given)):
        yield Mistake(*(tuple(span for span in group if span in side) for side in (wanted, given)))


class Gaps(NamedTuple):
    """The tokens inside gold entities that were tagged O."""

    places: Floats
    """Each one's place, from 0 at its entity's start to 1 at its end."""
    run_lengths: Ints
    """The length of each unbroken run of them in one entity."""


def gaps(predicted: Annotation, gold: Annotation) -> Gaps:
    lengths = gold.ends - gold.starts
    inside = ranges(gold.starts, gold.ends)
    into_entity = inside - np.repeat(gold.starts, lengths)
    is_gap = predicted.codes()[inside] == 0
    runs = np.cumsum(~is_gap | (into_entity == 0))[is_gap]
    places = (into_entity + 0.5) / np.repeat(lengths, lengths)
    return Gaps(places[is_gap], np.unique(runs, return_counts=True)[1])
