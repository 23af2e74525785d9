"""Prints for the commands. Results go to stdout; progress and notes go to stderr."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from ensemble.common import progress
from ensemble.common.display import ProgressDisplay, TerminalDisplay, showing
from ensemble.common.errors import IncompleteError
from ensemble.common.results import Result, Table
from ensemble.storage.output import write_text

STDOUT = Path("-")
Found = TypeVar("Found", bound=Result)


@contextmanager
def watching() -> Iterator[None]:
    """Shows progress and notes, and makes output UTF-8 where Windows would choose a code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with showing(TerminalDisplay() if sys.stderr.isatty() else ProgressDisplay(), say):
        yield


def say(message: str) -> None:
    _clear_progress()
    click.echo(with_flags(message), err=True)


def show(text: str = "") -> None:
    _clear_progress()
    click.echo(text)


def show_result(result: Result, as_json: bool = False) -> None:
    if as_json:
        show(json.dumps(result.to_json(), indent=2))
        return
    for block in result.blocks():
        if isinstance(block, Table):
            header, newline, rows = str(block).partition("\n")
            show(click.style(header, bold=True) + newline + rows)
        else:
            show(with_flags(block))


def show_outcome(job: Callable[[], Found], as_json: bool) -> Found:
    """Runs a job and shows its result, or as much of one as it has if it fails in part."""
    try:
        result = job()
    except IncompleteError as error:
        if error.result:
            show_result(error.result, as_json)
        raise
    show_result(result, as_json)
    return result


def destination(output: Path | None) -> Any:
    """Returns what `-o` stands for: the path, or with none or `-` stdout, open for bytes."""
    return _Stdout() if output in (None, STDOUT) else output


def emit(pieces: Iterable[str], output: Path | None) -> None:
    """Writes data as UTF-8 with LF, whatever the platform: to a file, or else to stdout."""
    if output is None or output == STDOUT:
        _Stdout().writelines(map(str.encode, pieces))
    else:
        write_text(output, pieces)


def with_flags(message: str) -> str:
    """Turns each `option` in a library's message into the running command's flag for it."""
    context = click.get_current_context(silent=True)
    root = context and context.find_root()
    if not (root and root.invoked_subcommand and isinstance(root.command, click.Group)):
        return message
    command: Any = root.command.get_command(root, root.invoked_subcommand)
    commands = command.commands.values() if isinstance(command, click.Group) else [command]
    flags = {
        name: flag
        for option in (option for each in commands for option in each.params)
        for flag in option.opts
        for name in (option.name, flag[2:].replace("-", "_"))
        if flag.startswith("--")
    }
    return re.sub(r"`(\w+)`", lambda found: flags.get(found[1], found[0]), message)


class _Stdout:
    def __init__(self) -> None:
        self._stream = sys.stdout  # A job may redirect what its libraries print.

    def write(self, content: bytes) -> None:
        self.writelines([content])

    def writelines(self, pieces: Iterable[bytes]) -> None:
        on_terminal = self._stream.isatty()
        for piece in pieces:
            if on_terminal:
                _clear_progress()
                click.echo(piece, self._stream, nl=False)
            else:
                self._stream.buffer.write(piece)
        self._stream.flush()


def _clear_progress() -> None:
    if isinstance(display := progress.listener(), ProgressDisplay):
        display.clear()
