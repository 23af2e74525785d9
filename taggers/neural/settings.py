"""The settings of the training loop. Free of torch, so that a config is checked at once."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from ensemble.core.tagger import Tagger

Precision = Literal["auto", "fp32", "bf16"]
OVERLAP = 0.125


class NeuralSettings(Tagger.Settings):
    epochs: PositiveInt
    patience: PositiveInt
    batch_size: PositiveInt = 16
    window: int = Field(128, ge=32)
    overlap: float = Field(OVERLAP, ge=0, le=0.25)
    empty_window_ratio: NonNegativeFloat = 2.0
    precision: Precision = "auto"
    breaks: bool = False
