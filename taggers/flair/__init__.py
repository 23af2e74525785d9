"""Flair's BiLSTM-CRF over a stack of frozen embeddings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensemble.core.annotation import Annotation
from ensemble.core.errors import require_extra
from taggers.flair.settings import FlairSettings
from taggers.neural.tagger import NeuralTagger

if TYPE_CHECKING:
    from taggers.neural.network import TrainableNetwork


class FlairTagger(NeuralTagger):
    Settings = FlairSettings  # type: ignore[assignment]

    def __init__(self, settings: FlairSettings) -> None:
        require_extra("neural", "a flair tagger", "torch", "flair")
        super().__init__(settings)

    def _untrained(self, train: Annotation, checkpoints: Path) -> "TrainableNetwork[Any]":
        from taggers.flair.embeddings import Stack
        from taggers.flair.network import FlairNetwork

        stack = Stack.build(self.settings, train.corpus, checkpoints)
        return FlairNetwork(self.settings, stack, train.types)

    def load(self, folder: Path) -> None:
        from taggers.flair.network import FlairNetwork

        self._network = FlairNetwork.load(self.settings, folder)
