"""Any Hugging Face encoder, fine-tuned to tag the first subword of each word."""

from pathlib import Path

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import require_extra
from ensemble.core.tagger import Tagger
from taggers.transformer.settings import TransformerSettings


class TransformerTagger(Tagger):
    Settings = TransformerSettings  # type: ignore[assignment]

    def __init__(self, settings: TransformerSettings) -> None:
        require_extra("neural", "a transformer tagger", "torch", "transformers")
        super().__init__(settings)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        from taggers.neural.training import train_network
        from taggers.transformer.network import TransformerNetwork

        self._network = TransformerNetwork.untrained(self.settings, train.types)
        train_network(self._network, train, dev, self.settings, checkpoints)

    def predict(self, corpus: Corpus) -> Annotation:
        return self._network.predict(corpus)

    def save(self, folder: Path) -> None:
        self._network.save(folder)

    def load(self, folder: Path) -> None:
        from taggers.transformer.network import TransformerNetwork

        self._network = TransformerNetwork.load(self.settings, folder)
