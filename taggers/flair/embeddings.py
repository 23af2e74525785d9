"""The stack of frozen embeddings under the BiLSTM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from transformers import AutoModel

from ensemble.core.arrays import ints
from ensemble.core.corpus import Corpus
from ensemble.core.files import replacing
from taggers.flair.character_model import CharacterModel
from taggers.flair.settings import CharacterModels, FlairSettings, PublishedModel
from taggers.neural.encoder import Encoder
from taggers.neural.network import PREDICTION_BATCH, best_device
from taggers.neural.windows import batches_by_length, plan_windows


class TransformerEmbeddings:
    """A frozen encoder's last layer at the first subword of each word."""

    def __init__(self, source: str | Path) -> None:
        self._encoder = Encoder(source, AutoModel)
        self._encoder.model.to(best_device()).eval()
        self.width: int = self._encoder.model.config.hidden_size

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        corpus = Corpus.from_sentences(windows)
        subwords = self._encoder.subwords(corpus.tokens)
        # A window of words can hold more subwords than the encoder has positions.
        parts = plan_windows(corpus, ints(map(len, subwords)), self._encoder.longest_window)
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


Layer = CharacterModel | TransformerEmbeddings


@dataclass(frozen=True)
class Stack:
    layers: tuple[Layer, ...]

    @classmethod
    def build(cls, settings: FlairSettings, text: Corpus, checkpoints: Path) -> Self:
        return cls(tuple(_build_layers(settings, text, checkpoints)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            tuple(
                CharacterModel.load(layer)
                if (layer / "language-model.json").exists()
                else TransformerEmbeddings(layer)
                for layer in sorted(folder.glob("embeddings-*"))
            )
        )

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
        if isinstance(layer, CharacterModels):
            for forward in (True, False):
                folder = checkpoints / f"{number}-{'forward' if forward else 'backward'}"
                if not folder.exists():
                    with replacing(folder) as draft:
                        CharacterModel.trained(text, layer, settings.seed, forward).save(draft)
                yield CharacterModel.load(folder)
        elif isinstance(layer, PublishedModel):
            yield CharacterModel.published(layer.model)
        else:
            yield TransformerEmbeddings(layer.model)
