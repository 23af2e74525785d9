"""Cuts a corpus into parts that are as independent as it allows, to resample or to hold out."""

from typing import NamedTuple

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints

_FOLDS = 5
_BLOCKS = 50


class Parts(NamedTuple):
    bounds: Ints
    unit: str


def independent_parts(gold: Annotation, at_least: int) -> Parts:
    """Documents if there are enough, else sentences, else blocks that cut no entity."""
    corpus = gold.corpus
    if len(corpus.documents) >= at_least:
        return Parts(corpus.document_bounds, "document")
    if corpus.sentence_count >= max(at_least, _FOLDS):
        return Parts(corpus.sentence_bounds, "sentence")
    cuts = gold.starts[1 :: max(1, len(gold) // _BLOCKS)]
    return Parts(np.union1d(corpus.sentence_bounds, cuts), "block")


def folds(gold: Annotation) -> Parts:
    """Up to five runs of neighbouring parts: neighbours share entities, and so stay together."""
    bounds, unit = independent_parts(gold, at_least=2)
    places = np.linspace(0, len(bounds) - 1, min(_FOLDS + 1, len(bounds)))
    return Parts(bounds[places.round().astype(int)], unit)
