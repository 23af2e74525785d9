"""Early exit: the costly members skip the segments on which the cheaper ones all agree.

A learned combiner or a soft vote could in theory overturn any agreement, so unlike lazy voting this
is an approximation, used only where dev shows it to be safe.
"""

from dataclasses import replace

import numpy as np

from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.predictions import Predictions


def members_needed_to_exit(
    dev: Predictions, combined: Annotation, gated: Bools, recall: float
) -> int | None:
    """Returns how many of the first members must agree to leave `recall` of `combined` as is."""
    for count in range(2, len(dev)):
        first = dev.select(dev.names[:count])
        agreed = np.flatnonzero(gated & ~whole_segments(disputed(first), gated, dev.corpus))
        theirs = first.members[first.names[-1]]
        changed = set(theirs.take(agreed).spans()) ^ set(combined.take(agreed).spans())
        # Add-one smoothing: a small dev set cannot show that a change is rare.
        if len(changed) + 1 <= (len(combined) + 1) * (1 - recall):
            return count
    return None


def disputed(predictions: Predictions) -> Bools:
    codes = predictions.codes()
    return np.asarray((codes != codes[0]).any(axis=0))


def whole_segments(marked: Bools, gated: Bools, corpus: Corpus) -> Bools:
    """Extends a mask to whole segments. One ends with its sentence, or where `gated` changes."""
    segment = np.cumsum(corpus.opens_sentence | (gated != np.roll(gated, 1)))
    return np.bincount(segment, marked)[segment] > 0


def fill_skipped(own: Annotation, other: Annotation, skipped: Bools) -> Annotation:
    """Returns a member's spans, completed by another's in the segments that it skipped."""
    own, other = with_shared_types([own, other])
    positions = np.flatnonzero(skipped)
    taken = other.take(positions).placed_in(own.corpus, positions)
    both = Annotation.from_spans(own.corpus, own.spans() + taken.spans()).with_types(own.types)
    if own.probabilities is None or other.probabilities is None:
        return both
    return replace(
        both, probabilities=np.where(skipped[:, None], other.probabilities, own.probabilities)
    )
