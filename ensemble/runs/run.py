"""A run that has been trained: its models, its predictions, and the combination to use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner
from ensemble.common.errors import EnsembleError, warn
from ensemble.core.alignment import align
from ensemble.core.predictions import LabelMap
from ensemble.formats.base import Reading
from ensemble.formats.stored_labels import read_labels, read_lossless
from ensemble.runs.config import Config, read_config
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

_SOURCE_SPLIT = {OUT_OF_FOLD: "train", FINAL_TEST: "test"}


@dataclass(frozen=True)
class TrainedRun:
    """A run folder as its record stood when it was read. Nothing here writes to it."""

    folder: RunFolder
    record: RunRecord
    config_file: Path | None = None

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = RunFolder(path)
        record = folder.read_record()
        if not record.members:
            raise EnsembleError(f"{path}: no tagger is finished", "Run 'ensemble train-all'.")
        if unfinished := [n for n in record.config.taggers if n not in record.members]:
            warn(f"{path}: going on without {', '.join(unfinished)}, not yet trained")
        if record.outdated:
            warn(
                f"{path}: using the old model of {', '.join(record.outdated)}, "
                "until 'ensemble train-all' has trained it on the present settings and data"
            )
        return cls(folder, record)

    @classmethod
    def of_config(cls, path: Path) -> Self:
        config = read_config(path)
        run = cls.open(config.run)
        now = {member.name: run.record.member_fingerprint(member) for member in config.members}
        same_taggers = list(now) == list(run.record.config.taggers) and all(
            now[name] == then.fingerprint for name, then in run.record.taggers.items()
        )
        try:
            hashes = {split: file_hashes(config, paths) for split, paths in config.files().items()}
            same_data = hashes == {split: data.files for split, data in run.record.data.items()}
        except (EnsembleError, OSError):
            same_data = True  # A run does not need its training data to be at hand.
        same_settings = run.record.config.data.settings() == config.data.settings()
        if not (same_data and same_taggers and same_settings):
            warn(f"{path} or its data has changed since 'ensemble train-all' made {config.run}")
        return cls(run.folder, run.record, path)

    @property
    def config(self) -> Config:
        """Its config file as that now is, or without one the config that it was trained with."""
        if self.config_file:
            return read_config(self.config_file)
        return self.record.config.restored(self.folder.path)

    @property
    def taggers(self) -> tuple[str, ...]:
        return tuple(self.record.members)

    @property
    def text_readers(self) -> tuple[str, ...]:
        return tuple(name for name, tagger in self.record.members.items() if tagger.reads_raw_text)

    def teachers(self, taggers: Sequence[str]) -> tuple[str, ...]:
        """Leaves out the distilled members, which only repeat the others, if any others remain."""
        return tuple(n for n in taggers if n not in self.record.distilled) or tuple(taggers)

    @property
    def splits(self) -> list[str]:
        return [split for split in self.record.data if split != "train"]

    @property
    def tagged_splits(self) -> list[str]:
        return [split for split in self.splits if self.record.data[split].tagged]

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: tagger.fingerprint for name, tagger in self.record.members.items()}

    def model(self, name: str) -> Path:
        """Returns the final model's folder if it is as new as the first model, else the first's."""
        final = self.folder.final(name)
        if self.record.final and name in self.record.final.taggers and final.exists():
            if name in self.record.current(self.record.final) or name in self.record.outdated:
                return final
            warn(f"{final}: passed over, as out of date; 'ensemble train-all --final' renews it")
        return self.folder.tagger(name)

    def quantised(self, name: str) -> Path | None:
        """Returns the folder of a faster copy of `model`, if one was kept and can be run here."""
        folder = self.folder.quantised(name)
        if not (folder.exists() and find_spec("onnxruntime")):
            return None
        return folder if read_manifest(folder).fingerprint == model_hash(self.model(name)) else None

    def files(self) -> list[Path]:
        """Returns its own files and its input files, which no output may overwrite."""
        files = [self.folder.record_file, self.folder.combiner_file]
        files += [file for part in self.folder.parts for file in files_in(part)]
        if self.config_file:
            data = (name for split in self.record.data.values() for name in split.files)
            files += [self.config_file, *(self.config_file.parent / name for name in data)]
        return files

    def source_of(self, split: str) -> Path | None:
        """Returns the user's own file behind a split, if it is one file and its place is known."""
        if split == OUT_OF_FOLD or not (self.config_file or self.record.config.folder):
            return None
        paths = self.config.files().get(_SOURCE_SPLIT.get(split, split), [])
        return paths[0] if len(paths) == 1 else None

    def readings(self, split: str, only: Sequence[str] = ()) -> dict[str, Reading]:
        """Returns each tagger's predictions, having checked that they are as it wrote them."""
        taggers, command = self._predictors(split)
        if absent := [name for name in only or self.taggers if name not in taggers]:
            warn(f"going on without {', '.join(absent)}, which has no {split} predictions")
        taggers = {name: taggers[name] for name in only or taggers if name in taggers}
        files = {name: self.folder.predictions(split, name) for name in taggers}
        data = self.record.data[_SOURCE_SPLIT.get(split, split)]
        for name, tagger in taggers.items():
            if self.folder.predictions_hash(split, name, data) != tagger.predicted[split]:
                raise EnsembleError(
                    f"{files[name]}: changed or missing, or its probabilities are",
                    f"Run 'ensemble {'distill' if name in self.record.distilled else command}' "
                    "to predict it again.",
                )
        return dict(zip(files, self._read(split, list(files.values())), strict=True))

    def gold(self, split: str) -> Reading | None:
        data = self.record.data.get(_SOURCE_SPLIT.get(split, split))
        path = self.folder.gold("test" if split == FINAL_TEST else split)
        return self._read(split, [path])[0] if data and data.tagged else None

    def predictions(
        self, split: str, *, only: Sequence[str] = (), label_map: LabelMap | None = None
    ) -> LabelledPredictions:
        readings = self.readings(split, only)
        return LabelledPredictions.of(readings, self.gold(split), saved_map=label_map)

    def saved_combiner(self) -> Combiner | None:
        path = self.folder.combiner_file
        return Combiner.load(path) if path.exists() else None

    def require_data(self, data: Mapping[str, SplitRecord]) -> None:
        """Raises an error unless these are the tokens and labels that it was trained with."""
        now, then = (
            {s: d.fingerprint for s, d in each.items()} for each in (data, self.record.data)
        )
        if now != then:
            raise EnsembleError(
                f"the data has changed since {self.folder.path} was trained",
                "Run 'ensemble train-all'.",
            )

    def without_students(self) -> Self:
        """Returns the run without its distilled members, but for those that its combiner needs."""
        needed = saved.taggers if (saved := self.saved_combiner()) else ()
        kept = {name: record for name, record in self.record.distilled.items() if name in needed}
        return replace(self, record=replace(self.record, distilled=kept))

    def _read(self, split: str, paths: Sequence[Path]) -> list[Reading]:
        """Returns stored labels, on the split's own documents where the run has those."""
        readings = [read_labels(path, self.record.task) for path in paths]
        stored = self.folder.documents("test" if split == FINAL_TEST else split)
        if not stored.exists():
            return readings
        documents = read_lossless(stored).corpus
        placed = (align(documents, [reading.tagged()], quiet=True)[0] for reading in readings)
        return [
            replace(reading, corpus=labels.corpus, annotation=labels)
            for reading, labels in zip(readings, placed, strict=True)
        ]

    def _predictors(self, split: str) -> tuple[dict[str, MemberRecord], str]:
        """Returns the taggers that have predicted a split, and the command that has them do it."""
        taggers, command = self.record.members, "train-all"
        if split == OUT_OF_FOLD:
            taggers, command = self.record.current(self.record.cross_validation), "cross-validate"
        elif split == FINAL_TEST:
            taggers, command = self.record.current(self.record.final), "train-all --final"
        data = _SOURCE_SPLIT.get(split, split)
        if data not in self.record.data:
            remedy = f"Add {data} to the config's [data], and run 'ensemble {command}'."
            if not self.record.data:
                remedy += " With no labels, 'ensemble fit' takes `text`."
        elif done := {
            name: tagger for name, tagger in taggers.items() if split in tagger.predicted
        }:
            return done, command
        else:
            needs_no_test = split == FINAL_TEST and taggers
            remedy = f"Run 'ensemble {command}'{', without --with-test' if needs_no_test else ''}."
        raise EnsembleError(f"{self.folder.path}: has no up-to-date {split} predictions", remedy)
