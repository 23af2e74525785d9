"""Trains character language models: small ones for one tagger, and large ones for `train-lm`."""

import json
import math
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from ensemble.common import progress
from ensemble.common.arrays import Ints, ints
from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.storage.files import files_in, remove, remove_drafts, replacing, write_json
from taggers.flair import CharacterModels
from taggers.flair.character_model import DIRECTIONS, FORMAT_VERSION, CharacterModel
from taggers.flair.library import LanguageModel, dictionary_of, flair_on
from taggers.neural.hardware import choose_device, load_tensors, save_tensors
from taggers.neural.training import (
    learning_rate_factor,
    optimiser_tensors,
    restore_optimiser,
    take_step,
)

_CODES = 2**16
_MAX_ALPHABET = 5000
_MIN_FREQUENCY = 1e-6
_MIN_TEXT_LENGTH = 1000
UNKNOWN = "<unk>"
_MAX_LEARNING_RATE, _HIDDEN_SIZE_FOR_MAX_RATE = 0.01, 256
_EMBEDDING_SIZE = 100
_SECONDS_BETWEEN_SAVES = 300


@dataclass(frozen=True)
class CharacterText:
    """A text of any size, kept on disk as two bytes a character."""

    codes: Ints
    """Code points. Zero stands for all that need more than two bytes."""
    characters: list[str]
    """The characters that are common enough to learn."""

    @classmethod
    def write(cls, blocks: Iterable[str], folder: Path) -> None:
        counts = np.zeros(_CODES, dtype=np.int64)
        with replacing(folder) as draft:
            draft.mkdir()
            with (draft / "codes").open("wb") as file:
                for block in blocks:
                    wide = np.frombuffer(block.encode("utf-32-le", "replace"), dtype="<u4")
                    codes = np.where(wide < _CODES, wide, 0).astype("<u2")
                    seen = np.bincount(codes)
                    counts[: len(seen)] += seen
                    file.write(codes.tobytes())
            if counts.sum() < _MIN_TEXT_LENGTH:
                raise EnsembleError(
                    f"the text has only {counts.sum()} characters",
                    "A language model needs millions.",
                )
            commonest = np.argsort(-counts, kind="stable")[:_MAX_ALPHABET]
            common = commonest[counts[commonest] > max(1, counts.sum() * _MIN_FREQUENCY)]
            write_json(draft / "characters.json", sorted(chr(code) for code in common if code))

    @classmethod
    def open(cls, folder: Path) -> Self:
        codes = np.memmap(folder / "codes", dtype="<u2", mode="r")
        return cls(codes, json.loads((folder / "characters.json").read_bytes()))

    @property
    def in_dictionary(self) -> Ints:
        """Each code point's id in the model's dictionary, where 0 is `<unk>`."""
        places = np.zeros(_CODES, dtype=np.int64)
        places[list(map(ord, self.characters))] = np.arange(len(self.characters)) + 1
        return places


@dataclass
class Learner:
    """Trains one model. Each row of a batch continues from its own offset in the text."""

    model: LanguageModel
    text: Ints
    """The text in the model's direction of reading. It may be a file mapped into memory."""
    in_dictionary: Ints
    """Maps the values in `text` to the ids of the model's dictionary."""
    sequence_length: int
    batch_size: int
    steps: int
    done: int = 0

    def __post_init__(self) -> None:
        self._optimiser = torch.optim.AdamW(self.model.parameters())
        self._hidden = self.model.init_hidden(self.batch_size)
        rows = np.arange(self.batch_size) * (len(self.text) // self.batch_size)
        self._positions = np.arange(self.sequence_length + 1)[:, None] + rows

    def step(self) -> float:
        """Learns from the next batch, and returns the loss that it had there."""
        places = (self._positions + self.done * self.sequence_length) % len(self.text)
        batch = torch.from_numpy(self.in_dictionary[self.text[places]])
        batch = batch.to(self.model.encoder.weight.device)
        logits, _, self._hidden = self.model(batch[:-1], self.model.repackage_hidden(self._hidden))
        peak = _MAX_LEARNING_RATE * min(1, _HIDDEN_SIZE_FOR_MAX_RATE / self.model.hidden_size)
        self._optimiser.param_groups[0]["lr"] = peak * learning_rate_factor(self.done, self.steps)
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[1:].flatten())
        take_step(self._optimiser, loss)
        self.done += 1
        return loss.item()

    def save(self, path: Path) -> None:
        tensors = {"done": torch.tensor(self.done), "hidden": torch.stack(self._hidden)}
        with replacing(path) as draft:
            save_tensors(tensors | optimiser_tensors(self._optimiser), draft)

    def resume(self, path: Path) -> None:
        tensors = load_tensors(path)
        self.done = int(tensors.pop("done"))
        self._hidden = tuple(tensors.pop("hidden").to(self.model.encoder.weight.device))
        restore_optimiser(self._optimiser, tensors)


