import json
from dataclasses import asdict
from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit
from ensemble.core.errors import EnsembleError, counted
from ensemble.extraction.sources import STDIN, TextFiles


@click.command()
@click.argument("sources", metavar="[INPUTS]...", nargs=-1, type=options.PATH)
@options.output("Write here, and not to stdout.")
@options.k
@options.method
@options.config
@options.run
@options.encoding
def extract(
    sources: tuple[Path, ...],
    output: Path | None,
    k: int | None,
    method: str | None,
    config: Path | None,
    run_folder: Path | None,
    encoding: str | None,
) -> None:
    """Find the entities in new text, as JSON Lines.

    INPUTS are text files, folders or globs. With none, or with -, the text comes from stdin.

    \b
    ensemble extract patents/ -o references.jsonl
    """
    from ensemble.extraction.extractor import Extractor

    run = inputs.open_run(config, run_folder)
    documents = TextFiles.named(sources or [STDIN], encoding)
    inputs.protect(output, [Path("/dev/stdin") if p == STDIN else p for p in documents.paths], run)
    entities = Extractor(run, method, k).extract_all(documents)
    emit((json.dumps(asdict(entity), ensure_ascii=False) + "\n" for entity in entities), output)
    if documents.unreadable:
        raise EnsembleError(
            f"skipped {counted(len(documents.unreadable), 'unreadable file')}, named above",
            "The entities of all the others were written.",
        )
