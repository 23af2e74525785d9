"""The command line. Each command parses its flags, calls one public function, and prints."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from ensemble.common.errors import EnsembleError, EnsembleWarning

COMMANDS = {
    **dict.fromkeys(("init", "fetch", "check", "convert"), "data"),
    **dict.fromkeys(("train-all", "train-lm", "cross-validate", "quantise", "distill"), "training"),
    **dict.fromkeys(("project", "search-combos", "fit"), "combining"),
    **dict.fromkeys(("evaluate", "report", "audit"), "evaluating"),
    **dict.fromkeys(("predict", "extract", "export", "serve"), "extracting"),
    "refs": "refs",
}
"""Each command's module, which is imported only when it is wanted."""


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Imports and corpora make millions of objects, with no cycles for the collector to find.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        return super().main(*arguments, **options)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name.replace("-", "_"))

    def invoke(self, context: click.Context) -> Any:
        from ensemble.commands import console

        said: set[str] = set()

        def say_once(message: object, *_: Any, **__: Any) -> None:
            if str(message) not in said:
                said.add(str(message))
                console.say(f"warning: {message}")

        def stop(message: str, status: int) -> NoReturn:
            console.say(message)
            sys.exit(status)

        with warnings.catch_warnings(action="ignore"), console.watching():
            warnings.simplefilter("always", EnsembleWarning)
            warnings.showwarning = say_once
            try:
                return super().invoke(context)
            except EnsembleError as error:
                stop(f"error: {error}", 1)
            except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                sys.exit(0)
            except OSError as error:
                stop(f"error: {error.filename or 'output'}: {error.strerror or error}", 1)
            except KeyboardInterrupt:
                stop("interrupted", 130)


@click.group(
    cls=_Commands, name="ensemble", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="ensemble-taggers")
def main() -> None:
    """Train sequence taggers, combine them, and extract entities with the best combination.

    \b
    ensemble init && ensemble train-all && ensemble search-combos
    ensemble extract data/new-text.txt
    ensemble project crf.conll flair.conll bert.conll --k 2 --gold gold.conll
    """
