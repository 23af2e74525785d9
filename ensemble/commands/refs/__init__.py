import click

from ensemble.commands.refs import index, link, parse, summary


@click.group(commands=[parse.parse, index.index, link.link, summary.summary])
def refs() -> None:
    """Turn extracted references into a table of cited papers.

    \b
    ensemble extract patents/ --front-page -o references.jsonl
    ensemble refs index pubmed/ -o publications.duckdb
    ensemble refs link references.jsonl --index publications.duckdb -o linked.jsonl
    ensemble refs summary linked.jsonl -o citations.csv
    """
