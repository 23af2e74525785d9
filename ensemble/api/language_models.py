"""Trains Flair's character language models on raw text."""

from collections.abc import Sequence
from pathlib import Path

from ensemble.api.arguments import FilePath, as_path, as_paths, public
from ensemble.common import machine, progress
from ensemble.common.errors import EnsembleError, require_extra, suggest
from ensemble.storage.files import locked
from ensemble.storage.records import InputOptions

PRESETS = {"laptop": (256, 100, 32), "paper": (2048, 250, 100)}
"""The hidden size, sequence length and batch size of each."""


@public
def train_lm(
    texts: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    preset: str = "laptop",
    hidden_size: int | None = None,
    sequence_length: int | None = None,
    batch_size: int | None = None,
    epochs: float = 1.0,
    checkpoints: int = 4,
    seed: int = 0,
    device: str | None = None,
    encoding: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
) -> Path:
    """Trains a forward and a backward model, and returns their folder. The same call resumes.

    Args:
        texts: Files, folders or globs of any size, as for `Extractor.extract_files`.
        output: The folder for the models, which a Flair tagger can then name as an embedding.
        preset: `laptop`, or `paper` for Agerri and Rigau's sizes.
        hidden_size, sequence_length, batch_size: Override the preset.
        epochs: How many times to read the text. It may be a fraction.
        checkpoints: How many stages of training to keep, the last included.
        seed: For the first weights.
        device: Where the networks run.
        encoding, text_field, id_field: As for `Extractor.extract_files`.

    >>> train_lm("wikipedia/", "lm")  # doctest: +SKIP
    """
    if preset not in PRESETS:
        raise EnsembleError(f"unknown `preset` {preset!r}", suggest(preset, PRESETS))
    require_extra("flair", "train-lm", "torch", "flair")
    from ensemble.extraction.sources import TextInputs

    folder, fields = as_path("output", output), InputOptions(encoding, text_field, id_field)
    sources = TextInputs.named(as_paths("texts", texts), fields, apart_from=[folder])
    given = (hidden_size, sequence_length, batch_size)
    hidden, length, batch = (
        own or usual for own, usual in zip(given, PRESETS[preset], strict=True)
    )
    with machine.using_device(device), locked(folder / ".lock", folder):
        from taggers.flair.language_models import Plan, train_language_models

        plan = Plan(hidden, length, batch, float(epochs), checkpoints, seed, sources.content_hash())
        for stage in train_language_models(sources.blocks(), plan, folder):
            progress.note(f"{stage.model}: perplexity {stage.perplexity:.2f}")
    sources.require_all_read()
    return folder
