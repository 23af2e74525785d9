"""The calibration of spans' probabilities, and precision and recall at a threshold on them."""

from typing import NamedTuple, Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.scoring.scores import Counts, comparable, spans_in


class Reliability(NamedTuple):
    """Spans in bins of equal width by their probability. Empty bins are left out."""

    spans: Ints
    probability: Floats
    """Each bin's mean probability."""
    accuracy: Floats
    """The share of each bin's spans that are exactly right."""

    @classmethod
    def of(cls, probabilities: Floats, is_correct: Bools, bins: int = 10) -> Self:
        in_bin = np.minimum((probabilities * bins).astype(int), bins - 1)
        _, bin_ids, spans = np.unique(in_bin, return_inverse=True, return_counts=True)
        return cls(spans, *(np.bincount(bin_ids, of) / spans for of in (probabilities, is_correct)))

    @property
    def error(self) -> float:
        """The expected calibration error: |probability - accuracy|, weighted by bin size."""
        gaps = np.abs(self.probability - self.accuracy)
        return float(self.spans @ gaps / max(self.spans.sum(), 1))


def reliability(predicted: Annotation, gold: Annotation, bins: int = 10) -> Reliability:
    """Returns the reliability diagram of a prediction, which must be aligned with the gold."""
    return Reliability.of(*_outcomes(predicted, gold), bins)


def counts_above(predicted: Annotation, gold: Annotation, thresholds: Floats) -> list[Counts]:
    """Returns the counts when only spans with at least each of these probabilities are kept."""
    probabilities, is_correct = _outcomes(predicted, gold)
    kept = (probabilities >= threshold for threshold in thresholds)
    return [Counts(int(is_correct[each].sum()), int(each.sum()), len(gold)) for each in kept]


def _outcomes(predicted: Annotation, gold: Annotation) -> tuple[Floats, Bools]:
    predicted, gold = comparable(predicted, gold)
    if predicted.span_probabilities is None:
        raise EnsembleError("these spans have no probabilities", "Fit a combiner on dev data.")
    is_correct = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    return predicted.span_probabilities, is_correct
