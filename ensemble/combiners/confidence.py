"""How sure a tagger is of a span, from whatever it says of its confidence."""

import numpy as np

from ensemble.common.arrays import Floats, Ints, ranges
from ensemble.core.annotation import Annotation
from ensemble.scoring.scores import spans_in


def belief(member: Annotation, starts: Ints, ends: Ints, type_ids: Ints) -> Floats:
    """Returns a tagger's belief in each of any spans, from 0 to 1.

    Token probabilities speak of every span. Without them, the belief in a span that the tagger
    gave is its score, or 1 if it has none, and in any other span it is 0.
    """
    if member.probabilities is not None:
        return weakest_link(member.probabilities, starts, ends, type_ids)
    beliefs = spans_in(starts, ends, type_ids, member).astype(float)
    if member.scores is not None:
        given = np.flatnonzero(beliefs)
        beliefs[given] = member.scores[np.searchsorted(member.starts, starts[given])]
    return beliefs


def weakest_link(probabilities: Floats, starts: Ints, ends: Ints, type_ids: Ints) -> Floats:
    """Returns the probability of each span's least likely BIO tag, or of its ending if less."""
    lengths = ends - starts
    firsts = np.cumsum(lengths) - lengths
    inside = 2 + 2 * type_ids
    codes = np.repeat(inside, lengths)
    codes[firsts] -= 1
    weakest = np.minimum.reduceat(probabilities[ranges(starts, ends), codes], firsts)
    goes_on = probabilities[ends % max(len(probabilities), 1), inside]  # Token 0 never continues.
    return np.clip(np.minimum(weakest, 1 - goes_on), 0, 1)
