"""A run that has been trained: its predictions, and the combination to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.methods import LEARNED, by_rule, check_method
from ensemble.combiners.storage import load_combiner
from ensemble.core.errors import EnsembleError, warn
from ensemble.core.files import files_in
from ensemble.formats.files import read
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.pipeline.config import read_config
from ensemble.pipeline.predictions import Predictions
from ensemble.pipeline.run import RunFolder, RunRecord
from ensemble.pipeline.splits import file_hashes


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
        settings = {member.name: member.describe() for member in config.members}
        try:
            hashes = {split: file_hashes(config, paths) for split, paths in config.files().items()}
            same_data = hashes == {split: data.files for split, data in run.record.data.items()}
        except (EnsembleError, OSError):
            same_data = True  # A run does not need its training data to be at hand.
        if not same_data or settings != run.record.config.get("taggers"):
            warn(f"{path} or its data has changed since 'ensemble train-all' made {config.run}")
        return cls(run.folder, run.record, path)

    @property
    def taggers(self) -> tuple[str, ...]:
        return tuple(self.record.taggers)

    @property
    def text_readers(self) -> tuple[str, ...]:
        return tuple(name for name, tagger in self.record.taggers.items() if tagger.reads_raw_text)

    @property
    def splits(self) -> list[str]:
        return [split for split in self.record.data if split != "train"]

    @property
    def tagged_splits(self) -> list[str]:
        return [split for split in self.splits if self.record.data[split].tagged]

    def files(self) -> list[Path]:
        """What it is made of and from."""
        files = [self.folder.record_file, self.folder.combiner_file]
        files += [file for part in self.folder.parts for file in files_in(part)]
        if self.config:
            data = (name for split in self.record.data.values() for name in split.files)
            files += [self.config, *(self.config.parent / name for name in data)]
        return files

    def readings(self, split: str) -> dict[str, Reading]:
        """Each tagger's predictions, if they are still as it wrote them."""
        if split not in self.splits:
            raise EnsembleError(
                f"{self.folder.path}: has no {split} predictions",
                f"Add {split} to the config's [data], and run 'ensemble train-all'.",
            )
        files = {name: self.folder.predictions(split, name) for name in self.taggers}
        for name, tagger in self.record.taggers.items():
            seal = self.folder.seal(split, name, self.record.data[split])
            if seal != tagger.predicted.get(split):
                raise EnsembleError(
                    f"{files[name]}: changed or missing, or its probabilities are",
                    "Run 'ensemble train-all' to predict it again.",
                )
        return {name: read(path, ReadOptions()) for name, path in files.items()}

    def predictions(self, split: str, *, with_gold: bool = True) -> Predictions:
        scored = with_gold and split in self.tagged_splits
        gold = read(self.folder.gold(split), ReadOptions()) if scored else None
        return Predictions.of(self.readings(split), gold)

    def combiner(
        self, taggers: tuple[str, ...], method: str | None, k: int | None, vote_scheme: str = "BIO"
    ) -> Combiner:
        """The saved combiner, unless `method` or `k` asks for another. Else a majority vote."""
        overridden = method or k is not None or vote_scheme != "BIO"
        if not overridden and (saved := self._saved(taggers)):
            return saved
        if method not in LEARNED:
            return by_rule(method or "vote", taggers, k, vote_scheme)
        check_method(method, k)
        dev = self.predictions("dev")
        return LEARNED[method].fit(dev.panel.select(taggers), dev.require_gold())

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: tagger.fingerprint for name, tagger in self.record.taggers.items()}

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
