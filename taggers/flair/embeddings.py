"""The stack of frozen embeddings under the BiLSTM."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel

from ensemble.common import progress
from ensemble.common.arrays import factorise
from ensemble.core.corpus import Corpus
from ensemble.core.windows import plan_windows
from ensemble.storage.files import replacing, write_json
from taggers.flair import (
    CharacterModels,
    FlairSettings,
    FrozenTransformer,
    Pooling,
    StaticVectors,
    TrainedCharacterModels,
)
from taggers.flair.character_model import DIRECTIONS, CharacterModel
from taggers.flair.language_models import learn_from_corpus
from taggers.flair.vectors import Vectors
from taggers.neural import Precision
from taggers.neural.encoder import Encoder
from taggers.neural.hardware import choose_device
from taggers.neural.windows import batches_by_length

_WINDOW = 128
_REDUCTIONS = {"min": "amin", "max": "amax", "mean": "sum"}


@dataclass(frozen=True)
class Pooled:
    """Pooled embeddings (Akbik et al. 2019): a word's own, beside its pool over the training text.

    The pool is frozen. Flair's grows as it predicts, so a tag would depend on all text read before.
    """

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
        for batch in progress.tracked("pooling", batches_by_length(windows)):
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


class TransformerEmbeddings:
    """A frozen encoder's last layer at the first subword of each word."""

    def __init__(self, source: str | Path, precision: Precision) -> None:
        self._encoder = Encoder(source, AutoModel, precision)
        self._encoder.model.to(choose_device()).eval()
        self.width: int = self._encoder.model.config.hidden_size

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        corpus = Corpus.from_sentences(windows)
        # A window of words can hold more subwords than the encoder has positions.
        subwords, parts = self._encoder.windows(corpus.tokens, corpus.sentence_bounds, None)
        embedded = torch.empty(len(corpus), self.width, device=self._encoder.model.device)
        for batch in batches_by_length(parts):
            outputs = self._encoder.first_subword_outputs(
                [subwords[w.start : w.end] for w in batch]
            )
            for window, output in zip(batch, outputs, strict=True):
                embedded[window.keep_start : window.keep_end] = window.kept(output)
        return list(embedded.split([len(words) for words in windows]))

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)


Layer = CharacterModel | Pooled | TransformerEmbeddings | Vectors


@dataclass(frozen=True)
class Stack:
    """Layers of embeddings, joined side by side."""

    layers: tuple[Layer, ...]

    @classmethod
    def build(cls, settings: FlairSettings, text: Corpus, checkpoints: Path) -> Self:
        return cls(tuple(_build_layers(settings, text, checkpoints)))

    @classmethod
    def load(cls, settings: FlairSettings, folder: Path) -> Self:
        parts = sorted(folder.glob("embeddings-*"))
        return cls(tuple(_load_layer(part, settings.precision) for part in parts))

    def save(self, folder: Path) -> None:
        for number, layer in enumerate(self.layers):
            layer.save(folder / f"embeddings-{number:02}")

    @property
    def embedding_length(self) -> int:
        """The width, which is all that Flair's tagger asks of us when it is handed tensors."""
        return sum(layer.width for layer in self.layers)

    @torch.no_grad()
    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        by_layer = [layer.embed(windows) for layer in self.layers]
        return [torch.cat(parts, dim=1) for parts in zip(*by_layer, strict=True)]


def _build_layers(settings: FlairSettings, text: Corpus, checkpoints: Path) -> Iterator[Layer]:
    for number, layer in enumerate(settings.embeddings):
        if isinstance(layer, FrozenTransformer):
            yield TransformerEmbeddings(layer.model, settings.precision)
        elif isinstance(layer, StaticVectors):
            yield Vectors.read(layer.model, layer.words)
        else:
            for model in _character_models(layer, text, settings.seed, checkpoints / str(number)):
                yield Pooled.over(model, text, layer.pooling) if layer.pooled else model


def _character_models(
    layer: CharacterModels | TrainedCharacterModels, text: Corpus, seed: int, checkpoints: Path
) -> list[CharacterModel]:
    if isinstance(layer, TrainedCharacterModels):
        return CharacterModel.named(layer.model)
    for direction in DIRECTIONS:
        if not (checkpoints / direction).exists():
            with replacing(checkpoints / direction) as draft:
                learn_from_corpus(text, layer, seed, direction).save(draft)
    return CharacterModel.named(str(checkpoints))


def _load_layer(folder: Path, precision: Precision) -> Layer:
    for kind in (Pooled, CharacterModel, Vectors):
        if (folder / kind.DESCRIPTION).exists():
            return kind.load(folder)
    return TransformerEmbeddings(folder, precision)
