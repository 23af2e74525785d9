import re
from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit
from ensemble.core.errors import require_extra


def _years(text: str) -> range:
    found = re.fullmatch(r"(\d{4})(?: ?[-–] ?(\d{4}))?", text)
    if found and (years := range(int(found[1]), int(found[2] or found[1]) + 1)):
        return years
    raise click.BadParameter(f"{text!r} is not a span of years such as 1980-2010.")


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--index", type=options.PATH, required=True, help="What 'refs index' built.")
@options.output("Write here, and not to stdout.")
@click.option(
    "--years", type=_years, metavar="FROM-TO", help="Link only references of these years."
)
@options.encoding
def link(
    file: Path, index: Path, output: Path | None, years: range | None, encoding: str | None
) -> None:
    """Add the publication that each reference cites.

    Rows that have only 'text' are parsed first.

    \b
    ensemble refs link references.jsonl --index publications.duckdb -o linked.jsonl
    """
    require_extra("link", "refs link", "duckdb", "rapidfuzz")
    from ensemble.references.linking import link_rows
    from ensemble.references.rows import read_rows
    from ensemble.references.tables import json_lines

    inputs.protect(output, [file, index])
    emit(json_lines(link_rows(read_rows(file, "text", encoding), index, years)), output)
