"""Makes an 8-bit copy of each tagger that can have one, and keeps those that are as good."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, warn
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tagger import Tagger
from ensemble.runs.models import kind_in, load_tagger, model_hash, read_manifest, save_tagger
from ensemble.runs.run import TrainedRun
from ensemble.scoring.scores import score
from ensemble.storage.files import remove

_TIMED_TOKENS = 3000


@dataclass(frozen=True)
class Trial:
    name: str
    dev_f1: float
    quantised_dev_f1: float
    speed_up: float
    kept: bool


@dataclass(frozen=True)
class Quantisation(Result):
    """What each 8-bit copy scored on dev, how fast it was, and whether it was kept."""

    taggers: list[Trial]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[Table]:
        rows = [
            [
                *(t.name, percent(t.dev_f1), percent(t.quantised_dev_f1)),
                *(f"{t.speed_up:.1f}", "yes" if t.kept else "no"),
            ]
            for t in self.taggers
        ]
        yield Table(["tagger", "dev F1", "quantised", "times as fast", "kept"], rows)


def quantise_run(run: TrainedRun, tolerance: float) -> Iterator[Trial]:
    """Tries a copy of each tagger, and keeps it if it loses at most `tolerance` of dev F1."""
    names = [n for n in run.text_readers if kind_in(run.model(n)).quantise is not Tagger.quantise]
    if not names:
        raise EnsembleError(
            f"{run.folder.path}: has no tagger to quantise", "Only transformers have a faster form."
        )
    gold = run.predictions("dev", only=names[:1]).require_gold()
    with run.folder.locked():
        for name in names:
            with progress.within(name):
                yield from _quantise(run, name, gold, tolerance)


def _quantise(run: TrainedRun, name: str, gold: Annotation, tolerance: float) -> Iterator[Trial]:
    model = run.model(name)
    tagger, copy = load_tagger(model), load_tagger(model)
    try:
        copy.quantise()
    except EnsembleError as error:
        warn(f"{name}: {error.cause}")
        return
    if model == run.folder.tagger(name):
        predicted = run.predictions("dev", only=[name]).predictions.members[name]
    else:  # The stored predictions are not the final model's.
        predicted = tagger.predict(gold.corpus)
    f1, copy_f1 = score(predicted, gold).f1, score(copy.predict(gold.corpus), gold).f1
    kept = copy_f1 >= f1 - tolerance
    if kept:
        save_tagger(copy, read_manifest(model).kind, model_hash(model), run.folder.quantised(name))
    else:
        remove(run.folder.quantised(name))
    sample = gold.corpus.take(np.arange(min(len(gold.corpus), _TIMED_TOKENS)))
    yield Trial(name, f1, copy_f1, _seconds(tagger, sample) / _seconds(copy, sample), kept)


def _seconds(tagger: Tagger, corpus: Corpus) -> float:
    started = time.perf_counter()
    tagger.predict(corpus)
    return time.perf_counter() - started
