"""The commands that score predictions, show their errors, and audit labels."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import ensemble
from ensemble.commands import inputs, options
from ensemble.commands.console import STDOUT, destination, emit, say, show, show_result
from ensemble.common.errors import EnsembleError
from ensemble.common.results import printable
from ensemble.formats.base import READ_OPTIONS
from ensemble.storage.exports import TableFormat

if TYPE_CHECKING:
    from ensemble.auditing.findings import Audit
    from ensemble.auditing.review import Review, Suspect

_COMBINING = ("k", "method", "prefer", "vote_scheme", "overlaps", "types", "combiner", "label_map")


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
    With no gold, it shows each member's coverage, and how far they agree.

    \b
    ensemble evaluate voted.conll crf.conll bert.conll --gold gold.conll
    ensemble evaluate label-studio-export.json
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
    type=click.FloatRange(0),
    help="List only suspects that score at least this.  [default: 0.5; with no gold, 0]",
)
@click.option(
    "--review",
    type=options.PATH,
    help="The CSV of decisions.  [default: review.csv, beside the config]",
)
@click.option("--interactive", is_flag=True, help="Accept or reject each suspect at a prompt.")
@click.option("--apply", is_flag=True, help="Write the labels with what was decided.")
@options.output("Where to write them.  [default: the folder mended; with no gold, stdout]")
@options.output_format("same")
@options.scheme
@options.levels
@options.combination
@options.as_json
@options.predictions
def audit(
    review: Path | None,
    interactive: bool,
    apply: bool,
    output: Path | None,
    as_json: bool,
    top: int | None,
    min_score: float | None,
    **flags: Any,
) -> None:
    """Find likely mistakes in the gold labels, or with no gold in the ensemble's, and correct them.

    Write accept or reject beside each suspect in the review file, or use --interactive. A
    rejected suspect is never listed again.

    \b
    ensemble cross-validate && ensemble audit --interactive
    ensemble audit --apply -o corrected
    ensemble audit spacy.jsonl llm.jsonl --interactive --apply -o merged.jsonl
    """
    layout = {name: flags.pop(name) for name in ("format", "scheme", "levels")}
    files, gold, config = flags["files"], flags["gold"], flags["config"]
    finds, is_of_ensemble = interactive or not apply, bool(files and not gold)
    if output and not apply:
        raise click.UsageError("-o goes with --apply. The suspects go to --review.")
    if any(layout.values()) and not (apply and is_of_ensemble):
        raise click.UsageError("--output-format, --scheme and --levels need --apply, and no gold.")
    if apply and is_of_ensemble and as_json:
        raise click.UsageError("With no gold, --apply writes labels, and has no --json.")
    if flags["run_folder"]:
        raise click.UsageError("Give a config, or prediction files, for the labels.")
    if finds and gold and not files:
        raise click.UsageError("--gold goes with prediction files.")
    if not (gold or files):
        config = config or options.DEFAULT_CONFIG
        review = review or config.parent / "review.csv"
    elif interactive or apply:
        review = review or Path("review.csv")

    source: Any = None
    if finds or is_of_ensemble:
        source = inputs.predictions(flags, output if is_of_ensemble else None)
    reading = {name: value for name, value in flags.items() if name in READ_OPTIONS}
    combining = {name: flags[name] for name in _COMBINING} | reading
    if finds:
        found = ensemble.audit(
            source, gold, top=top, min_score=min_score, review=review, **combining
        )
        if interactive:
            _ask(found)
        else:
            show_result(found, as_json)
    if review and apply and is_of_ensemble:
        decided = ensemble.apply_decisions(review, source, **combining)
        ensemble.write(decided, destination(output), **layout)
    elif review and apply:
        corrections = ensemble.apply_corrections(
            review, gold, config=config, output=output or Path("mended"), **reading
        )
        show_result(corrections, as_json)
    elif review:
        say(f"Next: decide in {review}, and run this again with --apply")
    elif not as_json:
        say("Next: add --interactive, or --review review.csv, to decide on them")


def _ask(audit: "Audit") -> None:
    """Saves each answer at once, so that stopping loses nothing."""
    assert audit.review
    waiting = [suspect for suspect in audit.suspects if not audit.review.decision(suspect)]
    question, answers = "accept, reject, edit, skip or quit", click.Choice(list("aresq"), False)
    with suppress(click.Abort):
        for number, suspect in enumerate(waiting, start=1):
            click.echo(f"\n{number} of {len(waiting)}: {suspect}", err=True)
            match click.prompt(question, type=answers, err=True):
                case "a":
                    audit.review.decide(suspect, "accept")
                case "r":
                    audit.review.decide(suspect, "reject")
                case "e":
                    _ask_for_tags(audit.review, suspect)
                case "q":
                    return


def _ask_for_tags(review: "Review", suspect: "Suspect") -> None:
    question = printable(f"a BIO tag for each token of '{suspect.text}'")
    while True:
        tags = click.prompt(question, printable(" ".join(suspect.gold)), err=True)
        try:
            return review.relabel(suspect, tags)
        except EnsembleError as error:
            click.echo(f"{error.cause}. {error.remedy}", err=True)
