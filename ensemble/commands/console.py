"""Results go to stdout; progress and notes go to stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import click
from rich.cells import cell_len

from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import Scheme
from ensemble.formats.writing import render, write, write_text

_SECONDS_BETWEEN_UPDATES = {"terminal": 0.2, "log": 15.0}
_CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    click.echo(_CLEAR_LINE * sys.stderr.isatty() + message, err=True)


def show(text: str = "") -> None:
    if sys.stderr.isatty():
        click.echo(_CLEAR_LINE, err=True, nl=False)
    click.echo(text)


def show_json(value: object) -> None:
    show(json.dumps(value, indent=2))


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)
) -> None:
    """Cells are plain text, never wrapped or cut, so that rows can be searched and pasted."""
    lines = [header, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            c + g if i in left else g + c for i, (c, g) in enumerate(zip(line, gaps, strict=True))
        )
        show(click.style("  ".join(cells).rstrip(), bold=number == 0 or None))


def emit(pieces: Iterable[str], output: Path | None) -> None:
    """Writes data as UTF-8 with LF, whatever the platform: to a file, or else to stdout."""
    if output is not None and output != Path("-"):
        write_text(output, pieces)
        return
    for piece in pieces:
        if sys.stdout.isatty():
            show(piece.removesuffix("\n"))
        else:
            sys.stdout.buffer.write(piece.encode())
    sys.stdout.flush()


def deliver(
    annotation: Annotation, output: Path | None, scheme: Scheme, format: str | None
) -> None:
    if output is None or output == Path("-"):
        emit(render(annotation, scheme, format or "columns"), None)
    else:
        write(annotation, output, scheme, format)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share * 100:.2f}"


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(c if c.isprintable() else " " for c in ("" if value is None else str(value)))


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line that is redrawn on a terminal, and a line now and then in a log."""
    on_terminal = sys.stderr.isatty()
    pause = _SECONDS_BETWEEN_UPDATES["terminal" if on_terminal else "log"]
    under_way: dict[str, tuple[float, int]] = {}
    last_shown = time.monotonic()

    def update(step: progress.Step) -> None:
        nonlocal last_shown
        now = time.monotonic()
        began, done_then = under_way.setdefault(step.task, (now, step.done))
        if step.done >= step.total:
            del under_way[step.task]
        elif now - last_shown >= pause:
            last_shown = now
            line = f"{step.task} {step.done / step.total:.0%}"
            if step.done > done_then:
                left = (now - began) * (step.total - step.done) / (step.done - done_then)
                line += f", {duration(left)} left"
            line += f" ({step.note})" if step.note else ""
            click.echo(_CLEAR_LINE * on_terminal + line, err=True, nl=not on_terminal)

    try:
        with progress.listening(update):
            yield
    finally:
        click.echo(_CLEAR_LINE * on_terminal, err=True, nl=False)
