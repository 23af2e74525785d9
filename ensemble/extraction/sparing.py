"""Spares a paid member the sentences that the others settle, under `unsupervised`.

Its weights give no simple bound on what one more vote can do, as a count of votes does. So the
combiner is asked: it is shown each answer by which the last member could most hope to change the
result, and a sentence is settled if none does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.combiners.methods.unsupervised.habits import Habits
from ensemble.common.arrays import Bools, Ints, ints
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import overlapping_pairs
from ensemble.core.predictions import Predictions

_SURE = 0.95
"""A member that gives a token's best tag less than this could back a span that it left out."""
_OVERSTATED_SCORE = 1.25
"""The score of the answers that are tried. It is past any real one, to allow for such backing."""


def open_to_last(
    combiner: Unsupervised, so_far: Predictions, name: str, types: Sequence[str]
) -> Bools:
    """Marks the tokens at which the last member, which gives these types, could change a span."""
    corpus, shared = so_far.corpus, tuple(sorted({*so_far.types, *types}))
    members = {other: own.with_types(shared) for other, own in so_far.members.items()}
    weights = combiner.members | {name: replace(combiner.members[name], habits=Habits())}
    combiner = replace(combiner, members=weights, calibration=None)

    def result(answer: Annotation) -> set[tuple[int, int, str]]:
        return set(
            combiner.combine(Predictions(members | {name: answer}, so_far.label_map)).spans()
        )

    pooled = Annotation.union(list(members.values()))
    silence = Annotation.from_spans(corpus, []).with_types(shared)
    without = result(silence.covering(Coverage.of(ints([]), ints([]))))
    changed = without ^ result(silence)
    for starts, ends in _contrary_edges(pooled):
        scores = np.full(len(starts), _OVERSTATED_SCORE)
        for type_id in map(shared.index, types):
            type_ids = np.full(len(starts), type_id)
            answer = Annotation(corpus, starts, ends, type_ids, shared, scores=scores)
            changed |= without ^ result(answer.in_order().flattened())

    is_open = so_far.present_by_token() == 0
    is_open[ints(start for start, _, _ in changed)] = True
    is_open[pooled.starts[np.concatenate(overlapping_pairs(pooled.starts, pooled.ends))]] = True
    for own in members.values():
        if own.probabilities is not None:
            is_open |= own.probabilities.max(axis=1) < _SURE
    return np.asarray(is_open)


def _contrary_edges(pooled: Annotation) -> Iterator[tuple[Ints, Ints]]:
    """Yields every token alone, the others' spans, and those spans with one more token."""
    tokens, starts, ends = np.arange(len(pooled.corpus)), pooled.starts, pooled.ends
    yield tokens, tokens + 1
    yield starts, ends
    is_bound = np.append(pooled.corpus.opens_sentence, True)
    for half in (slice(0, None, 2), slice(1, None, 2)):  # Neighbours would overlap.
        yield (starts - ~is_bound[starts])[half], ends[half]
        yield starts[half], (ends + ~is_bound[ends])[half]
