"""A Hugging Face encoder with a head that scores tags."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from transformers import AutoModelForTokenClassification

from ensemble.common.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import TagSet, scheme_named
from ensemble.core.windows import Window
from taggers.neural.encoder import Encoder, Subwords
from taggers.neural.hardware import choose_device
from taggers.neural.network import TrainableNetwork, codes_of
from taggers.transformer import TransformerSettings
from taggers.transformer.int8 import Int8Model, model_class_for

# The head starts from noise, and the encoder from something worth keeping.
_HEAD_RATE_FACTOR = 10


class TransformerNetwork(TrainableNetwork[list[Subwords]]):
    def __init__(self, settings: TransformerSettings, encoder: Encoder) -> None:
        self._settings = settings
        self._encoder = encoder
        self.module = encoder.model.to(choose_device())
        self.tagset = TagSet(scheme_named(settings.scheme), encoder.model.config.entity_types)

    @classmethod
    def untrained(cls, settings: TransformerSettings, types: Sequence[str]) -> Self:
        torch.manual_seed(settings.seed)
        tags = TagSet(scheme_named(settings.scheme), types).tags
        encoder = Encoder(
            settings.model,
            AutoModelForTokenClassification,
            settings.precision,
            id2label=dict(enumerate(tags)),
            label2id={tag: code for code, tag in enumerate(tags)},
            ignore_mismatched_sizes=True,
        )
        encoder.model.config.entity_types = list(types)
        encoder.model.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        return cls(settings, encoder)

    @classmethod
    def load(cls, settings: TransformerSettings, folder: Path) -> Self:
        return cls(settings, Encoder(folder, model_class_for(folder), settings.precision))

    def quantise(self) -> None:
        self.module = self._encoder.model = Int8Model.of(self._encoder.model)

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[list[Subwords], list[Window]]:
        settings = self._settings
        bounds = corpus.document_bounds if settings.context else corpus.sentence_bounds
        return self._encoder.windows(corpus.tokens, bounds, settings.window, settings.overlap)

    def parameter_groups(self) -> list[dict[str, object]]:
        model = self._encoder.model
        rate = self._settings.learning_rate or _rate_for_width(model.config.hidden_size)
        in_body = set(map(id, model.base_model.parameters()))
        body = [parameter for parameter in model.base_model.parameters() if parameter.requires_grad]
        head = [parameter for parameter in model.parameters() if id(parameter) not in in_body]
        return [{"params": body, "lr": rate}, {"params": head, "lr": rate * _HEAD_RATE_FACTOR}]

    def loss(self, inputs: list[Subwords], batch: Sequence[Window], codes: Ints) -> torch.Tensor:
        scores = torch.cat(self.scores(inputs, batch))
        return torch.nn.functional.cross_entropy(scores, codes_of(batch, codes).to(scores.device))

    def scores(self, inputs: list[Subwords], batch: Sequence[Window]) -> list[torch.Tensor]:
        return self._encoder.first_subword_outputs([inputs[w.start : w.end] for w in batch])


def _rate_for_width(hidden_size: int) -> float:
    """Returns BERT-base's usual 5e-5, or more for narrower models, which barely learn at that."""
    return min(5e-5 * (768 / hidden_size) ** 2, 1e-3)
