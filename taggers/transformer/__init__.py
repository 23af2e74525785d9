"""The kind `transformer`: a Hugging Face encoder, fine-tuned to tag each word's first subword."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveFloat, PositiveInt

from ensemble.common.errors import require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.tagger import NameOrPath
from taggers.neural import NeuralSettings, NeuralTagger

if TYPE_CHECKING:
    from taggers.neural.network import TrainableNetwork


class TransformerSettings(NeuralSettings):
    model: NameOrPath = "google-bert/bert-base-cased"
    learning_rate: PositiveFloat | None = None
    epochs: PositiveInt = 5
    patience: PositiveInt = 3
    context: bool = False
    freeze_embeddings: bool = False


class TransformerTagger(NeuralTagger):
    Settings = TransformerSettings  # type: ignore[assignment]

    def __init__(self, settings: TransformerSettings) -> None:
        require_extra("transformers", "a transformer tagger", "torch", "transformers")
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
