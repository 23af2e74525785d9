"""Results go to stdout; progress and notes go to stderr."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

import click
from rich.cells import cell_len

from ensemble.core.annotation import Annotation
from ensemble.core.schemes import Scheme
from ensemble.formats.writing import render, write, write_text

CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    click.echo(CLEAR_LINE * sys.stderr.isatty() + message, err=True)


def show(text: str = "") -> None:
    if sys.stderr.isatty():
        click.echo(CLEAR_LINE, err=True, nl=False)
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


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return printable("" if value is None else str(value))
