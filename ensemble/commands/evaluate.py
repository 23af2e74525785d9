from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, get_args

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit, percent, say, show, show_json, show_table
from ensemble.core.errors import counted
from ensemble.scoring.bootstrap import Bootstrap
from ensemble.scoring.scores import Counts, Scores, score
from ensemble.storage.exports import Rows, TableFormat, export

_COLUMNS = ("P", "R", "F1", "predicted", "gold")


@click.command()
@inputs.choice
@options.split
@click.option("--format", type=click.Choice(get_args(TableFormat)), help="Tables for a paper.")
@options.as_json
@inputs.source
def evaluate(
    source: inputs.Source,
    choice: inputs.Choice,
    split: str | None,
    format: TableFormat | None,
    as_json: bool,
) -> None:
    """Score predictions, with intervals and a paired test.

    The first system is broken down by type and tag, and tested against the best of the others.
    On a run, or given --k, --method or --combiner, the first is the ensemble of the others.

    \b
    ensemble evaluate voted.conll crf.conll bert.conll --gold gold.conll
    """
    if as_json and format:
        raise click.UsageError("Give --json or --format, not both.")
    run, split = source.run, source.split_to_score(split)
    labelled = source.predictions(split)
    gold = labelled.require_gold()
    systems = list(labelled.predictions.members.items())
    combiner = None
    if run or choice.is_made:
        combiner = choice.combiner(labelled.predictions.names, run)
        systems.insert(0, ("ensemble", combiner.combine(labelled.predictions)))

    bootstrap = Bootstrap([prediction for _, prediction in systems], gold)
    scored = [
        _Scored(name, score(prediction, gold), bootstrap.interval(number))
        for number, (name, prediction) in enumerate(systems)
    ]
    first, *others = scored
    rival, lead = "", None
    if others:
        # A run's best member is chosen where its combination was: on dev.
        judged = run.predictions("dev") if run and split != "dev" else labelled
        rivals = [other.name for other in others]
        rival = judged.best(rivals)
        lead = bootstrap.compare(0, 1 + rivals.index(rival))

    if as_json:
        details = {
            "split": split or None,
            "resampled": {"unit": bootstrap.unit, "count": bootstrap.units},
            "comparison": lead and {"against": rival, **asdict(lead)},
            "others": [other.to_json() for other in others],
        }
        show_json(first.to_json() | details)
        return
    note, table = (say, partial(_export, format)) if format else (show, show_table)
    if combiner:
        note(f"ensemble: {combiner}")
    table([split, *_COLUMNS, "95% interval of F1", "overlap F1"], map(_Scored.to_row, scored))
    note(f"Intervals resample {counted(bootstrap.units, bootstrap.unit)}.")
    if lead:
        note(
            f"{first.name} against {rival}: {lead.difference * 100:+.2f} F1 "
            f"({_range(lead.interval)}), paired p = {lead.p_value:.4f}"
        )
    if format == "csv":  # A CSV file is one table.
        return
    for heading, breakdown in (("type", first.scores.by_type), ("tag", first.scores.by_tag)):
        show()
        rows = (_row(name or "(unnamed)", counts) for name, counts in breakdown.items())
        table([f"{first.name} by {heading}", *_COLUMNS], rows)


def _export(format: TableFormat, header: Sequence[str], rows: Rows) -> None:
    emit([export(header, rows, format)], None)


@dataclass(frozen=True)
class _Scored:
    name: str
    scores: Scores
    interval: tuple[float, float]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "f1_interval": self.interval, **self.scores.to_json()}

    def to_row(self) -> list[object]:
        return [
            *_row(self.name, self.scores),
            _range(self.interval),
            percent(self.scores.overlap.f1),
        ]


def _row(name: str, counts: Counts) -> list[object]:
    shares = (counts.precision, counts.recall, counts.f1)
    return [name, *map(percent, shares), counts.predicted, counts.gold]


def _range(interval: tuple[float, float]) -> str:
    return " to ".join(map(percent, interval))
