"""The first round: each tagger learns from train, stops on dev, and predicts dev and test."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version

from ensemble.core.errors import EnsembleError, warn
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.runs.config import Config, TaggerSpec
from ensemble.runs.models import holds_tagger
from ensemble.runs.run_folder import MemberRecord, RunFolder, RunRecord
from ensemble.runs.splits import Split
from ensemble.scoring.scores import Scores, score
from ensemble.storage.files import remove_drafts
from ensemble.training.job import Job, Target, write_labels
from ensemble.training.stage import TrainingStage

_LIBRARIES = ("ensemble-taggers", "flair", "numpy", "python-crfsuite", "torch", "transformers")


@contextmanager
def first_training(config: Config, splits: dict[str, Split]) -> Iterator["FirstTraining"]:
    """Holds the run's lock, for this round and any that follow it."""
    _refuse_data_inside_run(config)
    with RunFolder(config.run).locked() as run:
        remove_drafts(run.path)
        yield FirstTraining(run, config.members, splits, _describe(config, splits))


@dataclass
class FirstTraining(TrainingStage):
    described: RunRecord

    def __post_init__(self) -> None:
        if self.run.record_file.exists():
            earlier = self.run.read_record()
            self.earlier = earlier.taggers
            self.described = replace(
                self.described,
                final=earlier.final,
                cross_validation=earlier.cross_validation,
                distilled=self._still_valid(earlier.distilled),
            )

    def _still_valid(self, distilled: dict[str, MemberRecord]) -> dict[str, MemberRecord]:
        named = {member.name.casefold() for member in self.members}
        valid = {
            name: student
            for name, student in distilled.items()
            if name.casefold() not in named
            and student.predicted == self.predictions_hashes_of(name)
        }
        if dropped := [name for name in distilled if name not in valid]:
            warn(f"{', '.join(dropped)} no longer fits this run: run 'ensemble distill' again")
        return valid

    def fingerprint(self, member: TaggerSpec) -> str:
        return self.described.fingerprint(member.choices)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        name = member.name
        yield Job(
            name,
            member,
            self.fingerprint(member),
            self.splits["train"].reading.tagged(),
            self.splits["dev"].reading.tagged(),
            self.run.tagger(name),
            self.run.checkpoints(name),
            {
                self.run.predictions(split, name): Target(data.reading.corpus, data.reading.scheme)
                for split, data in self._to_predict.items()
            },
        )

    def predictions_hashes(self, member: TaggerSpec) -> dict[str, str]:
        return self.predictions_hashes_of(member.name)

    def predictions_hashes_of(self, name: str) -> dict[str, str]:
        return {
            s: self.run.predictions_hash(s, name, data.record)
            for s, data in self._to_predict.items()
        }

    def has_model(self, member: TaggerSpec) -> bool:
        return holds_tagger(self.run.tagger(member.name), self.fingerprint(member))

    def begin(self) -> None:
        # With its own copy of the labels, a run can be scored wherever it is moved.
        for split, data in self._to_predict.items():
            if (gold := data.reading.annotation) is not None:
                write_labels(gold, self.run.gold(split), data.reading.scheme)

    def record(self, finished: dict[str, MemberRecord]) -> None:
        self.run.write_record(replace(self.described, taggers=finished))

    def dev_scores(self, member: TaggerSpec) -> Scores:
        predicted = read(self.run.predictions("dev", member.name), ReadOptions())
        return score(predicted.tagged(), self.splits["dev"].reading.tagged())

    @property
    def _to_predict(self) -> dict[str, Split]:
        return {split: data for split, data in self.splits.items() if split != "train"}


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
