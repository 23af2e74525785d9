from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import duration, percent, say, show_json, show_table
from ensemble.commands.outcomes import follow, outcome_json, require_success, score_cells


@click.command("cross-validate")
@click.option("--folds", type=click.IntRange(2), help="How many.  [default: 5]")
@click.option("--leave-one-out", is_flag=True, help="A fold for each document.")
@options.with_test
@options.training_jobs
@options.config
@options.as_json
def cross_validate(
    folds: int | None,
    leave_one_out: bool,
    with_test: bool,
    jobs: int,
    config: Path | None,
    as_json: bool,
) -> None:
    """Tag train and dev with models that never saw them.

    This does what train-all has left to do, then trains every tagger once a fold for the epochs
    that dev chose. Stopped, it resumes. The predictions are the split out-of-fold.

    \b
    ensemble cross-validate --folds 5 --jobs 2
    ensemble search-combos --split out-of-fold
    """
    from ensemble.runs.config import read_config
    from ensemble.runs.run_folder import Retraining
    from ensemble.runs.splits import read_splits
    from ensemble.training.cross_validation import CrossValidation, cut_folds
    from ensemble.training.final import labelled_data
    from ensemble.training.first import first_training

    if folds and leave_one_out:
        raise click.UsageError("Give --folds or --leave-one-out, not both.")
    experiment = read_config(config or options.DEFAULT_CONFIG)
    splits = read_splits(experiment)
    labelled = labelled_data(splits, with_test)
    plan = Retraining(with_test, cut_folds(labelled.corpus, None if leave_one_out else folds or 5))
    with first_training(experiment, splits) as first:
        require_success(follow(first, jobs))
        validation = CrossValidation(first.run, first.members, splits, plan, labelled)
        outcomes = follow(validation, jobs, " (folds)")
        scores = [(None, []) if o.error else validation.scores(o.member) for o in outcomes]
    scored = list(zip(outcomes, scores, strict=True))

    if as_json:
        taggers = [
            outcome_json(outcome)
            | {"out_of_fold": pooled and pooled.to_json(), "folds": [s.to_json() for s in by_fold]}
            for outcome, (pooled, by_fold) in scored
        ]
        show_json({"run": str(experiment.run), "taggers": taggers})
    else:
        rows = []
        for outcome, (pooled, by_fold) in scored:
            f1s = [fold.f1 for fold in by_fold if fold.gold]
            spread = (percent(pick(f1s, default=None)) for pick in (min, max))
            cells = [*score_cells(pooled), *spread, duration(outcome.seconds)]
            rows.append([outcome.member.name, outcome.status, *cells])
        header = ["tagger", "status", "P", "R", "F1", "worst fold", "best fold", "training"]
        show_table(header, rows, left=(0, 1))
    require_success(outcomes)
    say("Next: evaluate, search-combos or fit, with --split out-of-fold")
