"""Flair's BiLSTM-CRF as a network that our own loop trains."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch

from ensemble.common import progress
from ensemble.common.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import TagSet, scheme_named
from ensemble.core.windows import Window, plan_windows
from ensemble.storage.files import write_json
from taggers.flair import FlairSettings
from taggers.flair.embeddings import Stack
from taggers.flair.library import SequenceTagger, dictionary_of, emissions, flair_on
from taggers.neural.hardware import choose_device, load_tensors, save_tensors
from taggers.neural.network import TrainableNetwork, codes_of
from taggers.neural.windows import batches_by_length

_MAX_CACHE_BYTES = 4 * 2**30
_START, _STOP = -2, -1  # Flair adds these two tags after ours.


@dataclass(frozen=True)
class Words:
    tokens: Sequence[str]
    embedded: dict[Window, torch.Tensor] = field(default_factory=dict)
    """Every window's embeddings, or none."""


class FlairNetwork(TrainableNetwork[Words]):
    """Hands Flair's tagger tensors and tag numbers, which frees it from Flair's two schemes."""

    module: SequenceTagger

    def __init__(self, settings: FlairSettings, stack: Stack, types: Sequence[str]) -> None:
        self._settings = settings
        self._stack = stack
        self.tagset = TagSet(scheme_named(settings.scheme), types)
        self._device = choose_device()
        with flair_on(self._device):
            self.module = SequenceTagger(
                stack,
                dictionary_of(list(map(str, range(len(self.tagset))))),
                tag_type="entity",
                hidden_size=settings.hidden_size,
                locked_dropout=settings.dropout,
                reproject_embeddings=False,
            )

    @classmethod
    def untrained(cls, settings: FlairSettings, stack: Stack, types: Sequence[str]) -> Self:
        torch.manual_seed(settings.seed)
        network = cls(settings, stack, types)
        with torch.no_grad():  # Flair draws these at random, which takes epochs to unlearn.
            network.module.crf.transitions[:_START, :_START] = 0
        return network

    @classmethod
    def load(cls, settings: FlairSettings, folder: Path) -> Self:
        types = json.loads((folder / "flair.json").read_bytes())["types"]
        network = cls(settings, Stack.load(settings, folder), types)
        network.module.load_state_dict(load_tensors(folder / "weights.safetensors"))
        return network

    def save(self, folder: Path) -> None:
        write_json(folder / "flair.json", {"types": self.tagset.types})
        save_tensors(self.module.state_dict(), folder / "weights.safetensors")
        self._stack.save(folder)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[Words, list[Window]]:
        costs, size = np.ones(len(corpus), dtype=int), self._settings.window
        windows = plan_windows(corpus.sentence_bounds, costs, size, self._settings.overlap)
        words = Words(corpus.tokens)
        needed = 4 * self._stack.embedding_length * sum(window.cost for window in windows)
        if reused and needed <= _MAX_CACHE_BYTES:
            for batch in progress.tracked("embedding", batches_by_length(windows)):
                embedded = self._stack.embed([corpus.tokens[w.start : w.end] for w in batch])
                words.embedded.update(zip(batch, (e.cpu() for e in embedded), strict=True))
        return words, windows

    def parameter_groups(self) -> list[dict[str, object]]:
        return [{"params": list(self.module.parameters()), "lr": self._settings.learning_rate}]

    def loss(self, inputs: Words, batch: Sequence[Window], codes: Ints) -> torch.Tensor:
        targets = codes_of(batch, codes)
        pair_scores, lengths, transitions = self._forward(inputs, batch)
        # Flair loops over the lengths at every token, which is far quicker on an array.
        with flair_on(self._device):
            loss = self.module.loss_function((pair_scores, lengths.numpy(), transitions), targets)
        return loss / len(targets)

    def scores(self, inputs: Words, batch: Sequence[Window]) -> list[torch.Tensor]:
        return [scores[:, :_START] for scores in emissions(*self._forward(inputs, batch))]

    def lattice(self) -> Lattice:
        to_from = self.module.crf.transitions.detach().cpu().numpy()
        ours = slice(_START)
        return Lattice(
            self.tagset, to_from[ours, ours].T, to_from[ours, _START], to_from[_STOP, ours]
        )

    def _forward(self, words: Words, batch: Sequence[Window]) -> tuple[torch.Tensor, ...]:
        if words.embedded:
            embedded = [words.embedded[window] for window in batch]
        else:
            embedded = self._stack.embed([words.tokens[w.start : w.end] for w in batch])
        padded = torch.nn.utils.rnn.pad_sequence(embedded, batch_first=True)
        return self.module(padded.to(self._device), torch.tensor([window.cost for window in batch]))
