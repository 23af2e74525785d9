"""Trains every tagger of a config that is not finished, and has it predict dev and test."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Literal

from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.errors import EnsembleError
from ensemble.core.files import fingerprint, remove, remove_drafts
from ensemble.core.schemes import BIO, IO, Scheme
from ensemble.core.tagger import Tagger
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats.files import read
from ensemble.formats.probabilities import write_probabilities
from ensemble.formats.reading import ReadOptions
from ensemble.formats.writing import write
from ensemble.pipeline.config import Config, Member
from ensemble.pipeline.kinds import tagger_class
from ensemble.pipeline.models import holds_tagger, load_tagger, save_tagger
from ensemble.pipeline.run import MemberRecord, RunFolder, RunRecord
from ensemble.pipeline.splits import Split
from ensemble.pipeline.worker import run_apart
from ensemble.scoring.scores import Scores, score

Status = Literal["trained", "unchanged", "failed"]
_LIBRARIES = ("ensemble-taggers", "flair", "numpy", "python-crfsuite", "torch", "transformers")


@dataclass(frozen=True)
class Outcome:
    member: Member
    status: Status
    seconds: float = 0.0
    dev: Scores | None = None
    error: EnsembleError | None = None


def train_all(config: Config, splits: dict[str, Split]) -> Iterator[Outcome]:
    """Yields each tagger's outcome as it comes. One that fails does not stop the rest."""
    _refuse_data_inside_run(config)
    with RunFolder(config.run).locked() as run:
        remove_drafts(run.path)
        earlier = run.read_record().taggers if run.record_file.exists() else {}
        jobs = [_Job(run, member, splits, earlier.get(member.name)) for member in config.members]
        finished = {job.member.name: job.earlier for job in jobs if job.is_finished()}
        record = _describe(config, splits)

        def write_record() -> None:
            taggers = {m.name: done for m in config.members if (done := finished.get(m.name))}
            run.write_record(replace(record, taggers=taggers))

        write_record()
        _copy_gold(run, splits)
        for job in jobs:
            name, trained = job.member.name, job.is_trained()
            if (done := finished.get(name)) is None:
                try:
                    with progress.within(name):
                        done = finished[name] = run_apart(job)
                except EnsembleError as error:
                    yield Outcome(job.member, "failed", error=error)
                    continue
                write_record()
            status: Status = "unchanged" if trained else "trained"
            yield Outcome(job.member, status, done.training_seconds, job.dev_scores())


@dataclass(frozen=True)
class _Job:
    run: RunFolder
    member: Member
    splits: dict[str, Split]
    earlier: MemberRecord | None

    @property
    def fingerprint(self) -> str:
        seen = [self.splits[name].record.fingerprint for name in ("train", "dev")]
        return fingerprint(self.member.choices(), seen)

    @property
    def to_predict(self) -> list[str]:
        return [split for split in self.splits if split != "train"]

    def seals(self) -> dict[str, str]:
        name = self.member.name
        return {s: self.run.seal(s, name, self.splits[s].record) for s in self.to_predict}

    def is_trained(self) -> bool:
        return holds_tagger(self.run.tagger(self.member.name), self.fingerprint)

    def is_finished(self) -> bool:
        return (
            self.earlier is not None
            and (self.earlier.fingerprint, self.earlier.predicted)
            == (self.fingerprint, self.seals())
            and self.is_trained()
        )

    def dev_scores(self) -> Scores:
        predicted = read(self.run.predictions("dev", self.member.name), ReadOptions())
        return score(predicted.tagged(), self.splits["dev"].reading.tagged())

    def __call__(self) -> MemberRecord:
        name = self.member.name
        if self.is_trained():
            tagger = load_tagger(self.run.tagger(name))
            seconds = self.earlier.training_seconds if self.earlier else 0.0
        else:
            started = time.monotonic()
            tagger = self._train()
            seconds = round(time.monotonic() - started, 1)
        remove(self.run.checkpoints(name))
        for split in self.to_predict:
            reading = self.splits[split].reading
            predicted = _without_columns(tagger.predict(reading.corpus))
            write(predicted, self.run.predictions(split, name), _lossless(reading.scheme))
            write_probabilities(predicted, self.run.predictions(split, name))
        return MemberRecord(self.fingerprint, tagger.reads_raw_text, seconds, self.seals())

    def _train(self) -> Tagger:
        tagger = tagger_class(self.member.kind)(self.member.settings)
        checkpoints = self.run.checkpoints(self.member.name) / self.fingerprint
        checkpoints.mkdir(parents=True, exist_ok=True)
        train, dev = (self.splits[name].reading.tagged() for name in ("train", "dev"))
        tagger.fit(train, dev, checkpoints)
        save_tagger(tagger, self.member.kind, self.fingerprint, self.run.tagger(self.member.name))
        return tagger


def _refuse_data_inside_run(config: Config) -> None:
    ours = [part.resolve() for part in RunFolder(config.run).parts]
    for path in (path for paths in config.files().values() for path in paths):
        if any(path.resolve().is_relative_to(part) for part in ours):
            raise EnsembleError(
                f"{path}: lies where the run would write", "Set 'run' to a folder of its own."
            )


def _describe(config: Config, splits: dict[str, Split]) -> RunRecord:
    train = splits["train"].reading
    return RunRecord(
        config={
            "data": config.data.model_dump(mode="json"),
            "taggers": {member.name: member.describe() for member in config.members},
        },
        data={name: split.record for name, split in splits.items()},
        scheme=train.scheme.name,
        tokeniser=Tokeniser.imitating(train.corpus, config.data.tokeniser, config.data.splitting),
        versions=dict(_library_versions()),
    )


def _library_versions() -> Iterator[tuple[str, str]]:
    for library in _LIBRARIES:
        try:
            yield library, version(library)
        except PackageNotFoundError:
            continue


def _copy_gold(run: RunFolder, splits: dict[str, Split]) -> None:
    """With its own copy of the labels, a run can be scored wherever it is moved."""
    for name, split in splits.items():
        if name != "train" and (gold := split.reading.annotation) is not None:
            write(_without_columns(gold), run.gold(name), split.reading.scheme)


def _without_columns(annotation: Annotation) -> Annotation:
    return replace(annotation, corpus=replace(annotation.corpus, columns=()))


def _lossless(scheme: Scheme) -> Scheme:
    return BIO if scheme == IO else scheme
