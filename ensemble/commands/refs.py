from pathlib import Path
from typing import Any

import click

from ensemble import references
from ensemble.commands import options
from ensemble.commands.console import STDOUT, emit, show_result
from ensemble.common.errors import EnsembleError
from ensemble.storage.output import check_records_ending, json_lines

_to_stdout = options.output(
    "The file to write: .jsonl, .json, .csv, .tsv or .parquet.  [default: JSON Lines on stdout]"
)
_text_field = click.option(
    "--text-field",
    metavar="KEY",
    help="JSON field or column that holds the reference.  [default: text]",
)
_id_field = click.option(
    "--id-field",
    metavar="KEY",
    help="JSON field or column that holds the citing patent's id.  [default: doc or patent_id]",
)
_model = click.option(
    "--model",
    type=options.PATH,
    help="Parse with the model that 'refs train' made.  [default: rules]",
)
_jobs = click.option(
    "--jobs",
    type=click.IntRange(1),
    help="Number of worker processes.  [default: one for each core]",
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
@_model
@_text_field
@_id_field
@options.encoding
def parse(file: Path, output: Path | None, **settings: Any) -> None:
    """Parse references into authors, year, journal and other fields.

    FILE is JSON Lines, CSV, TSV or Parquet with a reference a row, or plain text with one a line.

    \b
    ensemble refs parse references.jsonl -o parsed.jsonl
    """
    _deliver(references.parse(file, lazy=True, **settings), output)


@refs.command()
@click.argument("labelled", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The model's folder.")
@options.encoding
@options.as_json
def train(labelled: tuple[Path, ...], output: Path, as_json: bool, **settings: Any) -> None:
    """Train a model that parses references better than the rules alone.

    LABELLED are files, folders or globs: GROBID's citation corpus, or JSON Lines with the text and
    spans of each reference.

    \b
    ensemble refs train labelled.jsonl -o parser
    ensemble refs parse references.jsonl --model parser
    """
    show_result(references.train_parser(labelled, output, **settings), as_json)


@refs.command()
@click.argument("records", nargs=-1, type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="The index to create or add to."
)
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
    help="Memory that the database may use before it spills to disk.",
)
@options.encoding
@options.as_json
def index(records: tuple[Path, ...], output: Path, as_json: bool, **settings: Any) -> None:
    """Build an index of publications, or add to one.

    RECORDS are files, folders or globs: the downloads of PubMed, OpenAlex or Crossref as they come,
    Web of Science exports, or your own JSON Lines, CSV or Parquet. Files that the index already has
    are skipped, so an interrupted build resumes when it is run again.

    \b
    ensemble refs index pubmed/ savedrecs.txt -o publications.duckdb
    """
    if not (records or settings["journals"]):
        raise click.UsageError("Give RECORDS, or --journals.")
    show_result(references.build_index(records, output, **settings), as_json)


@refs.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--index", type=options.PATH, required=True, help="The index that 'refs index' built."
)
@_to_stdout
@click.option(
    "--years", metavar="FROM-TO", type=_years, help="Link only references of these years."
)
@_model
@_text_field
@_id_field
@_jobs
@options.encoding
def link(file: Path, output: Path | None, **settings: Any) -> None:
    """Link each reference to the publication that it cites.

    FILE is any input or output of 'refs parse'. Unparsed references are parsed first.

    \b
    ensemble refs link references.jsonl --index publications.duckdb -o linked.jsonl
    """
    _deliver(references.link(file, lazy=True, **settings), output)


@refs.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.output("Write the table here, as .jsonl, .json, .csv, .tsv or .parquet.")
@click.option(
    "--by",
    type=click.Choice(["citation", "patent"]),
    default="citation",
    show_default=True,
    help="Write a row for each citation (a patent and a publication), or for each patent.",
)
@options.as_json
def summary(files: tuple[Path, ...], output: Path | None, by: str, as_json: bool) -> None:
    """Count which patent cites which publication.

    Given several linked files, it also compares the in-text citations that each one found.

    \b
    ensemble refs summary linked.jsonl -o citations.csv
    """
    if output == STDOUT:
        raise click.UsageError("The table is written to a file; name one with -o.")
    if output:
        check_records_ending(output)
    result = references.summarise(files)
    if output:
        result.save(output, by)
    show_result(result, as_json)


def _deliver(rows: "references.References", output: Path | None) -> None:
    if output is None or output == STDOUT:
        emit(json_lines(rows), None)
    else:
        rows.save(output)
