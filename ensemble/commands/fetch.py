from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import say, show


@click.command()
@click.argument("name")
@click.option("-o", "--output", type=options.PATH, help="The folder to fill.  [default: NAME]")
@click.option("--mirror", metavar="URL", help="A copy of raw.githubusercontent.com to use.")
def fetch(name: str, output: Path | None, mirror: str | None) -> None:
    """Download a public corpus: wnut17, conll2002-es or patents.

    \b
    ensemble fetch wnut17
    """
    from ensemble.runs.corpora import GITHUB, public_corpus

    corpus = public_corpus(name)
    say(f"{corpus.credit}\nTerms: {corpus.terms}")
    for path in corpus.download(output or Path(name), mirror or GITHUB):
        show(str(path))
