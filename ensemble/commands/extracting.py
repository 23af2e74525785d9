"""The commands that apply a run to new text."""

from pathlib import Path
from typing import Any

import click

import ensemble
from ensemble.api.outputs import protect
from ensemble.commands import inputs, options
from ensemble.commands.console import STDOUT, destination, say
from ensemble.common.errors import IncompleteError
from ensemble.extraction.gate import RECALL
from ensemble.serving import limits

_LOADING = (
    "k",
    "method",
    "prefer",
    "overlaps",
    "types",
    "taggers",
    "exact",
    "gate_recall",
    "min_probability",
    "device",
)
_members = options.together(
    options.k,
    options.method,
    options.overlaps,
    options.types,
    options.taggers,
    options.device,
    options.config,
    options.run,
)
_speed_and_precision = options.together(
    options.min_probability,
    click.option("--exact", is_flag=True, help="Run every tagger, unquantised, on all the text."),
    click.option(
        "--gate-recall",
        type=click.FloatRange(0.5, 1),
        default=RECALL,
        show_default=True,
        help="The recall on dev that must be kept when slow taggers skip text.",
    ),
)


def _load(run: "ensemble.Run | Path", flags: dict[str, Any]) -> "ensemble.Extractor":
    """Loads the ensemble, and takes the flags that set it up out of `flags`."""
    return ensemble.load(run, **{name: flags.pop(name) for name in _LOADING if name in flags})


@click.command()
@click.argument("file", type=options.PATH)
@options.output("Write to this file instead of stdout.")
@options.output_format("same")
@options.scheme
@options.levels
@_members
@options.reading
def predict(
    file: Path,
    output: Path | None,
    format: str | None,
    scheme: str | None,
    levels: int | None,
    config: Path | None,
    run_folder: Path | None,
    **flags: Any,
) -> None:
    """Tag a tokenised file.

    The predicted tag becomes the last column, after any tag that the file had. With
    --output-format same, the output is the file itself, with only its tags changed.

    \b
    ensemble predict test.conll --output-format same -o submission.conll
    """
    run = inputs.run_or_export(config, run_folder)
    if isinstance(run, Path):
        extractor = _load(run, flags)
        protect(output, [file, flags["text"]], extractor._files)
        predicted = extractor.predict_file(file, **flags)
    else:
        inputs.protect(output, [file, flags["text"]], run)
        predicted = run.predict(file, **flags)
    if levels is None and predicted.overlaps != "flat" and predicted.corpus.offsets is None:
        levels = len(predicted.levels())  # Raw text is written as spans, which need no levels.
    ensemble.write(predicted, destination(output), scheme=scheme, format=format, levels=levels)


@click.command()
@click.argument("names", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@options.output("Write to this .jsonl, .json, .csv, .tsv or .parquet file. A killed job resumes.")
@_speed_and_precision
@click.option("--front-page", is_flag=True, help="Add the references on a patent's front page.")
@click.option("--jobs", type=options.COUNT, help="Processes.  [default: one per core or GPU]")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster.")
@_members
@options.documents
def extract(
    names: tuple[Path, ...],
    output: Path | None,
    config: Path | None,
    run_folder: Path | None,
    **flags: Any,
) -> None:
    """Find the entities in new text.

    INPUT is a file, a folder or a glob of plain text, JSON Lines, tables or patents, compressed
    or not. With none, or with -, the text comes from stdin. The default output is JSON Lines.

    \b
    ensemble extract patents/ --front-page -o references.jsonl
    """
    inputs.not_both(jobs=flags["jobs"], ray=flags["ray"])
    extractor = _load(inputs.run_or_export(config, run_folder), flags)
    counts = None
    try:
        counts = extractor.extract_files(names or ["-"], destination(output), **flags)
    except IncompleteError as error:
        counts = error.result
        raise
    finally:
        if counts and output not in (None, STDOUT):
            say(str(counts))


@click.command()
@click.option(
    "--host",
    default=limits.HOST,
    show_default=True,
    help=f"The address to listen on. Any but loopback needs a token in {limits.TOKEN_VARIABLE}.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=limits.PORT,
    show_default=True,
    help="The port, or 0 for any that is free.",
)
@click.option(
    "--max-body",
    type=options.COUNT,
    default=limits.MAX_BODY,
    show_default=True,
    help="The most bytes in a request. A larger one gets 413.",
)
@click.option(
    "--max-queue",
    type=options.COUNT,
    default=limits.MAX_QUEUE,
    show_default=True,
    help="The most requests in hand. One more gets 503.",
)
@_speed_and_precision
@_members
def serve(config: Path | None, run_folder: Path | None, **flags: Any) -> None:
    """Answer HTTP requests for entities.

    It has POST /extract and GET /health, speaks Hugging Face's and Label Studio's protocols, and
    describes itself at /docs. With ENSEMBLE_TOKEN set, clients must send that as a bearer token.

    \b
    ensemble serve --port 8000
    curl localhost:8000/extract -d '{"text": "She moved to Paris."}'
    """
    extractor = _load(inputs.run_or_export(config, run_folder), flags)
    ensemble.serve(extractor, **flags)


@click.command()
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write.")
@_speed_and_precision
@_members
def export(output: Path, config: Path | None, run_folder: Path | None, **flags: Any) -> None:
    """Write the ensemble to a folder, with none of the run's data.

    The folder has the models, the tokeniser and the combiner, and --run takes it.

    \b
    ensemble export -o shipped && ensemble extract texts/ --run shipped
    """
    extractor = ensemble.load(inputs.run_or_export(config, run_folder), **flags)
    say(f"exported to {extractor.export(output)}: {extractor.combiner}")
