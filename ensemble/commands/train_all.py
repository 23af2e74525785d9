from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ensemble.commands import options
from ensemble.commands.console import duration, percent, say, show_json, show_table
from ensemble.core.errors import EnsembleError

if TYPE_CHECKING:
    from ensemble.pipeline.training import Outcome


@click.command("train-all")
@options.config
@options.as_json
def train_all(config: Path | None, as_json: bool) -> None:
    """Train every tagger, and predict dev and test.

    Taggers whose settings and data are unchanged are skipped, and an interrupted one resumes.

    \b
    ensemble train-all -c patents.toml
    """
    from ensemble.pipeline import training
    from ensemble.pipeline.config import read_config
    from ensemble.pipeline.splits import read_splits

    experiment = read_config(config or options.DEFAULT_CONFIG)
    splits = read_splits(experiment)
    outcomes = []
    for outcome in training.train_all(experiment, splits):
        outcomes.append(outcome)
        say(
            f"{outcome.member.name}: {outcome.status}"
            + (f": {outcome.error}" if outcome.error else "")
        )

    if as_json:
        show_json({"run": str(experiment.run), "taggers": list(map(_as_json, outcomes))})
    else:
        header = ["tagger", "kind", "scheme", "status", "dev P", "dev R", "dev F1", "training"]
        show_table(header, map(_as_row, outcomes), left=range(4))
    if failed := [outcome.member.name for outcome in outcomes if outcome.error]:
        raise EnsembleError(
            f"could not train {', '.join(failed)}",
            "Mend the cause above and run this again; the finished taggers are kept.",
        )


def _as_row(outcome: "Outcome") -> list[str]:
    member, dev = outcome.member, outcome.dev
    row = [member.name, member.kind, member.settings.scheme, outcome.status]
    if dev is None:
        return [*row, "", "", "", ""]
    return [*row, *map(percent, (dev.precision, dev.recall, dev.f1)), duration(outcome.seconds)]


def _as_json(outcome: "Outcome") -> dict[str, Any]:
    return {
        "name": outcome.member.name,
        "kind": outcome.member.kind,
        "status": outcome.status,
        "training_seconds": outcome.seconds,
        "dev": outcome.dev and outcome.dev.to_json(),
        "error": outcome.error and str(outcome.error),
    }
