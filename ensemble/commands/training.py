"""The commands that train models."""

from pathlib import Path
from typing import Any

import click

import ensemble
from ensemble.api.language_models import PRESETS
from ensemble.commands import inputs, options
from ensemble.commands.console import say, show, show_outcome

_texts = click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=options.PATH)
_training = options.together(
    click.option("--with-test", is_flag=True, help="Learn from the test labels too."),
    click.option(
        "--jobs",
        type=options.COUNT,
        default=1,
        help="Taggers to train at once, sharing the cores or GPUs.  [default: 1]",
    ),
    options.device,
    options.config,
    options.as_json,
)


@click.command("train-all")
@click.option("--final", is_flag=True, help="Then train each again, on train plus dev.")
@_training
def train_all(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Train every tagger, and predict dev and test.

    Taggers whose settings and data are unchanged are skipped, and an interrupted one resumes.

    --final keeps the epochs and the combination that dev chose, and leaves the dev predictions
    as they are. predict and extract then use the final models.

    \b
    ensemble train-all -c patents.toml --jobs 2
    ensemble train-all --final && ensemble evaluate --split final-test
    """
    if flags["with_test"] and not flags["final"]:
        raise click.UsageError("--with-test goes with --final.")
    show_outcome(lambda: ensemble.train(config or options.DEFAULT_CONFIG, **flags), as_json)


@click.command("cross-validate")
@click.option("--folds", type=click.IntRange(2), help="Number of folds.  [default: 5]")
@click.option("--leave-one-out", is_flag=True, help="Make each document a fold.")
@_training
def cross_validate(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Tag train and dev with models that never saw them.

    This does what train-all has left to do, then trains every tagger once a fold for the epochs
    that dev chose. Stopped, it resumes. The predictions are the split out-of-fold.

    \b
    ensemble cross-validate --folds 5 --jobs 2
    ensemble search-combos --split out-of-fold
    """
    inputs.not_both(folds=flags["folds"], leave_one_out=flags["leave_one_out"])
    experiment = config or options.DEFAULT_CONFIG
    show_outcome(lambda: ensemble.cross_validate(experiment, **flags), as_json)
    say("Next: evaluate, search-combos or fit, with --split out-of-fold")


@click.command("train-lm")
@_texts
@click.option("-o", "--output", type=options.PATH, required=True, help="A folder for the models.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="laptop", show_default=True)
@click.option("--hidden-size", type=options.COUNT, help="LSTM units.  [laptop: 256; paper: 2048]")
@click.option(
    "--sequence-length",
    type=options.COUNT,
    help="Characters per training sequence.  [laptop: 100; paper: 250]",
)
@click.option(
    "--batch-size", type=options.COUNT, help="Sequences a batch.  [laptop: 32; paper: 100]"
)
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=1.0, show_default=True)
@click.option(
    "--checkpoints",
    type=options.COUNT,
    default=4,
    show_default=True,
    help="Checkpoints to keep, including the last.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.device
@options.documents
def train_lm(**flags: Any) -> None:
    """Train Flair character language models on raw text.

    TEXT is whatever 'extract' reads, of any size. Run the same command again to resume. The
    folder, or any checkpoint in it, is then an embedding: { kind = "flair", model = "lm" }.

    \b
    ensemble train-lm wikipedia/ news.txt.gz -o lm
    """
    show(str(ensemble.train_lm(**flags)))


@click.command()
@click.argument("text", metavar="[TEXT]...", nargs=-1, type=options.PATH)
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=0.3,
    show_default=True,
    help="The points of dev F1 that a copy may lose.",
)
@click.option(
    "--min-agreement",
    type=click.FloatRange(0, 100),
    default=95,
    show_default=True,
    help="The F1 that a copy needs against its original, where no labels can judge it.",
)
@click.option(
    "--words",
    type=options.COUNT,
    default=20_000,
    show_default=True,
    help="Words of the text to use.",
)
@options.config
@options.run
@options.as_json
@options.documents
def quantise(config: Path | None, run_folder: Path | None, as_json: bool, **flags: Any) -> None:
    """Make faster, 8-bit copies of the transformers.

    A copy is kept only if its dev F1 holds or, given raw TEXT, if it finds there nearly what its
    original does. 'extract' uses it on a CPU, unless --exact.

    \b
    ensemble quantise && ensemble extract patents/ -o references.jsonl
    ensemble quantise texts/
    """
    show_outcome(lambda: inputs.open_run(config, run_folder).quantise(**flags), as_json)


@click.command()
@_texts
@click.option("--name", default="distilled", show_default=True, help="The new member's name.")
@click.option("--like", metavar="NAME", help="Take this member's settings.  [default: a CRF]")
@click.option(
    "--words",
    type=options.COUNT,
    default=2_000_000,
    show_default=True,
    help="Words of the text to use.",
)
@options.k
@options.method
@options.types
@options.device
@options.config
@options.as_json
@options.documents
def distill(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Teach one small tagger what the ensemble knows.

    The ensemble labels TEXT, which is whatever 'extract' reads. A new member learns from that
    and from any train data, and can then extract alone.

    \b
    ensemble distill unlabelled/
    ensemble extract patents/ --tagger distilled
    """
    show_outcome(lambda: inputs.open_run(config, None).distill(**flags), as_json)
