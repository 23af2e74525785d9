from typing import Literal

from pydantic import Field

from ensemble.core.tagger import NameOrPath, Tagger
from taggers.neural.settings import Precision


class PretrainedSettings(Tagger.Settings):
    model: NameOrPath
    library: Literal["transformers", "flair"] = "transformers"
    label_map: dict[str, str] = Field({})
    window: int = Field(128, ge=32)
    precision: Precision = "auto"
