"""The stack of frozen embeddings under the BiLSTM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from transformers import AutoModel

from ensemble.core.corpus import Corpus
from ensemble.storage.files import replacing
from taggers.flair.character_model import DIRECTIONS, CharacterModel
from taggers.flair.character_training import learn_from_corpus
from taggers.flair.pooled import Pooled
from taggers.flair.settings import (
    CharacterModels,
    FlairSettings,
    FrozenTransformer,
    StaticVectors,
    TrainedCharacterModels,
)
from taggers.flair.vectors import Vectors
from taggers.neural.encoder import Encoder
from taggers.neural.hardware import best_device
from taggers.neural.network import PREDICTION_BATCH
from taggers.neural.settings import Precision
from taggers.neural.windows import batches_by_length


class TransformerEmbeddings:
    """A frozen encoder's last layer at the first subword of each word."""

    def __init__(self, source: str | Path, precision: Precision) -> None:
        self._encoder = Encoder(source, AutoModel, precision)
        self._encoder.model.to(best_device()).eval()
        self.width: int = self._encoder.model.config.hidden_size

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        corpus = Corpus.from_sentences(windows)
        # A window of words can hold more subwords than the encoder has positions.
        subwords, parts = self._encoder.windows(corpus.tokens, corpus.sentence_bounds, None)
        embedded = torch.empty(len(corpus), self.width, device=best_device())
        for batch in batches_by_length(parts, PREDICTION_BATCH):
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
        """All that Flair's tagger asks of its embeddings when it is handed tensors."""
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
