"""Checks the flags that only make sense together, and opens what they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ensemble
from ensemble.api import outputs as protecting
from ensemble.commands.options import DEFAULT_CONFIG

if TYPE_CHECKING:
    from ensemble.api.run import Run


def not_both(**flags: object) -> None:
    if all(flags.values()):
        names = (f"--{name.replace('_', '-')}" for name in flags)
        raise click.UsageError(f"Give {' or '.join(names)}, not both.")


def open_run(config: Path | None, run_folder: Path | None) -> "Run":
    not_both(config=config, run=run_folder)
    if run_folder:
        return ensemble.Run.open(run_folder)
    return ensemble.Run.of_config(config or DEFAULT_CONFIG)


def run_or_export(config: Path | None, run_folder: Path | None) -> "Run | Path":
    """Returns what `ensemble.load` takes."""
    from ensemble.extraction.saving import is_export

    not_both(config=config, run=run_folder)
    return run_folder if run_folder and is_export(run_folder) else open_run(config, run_folder)


def files_or_run(files: Sequence[Path], config: Path | None, run_folder: Path | None) -> Any:
    if files and (config or run_folder):
        raise click.UsageError("Give prediction files or a run, not both. Raw text goes in --text.")
    return list(files) or open_run(config, run_folder)


def predictions(flags: dict[str, Any], output: Path | None = None) -> Any:
    """Takes the files or the run out of a command's flags. `output` may not overwrite them."""
    files, config, run_folder = (flags.pop(name) for name in ("files", "config", "run_folder"))
    if files and flags.get("split"):
        raise click.UsageError("--split chooses among a run's predictions, not files.")
    if flags.get("combiner") and (flags["k"] or flags["vote_scheme"] != "BIO"):
        raise click.UsageError("Give --combiner, or --k and --vote-scheme, not both.")
    source = files_or_run(files, config, run_folder)
    others = [flags.get(name) for name in ("gold", "text", "combiner")]
    protect(output, [*files, *others, *flags.get("test", ())], None if files else source)
    return source


def protect(output: Path | None, inputs: Sequence[Path | None], run: "Run | None" = None) -> None:
    protecting.protect(output, inputs, run._trained().files if run else list)
