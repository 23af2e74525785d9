from pathlib import Path
from typing import Any

import click

from ensemble.combiners.aligning import name_files
from ensemble.commands import inputs, options
from ensemble.commands.console import show, show_json, show_table

_TOTALS = {
    "patents": "patents",
    "publications": "distinct publications",
    "citations": "citations (a patent and a publication)",
    "in_text": "  in the text",
    "on_front_page": "  on the front page",
    "both": "  in both",
    "outside_years": "references outside the years",
}


@click.command()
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
    from ensemble.references.rows import read_rows
    from ensemble.references.summary import CITATION_COLUMNS, PATENT_COLUMNS, Summary, overlaps
    from ensemble.references.tables import write_rows

    inputs.protect(output, files)
    summaries = {n: Summary.of(read_rows(path, "status")) for n, path in name_files(files).items()}
    several = len(summaries) > 1
    if output:
        table, columns = {
            "citation": (Summary.citations, CITATION_COLUMNS),
            "patent": (Summary.by_patent, PATENT_COLUMNS),
        }[by]
        rows = (
            {"file": name} | row if several else row
            for name, each in summaries.items()
            for row in table(each)
        )
        write_rows(rows, {"file": str, **columns} if several else columns, output)

    totals = {name: each.totals() for name, each in summaries.items()}
    shared = overlaps(summaries) if several else []
    if as_json:
        comparison = [{"files": names, "citations": count} for names, count in shared]
        show_json(
            {"files": [{"name": n, **t} for n, t in totals.items()], "comparison": comparison}
        )
        return
    _show_totals(totals)
    if shared:
        show()
        show_table(
            ["found by just these", "in-text citations"], ((", ".join(n), c) for n, c in shared)
        )


def _show_totals(totals: dict[str, dict[str, Any]]) -> None:
    rows = [[label, *(each[key] for each in totals.values())] for key, label in _TOTALS.items()]
    for source, label in (("text", "in-text"), ("front_page", "front-page")):
        counts = [each["statuses"][source] for each in totals.values()]
        rows += [[f"{label} references, {s}", *(c[s] for c in counts)] for s in counts[0]]
    show_table(["", *totals], rows)
