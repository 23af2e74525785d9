"""A trained CRF as plain arrays. CRFsuite's own model file crashes it when damaged."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Floats, bounds_of, ints
from ensemble.core.corpus import Corpus
from ensemble.core.files import write_bytes, write_json
from ensemble.core.schemes import Scheme, TagSet
from taggers.crf.features import Features


@dataclass(frozen=True, eq=False)
class Weights:
    tagset: TagSet
    attributes: list[str]
    states: Floats
    """`states[attribute, offset, tag]`, with a last row of zeros for unknown attributes."""
    transitions: Floats

    def decode(self, corpus: Corpus, features: Features) -> Annotation:
        from ensemble.core.lattice import Lattice

        described, neighbours = features.describe(corpus)
        rows = ints(self._rows.get(name, -1) for word in described for name, _ in word)
        by_word = np.add.reduceat(self.states[rows], bounds_of(map(len, described))[:-1])
        scores = np.zeros((len(corpus), len(self.tagset)), dtype=np.float32)
        for offset, word_ids in enumerate(neighbours):
            scores += by_word[word_ids, offset]
        return Lattice(self.tagset, self.transitions).decode(corpus, scores)

    def save(self, folder: Path) -> None:
        write_json(folder / "crf.json", {"types": self.tagset.types, "attributes": self.attributes})
        arrays = {"states": self.states, "transitions": self.transitions}
        write_bytes(folder / "weights.safetensors", save(arrays))

    @classmethod
    def load(cls, folder: Path, scheme: Scheme) -> Self:
        names = json.loads((folder / "crf.json").read_bytes())
        arrays = load_file(folder / "weights.safetensors")
        tagset = TagSet(scheme, names["types"])
        return cls(tagset, names["attributes"], arrays["states"], arrays["transitions"])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.attributes)}
