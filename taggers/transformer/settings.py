from pydantic import PositiveFloat, PositiveInt

from ensemble.core.tagger import NameOrPath
from taggers.neural.settings import NeuralSettings


class TransformerSettings(NeuralSettings):
    model: NameOrPath = "google-bert/bert-base-cased"
    learning_rate: PositiveFloat | None = None
    epochs: PositiveInt = 5
    patience: PositiveInt = 3
    context: bool = False
    freeze_embeddings: bool = False
