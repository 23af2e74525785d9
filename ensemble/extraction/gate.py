"""The gate: a cheap tagger's probabilities select the tokens that the costly taggers read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, bounds_of, ranges
from ensemble.core.annotation import Annotation

RECALL = 0.995
_MARGIN = 8
_SHORT_SENTENCE = 64
_MAX_THRESHOLD = 0.05
_MAX_PASS_RATE = 0.6


@dataclass(frozen=True)
class Gate:
    tagger: str
    threshold: float
    """A token passes if the tagger's P(not O) reaches this, there or nearby."""
    dev_share: float
    """How much of the dev text it lets through."""

    @classmethod
    def calibrated(
        cls, tagger: str, predicted: Annotation, gold: Annotation, recall: float
    ) -> Self | None:
        """Returns a gate that passes `recall` of new entities whole, unless it saves too little.

        The threshold is the conformal quantile of the dev entities' scores, each its lowest
        token's. With too few entities for that quantile, it is half of the lowest score.
        """
        nearby = _highest_nearby(predicted)
        inside = nearby[ranges(gold.starts, gold.ends)]
        scores = np.sort(np.minimum.reduceat(inside, bounds_of(gold.ends - gold.starts)[:-1]))
        rank = int((len(scores) + 1) * (1 - recall))
        threshold = min(float(scores[rank - 1] if rank else scores[0] / 2), _MAX_THRESHOLD)
        pass_rate = float((nearby >= threshold).mean())
        return cls(tagger, threshold, pass_rate) if pass_rate <= _MAX_PASS_RATE else None

    def passes(self, predicted: Annotation) -> Bools:
        """Returns which tokens go on to the costly taggers, given its own tagger's predictions."""
        return _highest_nearby(predicted) >= self.threshold

    def __str__(self) -> str:
        return f"gated by {self.tagger}, which lets through {self.dev_share:.0%} of dev"


def _highest_nearby(predicted: Annotation) -> Floats:
    """Returns each token's highest P(not O) near it, or in its short sentence."""
    assert predicted.probabilities is not None
    probabilities = predicted.probabilities[:, 1:].sum(axis=1)
    bounds = predicted.corpus.sentence_bounds
    lengths = np.diff(bounds)
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    highest = probabilities.copy()
    for shift in range(1, _MARGIN + 1):
        together = sentence[shift:] == sentence[:-shift]
        np.maximum(highest[shift:], probabilities[:-shift] * together, out=highest[shift:])
        np.maximum(highest[:-shift], probabilities[shift:] * together, out=highest[:-shift])
    of_sentence = np.maximum.reduceat(probabilities, bounds[:-1]) * (lengths <= _SHORT_SENTENCE)
    return np.maximum(highest, of_sentence[sentence])
