"""The kind `pretrained`: a tagger that was fine-tuned elsewhere, with transformers or Flair."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from ensemble.common.errors import EnsembleError, counted, require_extra, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import OUTSIDE
from ensemble.core.tagger import NameOrPath, Tagger
from taggers.neural import Precision

if TYPE_CHECKING:
    from taggers.neural.network import Network


class PretrainedSettings(Tagger.Settings):
    model: NameOrPath
    library: Literal["transformers", "flair"] = "transformers"
    label_map: dict[str, str] = Field({})
    window: int = Field(128, ge=32)
    precision: Precision = "auto"


class PretrainedTagger(Tagger):
    Settings = PretrainedSettings  # type: ignore[assignment]
    learns = False
    _network: "Network[Any]"

    def __init__(self, settings: PretrainedSettings) -> None:
        require_extra(settings.library, "a pretrained tagger", "torch", settings.library)
        super().__init__(settings)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        self._open(self.settings.model)
        names = (self.settings.label_map.get(name, name) for name in self._network.tagset.types)
        types = sorted(set(names) - {OUTSIDE})
        if len(train.corpus) and (foreign := [name for name in types if name not in train.types]):
            warn(
                f"{self.settings.model} gives {counted(len(foreign), 'type')} that train lacks "
                f"({', '.join(foreign)}): rename in label_map, or map to 'O' to drop"
            )

    def adopt(self, tagger: Any) -> None:
        """Takes a Flair tagger that is already loaded, and leaves it on its device."""
        self._open(tagger)

    def predict(self, corpus: Corpus) -> Annotation:
        return self._network.predict(corpus).renamed(self.settings.label_map)

    def save(self, folder: Path) -> None:
        self._network.save(folder)

    def load(self, folder: Path) -> None:
        self._open(folder)

    def quantise(self) -> None:
        from taggers.pretrained.network import TransformerNetwork

        if not isinstance(self._network, TransformerNetwork):
            raise EnsembleError("a Flair tagger has no 8-bit form")
        self._network.quantise()

    def _open(self, source: str | Path) -> None:
        """Opens a model by the name that the user gave, or from a folder that `save` wrote."""
        if self.settings.library == "flair":
            from taggers.pretrained.flair_network import FlairNetwork

            self._network = FlairNetwork(self.settings, source)
        else:
            from taggers.pretrained.network import TransformerNetwork

            self._network = TransformerNetwork(self.settings, source)
