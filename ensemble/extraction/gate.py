"""Lets a cheap tagger say where the expensive ones need to read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, bounds_of, ranges
from ensemble.core.annotation import Annotation

RECALL = 0.995
_MARGIN = 8
_SHORT_SENTENCE = 64
_HIGHEST_THRESHOLD = 0.05
_MOST_WORTH_KEEPING = 0.6


@dataclass(frozen=True)
class Gate:
    tagger: str
    threshold: float
    """The least probability, by the tagger, that a token is not O."""
    dev_share: float
    """How much of the dev text it lets through."""

    @classmethod
    def calibrated(
        cls, tagger: str, predicted: Annotation, gold: Annotation, recall: float
    ) -> Self | None:
        """Returns a gate that passes `recall` of new entities whole, unless it saves too little.

        The threshold is the conformal quantile of what each dev entity needs. With too few dev
        entities for that quantile, it is half of the lowest.
        """
        nearby = _highest_nearby(predicted)
        inside = nearby[ranges(gold.starts, gold.ends)]
        needs = np.sort(np.minimum.reduceat(inside, bounds_of(gold.ends - gold.starts)[:-1]))
        rank = int((len(needs) + 1) * (1 - recall))
        threshold = min(float(needs[rank - 1] if rank else needs[0] / 2), _HIGHEST_THRESHOLD)
        share = float((nearby >= threshold).mean())
        return cls(tagger, threshold, share) if share <= _MOST_WORTH_KEEPING else None

    def passes(self, predicted: Annotation) -> Bools:
        """Returns which tokens go on to the costly taggers, given its own tagger's predictions."""
        return _highest_nearby(predicted) >= self.threshold

    def __str__(self) -> str:
        return f"gated by {self.tagger}, which lets through {self.dev_share:.0%} of dev"


def _highest_nearby(predicted: Annotation) -> Floats:
    """Returns each token's highest chance of an entity near it, or in its short sentence."""
    assert predicted.probabilities is not None
    chances = predicted.probabilities[:, 1:].sum(axis=1)
    bounds = predicted.corpus.sentence_bounds
    lengths = np.diff(bounds)
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    highest = chances.copy()
    for shift in range(1, _MARGIN + 1):
        together = sentence[shift:] == sentence[:-shift]
        np.maximum(highest[shift:], chances[:-shift] * together, out=highest[shift:])
        np.maximum(highest[:-shift], chances[shift:] * together, out=highest[:-shift])
    of_sentence = np.maximum.reduceat(chances, bounds[:-1]) * (lengths <= _SHORT_SENTENCE)
    return np.maximum(highest, of_sentence[sentence])
