from dataclasses import asdict
from typing import Any

import click

from ensemble.commands import options
from ensemble.commands.console import percent, show, show_json, show_table
from ensemble.core.errors import counted
from ensemble.pipeline.predictions import Predictions
from ensemble.scoring.bootstrap import Bootstrap
from ensemble.scoring.scores import Counts, score


@click.command()
@options.choice
@options.split
@options.as_json
@options.source
def evaluate(
    source: options.Source, choice: options.Choice, split: str | None, as_json: bool
) -> None:
    """Score predictions, with intervals and a paired test.

    The first system is broken down by type and tag, and tested against the best of the others.
    On a run, or given --k, --method or --combiner, the first is the ensemble of the others.

    \b
    ensemble evaluate voted.conll crf.conll bert.conll --gold gold.conll
    """
    run = source.run
    splits = source.splits(split)
    if run and not source.gold:
        splits = [name for name in splits if name in run.tagged_splits] or splits
    split = splits[-1]
    predictions = source.predictions(split)
    gold = predictions.require_gold()
    systems = list(predictions.panel.predictions.items())
    combiner = None
    if run or choice.is_made:
        combiner = choice.combiner(predictions.panel.names, run)
        systems.insert(0, ("ensemble", combiner.combine(predictions.panel)))

    names = [name for name, _ in systems]
    scores = [score(prediction, gold) for _, prediction in systems]
    bootstrap = Bootstrap([prediction for _, prediction in systems], gold)
    described: list[dict[str, Any]] = [
        {"name": name, "f1_interval": bootstrap.interval(number), **scores[number].to_json()}
        for number, name in enumerate(names)
    ]
    comparison = None
    if len(systems) > 1:
        # A run's best member is chosen where its combination was: on dev.
        judged = run.predictions("dev") if run and split != "dev" else predictions
        rival = 1 + names[1:].index(_best(names[1:], judged))
        comparison = {"against": names[rival], **asdict(bootstrap.compare(0, rival))}

    if as_json:
        resampled = {"unit": bootstrap.unit, "count": bootstrap.units}
        extras = {"split": split or None, "resampled": resampled, "comparison": comparison}
        show_json(described[0] | extras | {"others": described[1:]})
        return
    if combiner:
        show(f"ensemble: {combiner}")
    show_table(
        [split, "P", "R", "F1", "predicted", "gold", "95% interval of F1", "overlap F1"],
        (
            [*_row(d["name"], s), _range(d["f1_interval"]), percent(s.overlap.f1)]
            for d, s in zip(described, scores, strict=True)
        ),
    )
    show(f"Intervals resample {counted(bootstrap.units, bootstrap.unit)}.")
    if comparison:
        show(
            f"{names[0]} against {comparison['against']}: {comparison['difference'] * 100:+.2f} F1 "
            f"({_range(comparison['interval'])}), paired p = {comparison['p_value']:.4f}"
        )
    for heading, breakdown in (("type", scores[0].by_type), ("tag", scores[0].by_tag)):
        show()
        header = [f"{names[0]} by {heading}", "P", "R", "F1", "predicted", "gold"]
        show_table(header, (_row(name or "(unnamed)", c) for name, c in breakdown.items()))


def _best(names: list[str], predictions: Predictions) -> str:
    members = predictions.panel.predictions
    return max(names, key=lambda name: score(members[name], predictions.require_gold()).f1)


def _row(name: str, counts: Counts) -> list[object]:
    shares = (counts.precision, counts.recall, counts.f1)
    return [name, *map(percent, shares), counts.predicted, counts.gold]


def _range(interval: Any) -> str:
    return " to ".join(map(percent, interval))
