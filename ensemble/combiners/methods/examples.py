"""The training examples of the supervised methods, and the thresholds chosen on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.core.annotation import Annotation
from ensemble.scoring.metrics import Metric, f_score

_PRIOR_SCORE = 0.75
_PRIOR_SPANS = 10
"""Pseudo-count for smoothing a type's F-score towards the overall one, and that to its prior."""


@dataclass(frozen=True, eq=False)
class TrainingExamples:
    """Candidate spans as examples for a binary classifier: is the span in the gold?"""

    candidates: CandidateSpans
    visible: Bools
    """The training mask over the candidates."""
    is_correct: Bools
    """The label of each visible candidate."""
    gold: Annotation
    """The visible gold spans."""

    @classmethod
    def of(cls, candidates: CandidateSpans, gold: Annotation, visible_tokens: Bools) -> Self:
        visible = visible_tokens[candidates.starts] & gold.coverage.contains(*candidates.spans[:2])
        is_correct = candidates.found_in(gold)[visible]
        return cls(candidates, visible, is_correct, gold.select(visible_tokens[gold.starts]))

    def prior_bias(self, log_odds: Floats, metric: Metric) -> float:
        """Returns the bias at which a classifier that knows only `log_odds` keeps what they keep.

        That is the logit of the threshold that suits their own F-score.
        """
        score = _smoothed_score(self.counts(self.predict(log_odds[self.visible], 0.0)), metric)
        threshold = score / (1 + metric.beta**2)
        return float(np.log(threshold / (1 - threshold)))

    def predict(self, scores: Floats, thresholds: Floats | float) -> Annotation:
        """Returns what is kept, given the visible candidates' scores and each type's threshold."""
        candidates = self.candidates
        all_scores = np.full(len(candidates), -np.inf)
        all_scores[self.visible] = scores
        cutoffs = np.broadcast_to(thresholds, len(self.gold.types))[candidates.type_ids]
        chosen = candidates.resolve_overlaps(
            all_scores, (all_scores >= cutoffs) | candidates.unanimous
        )
        return chosen.select(self.visible[candidates.found_in(chosen)])

    def counts(self, chosen: Annotation) -> Ints:
        """Returns rows of correct, predicted and gold counts, with a column for each type."""
        correct = self.candidates.type_ids[self.visible][
            self.is_correct & self.candidates.found_in(chosen)[self.visible]
        ]
        ids = (correct, chosen.type_ids, self.gold.type_ids)
        return np.array([np.bincount(row, minlength=len(self.gold.types)) for row in ids])

    def thresholds(self, probabilities: Floats, metric: Metric) -> tuple[float, Floats]:
        """Returns the decision threshold that maximises the metric, overall and for each type.

        For calibrated probabilities the best threshold is F / (1 + beta²), where F is the best
        F-score (Lipton et al., 2014). Iterating to that fixed point is steadier than a grid search.
        Only a macro average gives the types thresholds of their own.
        """
        scale = 1 + metric.beta**2
        overall, by_type = 0.5 / scale, np.full(len(self.gold.types), 0.5 / scale)
        for _ in range(4):
            counts = self.counts(self.predict(probabilities, by_type))
            score = _smoothed_score(counts, metric)
            overall = by_type[:] = score / scale
            if metric.is_macro:
                correct, predicted, gold = counts + _PRIOR_SPANS * np.array([[score], [1], [1]])
                by_type = f_score(correct, predicted, gold, metric.beta) / scale
        return overall, by_type


def _smoothed_score(counts: Ints, metric: Metric) -> float:
    correct, predicted, gold = counts.sum(axis=1) + _PRIOR_SPANS * np.array([_PRIOR_SCORE, 1, 1])
    return float(f_score(correct, predicted, gold, metric.beta))
