"""What every way of combining has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ensemble.combiners.predictions import Agreement, LabelMap, Predictions, majority
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools
from ensemble.core.errors import EnsembleError, counted


@dataclass(frozen=True)
class Combiner(ABC):
    """A method with its settings, for the named taggers in tie-break order."""

    method: ClassVar[str]
    taggers: tuple[str, ...]
    label_map: LabelMap = field(default_factory=dict, kw_only=True)
    """The renaming of types that it was made with, and applies to new predictions."""

    def combine(self, predictions: Predictions) -> Annotation:
        return replace(self._combine(self.inputs(predictions)), task=predictions.task)

    def inputs(self, predictions: Predictions) -> Predictions:
        """Returns its own taggers' predictions, with their types renamed once."""
        own = predictions.select(self.taggers)
        return own.renamed(self.label_map) if self.label_map and not own.label_map else own

    def undecided(self, so_far: Predictions) -> Bools:
        """The tokens at which the taggers missing from this panel might change the result."""
        return np.ones(len(so_far.corpus), dtype=bool)

    def agreement(self, predictions: Predictions) -> Agreement:
        return self.inputs(predictions).agreement(self.quorum or majority(len(self.taggers)))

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
class Rule(Combiner):
    """A method that needs no fitting."""

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        """Makes the rule for these taggers, from whichever of the settings it has."""
        return cls(taggers)


@dataclass(frozen=True)
class Counting(Rule):
    """Keeps what at least `k` taggers give."""

    k: int

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        return cls(taggers, majority(len(taggers)) if k is None else k)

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
    """A method that is fitted to predictions."""

    needs_gold: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, predictions: Predictions, gold: Annotation, visible: Bools | None = None) -> Self:
        """Learns from the spans that start on `visible` tokens; by default, from all."""

    @abstractmethod
    def explain(self) -> dict[str, dict[str, float]]:
        """What it learned: a row of figures for each tagger."""
