"""What the taggers built on torch share. This module is free of torch, so configs load at once."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tagger import Tagger
from ensemble.core.windows import OVERLAP

if TYPE_CHECKING:
    from taggers.neural.network import Network, TrainableNetwork

Precision = Literal["auto", "fp32", "bf16"]


class NeuralSettings(Tagger.Settings):
    """The settings of the training loop."""

    epochs: PositiveInt
    patience: PositiveInt
    batch_size: PositiveInt = 16
    window: int = Field(128, ge=32)
    overlap: float = Field(OVERLAP, ge=0, le=0.25)
    empty_window_ratio: NonNegativeFloat = 2.0
    precision: Precision = "auto"
    breaks: bool = False


class NeuralTagger(Tagger):
    """A tagger that is one network, trained by our own loop."""

    _network: "Network[Any]"

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        from taggers.neural.training import train_network

        train = replace(train, corpus=self._as_seen(train.corpus))
        dev = dev and replace(dev, corpus=self._as_seen(dev.corpus))
        network = self._network = self._untrained(train, checkpoints)
        epochs = train_network(network, train, dev, self.settings, checkpoints)
        self.settings = self.settings.model_copy(update={"epochs": epochs})

    def predict(self, corpus: Corpus) -> Annotation:
        return replace(self._network.predict(self._as_seen(corpus)), corpus=corpus)

    def save(self, folder: Path) -> None:
        self._network.save(folder)

    def _as_seen(self, corpus: Corpus) -> Corpus:
        return corpus.with_visible_breaks() if self.settings.breaks else corpus

    @abstractmethod
    def _untrained(self, train: Annotation, checkpoints: Path) -> "TrainableNetwork[Any]": ...
