from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification

from ensemble.core.corpus import Corpus
from taggers.neural.encoder import Encoder, Subwords
from taggers.neural.hardware import best_device
from taggers.neural.windows import Window
from taggers.pretrained.network import ForeignNetwork
from taggers.pretrained.settings import PretrainedSettings


class TransformerNetwork(ForeignNetwork[list[Subwords]]):
    def __init__(self, settings: PretrainedSettings, source: str | Path) -> None:
        self._window = settings.window
        self._encoder = Encoder(source, AutoModelForTokenClassification, settings.precision)
        self.module = self._encoder.model.to(best_device())
        labels = self._encoder.model.config.id2label
        super().__init__([labels[number] for number in sorted(labels)], settings.label_map)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[list[Subwords], list[Window]]:
        return self._encoder.windows(corpus.tokens, corpus.sentence_bounds, self._window)

    def scores(self, inputs: list[Subwords], batch: Sequence[Window]) -> list[torch.Tensor]:
        outputs = self._encoder.first_subword_outputs([inputs[w.start : w.end] for w in batch])
        return list(map(self.in_our_order, outputs))

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)
