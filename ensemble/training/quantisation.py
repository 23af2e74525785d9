"""Makes an 8-bit copy of each tagger that can have one, and keeps those that are as good."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tagger import Tagger
from ensemble.runs.models import kind_in, load_tagger, model_hash, read_manifest, save_tagger
from ensemble.runs.run import TrainedRun
from ensemble.scoring.scores import score
from ensemble.storage.files import remove

_TIMED_TOKENS = 3000
_MIN_ENTITIES = 50
"""With fewer, agreement says too little to judge a copy by."""


@dataclass(frozen=True)
class Trial:
    name: str
    dev_f1: float | None
    quantised_dev_f1: float | None
    agreement: float
    """The copy's F1, with the original's entities as the gold."""
    speed_up: float
    kept: bool


@dataclass(frozen=True)
class Quantisation(Result):
    """How good and how fast each 8-bit copy was, and whether it was kept."""

    taggers: list[Trial]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[Table]:
        header = ["tagger", "dev F1", "quantised", "agreement", "times as fast", "kept"]
        rows = [
            [
                *(t.name, *map(percent, (t.dev_f1, t.quantised_dev_f1, t.agreement))),
                *(f"{t.speed_up:.1f}", "yes" if t.kept else "no"),
            ]
            for t in self.taggers
        ]
        if all(t.dev_f1 is None for t in self.taggers):
            for cells in (header, *rows):
                del cells[1:3]
        yield Table(header, rows)


def quantise_run(
    run: TrainedRun, tolerance: float, min_agreement: float, text: Corpus | None = None
) -> Iterator[Trial]:
    """Tries a copy of each tagger: on `text` if that is given, and else on dev.

    Labels judge a copy by the F1 that it loses. Where there are none, or none of some type that the
    tagger gives, the copy's agreement with the original must reach `min_agreement`.
    """
    names = [n for n in run.text_readers if kind_in(run.model(n)).quantise is not Tagger.quantise]
    if not names:
        raise EnsembleError(
            f"{run.folder.path}: has no tagger to quantise",
            "Only 'transformer' and 'pretrained' members have a faster form.",
        )
    if text is None and "dev" not in run.tagged_splits:
        raise EnsembleError(
            f"{run.folder.path}: has no labelled dev set to judge the copies on",
            "Give some raw text, as in 'ensemble quantise texts/'.",
        )
    with run.folder.locked():
        for name in names:
            with progress.within(name):
                yield from _quantise(run, name, text, tolerance, min_agreement)


def _quantise(
    run: TrainedRun, name: str, text: Corpus | None, tolerance: float, min_agreement: float
) -> Iterator[Trial]:
    model = run.model(name)
    tagger, copy = load_tagger(model), load_tagger(model)
    try:
        copy.quantise()
    except EnsembleError as error:
        warn(f"{name}: {error.cause}")
        return
    if text is None:
        dev = run.predictions("dev", only=[name])
        gold, original = dev.require_gold(), dev.predictions.members[name]
        if model != run.folder.tagger(name):  # The stored predictions are not the final model's.
            original = tagger.predict(gold.corpus)
    else:
        gold, original = None, tagger.predict(text)
        if len(original) < _MIN_ENTITIES:
            found = counted(len(original), "entity", "entities")
            warn(f"{name}: passed over, as it finds {found} in this text and needs {_MIN_ENTITIES}")
            return

    corpus = original.corpus
    quantised = copy.predict(corpus)
    agreement = score(quantised, original).f1
    kept, f1, copy_f1 = agreement >= min_agreement, None, None
    if gold is not None:
        f1, copy_f1 = score(original, gold).f1, score(quantised, gold).f1
        labels_suffice = tagger.learns or _found_types(original) <= _found_types(gold)
        kept = copy_f1 >= f1 - tolerance and (kept or labels_suffice)
    if kept:
        save_tagger(copy, read_manifest(model).kind, model_hash(model), run.folder.quantised(name))
    else:
        remove(run.folder.quantised(name))
    sample = corpus.take(np.arange(min(len(corpus), _TIMED_TOKENS)))
    speed_up = _seconds(tagger, sample) / _seconds(copy, sample)
    yield Trial(name, f1, copy_f1, agreement, speed_up, kept)


def _found_types(labels: Annotation) -> set[str]:
    return {span.type for span in labels.spans()}


def _seconds(tagger: Tagger, corpus: Corpus) -> float:
    started = time.perf_counter()
    tagger.predict(corpus)
    return time.perf_counter() - started
