"""The kind `pipeline`: a token-classification pipeline of transformers, run on raw text."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from ensemble.common import progress
from ensemble.common.arrays import Ints, in_chunks
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE
from ensemble.core.tagger import NameOrPath
from ensemble.core.text_tagger import Found, TextTagger
from ensemble.formats.shared.offsets import Mention
from ensemble.formats.shared.subwords import joined_subwords, tags_among

_BATCH_SIZE = 16


class PipelineTagger(TextTagger):
    class Settings(TextTagger.Settings):
        model: NameOrPath
        aggregation: Literal["simple", "first", "average", "max"] = "first"

    gives_scores = True
    reads_long_words = False
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        require_extra("transformers", "a pipeline", "torch", "transformers")
        super().__init__(settings)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        self._open(self.settings.model)

    def adopt(self, pipe: Any) -> None:
        """Takes a pipeline that is already loaded, with its aggregation strategy if it has one."""
        from taggers.neural.encoder import text_window

        if not pipe.tokenizer.is_fast:
            raise EnsembleError(
                "this pipeline's tokeniser gives no offsets", "Load it with use_fast=True."
            )
        strategy = getattr(pipe._postprocess_params.get("aggregation_strategy"), "value", "none")
        if strategy != "none" and "aggregation" not in self.settings.model_fields_set:
            self.settings = self.settings.model_copy(update={"aggregation": strategy})
        labels = list(pipe.model.config.id2label.values())
        self._pipe, self._tags = pipe, tags_among(labels)
        self.types = sorted({self._tags.get(label, ("", label))[1] for label in labels} - {OUTSIDE})
        self.window = text_window(pipe.tokenizer, pipe.model.config)

    def lengths(self, tokens: Sequence[str]) -> Ints:
        from taggers.neural.encoder import subword_counts

        return subword_counts(self._pipe.tokenizer, tokens)

    def find(self, texts: Sequence[str]) -> list[Found]:
        size = _BATCH_SIZE if self._pipe.tokenizer.pad_token else 1
        by_length = sorted(set(texts), key=lambda text: (len(text), text))
        found: dict[str, Found] = {}
        for batch in progress.tracked("tagging", list(in_chunks(by_length, size))):
            found.update(zip(batch, self._entities(batch), strict=True))
        return [found[text] for text in texts]

    def _entities(self, batch: Sequence[str]) -> Iterator[Found]:
        """Makes whole words of the pipeline's groups, as reading its saved output does."""
        options = {"aggregation_strategy": self.settings.aggregation, "batch_size": len(batch)}
        for text, groups in zip(batch, self._pipe(list(batch), **options), strict=True):
            pieces = [
                Mention(g["start"], g["end"], g["entity_group"], score=min(float(g["score"]), 1))
                for g in groups
            ]
            words = joined_subwords(text, pieces, self._tags)
            yield [(word.start, word.end, word.type, word.score) for word in words]

    def save(self, folder: Path) -> None:
        self._pipe.model.save_pretrained(folder)
        self._pipe.tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        self._open(folder)

    def _open(self, source: str | Path) -> None:
        from transformers import AutoModelForTokenClassification, pipeline

        from taggers.neural.encoder import load_pretrained
        from taggers.neural.hardware import choose_device

        tokenizer, model = load_pretrained(source, AutoModelForTokenClassification, {}, {})
        self.adopt(pipeline("ner", model, tokenizer=tokenizer, device=choose_device()))
