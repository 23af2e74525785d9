"""What `train-lm` does: a forward and a backward model, in stages that can each be used."""

import json
import math
import statistics
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from ensemble.core import progress
from ensemble.core.errors import EnsembleError
from ensemble.storage.files import files_in, remove, remove_drafts, replacing, write_json
from taggers.flair.character_model import DIRECTIONS, FORMAT_VERSION, CharacterModel
from taggers.flair.character_text import CharacterText
from taggers.flair.character_training import Learner, untrained

_EMBEDDING_SIZE = 100
_SECONDS_BETWEEN_SAVES = 300


@dataclass(frozen=True)
class Plan:
    hidden_size: int
    sequence_length: int
    batch_size: int
    epochs: float
    checkpoints: int
    seed: int
    text: str
    """A hash of it."""


class Stage(NamedTuple):
    model: Path
    perplexity: float
    """On the batches since the last stage, each scored before it was learned from."""


def train_language_models(blocks: Iterable[str], plan: Plan, folder: Path) -> Iterator[Stage]:
    """Goes on from wherever the same plan was stopped. `blocks` is read once at most."""
    _claim(folder, plan)
    work = folder / "unfinished"
    if not all((folder / direction).exists() for direction in DIRECTIONS):
        if not (work / "text").exists():
            CharacterText.write(blocks, work / "text")
        yield from _train(CharacterText.open(work / "text"), plan, folder, work)
    remove(work)


def _claim(folder: Path, plan: Plan) -> None:
    record, wanted = folder / "training.json", {"format_version": FORMAT_VERSION, **asdict(plan)}
    begun = [file for file in files_in(folder) if file != record]
    if begun and not (record.exists() and json.loads(record.read_bytes()) == wanted):
        raise EnsembleError(
            f"{folder}: holds other files, or models of another text or other settings",
            "Name a new folder, or give the same text and settings to resume.",
        )
    remove_drafts(folder)
    write_json(record, wanted)


def _train(text: CharacterText, plan: Plan, folder: Path, work: Path) -> Iterator[Stage]:
    a_step = plan.batch_size * plan.sequence_length
    steps = max(plan.checkpoints, math.ceil(plan.epochs * len(text.codes) / a_step))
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
