"""A Flair tagger as JSON and safetensors. Flair's own file is a pickle, which runs code."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from ensemble.core.errors import EnsembleError
from ensemble.storage.files import write_json
from taggers.flair.library import Dictionary, SequenceTagger, dictionary_of

# Flair builds whichever class a state names, and some of them open files or import code.
_INERT = {"SequenceTagger", "StackedEmbeddings", "FlairEmbeddings", "WordEmbeddings"}
_TRANSFORMERS = {"TransformerEmbeddings", "TransformerWordEmbeddings"}
_ATTENTION_KEYS = ("attn_implementation", "attn_implementation_internal")
_TRANSFORMER_KEYS = {
    *("__cls__", "allow_long_sentences", "cls_pooling", "config_state_dict", "context_dropout"),
    *("context_length", "fine_tune", "force_max_length", "is_document_embedding"),
    *("is_token_embedding", "layer_mean", "layers", "model", "name", "needs_manual_ocr"),
    *("respect_document_boundaries", "subtoken_pooling", "tokenizer_data"),
    "use_context_separator",
}


def save_flair_tagger(tagger: SequenceTagger, folder: Path) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def kept(kind: str, tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.cpu().contiguous().clone()
        return {kind: name}

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return kept("tensor", value)
        if isinstance(value, io.BytesIO):
            return kept("bytes", torch.frombuffer(bytearray(value.getvalue()), dtype=torch.uint8))
        if isinstance(value, Dictionary):
            return {"dictionary": value.get_items()}
        if isinstance(value, dict):
            return {"pairs": [[key, plain(inner)] for key, inner in _checked(value).items()]}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    write_json(folder / "flair.json", plain(tagger._get_state_dict()))
    save_file(tensors, folder / "weights.safetensors")


def load_flair_tagger(folder: Path) -> SequenceTagger:
    tensors = load_file(folder / "weights.safetensors")

    def built(value: Any) -> Any:
        match value:
            case {"tensor": name}:
                return tensors[name]
            case {"bytes": name}:
                return io.BytesIO(tensors[name].numpy().tobytes())
            case {"dictionary": items}:
                return dictionary_of(items)
            case {"pairs": pairs}:
                return _checked({key: built(inner) for key, inner in pairs})
            case dict():
                raise ValueError("this is not a stored Flair tagger")
        return list(map(built, value)) if isinstance(value, list) else value

    return SequenceTagger.load(built(json.loads((folder / "flair.json").read_bytes())))


def _checked(state: dict[Any, Any]) -> dict[Any, Any]:
    kind = state.get("__cls__")
    if not isinstance(kind, str) or kind in _INERT or (kind in _TRANSFORMERS and _is_plain(state)):
        return state
    raise EnsembleError(
        f"this Flair tagger's {kind} cannot be kept in a form that runs no code",
        "Let it tag dev and test in Flair, and add those with kind = 'files'.",
    )


def _is_plain(transformer: dict[str, Any]) -> bool:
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
