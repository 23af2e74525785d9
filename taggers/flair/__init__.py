"""Flair's BiLSTM-CRF over a stack of frozen embeddings."""

from pathlib import Path

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import require_extra
from ensemble.core.tagger import Tagger
from taggers.flair.settings import FlairSettings


class FlairTagger(Tagger):
    Settings = FlairSettings  # type: ignore[assignment]

    def __init__(self, settings: FlairSettings) -> None:
        require_extra("neural", "a flair tagger", "torch", "flair")
        super().__init__(settings)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        from taggers.flair.embeddings import Stack
        from taggers.flair.network import FlairNetwork
        from taggers.neural.training import train_network

        stack = Stack.build(self.settings, train.corpus, checkpoints)
        self._network = FlairNetwork(self.settings, stack, train.types)
        train_network(self._network, train, dev, self.settings, checkpoints)

    def predict(self, corpus: Corpus) -> Annotation:
        return self._network.predict(corpus)

    def save(self, folder: Path) -> None:
        self._network.save(folder)

    def load(self, folder: Path) -> None:
        from taggers.flair.network import FlairNetwork

        self._network = FlairNetwork.load(self.settings, folder)
