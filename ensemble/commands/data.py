"""The commands that bring, check and convert data."""

from pathlib import Path
from typing import Any

import click

import ensemble
from ensemble.commands import options
from ensemble.commands.console import destination, say, show, show_outcome
from ensemble.runs.presets import preset_files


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
    sample               five taggers of three kinds, on the sample
    crf                  three CRFs on the sample, with no torch
    off-the-shelf        fine-tuned taggers and a word list, with no data
    references           a CRF for references in patents, with no torch
    references-ensemble  that CRF with Flair and a transformer
    patents, spanish     for those public corpora, sized for a CPU
    voskuil-verberne     that paper's taggers for patents
    agerri-rigau         that paper's taggers for Spanish

    \b
    ensemble init my-experiment --preset crf
    """
    config, *data = ensemble.init(folder, preset)
    for path in (config, *data):
        show(str(path))
    say(f"Next: ensemble train-all{'' if folder == Path() else f' -c {config}'}")


@click.command()
@click.argument("name")
@options.output("The folder to fill.  [default: NAME]")
@click.option("--mirror", metavar="URL", help="A copy of raw.githubusercontent.com to use.")
def fetch(**flags: Any) -> None:
    """Download a public corpus: wnut17, conll2002-es, patents or grobid-patents.

    \b
    ensemble fetch wnut17
    """
    for path in ensemble.fetch(**flags):
        show(str(path))


@click.command()
@click.argument("files", nargs=-1, type=options.PATH)
@options.config
@options.as_json
@options.reading
def check(files: tuple[Path, ...], as_json: bool, **flags: Any) -> None:
    """Say what files hold, and what is wrong with them.

    The first is taken as training data, and the others are compared with it. Without FILES this
    checks the config's data.

    \b
    ensemble check train.conll dev.conll test.conll
    """
    show_outcome(lambda: ensemble.check(*files, **flags), as_json)


@click.command()
@click.argument("file", type=options.PATH)
@options.output("Write here, and not to stdout. The ending picks the format.")
@options.output_format()
@options.scheme
@options.levels
@options.reading
def convert(file: Path, output: Path | None, **flags: Any) -> None:
    """Convert between formats and tag schemes.

    \b
    ensemble convert labels.csv -o train.conll --scheme BIOES
    ensemble convert brat-folder/ -o train.jsonl.gz
    """
    ensemble.convert(file, destination(output), **flags)
