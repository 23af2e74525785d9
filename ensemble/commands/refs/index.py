from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import show_json, show_table
from ensemble.core.errors import require_extra
from ensemble.storage.paths import expand


@click.command()
@click.argument("records", nargs=-1, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The index, new or not.")
@click.option(
    "--journals",
    multiple=True,
    type=options.PATH,
    help="A CSV of journal titles and their abbreviations. Repeatable.",
)
@options.encoding
@options.as_json
def index(
    records: tuple[Path, ...],
    output: Path,
    journals: tuple[Path, ...],
    encoding: str | None,
    as_json: bool,
) -> None:
    """Build an index of publications, or add to one.

    RECORDS are files, folders or globs of PubMed XML, OpenAlex or Crossref JSON, Web of Science
    exports, or plain JSON Lines or CSV.

    \b
    ensemble refs index pubmed/ savedrecs.txt -o publications.duckdb
    """
    require_extra("link", "refs index", "duckdb", "rapidfuzz")
    from ensemble.references.indexing import build_index
    from ensemble.references.publications import read_journal_names, read_publications

    if not (records or journals):
        raise click.UsageError("Give RECORDS, or --journals.")
    inputs.protect(output, [*records, *journals])
    files, lists = (
        [path for name in names for path in expand(name)] for names in (records, journals)
    )
    contents = build_index(
        output,
        (publication for path in files for publication in read_publications(path, encoding)),
        (pair for path in lists for pair in read_journal_names(path, encoding)),
    )
    if as_json:
        show_json(contents._asdict())
    else:
        show_table([name.replace("_", " ") for name in contents._fields], [contents], left=())
