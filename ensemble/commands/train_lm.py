from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import say, show
from ensemble.core.errors import require_extra
from ensemble.extraction.documents import DocumentOptions

_PRESETS = {
    "laptop": {"hidden_size": 256, "sequence_length": 100, "batch_size": 32},
    "paper": {"hidden_size": 2048, "sequence_length": 250, "batch_size": 100},
}
_COUNT = click.IntRange(1)


@click.command("train-lm")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="A folder for the models.")
@click.option("--preset", type=click.Choice(list(_PRESETS)), default="laptop", show_default=True)
@click.option("--hidden-size", type=_COUNT, help="[laptop: 256; paper: 2048]")
@click.option("--sequence-length", type=_COUNT, help="[laptop: 100; paper: 250]")
@click.option("--batch-size", type=_COUNT, help="[laptop: 32; paper: 100]")
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=1.0, show_default=True)
@click.option(
    "--checkpoints", type=_COUNT, default=4, show_default=True, help="Kept, the last included."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.documents
def train_lm(
    texts: tuple[Path, ...],
    output: Path,
    preset: str,
    epochs: float,
    checkpoints: int,
    seed: int,
    fields: DocumentOptions,
    **sizes: int | None,
) -> None:
    """Train Flair character language models on raw text.

    TEXT is whatever 'extract' reads, of any size. Run the same command again to resume. The
    folder, or any checkpoint in it, is then an embedding: { kind = "flair", model = "lm" }.

    \b
    ensemble train-lm wikipedia/ news.txt.gz -o lm
    """
    require_extra("neural", "train-lm", "torch", "flair")
    from ensemble.extraction.sources import Sources
    from ensemble.storage.files import locked
    from taggers.flair.language_models import Plan, train_language_models

    sources = Sources.named(texts, fields, apart_from=[output])
    chosen = {name: sizes[name] or size for name, size in _PRESETS[preset].items()}
    plan = Plan(
        **chosen, epochs=epochs, checkpoints=checkpoints, seed=seed, text=sources.content_hash()
    )
    with locked(output / ".lock", output):
        for stage in train_language_models(sources.blocks(), plan, output):
            say(f"{stage.model}: perplexity {stage.perplexity:.2f}")
    show(str(output))
    sources.require_all_read()
