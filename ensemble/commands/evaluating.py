"""The commands that score predictions, show their errors, and audit the gold."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import ensemble
from ensemble.commands import inputs, options
from ensemble.commands.console import STDOUT, emit, say, show, show_result
from ensemble.storage.exports import TableFormat

if TYPE_CHECKING:
    from ensemble.auditing.findings import Audit


@click.command()
@options.combination
@options.split
@click.option("--strict", is_flag=True, help="Drop ill-formed entities, as seqeval's strict mode.")
@click.option("--format", type=click.Choice(get_args(TableFormat)), help="Export the tables.")
@options.as_json
@options.predictions
def evaluate(format: TableFormat | None, as_json: bool, **flags: Any) -> None:
    """Score predictions, with intervals and a paired test.

    The first system is broken down by type and tag, and tested against the best of the others.
    On a run, or given --k, --method or --combiner, the first is the ensemble of the others.

    \b
    ensemble evaluate voted.conll crf.conll bert.conll --gold gold.conll
    """
    inputs.not_both(json=as_json, format=format)
    comparison = ensemble.compare(inputs.predictions(flags), **flags)
    if format:
        emit([comparison.export(format)], None)
        say("\n".join(comparison.notes()))
    else:
        show_result(comparison, as_json)


@click.command()
@click.option("-o", "--output", type=options.PATH, default="report.html", show_default=True)
@options.combination
@options.split
@options.predictions
def report(output: Path, **flags: Any) -> None:
    """Show scores and errors on one offline HTML page.

    A run's combinations are always ranked on dev. Without gold, the page shows how the taggers
    differ from each other.

    \b
    ensemble report --split dev
    ensemble report crf.conll bert.conll --gold gold.conll -o report.html
    """
    page = ensemble.report(inputs.predictions(flags, output), **flags)
    if output == STDOUT:
        emit([page.html], None)
    else:
        page.save(output)
        show(str(output))


@click.command()
@click.option("--top", type=options.COUNT, help="List only this many suspects.")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="List only suspects at least this likely.",
)
@click.option(
    "--review",
    type=options.PATH,
    help="The CSV of decisions.  [default: review.csv, beside the config]",
)
@click.option("--interactive", is_flag=True, help="Accept or reject each suspect at a prompt.")
@click.option("--apply", is_flag=True, help="Write a copy of the data with what was accepted.")
@options.output("The folder for that copy.  [default: mended]")
@options.as_json
@options.predictions
def audit(
    review: Path | None,
    interactive: bool,
    apply: bool,
    output: Path | None,
    as_json: bool,
    files: tuple[Path, ...],
    config: Path | None,
    run_folder: Path | None,
    gold: Path | None,
    top: int | None,
    min_score: float,
    label_map: tuple[str, ...],
    **reading: Any,
) -> None:
    """Find likely mistakes in the gold labels, and correct them.

    Write accept or reject beside each suspect in the review file, or use --interactive. A
    rejected suspect is never listed again.

    \b
    ensemble cross-validate && ensemble audit --interactive
    ensemble audit --apply -o corrected
    """
    finds = interactive or not apply
    if output and not apply:
        raise click.UsageError("-o goes with --apply. The suspects go to --review.")
    if run_folder or (files and not gold):
        raise click.UsageError("Give a config, or prediction files and --gold, for the labels.")
    if finds and gold and not files:
        raise click.UsageError("--gold goes with prediction files.")
    if not gold:
        config = config or options.DEFAULT_CONFIG
        review = review or config.parent / "review.csv"
    elif interactive or apply:
        review = review or Path("review.csv")
    if finds:
        source = inputs.files_or_run(files, config, None)
        found = ensemble.audit(
            source,
            gold,
            top=top,
            min_score=min_score,
            review=review,
            label_map=label_map,
            **reading,
        )
        if interactive:
            _ask(found)
        else:
            show_result(found, as_json)
    if review and apply:
        output = output or Path("mended")
        corrections = ensemble.apply_corrections(
            review, gold, config=config, output=output, **reading
        )
        show_result(corrections, as_json)
    elif review:
        say(f"Next: decide in {review}, and run 'ensemble audit --apply'")


def _ask(audit: "Audit") -> None:
    """Saves each answer at once, so that stopping loses nothing."""
    assert audit.review
    waiting = [suspect for suspect in audit.suspects if not audit.review.decision(suspect)]
    for number, suspect in enumerate(waiting, start=1):
        click.echo(f"\n{number} of {len(waiting)}: {suspect}", err=True)
        try:
            answer = click.prompt(
                "accept, reject, skip or quit", type=click.Choice(list("arsq"), False), err=True
            )
        except click.Abort:
            return
        if answer == "q":
            return
        if answer != "s":
            audit.review.decide(suspect, "accept" if answer == "a" else "reject")
