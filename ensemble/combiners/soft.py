"""An average of the taggers' probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.combiner import Rule
from ensemble.combiners.predictions import Predictions
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Floats, Ints, ranges
from ensemble.core.schemes import BIO, TagSet

_TIE_BREAK = 1e-3
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Soft(Rule):
    """The likeliest legal tags under the mean. A tagger with no probabilities counts as certain."""

    method = "soft"

    def _combine(self, predictions: Predictions) -> Annotation:
        from ensemble.core.lattice import Lattice

        tagset = TagSet(BIO, predictions.types)
        weights = 1 + _TIE_BREAK / 2.0 ** np.arange(len(predictions))
        weights = (weights / weights.sum()).astype(np.float32)
        mean = np.zeros((len(predictions.corpus), len(tagset)), dtype=np.float32)
        for weight, member in zip(weights, predictions.members.values(), strict=True):
            if member.probabilities is None:
                mean[np.arange(len(mean)), member.codes()] += weight
            else:
                mean += weight * member.probabilities
        best = Lattice(tagset).best(predictions.corpus, np.log(mean + _LEAST_PROBABILITY))
        scores = span_probabilities(mean, best.starts, best.ends, best.type_ids)
        return replace(best, probabilities=mean, scores=scores)


def span_probabilities(probabilities: Floats, starts: Ints, ends: Ints, type_ids: Ints) -> Floats:
    """Each span's weakest link: its least likely BIO tag, or its ending where it does."""
    lengths = ends - starts
    firsts = np.cumsum(lengths) - lengths
    inside = 2 + 2 * type_ids
    codes = np.repeat(inside, lengths)
    codes[firsts] -= 1
    weakest = np.minimum.reduceat(probabilities[ranges(starts, ends), codes], firsts)
    goes_on = probabilities[ends % max(len(probabilities), 1), inside]  # Token 0 never continues.
    return np.clip(np.minimum(weakest, 1 - goes_on), 0, 1)
