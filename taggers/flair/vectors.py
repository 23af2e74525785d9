"""Static word vectors: word2vec, GloVe and FastText files, or Flair's by name."""

import gzip
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ensemble.common.errors import EnsembleError
from ensemble.storage.files import write_json
from taggers.flair.library import WordEmbeddings, flair_on
from taggers.neural.hardware import choose_device

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_DIGIT = re.compile(r"\d")


class Vectors:
    DESCRIPTION = "words.json"

    def __init__(self, words: list[str], table: torch.Tensor) -> None:
        """Takes a table with a row for each word, and a last row of zeros for all others."""
        self._words = words
        self._row_of = {word: row for row, word in enumerate(words)}
        self._table = table
        self._device = choose_device()
        self.width = table.shape[1]

    @classmethod
    def read(cls, name: str, most_words: int) -> Self:
        try:
            if Path(name).is_file():
                keyed = _read_file(Path(name), most_words)
                words, vectors = keyed.index_to_key, keyed.vectors
            else:
                with flair_on(torch.device("cpu")):
                    published = WordEmbeddings(name)
                words = sorted(published.vocab, key=published.vocab.get)
                vectors = published.embedding.weight.numpy()
        except (EOFError, NotImplementedError, OSError, ValueError) as error:
            raise EnsembleError(
                f"the vectors {name!r} could not be loaded: {error}",
                "Give a word2vec, GloVe or FastText file, or one of Flair's names, such as 'es'.",
            ) from error
        words = words[:most_words]
        return cls(words, torch.from_numpy(np.pad(vectors[: len(words)], ((0, 1), (0, 0)))).float())

    def embed(self, windows: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        return [self._table[list(map(self._row, words))].to(self._device) for words in windows]

    def save(self, folder: Path) -> None:
        write_json(folder / self.DESCRIPTION, self._words)
        save_file({"vectors": self._table}, folder / "vectors.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = json.loads((folder / cls.DESCRIPTION).read_bytes())
        return cls(words, load_file(folder / "vectors.safetensors")["vectors"])

    def _row(self, word: str) -> int:
        """Finds a word's row, also in vectors that are in lower case or mask their digits."""
        lower = word.lower()
        spellings = (word, lower, _DIGIT.sub("#", lower), _DIGIT.sub("0", lower))
        return next((self._row_of[s] for s in spellings if s in self._row_of), -1)


def _read_file(path: Path, most_words: int) -> Any:
    """Tells the format by content, since both word2vec and FastText call theirs `.bin`."""
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        head = file.read(2**16)
    if head.startswith(_FASTTEXT_MAGIC):
        return load_facebook_vectors(str(path))
    first, _, rest = head.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
    has_header = bool(re.fullmatch(rb"\d+ \d+\s*", first))
    is_text = not has_header or bool(re.match(rb"\S+( [-+.\deE]+)+ ?(\r?\n|\Z)", rest))
    return KeyedVectors.load_word2vec_format(
        str(path),
        binary=not is_text,
        no_header=not has_header,
        limit=most_words,
        encoding="utf-8-sig",
        unicode_errors="replace",
    )
