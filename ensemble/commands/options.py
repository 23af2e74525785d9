"""The options that several commands share, and what they resolve to."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.methods import METHODS, by_rule
from ensemble.core.errors import EnsembleError
from ensemble.core.files import refuse_to_overwrite
from ensemble.core.schemes import BIO, Scheme, scheme_named
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.formats.paths import brat_pair, files_behind, suffix_of
from ensemble.formats.reading import FormatName, ReadOptions
from ensemble.pipeline.predictions import Predictions, name_files

if TYPE_CHECKING:
    from ensemble.pipeline.trained import Run

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)
DEFAULT_CONFIG = Path("ensemble.toml")


def _scheme(name: str | Scheme) -> Scheme:
    try:
        return name if isinstance(name, Scheme) else scheme_named(name)
    except EnsembleError as error:
        raise click.BadParameter(f"{error.cause}. {error.remedy}") from None


config = click.option("-c", "--config", type=PATH, help="The config.  [default: ensemble.toml]")
run = click.option("--run", "run_folder", type=PATH, help="A run folder, instead of a config.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
k = click.option("--k", "-k", type=click.IntRange(1), help="Votes needed.  [default: a majority]")
method = click.option("--method", type=click.Choice(list(METHODS)), help="How to combine.")
split = click.option("--split", type=click.Choice(["dev", "test"]), help="Which of a run's splits.")
scheme = click.option(
    "--scheme", type=_scheme, metavar="SCHEME", help="The output's scheme, such as BIOES."
)
vote_scheme = click.option(
    "--vote-scheme",
    type=_scheme,
    metavar="SCHEME",
    default="BIO",
    help="The scheme in which tags are voted on.",
)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"unknown encoding {name!r}. Try utf-8 or cp1252.") from None
    return name


def output(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, help=help)


output_format = click.option(
    "--output-format", type=click.Choice(get_args(FormatName)), help="If the ending does not say."
)
encoding = click.option(
    "--encoding",
    type=_encoding,
    metavar="NAME",
    help="The input's encoding, if it is not UTF-8 or UTF-16.",
)


def _bundled(name: str, bundle: Any, *options: Callable[[Command], Command]) -> Any:
    """A decorator that adds `options`, and hands the command their values as one dataclass."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_bundle(**values: Any) -> Any:
            bundled = bundle(**{field.name: values.pop(field.name) for field in fields(bundle)})
            return command(**values, **{name: bundled})

        decorated: Command = with_bundle
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


reading = _bundled(
    "reading",
    ReadOptions,
    click.option(
        "--input-format",
        type=click.Choice(get_args(FormatName)),
        help="If it is misjudged.",
    ),
    encoding,
    click.option("--token-column", metavar="NAME|N", help="Where the tokens are, counting from 1."),
    click.option("--tag-column", metavar="NAME|N", help="Where the tags are."),
    click.option(
        "--labels",
        metavar="O,B-X,...",
        default="",
        callback=lambda _, __, text: tuple(filter(None, map(str.strip, text.split(",")))),
        help="The tags that the integers 0, 1, ... stand for.",
    ),
    click.option("--skip-bad-rows", is_flag=True, help="Pass over malformed rows, and count them."),
    click.option(
        "--tokeniser",
        type=click.Choice(get_args(TokeniserName)),
        metavar="NAME",
        help="For text with spans.",
    ),
    click.option(
        "--splitting", type=click.Choice(get_args(Splitting)), help="For text with spans."
    ),
    click.option("--text", type=PATH, help="The texts that 'extract' output points into."),
)


def open_run(config: Path | None, run_folder: Path | None) -> "Run":
    from ensemble.pipeline.trained import Run

    if config and run_folder:
        raise click.UsageError("Give --config or --run, not both.")
    return Run.open(run_folder) if run_folder else Run.of_config(config or DEFAULT_CONFIG)


def protect(output: Path | None, inputs: Sequence[Path | None], run: "Run | None" = None) -> None:
    """An output never takes the place of an input, or of anything that a run is made of."""
    if output is None:
        return
    for target in filter(
        Path.exists, brat_pair(output) if suffix_of(output) == ".ann" else [output]
    ):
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

    def predictions(self, split: str) -> Predictions:
        if self.run and not self.gold:
            return self.run.predictions(split)
        files = self.run.prediction_files(split) if self.run else name_files(self.files, self.gold)
        return Predictions.read(files, self.gold, self.reading)

    def protect(self, output: Path | None, *others: Path | None) -> None:
        protect(output, [*self.files, self.gold, self.reading.text, *others], self.run)


def source(command: Command) -> Command:
    files = click.argument("files", nargs=-1, type=PATH)
    gold = click.option("--gold", type=PATH, help="The right labels.")
    return reading(_bundled("source", Source, files, gold, config, run)(command))


@dataclass(frozen=True)
class Choice:
    """How to combine, as far as the command line says."""

    k: int | None
    method: str | None
    vote_scheme: Scheme
    combiner_file: Path | None

    def __post_init__(self) -> None:
        if self.combiner_file and (self.k or self.method or self.vote_scheme != BIO):
            raise click.UsageError("Give --combiner, or --k, --method and --vote-scheme; not both.")

    @property
    def is_made(self) -> bool:
        return bool(self.k or self.method or self.combiner_file)

    def combiner(self, taggers: tuple[str, ...], run: "Run | None") -> Combiner:
        if self.combiner_file:
            from ensemble.combiners.storage import combiner_for

            return combiner_for(taggers, self.combiner_file, run.fingerprints if run else None)
        if run:
            return run.combiner(taggers, self.method, self.k, self.vote_scheme.name)
        return by_rule(self.method or "vote", taggers, self.k, self.vote_scheme.name)


choice = _bundled(
    "choice",
    Choice,
    k,
    method,
    vote_scheme,
    click.option("--combiner", "combiner_file", type=PATH, help="A file that 'fit' wrote."),
)
