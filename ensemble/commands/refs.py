from pathlib import Path
from typing import Any

import click

from ensemble import references
from ensemble.commands import options
from ensemble.commands.console import STDOUT, emit, show_result
from ensemble.common.errors import EnsembleError

_to_stdout = options.output("Write here, and not to stdout.")
_text_field = click.option(
    "--text-field", metavar="KEY", help="The reference's column or dotted path.  [default: text]"
)
_id_field = click.option(
    "--id-field", metavar="KEY", help="The citing patent's.  [default: doc or patent_id]"
)
_jobs = click.option(
    "--jobs", type=click.IntRange(1), help="How many processes.  [default: one for each core]"
)


def _years(text: str) -> range | None:
    from ensemble.api.references import span_of_years

    try:
        return span_of_years(text)
    except EnsembleError:
        raise click.BadParameter(f"{text!r} is not a span of years such as 1980-2010.") from None


@click.group()
def refs() -> None:
    """Turn extracted references into a table of cited papers.

    \b
    ensemble extract patents/ --front-page -o references.jsonl
    ensemble refs index pubmed/ -o publications.duckdb
    ensemble refs link references.jsonl --index publications.duckdb -o linked.jsonl
    ensemble refs summary linked.jsonl -o citations.csv
    """


@refs.command()
@click.argument("file", type=options.PATH)
@_to_stdout
@_text_field
@_id_field
@options.encoding
def parse(file: Path, output: Path | None, **settings: Any) -> None:
    """Add each reference's authors, year, journal and so on.

    FILE is JSON Lines, CSV, TSV or Parquet with a reference a row, or plain text with one a line.

    \b
    ensemble refs parse references.jsonl -o parsed.jsonl
    """
    _deliver(references.parse(file, lazy=True, **settings), output)


@refs.command()
@click.argument("records", nargs=-1, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The index, new or not.")
@click.option(
    "--journals",
    multiple=True,
    type=options.PATH,
    help="A CSV of journal titles and their abbreviations. Repeatable.",
)
@click.option("--years", metavar="FROM-TO", type=_years, help="Keep only records of these years.")
@_jobs
@click.option(
    "--memory-limit",
    metavar="SIZE",
    default="2GB",
    show_default=True,
    help="What the database may use before it spills to disk.",
)
@options.encoding
@options.as_json
def index(records: tuple[Path, ...], output: Path, as_json: bool, **settings: Any) -> None:
    """Build an index of publications, or add to one.

    RECORDS are files, folders or globs: the downloads of PubMed, OpenAlex or Crossref as they come,
    Web of Science exports, or your own JSON Lines, CSV or Parquet. Files that the index already has
    are skipped, so a build that was stopped goes on when it is run again.

    \b
    ensemble refs index pubmed/ savedrecs.txt -o publications.duckdb
    """
    if not (records or settings["journals"]):
        raise click.UsageError("Give RECORDS, or --journals.")
    show_result(references.build_index(records, output, **settings), as_json)


@refs.command()
@click.argument("file", type=options.PATH)
@click.option("--index", type=options.PATH, required=True, help="What 'refs index' built.")
@_to_stdout
@click.option(
    "--years", metavar="FROM-TO", type=_years, help="Link only references of these years."
)
@_text_field
@_id_field
@_jobs
@options.encoding
def link(file: Path, output: Path | None, **settings: Any) -> None:
    """Add the publication that each reference cites.

    FILE is what 'refs parse' reads, or what it writes.

    \b
    ensemble refs link references.jsonl --index publications.duckdb -o linked.jsonl
    """
    _deliver(references.link(file, lazy=True, **settings), output)


@refs.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.output("Write the table here, as .jsonl, .csv, .tsv or .parquet.")
@click.option(
    "--by",
    type=click.Choice(["citation", "patent"]),
    default="citation",
    show_default=True,
    help="What a row of that table is.",
)
@options.as_json
def summary(files: tuple[Path, ...], output: Path | None, by: str, as_json: bool) -> None:
    """Say which patent cites which publication.

    Given several linked files, it also compares their definite matches in the text.

    \b
    ensemble refs summary linked.jsonl -o citations.csv
    """
    result = references.summarise(files)
    if output:
        result.save(output, by)
    show_result(result, as_json)


def _deliver(rows: "references.References", output: Path | None) -> None:
    if output is None or output == STDOUT:
        emit(rows.json_lines(), None)
    else:
        rows.save(output)
