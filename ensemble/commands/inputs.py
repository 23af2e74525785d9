"""What the shared options resolve to: a run or files, a combiner, and a safe output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.combiners.aligning import LabelledPredictions, name_files
from ensemble.combiners.combiner import Combiner
from ensemble.combiners.registry import make_combiner
from ensemble.commands import options
from ensemble.core.errors import warn
from ensemble.core.schemes import BIO, Scheme
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.storage.files import refuse_to_overwrite
from ensemble.storage.paths import brat_pair, files_behind, suffix_of

if TYPE_CHECKING:
    from ensemble.runs.run import Run


def open_run(config: Path | None, run_folder: Path | None) -> "Run":
    from ensemble.runs.run import Run

    if config and run_folder:
        raise click.UsageError("Give --config or --run, not both.")
    return Run.open(run_folder) if run_folder else Run.of_config(config or options.DEFAULT_CONFIG)


def protect(output: Path | None, inputs: Sequence[Path | None], run: "Run | None" = None) -> None:
    """An output never takes the place of an input, or of anything that a run is made of."""
    if output is None:
        return
    targets = brat_pair(output) if suffix_of(output) == ".ann" else (output,)
    for target in filter(Path.exists, targets):
        given = [file for source in inputs if source for file in files_behind(source)]
        refuse_to_overwrite(target, [*given, *(run.files() if run else ())])


@dataclass(frozen=True)
class Source:
    """Where a command's predictions come from: files, or else a run."""

    files: tuple[Path, ...]
    gold: Path | None
    config: Path | None
    run_folder: Path | None
    reading: ReadOptions

    def __post_init__(self) -> None:
        if self.files and (self.config or self.run_folder):
            raise click.UsageError("Give prediction files or a run, not both.")

    @cached_property
    def run(self) -> "Run | None":
        return None if self.files else open_run(self.config, self.run_folder)

    def splits(self, chosen: str | None) -> list[str]:
        """A run's splits, or the one chosen. Files are one split with no name."""
        if chosen and not self.run:
            raise click.UsageError("--split chooses among a run's predictions, not files.")
        if not self.run:
            return [""]
        return [chosen] if chosen else self.run.splits[-1 if self.gold else 0 :]

    def split_to_score(self, chosen: str | None) -> str:
        """By default a run's test, if that has labels."""
        splits = self.splits(chosen)
        if self.run and not self.gold:
            splits = [name for name in splits if name in self.run.tagged_splits] or splits
        return splits[-1]

    def predictions(self, split: str) -> LabelledPredictions:
        if not self.run:
            return LabelledPredictions.read(
                name_files(self.files, self.gold), self.gold, self.reading
            )
        if not self.gold:
            return self.run.predictions(split)
        return LabelledPredictions.of(self.run.readings(split), read(self.gold, self.reading))

    def to_learn_from(self, split: str | None) -> LabelledPredictions:
        """Where a combination is chosen: dev, or out-of-fold predictions on request."""
        if split:
            self.splits(split)
        folds = self.run and self.run.record.cross_validation
        if split == "out-of-fold" and folds and folds.with_test:
            warn("these folds include test, so its scores will flatter what is chosen on them")
        return self.predictions(split or "dev")

    def protect(self, output: Path | None, *others: Path | None) -> None:
        protect(output, [*self.files, self.gold, self.reading.text, *others], self.run)


def source(command: options.Command) -> options.Command:
    files = click.argument("files", nargs=-1, type=options.PATH)
    gold = click.option("--gold", type=options.PATH, help="The right labels.")
    return options.reading(
        options.bundled("source", Source, files, gold, options.config, options.run)(command)
    )


@dataclass(frozen=True)
class Choice:
    """How to combine, as far as the command line says."""

    k: int | None
    method: str | None
    vote_scheme: Scheme
    combiner_file: Path | None

    def __post_init__(self) -> None:
        if self.combiner_file and (self.k or self.vote_scheme != BIO):
            raise click.UsageError("Give --combiner, or --k and --vote-scheme, not both.")

    @property
    def is_made(self) -> bool:
        return bool(self.k or self.method or self.combiner_file)

    def combiner(self, taggers: tuple[str, ...], run: "Run | None") -> Combiner:
        if self.combiner_file:
            from ensemble.combiners.storage import combiner_for

            fingerprints = run.fingerprints if run else None
            return combiner_for(taggers, self.combiner_file, self.method, fingerprints)
        if run:
            return run.combiner(taggers, self.method, self.k, self.vote_scheme.name)
        return make_combiner(self.method or "vote", taggers, self.k, self.vote_scheme.name)


choice = options.bundled(
    "choice",
    Choice,
    options.k,
    options.method,
    options.vote_scheme,
    click.option("--combiner", "combiner_file", type=options.PATH, help="A file that 'fit' wrote."),
)
