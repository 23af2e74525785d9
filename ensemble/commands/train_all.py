from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import duration, show_json, show_table
from ensemble.commands.outcomes import (
    all_succeeded,
    follow,
    outcome_json,
    require_success,
    score_cells,
)


@click.command("train-all")
@click.option("--final", is_flag=True, help="Then train each again, on train plus dev.")
@options.with_test
@options.training_jobs
@options.config
@options.as_json
def train_all(final: bool, with_test: bool, jobs: int, config: Path | None, as_json: bool) -> None:
    """Train every tagger, and predict dev and test.

    Taggers whose settings and data are unchanged are skipped, and an interrupted one resumes.

    --final keeps the epochs and the combination that dev chose, and leaves the dev predictions
    as they are. predict and extract then use the final models.

    \b
    ensemble train-all -c patents.toml --jobs 2
    ensemble train-all --final && ensemble evaluate --split final-test
    """
    from ensemble.runs.config import read_config
    from ensemble.runs.run_folder import Retraining
    from ensemble.runs.splits import read_splits
    from ensemble.training.final import FinalTraining, labelled_data
    from ensemble.training.first import first_training

    if with_test and not final:
        raise click.UsageError("--with-test goes with --final.")
    experiment = read_config(config or options.DEFAULT_CONFIG)
    splits = read_splits(experiment)
    labelled = labelled_data(splits, with_test) if final else None
    with first_training(experiment, splits) as first:
        outcomes, finals = follow(first, jobs), []
        dev = [None if outcome.error else first.dev_scores(outcome.member) for outcome in outcomes]
        if labelled and all_succeeded(outcomes):
            last = FinalTraining(first.run, first.members, splits, Retraining(with_test), labelled)
            finals = follow(last, jobs, " (final)")

    if as_json:
        taggers = [
            outcome_json(outcome) | {"dev": scores and scores.to_json()}
            for outcome, scores in zip(outcomes, dev, strict=True)
        ]
        again = {"final": list(map(outcome_json, finals))} if final else {}
        show_json({"run": str(experiment.run), "taggers": taggers} | again)
    else:
        header = ["tagger", "kind", "scheme", "status", "dev P", "dev R", "dev F1", "training"]
        rows = [
            [
                *(o.member.name, o.member.kind, o.member.settings.scheme, o.status),
                *score_cells(scores),
                "" if o.error else duration(o.seconds),
            ]
            for o, scores in zip(outcomes, dev, strict=True)
        ]
        for row, outcome in zip(rows, finals, strict=False):
            row.append("failed" if outcome.error else duration(outcome.seconds))
        show_table(header + ["final training"] * bool(finals), rows, left=range(4))
    require_success([*outcomes, *finals])