def untrained(
    characters: list[str], direction: str, hidden_size: int, embedding_size: int, seed: int
) -> LanguageModel:
    torch.manual_seed(seed)
    dictionary = dictionary_of([UNKNOWN, *characters])
    forward = direction == "forward"
    with flair_on(choose_device()):
        return LanguageModel(dictionary, forward, hidden_size, 1, embedding_size, dropout=0.0)


def learn_from_corpus(
    corpus: Corpus, settings: CharacterModels, seed: int, direction: str
) -> CharacterModel:
    """Trains a small model on a tagger's own training text."""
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


@dataclass(frozen=True)
class Plan:
    """Everything that determines the models. Training resumes only under an equal plan."""

    hidden_size: int
    sequence_length: int
    batch_size: int
    epochs: float
    checkpoints: int
    seed: int
    text: str
    """A hash of the text."""


class Stage(NamedTuple):
    """A model that was just saved, which can be used while training goes on."""

    model: Path
    perplexity: float
    """The perplexity on the batches since the last stage, each scored before it was learned."""


def train_language_models(blocks: Iterable[str], plan: Plan, folder: Path) -> Iterator[Stage]:
    """Trains both directions, from wherever the same plan stopped. `blocks` is read only once."""
    _check_folder(folder, plan)
    work = folder / "unfinished"
    if not all((folder / direction).exists() for direction in DIRECTIONS):
        if not (work / "text").exists():
            CharacterText.write(blocks, work / "text")
        yield from _train(CharacterText.open(work / "text"), plan, folder, work)
    remove(work)


def _check_folder(folder: Path, plan: Plan) -> None:
    record, wanted = folder / "training.json", {"format_version": FORMAT_VERSION, **asdict(plan)}
    other_files = [file for file in files_in(folder) if file != record]
    if other_files and not (record.exists() and json.loads(record.read_bytes()) == wanted):
        raise EnsembleError(
            f"{folder}: holds other files, or models of another text or other settings",
            "Name a new folder, or give the same text and settings to resume.",
        )
    remove_drafts(folder)
    write_json(record, wanted)


def _train(text: CharacterText, plan: Plan, folder: Path, work: Path) -> Iterator[Stage]:
    characters_per_step = plan.batch_size * plan.sequence_length
    steps = max(plan.checkpoints, math.ceil(plan.epochs * len(text.codes) / characters_per_step))
    learners = {direction: _learner(text, plan, direction, steps) for direction in DIRECTIONS}
    for direction, learner in learners.items():
        if (work / direction).exists():
            learner.resume(work / direction)

    for stage in range(1, plan.checkpoints + 1):
        until = steps * stage // plan.checkpoints
        stage_folder = folder if stage == plan.checkpoints else folder / f"checkpoint-{stage}"
        for direction, learner in learners.items():
            losses, saved_at = [], time.monotonic()
            while learner.done < until:
                losses.append(learner.step())
                done = sum(each.done for each in learners.values())
                progress.report("training", done, 2 * steps, direction)
                if learner.done < until and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    learner.save(work / direction)
                    saved_at = time.monotonic()
            if losses:
                with replacing(stage_folder / direction) as draft:
                    CharacterModel(learner.model).save(draft)
                learner.save(work / direction)
                yield Stage(stage_folder / direction, math.exp(statistics.fmean(losses)))


def _learner(text: CharacterText, plan: Plan, direction: str, steps: int) -> Learner:
    model = untrained(text.characters, direction, plan.hidden_size, _EMBEDDING_SIZE, plan.seed)
    codes = text.codes if direction == "forward" else text.codes[::-1]
    return Learner(model, codes, text.in_dictionary, plan.sequence_length, plan.batch_size, steps)
