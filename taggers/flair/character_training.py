"""Teaches a character language model to predict the next character."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ensemble.core import progress
from ensemble.core.arrays import Ints, ints
from ensemble.core.corpus import Corpus
from ensemble.storage.files import replacing
from taggers.flair.character_model import CharacterModel
from taggers.flair.library import LanguageModel, dictionary_of
from taggers.flair.settings import CharacterModels
from taggers.neural.checkpoint import by_parameter
from taggers.neural.training import rate_share, take_step

UNKNOWN = "<unk>"
_HIGHEST_RATE, _WIDEST_AT_THAT_RATE = 0.01, 256


@dataclass
class Learner:
    """Each row of a batch reads on from its own place in the text, and wraps around."""

    model: LanguageModel
    text: Ints
    """In the model's direction of reading. It may be a file mapped into memory."""
    in_dictionary: Ints
    """The model's number for each number in the text."""
    sequence_length: int
    batch_size: int
    steps: int
    done: int = 0

    def __post_init__(self) -> None:
        self._optimiser = torch.optim.AdamW(self.model.parameters())
        self._hidden = self.model.init_hidden(self.batch_size)
        rows = np.arange(self.batch_size) * (len(self.text) // self.batch_size)
        self._places = np.arange(self.sequence_length + 1)[:, None] + rows

    def step(self) -> float:
        """Learns from the next batch, and returns the loss that it had there."""
        places = (self._places + self.done * self.sequence_length) % len(self.text)
        batch = torch.from_numpy(self.in_dictionary[self.text[places]])
        batch = batch.to(self.model.encoder.weight.device)
        logits, _, self._hidden = self.model(batch[:-1], self.model.repackage_hidden(self._hidden))
        peak = _HIGHEST_RATE * min(1, _WIDEST_AT_THAT_RATE / self.model.hidden_size)
        self._optimiser.param_groups[0]["lr"] = peak * rate_share(self.done, self.steps)
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[1:].flatten())
        take_step(self._optimiser, loss)
        self.done += 1
        return loss.item()

    def save(self, path: Path) -> None:
        tensors = {"done": torch.tensor(self.done), "hidden": torch.stack(self._hidden)}
        for number, parameter in enumerate(self.model.parameters()):
            state = {"now": parameter, **self._optimiser.state[parameter]}
            tensors |= {f"{number}.{key}": tensor for key, tensor in state.items()}
        with replacing(path) as draft:
            save_file({name: t.detach().cpu().clone() for name, t in tensors.items()}, draft)

    @torch.no_grad()
    def resume(self, path: Path) -> None:
        tensors = load_file(path)
        self.done = int(tensors.pop("done"))
        self._hidden = tuple(tensors.pop("hidden").to(self.model.encoder.weight.device))
        states = by_parameter(tensors)
        for number, parameter in enumerate(self.model.parameters()):
            parameter.copy_(states[number].pop("now"))
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})


def untrained(
    characters: list[str], direction: str, hidden_size: int, embedding_size: int, seed: int
) -> LanguageModel:
    torch.manual_seed(seed)
    dictionary = dictionary_of([UNKNOWN, *characters])
    forward = direction == "forward"
    return LanguageModel(dictionary, forward, hidden_size, 1, embedding_size, dropout=0.0)


def learn_from_corpus(
    corpus: Corpus, settings: CharacterModels, seed: int, direction: str
) -> CharacterModel:
    """A small model, from a tagger's own training text."""
    sequence_length, batch_size = 64, 32
    text = "\n".join(" ".join(sentence) for sentence in corpus.sentences())
    text = (text if direction == "forward" else text[::-1]) * (1 + sequence_length // len(text))
    text += "\n"
    # Characters seen once are left to <unk>, which gives that something to learn from.
    common = sorted(character for character, count in Counter(text).items() if count > 1)
    model = untrained(common, direction, settings.hidden_size, 48, seed)
    numbered = ints(model.dictionary.get_idx_for_items(list(text)))
    steps = max(1, settings.characters // (batch_size * sequence_length))
    same = np.arange(len(model.dictionary))
    learner = Learner(model, numbered, same, sequence_length, batch_size, steps)
    for _ in progress.tracked(f"{direction} language model", range(steps)):
        learner.step()
    return CharacterModel(model)
