from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import say, show
from ensemble.runs.presets import preset_files, write_preset


@click.command()
@click.argument("folder", type=options.PATH, default=".")
@click.option(
    "--preset",
    default="sample",
    show_default=True,
    help="One of those above.",
    shell_complete=lambda _, __, begun: [name for name in preset_files() if name.startswith(begun)],
)
def init(folder: Path, preset: str) -> None:
    """Write a config, and sample data, to start from.

    \b
    sample            five taggers of three kinds, on the sample
    crf               three CRFs on the sample, with no torch
    patents, spanish  for those public corpora, sized for a CPU
    voskuil-verberne  that paper's taggers for patents
    agerri-rigau      that paper's taggers for Spanish

    \b
    ensemble init my-experiment --preset crf
    """
    config, *data = write_preset(preset, folder)
    for path in (config, *data):
        show(str(path))
    say(f"Next: ensemble train-all{'' if folder == Path() else f' -c {config}'}")
