"""The settings of the training loop. Free of torch, so that a config is checked at once."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from ensemble.core.tagger import Tagger


class NeuralSettings(Tagger.Settings):
    epochs: PositiveInt
    patience: PositiveInt
    batch_size: PositiveInt = 16
    window: int = Field(128, ge=32)
    empty_window_ratio: NonNegativeFloat = 2.0
