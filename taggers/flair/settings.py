from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ensemble.core.tagger import NameOrPath, Table
from taggers.neural.settings import NeuralSettings


class CharacterModels(Table):
    """A forward and a backward character language model, trained on the training text."""

    kind: Literal["char-lm"] = "char-lm"
    hidden_size: PositiveInt = 192
    characters: PositiveInt = 2_500_000


class PublishedModel(Table):
    """One of Flair's own character language models, such as `news-forward`."""

    kind: Literal["flair"]
    model: NameOrPath


class FrozenTransformer(Table):
    kind: Literal["transformer"]
    model: NameOrPath


EmbeddingSettings = Annotated[
    CharacterModels | PublishedModel | FrozenTransformer, Field(discriminator="kind")
]


class FlairSettings(NeuralSettings):
    embeddings: tuple[EmbeddingSettings, ...] = Field((CharacterModels(),), min_length=1)
    hidden_size: PositiveInt = 128
    dropout: float = Field(0.25, ge=0, lt=1)
    learning_rate: PositiveFloat = 0.005
    epochs: PositiveInt = 15
    patience: PositiveInt = 8
