"""Runs a Hugging Face encoder over windows of words."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from ensemble.common.arrays import Ints, bounds_of, factorise, gather, ints
from ensemble.common.errors import EnsembleError
from ensemble.core.windows import OVERLAP, Window, plan_windows
from taggers.neural import Precision
from taggers.neural.hardware import mixed_precision
from taggers.neural.unpadding import unpadded

Subwords = tuple[int, ...]
# A DNA string in a patent has hundreds of subwords, and the first few say as much as all.
_MAX_SUBWORDS = 10
_MAX_WORD_LENGTH = 100
_TEXT_SHARE = 0.9
# What makes transformers unpickle a file, or fetch and import a kernel or a plug-in.
_UNSAFE_FILES = ("*.bin", "*.pt", "*.pkl", "*.index.json", "adapter_config.json")
_UNSAFE_KEYS = (
    *("attn_implementation", "experts_implementation"),
    *("quantization_config", "transformers_weights"),
)


class Encoder:
    """A model with its tokeniser. A `Path` is a folder that we saved; a `str` is the user's."""

    def __init__(
        self, source: str | Path, model_class: Any, precision: Precision, **model_options: Any
    ) -> None:
        self._precision = precision
        by_words = {"add_prefix_space": True, "split_special_tokens": True}
        self.tokenizer, self.model = load_pretrained(source, model_class, by_words, model_options)
        probe = self.tokenizer("a", return_special_tokens_mask=True)
        special = probe["special_tokens_mask"]
        self._prefix_ids = probe["input_ids"][: special.index(0)]
        self._suffix_ids = probe["input_ids"][len(special) - special[::-1].index(0) :]

    @property
    def longest_window(self) -> int:
        limit = _most_subwords(self.tokenizer, self.model.config)
        return limit - len(self._prefix_ids) - len(self._suffix_ids)

    def subwords(self, tokens: Sequence[str]) -> list[Subwords]:
        """Returns each word's subwords: at least one, or a word like U+200B would shift labels."""
        words, word_ids = factorise(tokens)
        if not words:
            return []
        pieces = self.tokenizer(
            [[word[:_MAX_WORD_LENGTH]] for word in words],
            is_split_into_words=True,
            add_special_tokens=False,
        )["input_ids"]
        unknown = (self.tokenizer.unk_token_id or 0,)
        return gather((tuple(ids[:_MAX_SUBWORDS]) or unknown for ids in pieces), word_ids)

    def windows(
        self, tokens: Sequence[str], bounds: Ints, size: int | None, overlap: float = OVERLAP
    ) -> tuple[list[Subwords], list[Window]]:
        """Returns each word's subwords, and windows of at most `size` that the model can take."""
        subwords = self.subwords(tokens)
        size = min(size or self.longest_window, self.longest_window)
        return subwords, plan_windows(bounds, ints(map(len, subwords)), size, overlap)

    def first_subword_outputs(self, windows: Sequence[Sequence[Subwords]]) -> list[torch.Tensor]:
        """Returns, for each window, the model's main output at the start of each word."""
        rows = [
            torch.tensor(
                [*self._prefix_ids, *(i for word in words for i in word), *self._suffix_ids]
            )
            for words in windows
        ]
        pad = torch.nn.utils.rnn.pad_sequence
        ids = pad(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad([torch.ones_like(row) for row in rows], batch_first=True)
        device = self.model.device
        with mixed_precision(self._precision, device), unpadded(self.model, mask):
            outputs = self.model(input_ids=ids.to(device), attention_mask=mask.to(device))[0]
        return [
            output[bounds_of(map(len, words))[:-1] + len(self._prefix_ids)]
            for output, words in zip(outputs.float(), windows, strict=True)
        ]

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


def load_pretrained(
    source: str | Path,
    model_class: Any,
    tokenizer_options: dict[str, Any],
    model_options: dict[str, Any],
) -> tuple[Any, Any]:
    """Returns a tokeniser and a model, and runs no code of theirs. `source` is as for `Encoder`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    is_saved_run = isinstance(source, Path)
    if is_saved_run:
        _check_safe_to_load(Path(source))
    safe = {"trust_remote_code": False, "local_files_only": is_saved_run}
    try:
        tokenizer = _tokenizer(source, tokenizer_options, **safe)
        model = model_class.from_pretrained(
            source, use_safetensors=is_saved_run or None, **safe, **model_options
        )
    except (OSError, ValueError) as error:
        raise EnsembleError(
            f"the model {str(source)!r} could not be loaded: {str(error).splitlines()[0]}",
            "Give the name of an encoder on huggingface.co, or a folder that holds one.",
        ) from error
    # Version 5 would keep a checkpoint's 16 bits, which are too few to train in.
    return tokenizer, model.float()


def subword_counts(tokenizer: Any, tokens: Sequence[str]) -> Ints:
    """Counts each token's subwords, after a space or attached to the last, whichever are more."""
    words, word_ids = factorise(tokens)
    texts = [before + word for word in words for before in ("", " ")]
    pieces = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    return ints(map(len, pieces)).reshape(-1, 2).max(axis=1)[word_ids]


def text_window(tokenizer: Any, config: Any) -> int:
    """Returns the subwords of raw text that a model can take, less a margin for error."""
    return int(_TEXT_SHARE * _most_subwords(tokenizer, config))


def _most_subwords(tokenizer: Any, config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", 512)
    return min(tokenizer.model_max_length, positions - 2)  # RoBERTa reserves two.


def _tokenizer(source: str | Path, extra: dict[str, Any], **options: Any) -> Any:
    stated, loader = get_tokenizer_config(source, **options), transformers.AutoTokenizer
    options |= extra
    # Version 5 of transformers writes these two in ways that version 4 does not know.
    if stated.get("tokenizer_class") == "TokenizersBackend":
        loader = transformers.PreTrainedTokenizerFast
    if isinstance(stated.get("extra_special_tokens"), list):
        options["extra_special_tokens"] = {}
    tokenizer = loader.from_pretrained(source, **options)
    # The cased SciBERT and BioBERT do not say that they are, so they would be lower-cased.
    # A model that says it was lower-cased was trained that way, whatever its vocabulary holds.
    by_default = "do_lower_case" not in stated and getattr(tokenizer, "do_lower_case", False)
    if by_default and {"The", "In", "A"} <= tokenizer.get_vocab().keys():
        return loader.from_pretrained(source, do_lower_case=False, **options)
    return tokenizer


def _check_safe_to_load(folder: Path) -> None:
    """Refuses what we would not have written, since a saved tagger may come from a stranger."""
    config = json.dumps(json.loads((folder / "config.json").read_bytes()))
    unsafe = [file.name for pattern in _UNSAFE_FILES for file in folder.glob(pattern)]
    unsafe += [key for key in _UNSAFE_KEYS if re.search(rf'{key}(_internal)?"', config)]
    if unsafe:
        raise EnsembleError(
            f"{folder}: holds {unsafe[0]}, which could run code when loaded",
            "Get the run again from someone you trust, or train it yourself.",
        )
