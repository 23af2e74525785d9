"""The first stage: each tagger learns from train, stops on dev, and predicts dev and test."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, warn
from ensemble.common.results import Result, Table, duration
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, TOKENS
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats.stored_labels import read_labels
from ensemble.runs.config import Config, TaggerSpec
from ensemble.runs.models import holds_tagger, learned_settings, read_manifest
from ensemble.runs.run import TrainedRun
from ensemble.runs.run_folder import MemberRecord, RunFolder, RunRecord
from ensemble.runs.splits import Split
from ensemble.scoring.scores import Scores, score
from ensemble.storage.files import remove_drafts
from ensemble.training.job import Job, Target
from ensemble.training.stage import TrainingResult, TrainingStage

_LIBRARIES = ("ensemble-taggers", "flair", "numpy", "python-crfsuite", "torch", "transformers")


@dataclass(frozen=True)
class Training(Result):
    """How each tagger's training went, and its scores on dev."""

    run: Path
    taggers: Sequence[TrainingResult]
    final: Sequence[TrainingResult] | None = None

    def to_json(self) -> dict[str, Any]:
        final = {} if self.final is None else {"final": [each.to_json() for each in self.final]}
        return {"run": str(self.run), "taggers": [t.to_json("dev") for t in self.taggers]} | final

    def blocks(self) -> Iterator[Table]:
        header = ["tagger", "kind", "scheme", "status", "dev P", "dev R", "dev F1", "training"]
        rows = [
            [
                *(t.member.name, t.member.kind, t.member.settings.scheme, t.status),
                *t.score_cells(),
                "" if t.error else duration(t.seconds),
            ]
            for t in self.taggers
        ]
        for row, again in zip(rows, self.final or (), strict=False):
            row.append("failed" if again.error else duration(again.seconds))
        if self.taggers[0].member.settings.scheme == TOKENS.name:
            header[4:7] = ["dev accuracy"]
            rows = [row[:4] + row[6:] for row in rows]
        if self.final:
            header.append("final training")
        yield Table(header, rows, range(4)).trimmed()


def recorded_training(run: TrainedRun) -> Training:
    """Returns what training gave, as far as the run's folder tells."""
    gold = run.gold("dev")
    predicted = run.readings("dev") if gold else {}
    results = []
    for name, member in run.record.members.items():
        model = run.folder.tagger(name)
        spec = TaggerSpec(name, read_manifest(model).kind, learned_settings(model))
        scores = (
            _aligned_score(predicted[name].tagged(), gold.tagged())
            if gold and name in predicted
            else None
        )
        results.append(TrainingResult(spec, "trained", member.training_seconds, scores=scores))
    return Training(run.folder.path, results)


def _aligned_score(predicted: Annotation, gold: Annotation) -> Scores:
    """A `files` member may have split some of the gold's tokens."""
    return score(*align(gold.corpus, [predicted, gold], quiet=True))


@contextmanager
def first_training(config: Config, splits: dict[str, Split]) -> Iterator["FirstTraining"]:
    """Holds the run's lock, for this stage and any that follow it."""
    _refuse_data_inside_run(config)
    with RunFolder(config.run).locked() as folder:
        remove_drafts(folder.path)
        yield FirstTraining(folder, config.members, splits, _new_record(config, splits))


