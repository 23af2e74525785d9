"""One tagger to train, and what it then tags."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import Scheme
from ensemble.core.tagger import Tagger
from ensemble.formats.stored_labels import write_labels
from ensemble.runs.config import TaggerSpec
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import holds_tagger, load_tagger, save_tagger
from ensemble.runs.nested import fit_levels
from ensemble.storage.files import remove


class Target(NamedTuple):
    """A text to tag, and the scheme in which to write its tags."""

    corpus: Corpus
    scheme: Scheme


class JobResult(NamedTuple):
    reads_raw_text: bool
    training_seconds: float | None
    """None if the model was there already."""


@dataclass(frozen=True, eq=False)
class Job:
    """Runs in a worker: trains the model unless its folder already holds it, and predicts."""

    title: str
    member: TaggerSpec
    fingerprint: str
    train: Annotation
    dev: Annotation | None
    model: Path
    checkpoints: Path
    targets: Mapping[Path, Target]
    chosen: Sequence[Tagger.Settings] = ()
    """The settings that dev chose for each level, if the member was trained before."""

    def __call__(self) -> JobResult:
        seconds = None
        if holds_tagger(self.model, self.fingerprint):
            tagger = load_tagger(self.model)
        else:
            started = time.monotonic()
            tagger = self._train()
            seconds = round(time.monotonic() - started, 1)
        remove(self.checkpoints)
        for path, (corpus, scheme) in self.targets.items():
            write_labels(tagger.predict(corpus), path, scheme)
        return JobResult(tagger.reads_raw_text, seconds)

    def _train(self) -> Tagger:
        kind, settings = tagger_class(self.member.kind), self.chosen or [self.member.settings]
        checkpoints = self.checkpoints / self.fingerprint
        checkpoints.mkdir(parents=True, exist_ok=True)
        dev = self.dev.only_covered() if self.dev else None
        tagger = fit_levels(kind, settings, self.train.only_covered(), dev, checkpoints)
        save_tagger(tagger, self.member.kind, self.fingerprint, self.model)
        return tagger
