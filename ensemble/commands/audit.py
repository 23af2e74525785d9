import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ensemble.combiners.aligning import name_files
from ensemble.commands import inputs, options
from ensemble.commands.console import printable, say, show, show_json, show_table
from ensemble.core.errors import EnsembleError, counted, warn
from ensemble.formats.files import read
from ensemble.storage.paths import expand

if TYPE_CHECKING:
    from ensemble.auditing.findings import Audit, Suspect
    from ensemble.auditing.review import Review
    from ensemble.runs.config import Config

_SHOWN = 15
_OPTIMISTIC = "scores on labels mended this way are optimistic: the labels now lean to the taggers"


@click.command()
@click.option("--top", type=click.IntRange(1), help="List only this many.")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="List only suspects at least this likely.",
)
@click.option(
    "--review",
    "review_file",
    type=options.PATH,
    help="The CSV of decisions.  [default: review.csv, beside the config]",
)
@click.option("--interactive", is_flag=True, help="Decide on each suspect here.")
@click.option("--apply", is_flag=True, help="Write a copy of the data with what was accepted.")
@options.output("The folder for that copy.  [default: mended]")
@options.as_json
@inputs.source
def audit(
    source: inputs.Source,
    top: int | None,
    min_score: float,
    review_file: Path | None,
    interactive: bool,
    apply: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Find likely mistakes in the gold labels, and mend them.

    Write accept or reject beside each suspect in the review file, or use --interactive. A
    rejected suspect is never listed again.

    \b
    ensemble cross-validate && ensemble audit --interactive
    ensemble audit --apply -o mended
    """
    from ensemble.auditing.review import Review
    from ensemble.runs.config import read_config

    if output and not apply:
        raise click.UsageError("-o goes with --apply. The suspects go to --review.")
    if source.run_folder or (source.files and not source.gold):
        raise click.UsageError(
            "Give a config, or prediction files and --gold: the labels are there."
        )
    config = None if source.gold else read_config(source.config or options.DEFAULT_CONFIG)
    if config or interactive or apply:
        review_file = review_file or (config.path.parent if config else Path()) / "review.csv"
    review = Review.open(review_file) if review_file else None
    if interactive or not apply:
        found = _audit(source, config)
        undecided = (
            s for s in found.suspects(min_score) if not review or review.decision(s) != "reject"
        )
        suspects = list(itertools.islice(undecided, top))
        if review:
            review.renew(suspects)
        if review and interactive:
            _ask(suspects, review)
        else:
            _show(suspects, found.inconsistencies(), top or _SHOWN, as_json)
        if review and not apply:
            say(f"Next: decide in {review.path}, and run 'ensemble audit --apply'")
    if review and apply:
        _apply(review, source, config, output or Path("mended"), as_json)


def _audit(source: inputs.Source, config: "Config | None") -> "Audit":
    from ensemble.auditing.findings import Audit

    if source.gold and source.files:
        files = name_files(source.files, source.gold)
        labelled = {name: read(path, source.reading).tagged() for name, path in files.items()}
        return Audit.of(labelled, read(source.gold, source.reading).tagged())
    if not (config and source.run):
        raise click.UsageError("--gold goes with prediction files.")
    return Audit.of_run(source.run, config)


def _show(
    suspects: list["Suspect"], inconsistencies: list[dict[str, Any]], most: int, as_json: bool
) -> None:
    if as_json:
        show_json({"suspects": list(map(vars, suspects)), "inconsistencies": inconsistencies})
        return
    for suspect in suspects[:most]:
        show(_describe(suspect))
    show(f"{counted(len(suspects), 'suspect')} in all.\n")
    rows = (
        (
            row["text"],
            ", ".join(f"{_name(label['type'])} {label['count']}" for label in row["labels"]),
            row["labels"][-1]["first"],
        )
        for row in inconsistencies[:most]
    )
    show_table(["labelled in different ways", "as", "the rarest at"], rows, left=range(3))


def _name(type: str | None) -> str:
    return "O" if type is None else type or "entity"


def _describe(suspect: "Suspect") -> str:
    lines = (
        f"{suspect.file}:{suspect.line}  score {suspect.score:.3f}",
        f"  gold       {suspect.context}",
        f"  suggested  {suspect.suggested_context}",
    )
    return "\n".join(map(printable, lines))


def _ask(suspects: list["Suspect"], review: "Review") -> None:
    """Each answer is saved at once, so that stopping loses nothing."""
    waiting = [suspect for suspect in suspects if not review.decision(suspect)]
    for number, suspect in enumerate(waiting, start=1):
        say(f"\n{number} of {len(waiting)}: {_describe(suspect)}")
        try:
            answer = click.prompt(
                "accept, reject, skip or quit", type=click.Choice(list("arsq"), False), err=True
            )
        except click.Abort:
            return
        if answer == "q":
            return
        if answer != "s":
            review.decide(suspect, "accept" if answer == "a" else "reject")


def _apply(
    review: "Review", source: inputs.Source, config: "Config | None", output: Path, as_json: bool
) -> None:
    from ensemble.auditing.applying import write_corrected

    if not (corrections := review.corrections()):
        raise EnsembleError(
            f"{review.path}: no suspect is accepted",
            "Run 'ensemble audit', and write accept in the first column of that file.",
        )
    if config:
        files = [path for paths in config.files().values() for path in paths]
        made = write_corrected(files, corrections, config.data.read_options, output)
    else:
        made = write_corrected(expand(source.gold or ""), corrections, source.reading, output)
    warn(_OPTIMISTIC)
    if as_json:
        show_json({"output": str(output), "corrections": made})
    else:
        show(f"{output}: {counted(made, 'correction')}")
