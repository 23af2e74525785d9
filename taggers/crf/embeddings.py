"""Word vectors from a transformer's input embeddings, and the CRF's hidden layer over them.

Only the tokeniser and that one matrix are read, so neither training nor tagging needs torch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors import deserialize, safe_open
from safetensors.numpy import load_file, save

from ensemble.common.arrays import Floats, Ints, bounds_of, ints
from ensemble.common.errors import EnsembleError
from ensemble.storage.files import write_bytes
from taggers.crf.features import Word

if TYPE_CHECKING:
    from tokenizers import Tokenizer

HIDDEN_FILE = "embeddings.safetensors"
_TOKENISER_FILE, _MODEL_FILE = "tokenizer.json", "model.safetensors"
_MATRIX_NAMES = ("word_embeddings", "tok_embeddings", "embed_tokens", "wte", "shared")
_DIMENSIONS = 256
_MAX_SUBWORDS = 10
_MAX_WORD_LENGTH = 100
_MAX_PCA_WORDS = 30_000
_MIN_VARIANCE_SHARE, _MIN_VARIANCE = 0.1, 1e-6
_FLAG_VALUE = 3.0
"""The value of a binary input, beside dimensions with a variance of 1."""


@dataclass(frozen=True, eq=False)
class Embeddings:
    tokeniser: str
    """The content of `tokenizer.json`."""
    subwords: Floats
    """A vector for each subword."""
    mean: Floats

    @classmethod
    def of_model(cls, model: str, words: Sequence[Word]) -> Self:
        """Reads a model's embeddings, and keeps their principal components over these words."""
        tokeniser, matrix = _read_model(model)
        whole = cls(tokeniser, matrix, np.zeros(matrix.shape[1], dtype=np.float32))
        vectors = whole._pooled(*whole._subword_ids(list(map(_text_of, words[:_MAX_PCA_WORDS]))))
        mean = vectors.mean(axis=0)
        vectors -= mean
        variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        variances = variances[-_DIMENSIONS:]
        # Whitening. With few words the least variances are underestimates, so they have a floor.
        floor = max(variances.mean() * _MIN_VARIANCE_SHARE, _MIN_VARIANCE)
        axes = axes[:, -_DIMENSIONS:] / np.sqrt(variances.clip(min=floor))
        return cls(tokeniser, (matrix @ axes).astype(np.float16), mean @ axes)

    def vectors(self, words: Sequence[Word | None]) -> Floats:
        """Returns each word's vector, with flags for its shape. None is beyond the sentence."""
        texts = ["" if word is None else _text_of(word) for word in words]
        ids, bounds = self._subword_ids(texts)
        is_word = np.array([word is not None for word in words], dtype=bool)[:, None]
        shapes = np.array(list(map(_shape_flags, texts)), dtype=bool).reshape(len(texts), 5)
        flags = np.hstack([shapes, np.diff(bounds)[:, None] > 1, is_word]) & is_word
        pooled = (self._pooled(ids, bounds) - self.mean) * is_word
        return np.hstack([pooled, flags * _FLAG_VALUE, ~is_word * _FLAG_VALUE], dtype=np.float32)

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.tokeniser)
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MAX_SUBWORDS)
        tokenizer.encode_special_tokens = True  # The word "[SEP]" is text.
        return tokenizer

    def _subword_ids(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """Returns the subwords of all the words, and each word's bounds. A word may have none."""
        encode = self._tokenizer.encode
        # Byte-level tokenisers know a word by the space before it.
        pieces = [encode(f" {text}", add_special_tokens=False).ids for text in texts]
        return ints(piece for word in pieces for piece in word), bounds_of(map(len, pieces))

    def _pooled(self, ids: Ints, bounds: Ints) -> Floats:
        """Returns the sum of each word's subwords, over the square root of their number."""
        counts = np.diff(bounds)
        sums = np.zeros((len(counts), self.subwords.shape[1]), dtype=np.float32)
        for place in range(counts.max(initial=0)):
            has_it = counts > place
            sums[has_it] += self.subwords[ids[bounds[:-1][has_it] + place]]
        return sums / np.sqrt(counts.clip(min=1), dtype=np.float32)[:, None]


def _text_of(word: Word) -> str:
    """Lone surrogates become question marks, since the tokeniser refuses them."""
    text = word if isinstance(word, str) else word[0]
    return text[:_MAX_WORD_LENGTH].encode(errors="replace").decode()


def _shape_flags(text: str) -> tuple[bool, ...]:
    """What an uncased model's vectors lack. Saved models rely on their order."""
    has_digit, is_punctuation = any(map(str.isdigit, text)), not any(map(str.isalnum, text))
    return text[:1].isupper(), text.isupper(), text.islower(), has_digit, is_punctuation


def _read_model(model: str) -> tuple[str, Floats]:
    """Returns a model's `tokenizer.json`, and its matrix of input embeddings."""
    from tokenizers import Tokenizer

    try:
        tokeniser = Tokenizer.from_file(str(_model_file(model, _TOKENISER_FILE))).to_str()
        path = _model_file(model, _MODEL_FILE)
        with safe_open(path, "numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                if name.removesuffix(".weight").rpartition(".")[2] not in _MATRIX_NAMES:
                    continue
                if tensors.get_slice(name).get_dtype() == "BF16":
                    return tokeniser, _read_bf16(path, name)
                return tokeniser, tensors.get_tensor(name).astype(np.float32, copy=False)
        cause = "it has no input embeddings"
    except Exception as error:  # The tokenizers library raises nothing narrower.
        cause = (str(error).strip() or repr(error)).splitlines()[0]
    raise EnsembleError(
        f"the embeddings of {model!r} could not be read: {cause}",
        f"Name a model on huggingface.co, or a folder, with {_TOKENISER_FILE} and {_MODEL_FILE}. "
        "For any other, save_pretrained in transformers writes such a folder.",
    )


def _read_bf16(path: Path, name: str) -> Floats:
    """NumPy has no such type. It is the upper half of a float32."""
    tensor = dict(deserialize(path.read_bytes()))[name]
    bits = np.frombuffer(tensor["data"], dtype="<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


def _model_file(model: str, name: str) -> Path:
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name))


@dataclass(frozen=True, eq=False)
class HiddenLayer:
    """Adds `relu(sum of vector[word at offset] @ inputs[offset]) @ outputs` to a token's scores.

    Each term of the sum depends on one word and its distance, as a feature's weight does.
    """

    embeddings: Embeddings
    inputs: Floats
    """`inputs[offset, dimension, unit]`, for the offsets nearest to the token."""
    outputs: Floats
    """`outputs[unit, tag]`."""

    def terms(self, words: Sequence[Word | None], offset_count: int) -> Floats:
        """Returns `terms[word, offset, unit]`, with zeros at the offsets beyond its reach."""
        terms = np.zeros((len(words), offset_count, len(self.outputs)), dtype=np.float32)
        vectors, first = self.embeddings.vectors(words), (offset_count - len(self.inputs)) // 2
        for offset, weights in enumerate(self.inputs, start=first):
            terms[:, offset] = vectors @ weights
        return terms

    def scores(self, summed_terms: Floats) -> Floats:
        return np.maximum(summed_terms, 0) @ self.outputs

    def save(self, folder: Path) -> None:
        embeddings = self.embeddings
        arrays = {"subwords": embeddings.subwords, "mean": embeddings.mean}
        arrays |= {"inputs": self.inputs, "outputs": self.outputs}
        write_bytes(folder / HIDDEN_FILE, save(arrays))
        write_bytes(folder / _TOKENISER_FILE, embeddings.tokeniser.encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / HIDDEN_FILE)
        tokeniser = (folder / _TOKENISER_FILE).read_text("utf-8")
        embeddings = Embeddings(tokeniser, arrays["subwords"], arrays["mean"])
        return cls(embeddings, arrays["inputs"], arrays["outputs"])
