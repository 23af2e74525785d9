"""Flair's character language models as word embeddings: trained, stored and run."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_model, save_model

from ensemble.core import progress
from ensemble.core.arrays import bounds_of
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.files import write_json
from taggers.flair.library import FlairEmbeddings, LanguageModel, dictionary_of
from taggers.flair.settings import CharacterModels
from taggers.neural.training import rate_share, take_step

_SHAPE = ("is_forward_lm", "hidden_size", "nlayers", "embedding_size", "nout", "document_delimiter")
_BATCH, _SEQUENCE, _PEAK_RATE = 32, 64, 0.01
_CHARACTERS_READ = 40


@dataclass(frozen=True)
class CharacterModel:
    model: LanguageModel
    lower_case: bool = False

    @classmethod
    def published(cls, name: str) -> Self:
        try:
            embeddings = FlairEmbeddings(name)
        except (OSError, ValueError) as error:
            raise EnsembleError(
                f"the Flair embeddings {name!r} could not be loaded: {error}",
                "Check the name and the connection, or train your own with kind = 'char-lm'.",
            ) from error
        return cls(embeddings.lm, embeddings.is_lower)

    @classmethod
    def trained(cls, corpus: Corpus, settings: CharacterModels, seed: int, forward: bool) -> Self:
        text = "\n".join(" ".join(sentence) for sentence in corpus.sentences())
        text = (text if forward else text[::-1]) * (1 + _SEQUENCE // len(text)) + "\n"
        # Characters seen once are left to <unk>, which gives that something to learn from.
        common = sorted(character for character, count in Counter(text).items() if count > 1)
        dictionary = dictionary_of(["<unk>", *common])
        torch.manual_seed(seed)
        model = LanguageModel(dictionary, forward, settings.hidden_size, 1, 48, dropout=0.0)
        device = model.encoder.weight.device
        characters = torch.tensor(dictionary.get_idx_for_items(list(text)), device=device)

        optimiser = torch.optim.AdamW(model.parameters())
        steps = max(1, settings.characters // (_BATCH * _SEQUENCE))
        task = f"{'forward' if forward else 'backward'} language model"
        # Each row of the batch reads on from its own place in the text, and wraps around.
        places = torch.arange(_SEQUENCE + 1)[:, None] + torch.arange(_BATCH) * (len(text) // _BATCH)
        hidden = model.init_hidden(_BATCH)
        for step in progress.tracked(task, range(steps)):
            batch = characters[(places + step * _SEQUENCE) % len(text)]
            logits, _, hidden = model(batch[:-1], model.repackage_hidden(hidden))
            optimiser.param_groups[0]["lr"] = _PEAK_RATE * rate_share(step, steps)
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[1:].flatten())
            take_step(optimiser, loss)
        model.decoder = None
        return cls(model.eval())

    @property
    def width(self) -> int:
        return self.model.nout or self.model.hidden_size

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        """The model's state on the space after each word, in its direction of reading."""
        spelt = [[self._spelling(word) for word in words] for words in windows]
        opening = self.model.document_delimiter
        states = self.model.get_representation([" ".join(words) for words in spelt], opening, " ")
        direction = 1 if self.model.is_forward_lm else -1
        embedded = []
        for row, words in enumerate(spelt):
            spaces = bounds_of(len(word) + 1 for word in words[::direction])[1:] - 1
            embedded.append(states[np.array(spaces[::direction]) + len(opening), row])
        return embedded

    def save(self, folder: Path) -> None:
        description = {
            "shape": {name: getattr(self.model, name) for name in (*_SHAPE, "recurrent_type")},
            "characters": self.model.dictionary.get_items(),
            "lower_case": self.lower_case,
        }
        write_json(folder / "language-model.json", description)
        save_model(self.model, str(folder / "weights.safetensors"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / "language-model.json").read_bytes())
        dictionary = dictionary_of(saved["characters"])
        model = LanguageModel(dictionary, dropout=0.0, has_decoder=False, **saved["shape"])
        load_model(model, folder / "weights.safetensors")
        return cls(model.eval(), saved["lower_case"])

    def _spelling(self, word: str) -> str:
        return (word.lower() if self.lower_case else word)[:_CHARACTERS_READ]
