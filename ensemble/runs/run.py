"""A run that has been trained: its predictions, and the combination to use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.combiner import Combiner
from ensemble.combiners.registry import check_method, learner, make_combiner
from ensemble.combiners.storage import load_combiner
from ensemble.core.errors import EnsembleError, warn
from ensemble.formats.files import read
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.runs.config import read_config
from ensemble.runs.models import model_hash, read_manifest
from ensemble.runs.run_folder import (
    FINAL_TEST,
    OUT_OF_FOLD,
    MemberRecord,
    RunFolder,
    RunRecord,
    SplitRecord,
)
from ensemble.runs.splits import file_hashes
from ensemble.storage.files import files_in

_DATA_BEHIND = {OUT_OF_FOLD: "train", FINAL_TEST: "test"}


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    record: RunRecord
    config: Path | None = None

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = RunFolder(path)
        record = folder.read_record()
        if not record.taggers:
            raise EnsembleError(f"{path}: no tagger is finished", "Run 'ensemble train-all'.")
        if unfinished := [n for n in record.config.get("taggers", ()) if n not in record.taggers]:
            warn(f"{path}: going on without {', '.join(unfinished)}, not yet trained")
        return cls(folder, record)

    @classmethod
    def of_config(cls, path: Path) -> Self:
        config = read_config(path)
        run = cls.open(config.run)
        now = {member.name: run.record.fingerprint(member.choices) for member in config.members}
        same_taggers = list(now) == list(run.record.config.get("taggers", ())) and all(
            now[name] == then.fingerprint for name, then in run.record.taggers.items()
        )
        try:
            hashes = {split: file_hashes(config, paths) for split, paths in config.files().items()}
            same_data = hashes == {split: data.files for split, data in run.record.data.items()}
        except (EnsembleError, OSError):
            same_data = True  # A run does not need its training data to be at hand.
        if not (same_data and same_taggers):
            warn(f"{path} or its data has changed since 'ensemble train-all' made {config.run}")
        return cls(run.folder, run.record, path)

    @property
    def taggers(self) -> tuple[str, ...]:
        return tuple(self.record.members)

    @property
    def text_readers(self) -> tuple[str, ...]:
        return tuple(name for name, tagger in self.record.members.items() if tagger.reads_raw_text)

    @property
    def splits(self) -> list[str]:
        return [split for split in self.record.data if split != "train"]

    @property
    def tagged_splits(self) -> list[str]:
        return [split for split in self.splits if self.record.data[split].tagged]

    def model(self, name: str) -> Path:
        """The final model if there is one and it is up to date, else the first."""
        final = self.folder.final(name)
        if self.record.final and name in self.record.final.taggers and final.exists():
            if name in self.record.current(self.record.final):
                return final
            warn(f"{final}: passed over, as out of date; 'ensemble train-all --final' renews it")
        return self.folder.tagger(name)

    def quantised(self, name: str) -> Path | None:
        """A faster copy of `model`, if one was kept and can be run here."""
        folder = self.folder.quantised(name)
        if not (folder.exists() and find_spec("onnxruntime")):
            return None
        return folder if read_manifest(folder).fingerprint == model_hash(self.model(name)) else None

    def files(self) -> list[Path]:
        """What it is made of and from."""
        files = [self.folder.record_file, self.folder.combiner_file]
        files += [file for part in self.folder.parts for file in files_in(part)]
        if self.config:
            data = (name for split in self.record.data.values() for name in split.files)
            files += [self.config, *(self.config.parent / name for name in data)]
        return files

    def readings(self, split: str, only: Sequence[str] = ()) -> dict[str, Reading]:
        """Each tagger's predictions, if they are still as it wrote them."""
        taggers, command = self._predictors(split)
        if absent := [name for name in only or self.taggers if name not in taggers]:
            warn(f"going on without {', '.join(absent)}, which has no {split} predictions")
        taggers = {name: taggers[name] for name in only or taggers if name in taggers}
        files = {name: self.folder.predictions(split, name) for name in taggers}
        for name, tagger in taggers.items():
            predictions_hash = self.folder.predictions_hash(
                split, name, self.record.data[_DATA_BEHIND.get(split, split)]
            )
            if predictions_hash != tagger.predicted.get(split):
                raise EnsembleError(
                    f"{files[name]}: changed or missing, or its probabilities are",
                    f"Run 'ensemble {'distill' if name in self.record.distilled else command}' "
                    "to predict it again.",
                )
        return {name: read(path, ReadOptions()) for name, path in files.items()}

    def predictions(
        self, split: str, *, with_gold: bool = True, only: Sequence[str] = ()
    ) -> LabelledPredictions:
        readings, gold = self.readings(split, only), None
        if with_gold and self.record.data[_DATA_BEHIND.get(split, split)].tagged:
            gold = read(self.folder.gold("test" if split == FINAL_TEST else split), ReadOptions())
        return LabelledPredictions.of(readings, gold)

    def combiner(
        self, taggers: tuple[str, ...], method: str | None, k: int | None, vote_scheme: str = "BIO"
    ) -> Combiner:
        """The saved combiner, unless `method` or `k` asks for another. Else a majority vote."""
        overridden = method or k is not None or vote_scheme != "BIO"
        if not overridden and (saved := self._saved(taggers)):
            return saved
        if not (kind := learner(method or "vote")):
            return make_combiner(method or "vote", taggers, k, vote_scheme)
        check_method(kind.method, k)
        dev = self.predictions("dev")
        return kind.fit(dev.predictions.select(taggers), dev.require_gold())

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: tagger.fingerprint for name, tagger in self.record.members.items()}

    def require_data(self, data: Mapping[str, SplitRecord]) -> None:
        """That these are the tokens and labels that it was trained with."""
        now, then = (
            {s: d.fingerprint for s, d in each.items()} for each in (data, self.record.data)
        )
        if now != then:
            raise EnsembleError(
                f"the data has changed since {self.folder.path} was trained",
                "Run 'ensemble train-all'.",
            )

    def without_students(self) -> Self:
        """Those that the saved combination has come to rely on stay."""
        path = self.folder.combiner_file
        needed = load_combiner(path).combiner.taggers if path.exists() else ()
        kept = {name: record for name, record in self.record.distilled.items() if name in needed}
        return replace(self, record=replace(self.record, distilled=kept))

    def _predictors(self, split: str) -> tuple[dict[str, MemberRecord], str]:
        """The taggers that have predicted a split, and the command that has them do it."""
        taggers, command = self.record.members, "train-all"
        if split == OUT_OF_FOLD:
            taggers, command = self.record.current(self.record.cross_validation), "cross-validate"
        elif split == FINAL_TEST:
            taggers, command = self.record.current(self.record.final), "train-all --final"
        data = _DATA_BEHIND.get(split, split)
        if data not in self.record.data:
            remedy = f"Add {data} to the config's [data], and run 'ensemble {command}'."
        elif any(split in tagger.predicted for tagger in taggers.values()):
            return taggers, command
        else:
            remedy = f"Run 'ensemble {command}'{', without --with-test' * bool(taggers)}."
        raise EnsembleError(f"{self.folder.path}: has no up-to-date {split} predictions", remedy)

    def _saved(self, taggers: tuple[str, ...]) -> Combiner | None:
        path = self.folder.combiner_file
        if not path.exists():
            return None
        saved = load_combiner(path)
        if missing := [name for name in saved.combiner.taggers if name not in taggers]:
            raise EnsembleError(
                f"{path}: needs {', '.join(missing)}, which the run lacks",
                "Choose again with 'ensemble search-combos'.",
            )
        saved.warn_if_outdated(self.fingerprints, path)
        return saved.combiner
