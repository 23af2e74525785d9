import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.commands import options
from ensemble.commands.console import duration, say, show_json, show_table
from ensemble.commands.outcomes import follow, outcome_json, require_success, score_cells
from ensemble.core.errors import EnsembleError, counted, suggest
from ensemble.extraction.documents import DocumentOptions

if TYPE_CHECKING:
    from ensemble.runs.config import Config, TaggerSpec


@click.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=options.PATH)
@click.option("--name", default="distilled", show_default=True, help="The new member's.")
@click.option("--like", metavar="NAME", help="Take this member's settings.  [default: a CRF]")
@click.option(
    "--words",
    type=click.IntRange(1),
    default=2_000_000,
    show_default=True,
    help="How much of the text to use.",
)
@options.k
@options.method
@options.config
@options.as_json
@options.documents
def distill(
    texts: tuple[Path, ...],
    name: str,
    like: str | None,
    words: int,
    k: int | None,
    method: str | None,
    config: Path | None,
    as_json: bool,
    fields: DocumentOptions,
) -> None:
    """Teach one small tagger what the ensemble knows.

    The ensemble labels TEXT, which is whatever 'extract' reads. A new member learns from that
    and from train, and can then extract alone.

    \b
    ensemble distill unlabelled/
    ensemble extract patents/ --tagger distilled
    """
    from ensemble.extraction.planning import ExtractionOptions, build_cascade
    from ensemble.extraction.sources import Sources
    from ensemble.runs.config import read_config
    from ensemble.runs.run import Run
    from ensemble.runs.splits import read_splits
    from ensemble.training.distillation import Distillation, label_text

    experiment = read_config(config or options.DEFAULT_CONFIG)
    student, splits = _student(experiment, name, like), read_splits(experiment)
    run = Run.open(experiment.run)
    run.require_data({split: data.record for split, data in splits.items()})
    sources = Sources.named(texts, fields)
    with run.folder.locked():
        teachers = build_cascade(run.without_students(), ExtractionOptions(method, k))
        taught = label_text(teachers, run.record.tokeniser, sources, words)
        entities = counted(len(taught), "entity", "entities")
        say(f"{teachers.combiner} labelled {entities} in {counted(len(taught.corpus), 'word')}")
        lesson = Distillation(run.folder, [student], splits, run.record, taught)
        (outcome,) = follow(lesson, 1)
    require_success([outcome])
    dev = lesson.dev_scores(student)
    if as_json:
        counts = {"words": len(taught.corpus), "entities": len(taught)}
        show_json(outcome_json(outcome) | counts | {"dev": dev.to_json()})
    else:
        row = [name, student.kind, *score_cells(dev), duration(outcome.seconds)]
        show_table(["tagger", "kind", "dev P", "dev R", "dev F1", "training"], [row], left=(0, 1))
    sources.require_all_read()


def _student(experiment: "Config", name: str, like: str | None) -> "TaggerSpec":
    from ensemble.runs.config import TAGGER_NAME, TaggerSpec
    from ensemble.runs.kinds import tagger_class

    members = {member.name: member for member in experiment.members}
    if not re.fullmatch(TAGGER_NAME, name) or name.casefold() in map(str.casefold, members):
        raise EnsembleError(
            f"{name!r} cannot name the new member",
            "Use letters, digits, '-' and '_', in a name that the config does not have.",
        )
    if like is None:
        return TaggerSpec(name, "crf", tagger_class("crf").Settings(scheme="BIOES"))
    learners = [other for other, member in members.items() if member.learns]
    if like not in learners:
        raise EnsembleError(f"{like!r} is not a member that learns", suggest(like, learners))
    return replace(members[like], name=name)
