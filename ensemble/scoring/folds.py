"""Cuts a corpus into parts that are as independent as it allows, to resample or to hold out."""

from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, counted
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import interval_join

FOLDS = 5
_BLOCKS = 50


class Parts(NamedTuple):
    """Consecutive stretches of a corpus: part `i` is from token `bounds[i]` to `bounds[i + 1]`."""

    bounds: Ints
    unit: str
    """What each is made of: document, sentence or block."""

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    def of(self, positions: Ints) -> Ints:
        """Returns the number of the part in which each of these tokens lies."""
        return np.searchsorted(self.bounds, positions, "right") - 1


def independent_parts(gold: Annotation, at_least: int) -> Parts:
    """Returns documents if there are enough, else sentences, else blocks that cut no entity.

    Every part has gold labels: text without any goes with a neighbour.
    """
    corpus = gold.corpus
    documents = Parts(labelled_bounds(corpus.document_bounds, gold), "document")
    if documents.size >= at_least:
        return documents
    sentences = Parts(labelled_bounds(corpus.sentence_bounds, gold), "sentence")
    if sentences.size >= max(at_least, FOLDS):
        return sentences
    reach = np.append(0, np.maximum.accumulate(gold.ends))[:-1]
    outer_starts = gold.starts[gold.starts >= reach]
    cuts = outer_starts[1 :: max(1, len(outer_starts) // _BLOCKS)]
    return Parts(labelled_bounds(np.union1d(corpus.sentence_bounds, cuts), gold), "block")


def labelled_bounds(bounds: Ints, gold: Annotation) -> Ints:
    """Merges each part that has no gold labels into a neighbour."""
    if gold.covered is None:
        return bounds
    labelled, _ = interval_join(bounds[:-1], bounds[1:], gold.covered.starts, gold.covered.ends)
    return np.concatenate([bounds[:1], bounds[np.unique(labelled)[1:]], bounds[-1:]])


def folds(gold: Annotation) -> Parts:
    """Returns up to five folds for selection on dev, of equally many documents or sentences.

    Neighbours share entities, so they stay together: shuffling would inflate scores.
    """
    bounds, unit = independent_parts(gold, at_least=2)
    places = np.linspace(0, len(bounds) - 1, min(FOLDS + 1, len(bounds)))
    return Parts(bounds[places.round().astype(int)], unit)


def cut_folds(corpus: Corpus, count: int | None) -> tuple[int, ...]:
    """Returns the bounds of `count` folds for training, or with None of one fold a document.

    Each fold costs a model, so they are runs of documents, or else of sentences, with about as
    many tokens each. Runs store these bounds, and so they must never change.
    """
    documents = len(corpus.documents)
    if count is None:
        if documents < 3:
            raise EnsembleError(
                f"cannot leave one document out of {documents}",
                "Mark documents with -DOCSTART- rows or give a file each, or use `folds`.",
            )
        return tuple(corpus.document_bounds.tolist())
    if corpus.sentence_count < count:
        raise EnsembleError(
            f"cannot cut {counted(corpus.sentence_count, 'sentence')} into {count} folds",
            "Ask for fewer with `folds`.",
        )
    bounds = corpus.document_bounds if documents >= count else corpus.sentence_bounds
    places = [0]
    for left in range(count, 0, -1):
        start = bounds[places[-1]]
        nearest = int(np.abs(bounds - start - (bounds[-1] - start) / left).argmin())
        places.append(min(max(nearest, places[-1] + 1), len(bounds) - left))
    return tuple(bounds[places].tolist())
