"""A tagger's confidence in a span, from its token probabilities, its scores or its tags."""

import numpy as np

from ensemble.common.arrays import Floats, Ints, ranges
from ensemble.core.annotation import Annotation


def span_confidence(member: Annotation, starts: Ints, ends: Ints, type_ids: Ints) -> Floats:
    """Returns a tagger's confidence, from 0 to 1, in spans that it need not have predicted.

    Token probabilities give a value for any span. Without them, a span that the tagger predicted
    has its score, or 1 if there are no scores, and any other span has 0. So has any span that it
    did not see, which callers must not count against the span.
    """
    if member.probabilities is not None and member.overlaps == "flat":
        confidences = min_tag_probability(member.probabilities, starts, ends, type_ids)
        return confidences * member.saw(starts, ends)
    scores = np.ones(len(member)) if member.scores is None else member.scores
    return np.append(scores, 0.0)[member.index_of(starts, ends, type_ids)]


def min_tag_probability(probabilities: Floats, starts: Ints, ends: Ints, type_ids: Ints) -> Floats:
    """Returns min(P(B) at the start, P(I) at each later token, 1 - P(I) just after the end)."""
    lengths = ends - starts
    firsts = lengths.cumsum() - lengths
    inside = 2 + 2 * type_ids
    codes = inside.repeat(lengths)
    codes[firsts] -= 1
    lowest = np.minimum.reduceat(probabilities[ranges(starts, ends), codes], firsts)
    # After the last token this wraps round to the first, which never continues a span.
    continues = probabilities[ends % max(len(probabilities), 1), inside]
    return np.minimum(lowest, 1 - continues).clip(0, 1)
