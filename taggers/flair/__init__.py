"""The kind `flair`: Flair's BiLSTM-CRF over a stack of frozen embeddings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ensemble.common.errors import require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.tagger import ConfigTable, NameOrPath
from taggers.neural import NeuralSettings, NeuralTagger

if TYPE_CHECKING:
    from taggers.neural.network import TrainableNetwork


Pooling = Literal["min", "max", "mean"]


class Poolable(ConfigTable):
    pooled: bool = False
    pooling: Pooling = "min"


class CharacterModels(Poolable):
    """A forward and a backward character language model, trained on the training text."""

    kind: Literal["char-lm"] = "char-lm"
    hidden_size: PositiveInt = 192
    characters: PositiveInt = 2_500_000


class TrainedCharacterModels(Poolable):
    """One of Flair's own, such as `news-forward`, or those that `train-lm` wrote."""

    kind: Literal["flair"]
    model: NameOrPath


class FrozenTransformer(ConfigTable):
    kind: Literal["transformer"]
    model: NameOrPath


class StaticVectors(ConfigTable):
    kind: Literal["vectors"]
    model: NameOrPath
    words: PositiveInt = 1_000_000


EmbeddingSettings = Annotated[
    CharacterModels | TrainedCharacterModels | FrozenTransformer | StaticVectors,
    Field(discriminator="kind"),
]


class FlairSettings(NeuralSettings):
    embeddings: tuple[EmbeddingSettings, ...] = Field((CharacterModels(),), min_length=1)
    hidden_size: PositiveInt = 128
    dropout: float = Field(0.25, ge=0, lt=1)
    learning_rate: PositiveFloat = 0.005
    epochs: PositiveInt = 15
    patience: PositiveInt = 8


class FlairTagger(NeuralTagger):
    Settings = FlairSettings  # type: ignore[assignment]

    def __init__(self, settings: FlairSettings) -> None:
        require_extra("flair", "a flair tagger", "torch", "flair")
        super().__init__(settings)

    def _untrained(self, train: Annotation, checkpoints: Path) -> "TrainableNetwork[Any]":
        from taggers.flair.embeddings import Stack
        from taggers.flair.network import FlairNetwork

        stack = Stack.build(self.settings, train.corpus, checkpoints)
        return FlairNetwork.untrained(self.settings, stack, train.types)

    def load(self, folder: Path) -> None:
        from taggers.flair.network import FlairNetwork

        self._network = FlairNetwork.load(self.settings, folder)
