"""A text of any size, kept on disk as two bytes a character."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ensemble.core.arrays import Ints
from ensemble.core.errors import EnsembleError
from ensemble.storage.files import replacing, write_json

_CODES = 2**16
_MOST_CHARACTERS = 5000
_RAREST_SHARE = 1e-6
_FEWEST_IN_A_TEXT = 1000


@dataclass(frozen=True)
class CharacterText:
    codes: Ints
    """Code points. Zero stands for all that need more than two bytes."""
    characters: list[str]
    """Those common enough to learn."""

    @classmethod
    def write(cls, blocks: Iterable[str], folder: Path) -> None:
        counts = np.zeros(_CODES, dtype=np.int64)
        with replacing(folder) as draft:
            draft.mkdir()
            with (draft / "codes").open("wb") as file:
                for block in blocks:
                    wide = np.frombuffer(block.encode("utf-32-le", "replace"), dtype="<u4")
                    codes = np.where(wide < _CODES, wide, 0).astype("<u2")
                    seen = np.bincount(codes)
                    counts[: len(seen)] += seen
                    file.write(codes.tobytes())
            if counts.sum() < _FEWEST_IN_A_TEXT:
                raise EnsembleError(
                    f"the text has only {counts.sum()} characters",
                    "A language model needs millions.",
                )
            commonest = np.argsort(-counts, kind="stable")[:_MOST_CHARACTERS]
            common = commonest[counts[commonest] > max(1, counts.sum() * _RAREST_SHARE)]
            write_json(draft / "characters.json", sorted(chr(code) for code in common if code))

    @classmethod
    def open(cls, folder: Path) -> Self:
        codes = np.memmap(folder / "codes", dtype="<u2", mode="r")
        return cls(codes, json.loads((folder / "characters.json").read_bytes()))

    @property
    def in_dictionary(self) -> Ints:
        """Each code's place among the characters, from 1, or else 0."""
        places = np.zeros(_CODES, dtype=np.int64)
        places[list(map(ord, self.characters))] = np.arange(len(self.characters)) + 1
        return places
