"""Error analysis: the kind of each mistake, and where inside entities a tagger predicts O."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from ensemble.common.arrays import Floats, Ints, ranges
from ensemble.core.annotation import Annotation, Span, overlapping_groups
from ensemble.core.coverage import Coverage
from ensemble.scoring.scores import comparable, where_present

ErrorKind = Literal["missed", "spurious", "wrong type", "wrong boundary", "split", "merged"]
KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)


class Mistake(NamedTuple):
    """Gold and predicted spans that overlap, directly or in a chain, without matching exactly."""

    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]

    @property
    def start(self) -> int:
        return min(self.gold + self.predicted).start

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
    """Yields every difference, where there are gold labels. Neither side of one overlaps itself."""
    predicted, gold = comparable(predicted, gold)
    given, wanted = _only_in(predicted, gold), _only_in(gold, predicted)
    for group in overlapping_groups(sorted([*wanted, *given])):
        if len(group) == 1:
            yield Mistake((*group,), ()) if group[0] in wanted else Mistake((), (*group,))
            continue
        sides = [tuple(span for span in group if span in side) for side in (wanted, given)]
        if all(map(_is_flat, sides)):
            yield Mistake(*sides)
        else:
            yield from _paired(*sides)


def _only_in(one: Annotation, other: Annotation) -> set[Span]:
    return set(one.select(other.index_of(one.starts, one.ends, one.type_ids) < 0).spans())


def _is_flat(spans: Sequence[Span]) -> bool:
    return len(spans) < 2 or all(one.end <= other.start for one, other in itertools.pairwise(spans))


def _paired(gold: Sequence[Span], predicted: Sequence[Span]) -> list[Mistake]:
    """Matches nested spans greedily by Jaccard similarity, so that levels are not confused."""

    def similarity(pair: tuple[Span, Span]) -> tuple[float, bool]:
        one, other = pair
        shared = min(one.end, other.end) - max(one.start, other.start)
        whole = max(one.end, other.end) - min(one.start, other.start)
        return shared / whole, one.type == other.type

    unmatched, found = {*gold, *predicted}, []
    for pair in sorted(itertools.product(gold, predicted), key=similarity, reverse=True):
        if similarity(pair)[0] > 0 and unmatched.issuperset(pair):
            unmatched.difference_update(pair)
            found.append(Mistake(pair[:1], pair[1:]))
    found += [Mistake((span,), ()) for span in gold if span in unmatched]
    found += [Mistake((), (span,)) for span in predicted if span in unmatched]
    return sorted(found, key=lambda mistake: mistake.start)


class Gaps(NamedTuple):
    """The tokens inside gold entities that were tagged O."""

    places: Floats
    """Each one's place, from 0 at its entity's start to 1 at its end."""
    run_lengths: Ints
    """The length of each unbroken run of them in one entity."""


def gaps(predicted: Annotation, gold: Annotation) -> Gaps:
    """Returns the gaps in the outer entities of the text that the tagger saw."""
    gold = where_present(gold.flattened(), predicted)
    lengths = gold.ends - gold.starts
    inside = ranges(gold.starts, gold.ends)
    into_entity = inside - np.repeat(gold.starts, lengths)
    is_gap = ~Coverage.of(predicted.starts, predicted.ends).contains(inside, inside + 1)
    runs = np.cumsum(~is_gap | (into_entity == 0))[is_gap]
    places = (into_entity + 0.5) / np.repeat(lengths, lengths)
    return Gaps(places[is_gap], np.unique(runs, return_counts=True)[1])
