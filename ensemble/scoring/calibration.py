"""Whether spans' probabilities come true, and what is gained by keeping only the likely ones."""

from typing import NamedTuple, Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.scoring.scores import Counts, spans_in


class Reliability(NamedTuple):
    """Spans in bins of equal width by their probability. Empty bins are left out."""

    spans: Ints
    probability: Floats
    """Each bin's mean probability."""
    right: Floats
    """The share of each bin's spans that are exactly right."""

    @classmethod
    def of(cls, probabilities: Floats, right: Bools, bins: int = 10) -> Self:
        in_bin = np.minimum((probabilities * bins).astype(int), bins - 1)
        _, filled, spans = np.unique(in_bin, return_inverse=True, return_counts=True)
        return cls(spans, *(np.bincount(filled, of) / spans for of in (probabilities, right)))

    @property
    def error(self) -> float:
        """The expected calibration error: the bins' gaps, averaged over their spans."""
        return float(self.spans @ np.abs(self.probability - self.right) / max(self.spans.sum(), 1))


def reliability(predicted: Annotation, gold: Annotation, bins: int = 10) -> Reliability:
    """Sets a prediction's `span_probabilities` against the gold, with which it must be aligned."""
    return Reliability.of(*_outcomes(predicted, gold), bins)


def counts_above(predicted: Annotation, gold: Annotation, thresholds: Floats) -> list[Counts]:
    """Returns the counts when only spans with at least each of these probabilities are kept."""
    probabilities, right = _outcomes(predicted, gold)
    kept = (probabilities >= threshold for threshold in thresholds)
    return [Counts(int(right[each].sum()), int(each.sum()), len(gold)) for each in kept]


def _outcomes(predicted: Annotation, gold: Annotation) -> tuple[Floats, Bools]:
    predicted, gold = with_shared_types([predicted, gold])
    if predicted.span_probabilities is None:
        raise EnsembleError("these spans have no probabilities", "Fit a combiner on dev data.")
    right = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    return predicted.span_probabilities, right
