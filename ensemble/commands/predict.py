from dataclasses import replace
from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import deliver
from ensemble.core.errors import warn
from ensemble.core.schemes import Scheme, scheme_named
from ensemble.formats.checks import find_problems
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions


@click.command()
@click.argument("file", type=options.PATH)
@options.output("Write here, and not to stdout.")
@options.output_format
@options.scheme
@options.k
@options.method
@options.taggers
@options.config
@options.run
@options.reading
def predict(
    file: Path,
    output: Path | None,
    output_format: str | None,
    scheme: Scheme | None,
    k: int | None,
    method: str | None,
    taggers: tuple[str, ...],
    config: Path | None,
    run_folder: Path | None,
    reading: ReadOptions,
) -> None:
    """Tag a tokenised file, keeping its columns.

    The predicted tag becomes the last column, after any tag that the file had.

    \b
    ensemble predict test.conll -o submission.conll
    """
    from ensemble.extraction.planning import ExtractionOptions, build_cascade

    run = inputs.open_run(config, run_folder)
    inputs.protect(output, [file, reading.text], run)
    given = read(file, reading)
    for problem in find_problems({given.name: given}):
        warn(problem)
    cascade = build_cascade(run, ExtractionOptions(method, k, taggers, exact=True), raw_text=False)
    predicted = cascade.decide(given.corpus).combined
    if given.annotation is not None:
        columns = (*given.corpus.columns, given.annotation.token_tags(given.scheme))
        predicted = replace(predicted, corpus=replace(given.corpus, columns=columns))
    scheme = scheme or (
        given.scheme if given.annotation is not None else scheme_named(run.record.scheme)
    )
    deliver(predicted, output, scheme, output_format)
