from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import deliver
from ensemble.core.errors import warn
from ensemble.core.schemes import Scheme
from ensemble.formats.checks import find_problems
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions


@click.command()
@click.argument("file", type=options.PATH)
@options.output("Write here, and not to stdout. The ending picks the format.")
@options.output_format
@options.scheme
@options.reading
def convert(
    file: Path,
    output: Path | None,
    output_format: str | None,
    scheme: Scheme | None,
    reading: ReadOptions,
) -> None:
    """Convert between formats and tag schemes.

    \b
    ensemble convert labels.csv -o train.conll --scheme BIOES
    ensemble convert brat-folder/ -o train.jsonl.gz
    """
    inputs.protect(output, [file, reading.text])
    given = read(file, reading)
    for problem in find_problems({given.name: given}):
        warn(problem)
    deliver(given.tagged(), output, scheme or given.scheme, output_format)
