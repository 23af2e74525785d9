"""What every way of combining has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ensemble.combiners.predictions import Agreement, Predictions, majority
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools
from ensemble.core.errors import EnsembleError, counted


@dataclass(frozen=True)
class Combiner(ABC):
    """A method with its settings, for the named taggers in tie-break order."""

    method: ClassVar[str]
    taggers: tuple[str, ...]

    def combine(self, predictions: Predictions) -> Annotation:
        return self._combine(predictions.select(self.taggers))

    def undecided(self, so_far: Predictions) -> Bools:
        """The tokens at which the taggers missing from this panel might change the result."""
        return np.ones(len(so_far.corpus), dtype=bool)

    def agreement(self, predictions: Predictions) -> Agreement:
        return predictions.select(self.taggers).agreement(
            self.quorum or majority(len(self.taggers))
        )

    @property
    def quorum(self) -> int | None:
        """Its k, if it has one."""
        return None

    def __str__(self) -> str:
        k = f", k = {self.quorum}" if self.quorum else ""
        return f"{self.method} of {', '.join(self.taggers)}{k}"

    @abstractmethod
    def _combine(self, predictions: Predictions) -> Annotation: ...


@dataclass(frozen=True)
class Counting(Combiner):
    """Keeps what at least `k` taggers give."""

    k: int

    def __post_init__(self) -> None:
        if self.k not in range(1, len(self.taggers) + 1):
            raise EnsembleError(
                f"k is {self.k}, with {counted(len(self.taggers), 'tagger')}",
                f"Choose k from 1 to {len(self.taggers)}.",
            )

    @property
    def quorum(self) -> int:
        return self.k


@dataclass(frozen=True)
class Learned(Combiner):
    @classmethod
    @abstractmethod
    def fit(cls, predictions: Predictions, gold: Annotation, visible: Bools | None = None) -> Self:
        """Learns from the spans that start on `visible` tokens; by default, from all."""

    @abstractmethod
    def explain(self) -> dict[str, dict[str, float]]:
        """What it learned: a row of figures for each tagger."""
