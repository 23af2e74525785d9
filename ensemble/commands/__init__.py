"""The command line. Each command parses, calls and prints, and is imported only when wanted."""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from ensemble.core.errors import EnsembleError, EnsembleWarning

COMMANDS = (
    "init",
    "fetch",
    "check",
    "convert",
    "train-all",
    "train-lm",
    "cross-validate",
    "project",
    "search-combos",
    "fit",
    "evaluate",
    "report",
    "audit",
    "predict",
    "extract",
    "quantise",
    "distill",
    "refs",
)


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = name.replace("-", "_")
        return getattr(import_module(f"{__name__}.{module}"), module)

    def invoke(self, context: click.Context) -> Any:
        from ensemble.commands.console import say
        from ensemble.commands.meter import showing_progress

        try:
            with warnings.catch_warnings(action="ignore"), showing_progress():
                warnings.simplefilter("always", EnsembleWarning)
                said: set[str] = set()

                def say_once(*shown: Any, **_: Any) -> None:
                    if (message := str(shown[0])) not in said:
                        said.add(message)
                        say(f"warning: {message}")

                warnings.showwarning = say_once
                return super().invoke(context)
        except EnsembleError as error:
            _stop(f"error: {error}", 1)
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(0)
        except OSError as error:
            _stop(f"error: {error.filename or 'output'}: {error.strerror or error}", 1)
        except KeyboardInterrupt:
            _stop("interrupted", 130)


def _stop(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)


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
    gc.set_threshold(200_000)  # Corpora are millions of objects with no cycles to find.
