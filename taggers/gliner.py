"""The kind `gliner`: a GLiNER model, which finds whichever types it is told of."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ensemble.common import progress
from ensemble.common.arrays import Ints, factorise, in_chunks, ints
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.tagger import NameOrPath
from ensemble.core.text_tagger import Found, Labels, TextTagger
from ensemble.storage.files import fingerprint, sha256
from taggers.consent import record_consent, require_consent

_BATCH_SIZE = 8
_MIN_WINDOW = 16
_BACKBONES = (
    ("model_name", "encoder_config", "."),
    ("labels_encoder", "labels_encoder_config", "labels_tokenizer"),
    ("labels_decoder", "labels_decoder_config", "decoder_tokenizer"),
)
"""The key that names each model, and the config and tokeniser without which GLiNER fetches it."""


class GlinerTagger(TextTagger):
    class Settings(TextTagger.Settings):
        model: NameOrPath
        labels: Labels
        threshold: float = Field(0.5, ge=0, le=1)
        nested: bool = False
        trust_remote_code: bool = False

    gives_scores = True
    reads_long_words = False
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        require_extra("gliner", "a GLiNER model", "gliner")
        super().__init__(settings)
        self._type_of = {prompt: name for name, prompt in settings.labels.items()}
        if len(self._type_of) < len(settings.labels):
            raise EnsembleError("two of `labels` have one description", "Tell them apart.")
        self.types = tuple(settings.labels)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        from huggingface_hub import snapshot_download

        name = self.settings.model
        try:
            folder = Path(name if Path(name).exists() else snapshot_download(name))
        except (OSError, ValueError) as error:
            raise _not_loaded(name, error) from error
        self._open(folder)

    def adopt(self, model: Any) -> None:
        """Takes a model that is already loaded."""
        from taggers.neural.encoder import subword_counts, text_window

        self._model, self._tokenizer = model, model.data_processor.transformer_tokenizer
        is_prompted = not getattr(model.config, "labels_encoder", None)
        prompt = (subword_counts(self._tokenizer, list(self._type_of)) + 1).sum() + 1
        room = text_window(self._tokenizer, model.config.encoder_config) - is_prompted * int(prompt)
        self.window = min(model.config.max_len, room)
        if self.window < _MIN_WINDOW:
            raise EnsembleError("`labels` leave this model no room for text", "Give fewer.")

    def lengths(self, tokens: Sequence[str]) -> Ints:
        """GLiNER silently drops what is past a limit on its own words, or on their subwords."""
        from taggers.neural.encoder import subword_counts

        distinct, ids = factorise(tokens)
        split = self._model.data_processor.words_splitter
        words = [[word for word, _, _ in split(token)] for token in distinct]
        subwords = subword_counts(self._tokenizer, list(map(" ".join, words)))
        return np.maximum(subwords, ints(map(len, words)))[ids]

    def find(self, texts: Sequence[str]) -> Iterator[Found]:
        settings, prompts = self.settings, list(self._type_of)
        options = {"flat_ner": not settings.nested, "threshold": settings.threshold}
        for batch in progress.tracked("tagging", list(in_chunks(texts, _BATCH_SIZE))):
            for found in self._model.inference(batch, prompts, batch_size=_BATCH_SIZE, **options):
                yield [(e["start"], e["end"], self._type_of[e["label"]], e["score"]) for e in found]

    def save(self, folder: Path) -> None:
        self._model.save_pretrained(folder, safe_serialization=True)
        if self.settings.trust_remote_code:
            record_consent(self.settings.model, _code_hash(folder))

    def load(self, folder: Path) -> None:
        if self.settings.trust_remote_code:
            name = self.settings.model
            require_consent(f"run the code of {name!r}", name, _code_hash(folder))
        self._open(folder)

    def _open(self, folder: Path) -> None:
        from gliner import GLiNER

        from taggers.neural.hardware import choose_device

        try:
            if not self.settings.trust_remote_code and (key := _key_that_runs_code(folder)):
                raise EnsembleError(
                    f"{self.settings.model!r} has {key}, and so would run its own code",
                    "If you trust its makers, set `trust_remote_code` to true.",
                )
            self.adopt(GLiNER.from_pretrained(str(folder), map_location=str(choose_device())))
        except (KeyError, OSError, ValueError) as error:
            raise _not_loaded(self.settings.model, error) from error


def _code_hash(folder: Path) -> str:
    """Identifies the code that a folder holds or names, since a stranger's may have any name."""
    files = sorted([*folder.rglob("*config.json"), *folder.rglob("*.py")])
    return fingerprint([(file.relative_to(folder).as_posix(), sha256(file)) for file in files])


def _key_that_runs_code(folder: Path) -> str | None:
    """Looks in every config that GLiNER would read, since it trusts any code of its backbones."""
    from gliner import GLiNER
    from transformers import PretrainedConfig
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    configs = [json.loads(file.read_bytes()) for file in folder.rglob("*config.json")]
    own = GLiNER._config_from_dict(json.loads((folder / "gliner_config.json").read_bytes()))
    is_streaming = own.model_type == "gliner_streaming_span"
    backbones = [("model_name", "decoder_config", ".")] if is_streaming else _BACKBONES
    for key, config_key, tokeniser in backbones:
        name = getattr(own, key, None)
        if name and getattr(own, config_key, None) is None:
            configs.append(PretrainedConfig.get_config_dict(name)[0])
        if name and not (folder / tokeniser / "tokenizer_config.json").exists():
            configs += [PretrainedConfig.get_config_dict(name)[0], get_tokenizer_config(name)]
    return next(filter(None, map(_unsafe_key, configs)), None)


def _unsafe_key(config: Any) -> str | None:
    for key, value in config.items() if isinstance(config, dict) else ():
        is_kernel = "_implementation" in key and isinstance(value, str | dict) and "/" in str(value)
        if is_kernel or (key in ("auto_map", "quantization_config") and value):
            return str(key)
        if inner := _unsafe_key(value):
            return inner
    return None


def _not_loaded(name: str, error: Exception) -> EnsembleError:
    return EnsembleError(
        f"the GLiNER model {name!r} could not be loaded: {str(error).splitlines()[0]}",
        "Give its name on huggingface.co, or a folder that holds it.",
    )
