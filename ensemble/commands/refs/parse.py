from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit


@click.command()
@click.argument("file", type=options.PATH)
@options.output("Write here, and not to stdout.")
@options.encoding
def parse(file: Path, output: Path | None, encoding: str | None) -> None:
    """Add each reference's authors, year, journal and so on.

    FILE is JSON Lines with a field 'text', or plain text with a reference a line.

    \b
    ensemble refs parse references.jsonl -o parsed.jsonl
    """
    from ensemble.references.rows import read_rows, with_fields
    from ensemble.references.tables import json_lines

    inputs.protect(output, [file])
    parsed = with_fields(read_rows(file, "text", encoding), again=True)
    emit(json_lines(row for row, _ in parsed), output)
