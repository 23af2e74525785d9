"""Finds taggers that use the others' names for the wrong types, as after a wrong `id2label`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ensemble.combiners.label_maps.evidence import bare, coinciding
from ensemble.combiners.label_maps.names import is_placeholder
from ensemble.common.arrays import Ints
from ensemble.core.annotation import Annotation

# A shuffle shows at once, and this runs even where all names agree, so it reads only a sample.
_SAMPLE_SPANS, _MIN_SAMPLE_PER_TAGGER = 10_000, 100
_MIN_SPANS, _MIN_SPANS_IF_PLACEHOLDER = 20, 3


def unshuffle(members: Sequence[Annotation], gold: Annotation | None) -> list[dict[str, str]]:
    """Returns each member's renaming, which is empty unless its names are shuffled.

    A member is judged by the gold, or else by the rest. Of two that differ, the later is renamed.
    """
    size = max(_SAMPLE_SPANS // len(members), _MIN_SAMPLE_PER_TAGGER)
    annotations = [*members] if gold is None else [*members, gold]
    samples = bare([own.select(np.arange(min(len(own), size))) for own in annotations])
    judges = samples if gold is None else samples[-1:]
    pooled, votes = _pool(judges)
    users = Counter(name for own in annotations for name in own.types)
    renamings: list[dict[str, str]] = [{} for _ in members]
    for number in reversed(range(len(members))):
        sample = samples[number]
        others = votes - _votes_of(sample, pooled) if gold is None else votes
        moves = _contradicted(sample, pooled, others)
        if _is_shuffle(moves, members[number].types) and any(users[old] > 1 for old in moves):
            renamings[number] = moves
            samples[number] = sample.renamed(moves).with_types(sample.types)
            pooled, votes = _pool(judges)
    return renamings


def _pool(members: Sequence[Annotation]) -> tuple[Annotation, Ints]:
    """Returns the distinct spans, and how many members give each."""
    pooled = Annotation.union(members)
    return pooled, sum((_votes_of(own, pooled) for own in members), np.zeros(len(pooled), int))


def _votes_of(member: Annotation, pooled: Annotation) -> Ints:
    places = pooled.index_of(member.starts, member.ends, member.type_ids)
    return np.bincount(places, minlength=len(pooled))


def _contradicted(member: Annotation, pooled: Annotation, votes: Ints) -> dict[str, str]:
    """Maps each type to the other type, if any, that has over two thirds of its spans' votes."""
    own, other = coinciding(member, pooled)
    own, other = own[votes[other] > 0], other[votes[other] > 0]
    width = len(pooled.types)
    pairs, places, spans = np.unique(
        member.type_ids[own].astype(np.int64) * width + pooled.type_ids[other],
        return_inverse=True,
        return_counts=True,
    )
    weights = np.bincount(places, votes[other])
    olds, news = np.divmod(pairs, width)
    is_clear = (olds != news) & (3 * weights > 2 * np.bincount(olds, weights)[olds])
    moves = {}
    for old, new, count in zip(olds[is_clear], news[is_clear], spans[is_clear], strict=True):
        name = pooled.types[old]
        if count >= (_MIN_SPANS_IF_PLACEHOLDER if is_placeholder(name) else _MIN_SPANS):
            moves[name] = pooled.types[new]
    return moves


def _is_shuffle(moves: dict[str, str], types: Sequence[str]) -> bool:
    """Real names must change places. Placeholders may be numbered in any other way."""
    if set(moves) == set(moves.values()):
        return bool(moves)
    return all(map(is_placeholder, moves)) and 2 * len(moves) > len(types) > 1
