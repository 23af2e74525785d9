"""Runs a tagger that Flair trained, and stores it as JSON and safetensors.

Flair's own file is a pickle, which runs code.
"""

import io
import json
import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.windows import Window, plan_windows
from ensemble.storage.files import write_json
from taggers.flair.library import (
    Dictionary,
    Sentence,
    SequenceTagger,
    dictionary_of,
    emissions,
    flair_on,
)
from taggers.neural.hardware import choose_device, load_tensors, save_tensors
from taggers.pretrained import PretrainedSettings
from taggers.pretrained.network import ForeignNetwork

_MAX_WORD_LENGTH = 100
_SAFE = {"SequenceTagger", "StackedEmbeddings", "FlairEmbeddings", "WordEmbeddings"}
_TRANSFORMERS = {"TransformerEmbeddings", "TransformerWordEmbeddings"}
_ATTENTION_KEYS = ("attn_implementation", "attn_implementation_internal")


class FlairNetwork(ForeignNetwork[list[str]]):
    module: SequenceTagger

    def __init__(self, settings: PretrainedSettings, source: str | Path | SequenceTagger) -> None:
        self._window = settings.window
        if isinstance(source, str | Path):
            self._device = choose_device()
            with flair_on(self._device):
                source = load_flair_tagger(source) if isinstance(source, Path) else _by_name(source)
        else:
            self._device = next(source.parameters()).device
        self.module = source
        self._labels = self.module.label_dictionary.get_items()
        super().__init__(self._labels, settings)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[list[str], list[Window]]:
        # Flair drops a blank token, which would shift the labels.
        words = [token.strip()[:_MAX_WORD_LENGTH] or "-" for token in corpus.tokens]
        costs = np.ones(len(corpus), dtype=int)
        return words, plan_windows(corpus.sentence_bounds, costs, self._window)

    def scores(self, inputs: list[str], batch: Sequence[Window]) -> list[torch.Tensor]:
        sentences = [Sentence(inputs[w.start : w.end]) for w in batch]
        with flair_on(self._device):
            output = self.module(*self.module._prepare_tensors(sentences))
        scores = (
            emissions(*output) if self.module.use_crf else output.split(list(map(len, sentences)))
        )
        return list(map(self.in_our_order, scores))

    def lattice(self) -> Lattice:
        if not self.module.use_crf:
            return super().lattice()
        to_from, ours = self.module.crf.transitions.detach().cpu().numpy(), self.places
        start, stop = self._labels.index("<START>"), self._labels.index("<STOP>")
        between = to_from[np.ix_(ours, ours)].T
        first, last = to_from[ours, start], to_from[stop, ours]
        return replace(super().lattice(), transitions=between, first=first, last=last)

    def save(self, folder: Path) -> None:
        save_flair_tagger(self.module, folder)


def _by_name(name: str) -> SequenceTagger:
    try:
        return SequenceTagger.load(name)
    except (KeyError, OSError, pickle.UnpicklingError, RuntimeError, ValueError) as error:
        raise EnsembleError(
            f"the Flair tagger {name!r} could not be loaded: {error}",
            "Give its name on huggingface.co, or the file that Flair saved.",
        ) from error


# Flair builds whichever class a state names, and some of them open files or import code.
_TRANSFORMER_KEYS = {
    *("__cls__", "allow_long_sentences", "cls_pooling", "config_state_dict", "context_dropout"),
    *("context_length", "fine_tune", "force_max_length", "is_document_embedding"),
    *("is_token_embedding", "layer_mean", "layers", "model", "name", "needs_manual_ocr"),
    *("respect_document_boundaries", "subtoken_pooling", "tokenizer_data"),
    "use_context_separator",
}


def save_flair_tagger(tagger: SequenceTagger, folder: Path) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def stored(kind: str, tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor
        return {kind: name}

    def to_json(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return stored("tensor", value)
        if isinstance(value, io.BytesIO):
            return stored("bytes", torch.frombuffer(bytearray(value.getvalue()), dtype=torch.uint8))
        if isinstance(value, Dictionary):
            return {"dictionary": value.get_items()}
        if isinstance(value, dict):
            return {"pairs": [[key, to_json(inner)] for key, inner in _checked(value).items()]}
        return list(map(to_json, value)) if isinstance(value, list | tuple) else value

    write_json(folder / "flair.json", to_json(tagger._get_state_dict()))
    save_tensors(tensors, folder / "weights.safetensors")


def load_flair_tagger(folder: Path) -> SequenceTagger:
    tensors = load_tensors(folder / "weights.safetensors")

    def from_json(value: Any) -> Any:
        match value:
            case {"tensor": name}:
                return tensors[name]
            case {"bytes": name}:
                return io.BytesIO(tensors[name].numpy().tobytes())
            case {"dictionary": items}:
                return dictionary_of(items)
            case {"pairs": pairs}:
                return _checked({key: from_json(inner) for key, inner in pairs})
            case dict():
                raise ValueError("this is not a stored Flair tagger")
        return list(map(from_json, value)) if isinstance(value, list) else value

    return SequenceTagger.load(from_json(json.loads((folder / "flair.json").read_bytes())))


def _checked(state: dict[Any, Any]) -> dict[Any, Any]:
    kind = state.get("__cls__")
    if not isinstance(kind, str) or kind in _SAFE or (kind in _TRANSFORMERS and _is_safe(state)):
        return state
    raise EnsembleError(
        f"this Flair tagger's {kind} cannot be kept in a form that runs no code",
        "Let it tag dev and test in Flair, and add those with kind = 'files'.",
    )


def _is_safe(transformer: dict[str, Any]) -> bool:
    config, tokenizer = transformer.get("config_state_dict"), transformer.get("tokenizer_data")
    if not (config and tokenizer and transformer.keys() <= _TRANSFORMER_KEYS):
        return False
    attention = [value for key, value in config.items() if key.endswith(_ATTENTION_KEYS)]
    files = zipfile.ZipFile(io.BytesIO(tokenizer.getvalue()))
    return (
        all(value in (None, "eager", "sdpa") for value in attention)
        and not {"auto_map", "quantization_config"} & config.keys()
        and b"auto_map" not in files.read("tokenizer_config.json")
        and all(name.endswith((".json", ".txt", ".model")) for name in files.namelist())
    )
