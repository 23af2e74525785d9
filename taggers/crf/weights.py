"""A trained CRF as plain arrays. CRFsuite's own model file crashes it when damaged."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors.numpy import load_file, save

from ensemble.common.arrays import Floats
from ensemble.core.schemes import Scheme, TagSet
from ensemble.storage.files import write_bytes, write_json
from taggers.crf.embeddings import HIDDEN_FILE, HiddenLayer


@dataclass(frozen=True, eq=False)
class Weights:
    tagset: TagSet
    attributes: list[str]
    states: Floats
    """`states[attribute, offset, tag]`, with a last row of zeros for unknown attributes."""
    transitions: Floats
    hidden: HiddenLayer | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / "crf.json", {"types": self.tagset.types, "attributes": self.attributes})
        arrays = {"states": self.states, "transitions": self.transitions}
        write_bytes(folder / "weights.safetensors", save(arrays))
        if self.hidden:
            self.hidden.save(folder)

    @classmethod
    def load(cls, folder: Path, scheme: Scheme) -> Self:
        names = json.loads((folder / "crf.json").read_bytes())
        arrays = load_file(folder / "weights.safetensors")
        tagset = TagSet(scheme, names["types"])
        hidden = HiddenLayer.load(folder) if (folder / HIDDEN_FILE).exists() else None
        return cls(tagset, names["attributes"], arrays["states"], arrays["transitions"], hidden)
