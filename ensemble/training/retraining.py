"""The later stages, which train again on train and dev together with what dev chose."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.tagger import Tagger
from ensemble.runs.config import TaggerSpec
from ensemble.runs.models import holds_tagger, level_settings
from ensemble.runs.run_folder import FINAL_TEST, MemberRecord, Retraining, RunRecord
from ensemble.runs.splits import Split
from ensemble.training.job import Job, Target
from ensemble.training.stage import TrainingStage


def labelled_data(splits: Mapping[str, Split], with_test: bool) -> Annotation:
    """Returns what a later stage learns from: the labelled text of train, dev and perhaps test."""
    if not ("train" in splits and "dev" in splits):
        raise EnsembleError("there is no data to train on", "Add train and dev to [data].")
    if with_test and not ("test" in splits and splits["test"].record.tagged):
        raise EnsembleError(
            "there are no test labels to learn from", "Leave out `with_test`, or add them."
        )
    learned = [splits[split].reading.tagged() for split in Retraining(with_test).splits]
    return Annotation.concatenate([labels.only_covered() for labels in learned])


@dataclass
class RetrainingStage(TrainingStage):
    """A stage that follows a first one in which every member finished."""

    plan: Retraining
    labelled: Annotation

    @cached_property
    def first(self) -> RunRecord:
        return self.folder.read_record()

    def fingerprint(self, member: TaggerSpec) -> str:
        return self.first.later_fingerprint(member.name, self.plan)

    def job(
        self,
        title: str,
        member: TaggerSpec,
        train: Annotation,
        model: Path,
        checkpoints: Path,
        targets: Mapping[Path, Target],
    ) -> Job:
        """Returns a job with no dev. A member that learns nothing only predicts in it."""
        first_model = self.folder.tagger(member.name)
        if not member.learns:
            fingerprint = self.first.taggers[member.name].fingerprint
            return Job(title, member, fingerprint, train, None, first_model, checkpoints, targets)
        chosen = [_with_numbers(member.settings, each) for each in level_settings(first_model)]
        fingerprint = self.fingerprint(member)
        return Job(title, member, fingerprint, train, None, model, checkpoints, targets, chosen)


def _with_numbers(settings: Tagger.Settings, learned: Tagger.Settings) -> Tagger.Settings:
    """Takes only the learned numbers, such as the best epoch: saved paths may be out of date."""
    numbers = {key: value for key, value in learned if isinstance(value, int | float)}
    return settings.model_copy(update=numbers)


@dataclass
class FinalTraining(RetrainingStage):
    """Trains the models to use, and has them predict test unless they have learned from it."""

    title = " (final)"

    def __post_init__(self) -> None:
        self.earlier = self.first.final.taggers if self.first.final else {}

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        name, targets = member.name, {}
        if test := self._test:
            path = self.folder.predictions(FINAL_TEST, name)
            targets[path] = Target(test.reading.corpus, test.scheme)
        model, checkpoints = self.folder.final(name), self.folder.checkpoints(name, final=True)
        yield self.job(f"final {name}", member, self.labelled, model, checkpoints, targets)

    def predictions_hashes(self, name: str) -> dict[str, str]:
        if self._test is None:
            return {}
        return {FINAL_TEST: self.folder.predictions_hash(FINAL_TEST, name, self._test.record)}

    def has_model(self, member: TaggerSpec) -> bool:
        folder = self.folder.final(member.name)
        return not member.learns or holds_tagger(folder, self.fingerprint(member))

    def record(self, finished: dict[str, MemberRecord]) -> None:
        self.folder.write_record(replace(self.first, final=replace(self.plan, taggers=finished)))

    @property
    def _test(self) -> Split | None:
        return None if self.plan.with_test else self.splits.get("test")
