"""The training examples of the supervised methods, and the thresholds chosen on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.scoring.metrics import Metric, f_score

_FEWEST_OF_EACH = 15
_PRIOR_SPANS = 10
"""A type's own F-score starts from the overall one, as though that had held for so many spans."""


@dataclass(frozen=True, eq=False)
class Examples:
    candidates: CandidateSpans
    visible: Bools
    """The candidates that may be learned from."""
    right: Bools
    """Which of the visible ones are gold."""
    gold: Annotation
    """The visible gold spans."""

    @classmethod
    def of(cls, candidates: CandidateSpans, gold: Annotation, visible_tokens: Bools) -> Self:
        visible = visible_tokens[candidates.starts]
        right = candidates.found_in(gold)[visible]
        return cls(candidates, visible, right, gold.select(visible_tokens[gold.starts]))

    def suffice(self, method: str) -> bool:
        """Says whether the taggers dispute enough spans to show whom to trust, and warns if not."""
        disputed = self.right[~self.candidates.unanimous[self.visible]]
        right, wrong = int(disputed.sum()), int((~disputed).sum())
        if min(right, wrong) < _FEWEST_OF_EACH:
            warn(
                f"{method}: too little to learn from ({right} right and {wrong} wrong disputed "
                f"spans, of {_FEWEST_OF_EACH} each), so it is a majority vote on spans"
            )
        return min(right, wrong) >= _FEWEST_OF_EACH

    def choose(self, scores: Floats, thresholds: Floats | float) -> Annotation:
        """Returns what is kept, given the visible candidates' scores and each type's threshold."""
        candidates = self.candidates
        everywhere = np.full(len(candidates), -np.inf)
        everywhere[self.visible] = scores
        needed = np.broadcast_to(thresholds, len(self.gold.types))[candidates.type_ids]
        chosen = candidates.resolve_overlaps(
            everywhere, (everywhere >= needed) | candidates.unanimous
        )
        return chosen.select(self.visible[candidates.found_in(chosen)])

    def counts(self, chosen: Annotation) -> Ints:
        """Returns rows of correct, predicted and gold counts, with a column for each type."""
        correct = self.candidates.type_ids[self.visible][
            self.right & self.candidates.found_in(chosen)[self.visible]
        ]
        ids = (correct, chosen.type_ids, self.gold.type_ids)
        return np.array([np.bincount(row, minlength=len(self.gold.types)) for row in ids])

    def thresholds(self, chances: Floats, metric: Metric) -> tuple[float, Floats]:
        """Returns the chance from which a span is worth keeping, overall and for each type.

        A span raises an F-score when its chance is above that score over 1 + beta², which is
        steadier than a search. Only a macro average gives the types thresholds of their own.
        """
        scale = 1 + metric.beta**2
        overall, by_type = 0.5 / scale, np.full(len(self.gold.types), 0.5 / scale)
        for _ in range(4):
            counts = self.counts(self.choose(chances, by_type))
            correct, predicted, gold = counts.sum(axis=1)
            score = float(f_score(correct, predicted, gold, metric.beta))
            overall = by_type[:] = score / scale
            if metric.is_macro:
                correct, predicted, gold = counts + _PRIOR_SPANS * np.array([[score], [1], [1]])
                by_type = f_score(correct, predicted, gold, metric.beta) / scale
        return overall, by_type
