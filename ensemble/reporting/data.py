"""What a report is about."""

from dataclasses import dataclass, replace
from functools import cached_property

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.agreement import PairwiseAgreement, measure_agreement
from ensemble.scoring.comparison import Comparison, compare_systems
from ensemble.scoring.extent import extents

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class ReportData:
    """The predictions to show, and the combiner that makes their ensemble."""

    title: str
    split: str
    shown: LabelledPredictions
    combiner: Combiner
    dev: LabelledPredictions | None = None
    """Where combinations are ranked, if that is not the split shown."""
    held_out: Annotation | None = None
    """The ensemble's cross-validated spans, if the combiner learned from the gold that is shown."""

    @property
    def predictions(self) -> Predictions:
        return self.shown.predictions

    @property
    def is_tokens(self) -> bool:
        return self.predictions.task == "tokens"

    @property
    def measure(self) -> str:
        return "accuracy" if self.is_tokens else "F1"

    @property
    def gold(self) -> Annotation | None:
        return self.shown.gold

    @cached_property
    def ensemble_name(self) -> str:
        """A name that no tagger has: a prediction file may itself be called `ensemble`."""
        name = ENSEMBLE
        while name in self.predictions.names:
            name += "*"
        return name

    @cached_property
    def combined(self) -> Annotation:
        return self.combiner.combine(self.predictions) if self.held_out is None else self.held_out

    @cached_property
    def systems(self) -> dict[str, Annotation]:
        """The ensemble, then its members. A lone tagger has no ensemble."""
        if len(self.predictions) == 1:
            return dict(self.predictions.members)
        return {self.ensemble_name: self.combined, **self.predictions.members}

    @cached_property
    def agreement(self) -> PairwiseAgreement:
        return measure_agreement(self.predictions)

    @cached_property
    def comparison(self) -> Comparison:
        """The systems' scores. It needs gold."""
        scored = replace(self.shown, predictions=Predictions(self.systems)).on_gold()
        comparison = compare_systems(
            list(scored.predictions.members.items()),
            scored.require_gold(),
            rival=(self.dev or scored).best(self.predictions.names),
            gold_coverage=extents([self.shown.require_gold()])[0],
        )
        return replace(comparison, held_out=self.held_out is not None)
