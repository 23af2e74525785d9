from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit, say
from ensemble.core.errors import counted
from ensemble.extraction.documents import DocumentOptions
from ensemble.extraction.gate import RECALL


@click.command()
@click.argument("names", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@options.output("Write here, and not to stdout. A killed job then resumes.")
@options.k
@options.method
@options.taggers
@click.option("--exact", is_flag=True, help="Run every tagger, unquantised, on everything.")
@click.option(
    "--gate-recall",
    type=click.FloatRange(0.5, 1),
    default=RECALL,
    show_default=True,
    help="The share of entities that the gate, and a consensus, must each leave whole.",
)
@click.option("--front-page", is_flag=True, help="Add the references that a patent lists.")
@click.option("--jobs", type=click.IntRange(1), help="Processes.  [default: one a core or GPU]")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster.")
@options.config
@options.run
@options.documents
def extract(
    names: tuple[Path, ...],
    output: Path | None,
    k: int | None,
    method: str | None,
    taggers: tuple[str, ...],
    exact: bool,
    gate_recall: float,
    front_page: bool,
    jobs: int | None,
    ray: str | None,
    config: Path | None,
    run_folder: Path | None,
    fields: DocumentOptions,
) -> None:
    """Find the entities in new text, as JSON Lines.

    INPUT is a file, a folder or a glob of plain text, JSON Lines or patents, gzipped or zipped
    or not. With none, or with -, the text comes from stdin.

    \b
    ensemble extract patents/ --front-page -o references.jsonl
    """
    from ensemble.extraction.job import Extraction
    from ensemble.extraction.output import working_files
    from ensemble.extraction.planning import ExtractionOptions, build_cascade
    from ensemble.extraction.sources import STDIN, Sources
    from ensemble.extraction.task import Task

    if jobs and ray:
        raise click.UsageError("Give --jobs or --ray, not both.")
    run = inputs.open_run(config, run_folder)
    output = None if output == Path("-") else output
    sources = Sources.named(names or [STDIN], fields, working_files(output) if output else ())
    inputs.protect(output, [Path("/dev/stdin") if p == STDIN else p for p in sources.paths], run)
    cascade = build_cascade(run, ExtractionOptions(method, k, taggers, exact, gate_recall))
    extraction = Extraction(Task(cascade, run.record.tokeniser, front_page), sources, jobs, ray)
    if output is None:
        extraction.into(lambda lines: emit([lines.decode()] if lines else [], None))
    elif output.exists() and not output.is_file():
        with output.open("wb") as pipe:
            extraction.into(pipe.write)
    else:
        counts = extraction.into_file(output)
        resumed = "resumed, and found " if counts.batches_kept else ""
        found = (
            f"{counted(counts.entities, 'entity', 'entities')} in {counted(counts.words, 'word')}"
        )
        say(f"{resumed}{found}, at {counts.rate} ({cascade})")
    sources.require_all_read()
