"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property

from ensemble.combiners.aligning import Predictions
from ensemble.combiners.combiner import Combiner
from ensemble.combiners.predictions import Panel
from ensemble.core.annotation import Annotation

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class Subject:
    title: str
    split: str
    shown: Predictions
    combiner: Combiner
    dev: Predictions | None = None
    """Where combinations are ranked, if that is not the split shown."""

    @property
    def panel(self) -> Panel:
        return self.shown.panel

    @property
    def gold(self) -> Annotation | None:
        return self.shown.gold

    @cached_property
    def ensemble_name(self) -> str:
        """A prediction file may itself be called `ensemble`."""
        name = ENSEMBLE
        while name in self.panel.names:
            name += "*"
        return name

    @cached_property
    def systems(self) -> dict[str, Annotation]:
        """The ensemble, then its members. A lone tagger has no ensemble."""
        if len(self.panel) == 1:
            return dict(self.panel.predictions)
        return {self.ensemble_name: self.combiner.combine(self.panel), **self.panel.predictions}
