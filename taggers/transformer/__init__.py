"""Any Hugging Face encoder, fine-tuned to tag the first subword of each word."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensemble.core.annotation import Annotation
from ensemble.core.errors import require_extra
from taggers.neural.tagger import NeuralTagger
from taggers.transformer.settings import TransformerSettings

if TYPE_CHECKING:
    from taggers.neural.network import TrainableNetwork


class TransformerTagger(NeuralTagger):
    Settings = TransformerSettings  # type: ignore[assignment]

    def __init__(self, settings: TransformerSettings) -> None:
        require_extra("neural", "a transformer tagger", "torch", "transformers")
        super().__init__(settings)

    @property
    def reads_across_sentences(self) -> bool:
        return self.settings.context

    def _untrained(self, train: Annotation, checkpoints: Path) -> "TrainableNetwork[Any]":
        from taggers.transformer.network import TransformerNetwork

        return TransformerNetwork.untrained(self.settings, train.types)

    def load(self, folder: Path) -> None:
        from taggers.transformer.network import TransformerNetwork

        self._network = TransformerNetwork.load(self.settings, folder)

    def quantise(self) -> None:
        from taggers.transformer.network import TransformerNetwork

        assert isinstance(self._network, TransformerNetwork)
        self._network.quantise()
