"""Flair's character language models as word embeddings: found, stored and run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import EnsembleError
from ensemble.storage.files import write_json
from taggers.flair.library import FlairEmbeddings, LanguageModel, dictionary_of, flair_on
from taggers.neural.hardware import choose_device, load_tensors, save_tensors

DIRECTIONS = ("forward", "backward")
FORMAT_VERSION = 1
_SHAPE = ("is_forward_lm", "hidden_size", "nlayers", "embedding_size", "nout", "document_delimiter")
_MAX_WORD_LENGTH = 40


@dataclass(frozen=True)
class CharacterModel:
    DESCRIPTION: ClassVar[str] = "language-model.json"

    model: LanguageModel
    lower_case: bool = False

    @classmethod
    def named(cls, name: str) -> list[Self]:
        """Returns the models in a folder of ours, or else the one that Flair knows by this name."""
        if Path(name).is_dir():
            folders = (Path(name), *(Path(name, direction) for direction in DIRECTIONS))
            if found := [cls.load(f) for f in folders if (f / cls.DESCRIPTION).exists()]:
                return found
            raise EnsembleError(
                f"{name}: holds no finished language model",
                "Let 'ensemble train-lm' finish, or name one of its checkpoints.",
            )
        try:
            with flair_on(choose_device()):
                embeddings = FlairEmbeddings(name)
        except (OSError, ValueError) as error:
            raise EnsembleError(
                f"the Flair embeddings {name!r} could not be loaded: {error}",
                "Check the name and the connection, or train your own with 'ensemble train-lm'.",
            ) from error
        return [cls(embeddings.lm, embeddings.is_lower)]

    @property
    def width(self) -> int:
        return self.model.nout or self.model.hidden_size

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        """Returns the model's state on the space after each word, in its direction of reading."""
        normalised = [[self._normalised(word) for word in words] for words in windows]
        opening = self.model.document_delimiter
        with flair_on(self.model.encoder.weight.device):
            states = self.model.get_representation(list(map(" ".join, normalised)), opening, " ")
        direction = 1 if self.model.is_forward_lm else -1
        embedded = []
        for row, words in enumerate(normalised):
            spaces = bounds_of(len(word) + 1 for word in words[::direction])[1:] - 1
            embedded.append(states[np.array(spaces[::direction]) + len(opening), row])
        return embedded

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "shape": {name: getattr(self.model, name) for name in (*_SHAPE, "recurrent_type")},
            "characters": self.model.dictionary.get_items(),
            "lower_case": self.lower_case,
        }
        write_json(folder / self.DESCRIPTION, description)
        weights = self.model.state_dict().items()
        reading = {name: t for name, t in weights if not name.startswith("decoder")}
        save_tensors(reading, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / cls.DESCRIPTION).read_bytes())
        if saved.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise EnsembleError(f"{folder}: was written by a later release", "Upgrade.")
        dictionary = dictionary_of(saved["characters"])
        with flair_on(choose_device()):
            model = LanguageModel(dictionary, dropout=0.0, has_decoder=False, **saved["shape"])
        model.load_state_dict(load_tensors(folder / "weights.safetensors"))
        return cls(model.eval(), saved["lower_case"])

    def _normalised(self, word: str) -> str:
        return (word.lower() if self.lower_case else word)[:_MAX_WORD_LENGTH]
