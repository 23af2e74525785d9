"""Pooled embeddings (Akbik et al. 2019), with a memory that is frozen after training.

Flair's own go on remembering as they predict, so a tag would depend on every text read before.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ensemble.core import progress
from ensemble.core.arrays import factorise
from ensemble.core.corpus import Corpus
from ensemble.storage.files import write_json
from taggers.flair.character_model import CharacterModel
from taggers.flair.settings import Pooling
from taggers.neural.network import PREDICTION_BATCH
from taggers.neural.windows import batches_by_length, plan_windows

_WINDOW = 128
_REDUCTIONS = {"min": "amin", "max": "amax", "mean": "sum"}


@dataclass(frozen=True)
class Pooled:
    """A word's embedding here, beside its pool over the training text. A new word has its own."""

    DESCRIPTION: ClassVar[str] = "pooled.json"

    model: CharacterModel
    row_of: dict[str, int]
    memory: torch.Tensor

    @classmethod
    @torch.no_grad()
    def over(cls, model: CharacterModel, text: Corpus, pooling: Pooling) -> Self:
        words, ids = factorise(text.tokens)
        start = {"min": torch.inf, "max": -torch.inf, "mean": 0.0}[pooling]
        memory = torch.full((len(words), model.width), start)
        windows = plan_windows(text.sentence_bounds, np.ones(len(text), dtype=int), _WINDOW)
        for batch in progress.tracked("pooling", batches_by_length(windows, PREDICTION_BATCH)):
            embedded = model.embed([text.tokens[w.start : w.end] for w in batch])
            for window, rows in zip(batch, embedded, strict=True):
                kept = window.kept(rows).cpu()
                owners = torch.from_numpy(ids[window.keep_start : window.keep_end]).long()
                places = owners[:, None].expand_as(kept)
                memory.scatter_reduce_(0, places, kept, _REDUCTIONS[pooling])
        if pooling == "mean":
            memory /= torch.from_numpy(np.bincount(ids))[:, None]
        return cls(model, _rows(words), memory)

    @property
    def width(self) -> int:
        return 2 * self.model.width

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        embedded = []
        for words, here in zip(windows, self.model.embed(windows), strict=True):
            rows = torch.tensor([self.row_of.get(word, -1) for word in words])
            known = (rows >= 0)[:, None].to(here.device)
            pool = torch.where(known, self.memory[rows].to(here.device), here)
            embedded.append(torch.cat([here, pool], dim=1))
        return embedded

    def save(self, folder: Path) -> None:
        self.model.save(folder)
        write_json(folder / self.DESCRIPTION, list(self.row_of))
        save_file({"memory": self.memory}, folder / "pooled.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = json.loads((folder / cls.DESCRIPTION).read_bytes())
        memory = load_file(folder / "pooled.safetensors")["memory"]
        return cls(CharacterModel.load(folder), _rows(words), memory)


def _rows(words: list[str]) -> dict[str, int]:
    return {word: row for row, word in enumerate(words)}
