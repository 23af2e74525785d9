from dataclasses import asdict
from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import percent, show_json, show_table
from ensemble.core.errors import require_extra


@click.command()
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=0.3,
    show_default=True,
    help="The points of dev F1 that a copy may lose.",
)
@options.config
@options.run
@options.as_json
def quantise(tolerance: float, config: Path | None, run_folder: Path | None, as_json: bool) -> None:
    """Make faster, 8-bit copies of the transformers.

    A copy is kept only if its dev F1 holds. 'extract' uses it on a CPU, unless --exact.

    \b
    ensemble quantise && ensemble extract patents/ -o references.jsonl
    """
    require_extra("fast", "quantise", "onnx", "onnxruntime", "torch")
    from ensemble.training.quantisation import quantise_run

    trials = list(quantise_run(inputs.open_run(config, run_folder), tolerance / 100))
    if as_json:
        show_json({"taggers": list(map(asdict, trials))})
        return
    rows = (
        (
            t.name,
            percent(t.dev_f1),
            percent(t.quantised_dev_f1),
            f"{t.speed_up:.1f}",
            "yes" if t.kept else "no",
        )
        for t in trials
    )
    show_table(["tagger", "dev F1", "quantised", "times as fast", "kept"], rows)