@dataclass
class FirstTraining(TrainingStage):
    run_record: RunRecord
    _old_models: dict[str, MemberRecord] = field(default_factory=dict, init=False)
    _on_same_data: RunRecord | None = field(default=None, init=False)
    """The earlier record, if train and dev have not changed since."""

    def __post_init__(self) -> None:
        if not self.folder.record_file.exists():
            return
        earlier = self.folder.read_record()
        self.earlier = earlier.taggers
        self.run_record = replace(
            self.run_record,
            final=earlier.final,
            cross_validation=earlier.cross_validation,
            distilled=self._valid_students(earlier.distilled),
        )
        if earlier.task == self.run_record.task:
            self._old_models = earlier.outdated | earlier.taggers
        self._earlier_data = earlier.data
        if earlier.fingerprint({}) == self.run_record.fingerprint({}):
            self._on_same_data = earlier

    def fingerprint(self, member: TaggerSpec) -> str:
        return (self._on_same_data or self.run_record).member_fingerprint(member)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        name, labels = member.name, {s: data.reading.annotation for s, data in self.splits.items()}
        nothing = Annotation.from_spans(Corpus.from_sentences([]), [])
        yield Job(
            name,
            member,
            self.fingerprint(member),
            labels.get("train") or replace(nothing, task=self.run_record.task),
            labels.get("dev"),
            self.folder.tagger(name),
            self.folder.checkpoints(name),
            {
                self.folder.predictions(split, name): Target(data.reading.corpus, data.scheme)
                for split, data in self._to_predict.items()
            },
        )

    def predictions_hashes(self, name: str) -> dict[str, str]:
        return {
            split: self.folder.predictions_hash(split, name, data.record)
            for split, data in self._to_predict.items()
        }

    def has_model(self, member: TaggerSpec) -> bool:
        return holds_tagger(self.folder.tagger(member.name), self.fingerprint(member))

    def on_start(self) -> None:
        for split, data in self._to_predict.items():
            reading = data.reading
            self.folder.write_split(split, reading.corpus, reading.annotation, data.scheme)

    def record(self, finished: dict[str, MemberRecord]) -> None:
        waiting = (member.name for member in self.members if member.name not in finished)
        outdated = {
            name: replace(old, predicted=dict(self._reusable_predictions(name, old)))
            for name in waiting
            if (old := self._old_models.get(name)) and self.folder.tagger(name).exists()
        }
        self.folder.write_record(replace(self.run_record, taggers=finished, outdated=outdated))

    def scores(self, member: TaggerSpec) -> Scores | None:
        if "dev" not in self.splits or (gold := self.splits["dev"].reading.annotation) is None:
            return None
        predicted = read_labels(self.folder.predictions("dev", member.name), self.run_record.task)
        return _aligned_score(predicted.tagged(), gold)

    @property
    def _to_predict(self) -> dict[str, Split]:
        return {split: data for split, data in self.splits.items() if split != "train"}

    def _reusable_predictions(self, name: str, old: MemberRecord) -> Iterator[tuple[str, str]]:
        """Yields the hashes of an old model's predictions where only the labels have changed."""
        for split, now in self.predictions_hashes(name).items():
            then = self._earlier_data.get(split)
            if then and old.predicted.get(split) == self.folder.predictions_hash(split, name, then):
                stored = read_labels(self.folder.predictions(split, name), self.run_record.task)
                if stored.corpus.tokens == self.splits[split].reading.corpus.tokens:
                    yield split, now

    def _valid_students(self, distilled: dict[str, MemberRecord]) -> dict[str, MemberRecord]:
        named = {member.name.casefold() for member in self.members}
        valid = {
            name: student
            for name, student in distilled.items()
            if name.casefold() not in named and student.predicted == self.predictions_hashes(name)
        }
        if dropped := [name for name in distilled if name not in valid]:
            warn(f"{', '.join(dropped)} no longer fits this run: run 'ensemble distill' again")
        return valid


def _refuse_data_inside_run(config: Config) -> None:
    ours = [part.resolve() for part in RunFolder(config.run).parts]
    for path in (path for paths in config.files().values() for path in paths):
        if any(path.resolve().is_relative_to(part) for part in ours):
            raise EnsembleError(
                f"{path}: lies where the run would write", "Set 'run' to a folder of its own."
            )


def _new_record(config: Config, splits: dict[str, Split]) -> RunRecord:
    name, splitting = config.data.tokeniser, config.data.splitting
    if first := next(iter(splits.values()), None):
        scheme, tokeniser = first.scheme, Tokeniser.imitating(first.reading.corpus, name, splitting)
    else:
        scheme = TOKENS if config.data.task == "tokens" else BIO
        tokeniser = Tokeniser(name or "words", splitting or "sentences")
    data = {split: each.record for split, each in splits.items()}
    return RunRecord(config.recorded(), data, scheme.name, tokeniser, dict(_library_versions()))


def _library_versions() -> Iterator[tuple[str, str]]:
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            yield library, version(library)
