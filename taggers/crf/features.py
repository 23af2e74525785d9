"""The CRF's word features.

An attribute depends on one word and its columns alone, and a feature is an attribute at some
distance. That is what lets prediction sum the weights once for each distinct word. Saved models
name their attributes, so an attribute's spelling must never change.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from ensemble.common.arrays import Ints, factorise, ints
from ensemble.common.errors import EnsembleError, counted
from ensemble.core.corpus import Corpus
from taggers.crf.cues import Cue, Surroundings, word_class

FeatureName = Literal["words", "shapes", "affixes", "numbers", "breaks", "citations", "2019"]
DEFAULT_FEATURES: tuple[FeatureName, ...] = ("words", "shapes", "affixes", "numbers")
COLUMN_PREFIX = "column"

_RUNS = re.compile(r"(.)\1*|\n")
_NUMBERS = {
    "year": re.compile(r"(1[89]|20)\d\d[a-z]?\.?"),
    "pages": re.compile(r".*(?<![\d.])[A-Za-z]?\d+[-–][A-Za-z]?\d+\.?"),
    "volume": re.compile(r"\d*:\d.*"),
}

Word = str | tuple[str, ...]
"""A token, followed by its cells if any columns are read."""
Attribute = tuple[str, int]
"""Its name, and the radius of the window in which it is a feature."""


@dataclass(frozen=True)
class Features:
    names: tuple[FeatureName, ...]
    window: int
    columns: tuple[int, ...] = ()
    """Of those between the token and the tag, counting from 1."""

    @property
    def offsets(self) -> range:
        return range(-self.window, self.window + 1)

    @property
    def beyond_sentence(self) -> list[Attribute]:
        return [("edge", 1 if self.names == ("2019",) else self.window)]

    def describe(self, corpus: Corpus) -> tuple[list[Word], Iterator[Ints], Iterator[Cue]]:
        """Returns the distinct words, the one seen at each offset, and the cues.

        Words are numbered from 1, and 0 is beyond the sentence.
        """
        words, word_ids = factorise(self.words(corpus))
        sentence = np.cumsum(corpus.opens_sentence)
        padded_ids = np.pad(word_ids + 1, self.window)
        padded_sentence = np.pad(sentence, self.window)
        shifts = (slice(shift, shift + len(corpus)) for shift in range(len(self.offsets)))
        seen = (np.where(padded_sentence[s] == sentence, padded_ids[s], 0) for s in shifts)
        return words, seen, self.cues(corpus, self.classes(words)[word_ids])

    @property
    def has_cues(self) -> bool:
        return "breaks" in self.names or "citations" in self.names

    def classes(self, words: list[Word]) -> Ints:
        """Returns the class of each word, if any cue needs it."""
        if not self.has_cues:
            return np.zeros(len(words), dtype=int)
        return ints(word_class(word if isinstance(word, str) else word[0]) for word in words)

    def cues(self, corpus: Corpus, classes: Ints) -> Iterator[Cue]:
        surroundings = Surroundings(corpus, classes)
        if "breaks" in self.names:
            yield from surroundings.breaks()
        if "citations" in self.names:
            yield from surroundings.citations()

    def words(self, corpus: Corpus) -> Iterable[Word]:
        if not self.columns or not len(corpus):
            return corpus.tokens
        if (needed := max(self.columns)) > len(corpus.columns):
            raise EnsembleError(
                f"{corpus.locate(0)}: has {counted(len(corpus.columns), 'column')} between the "
                f"token and the tag, and this CRF reads number {needed}",
                "Give a file with the same columns as its training data.",
            )
        return zip(corpus.tokens, *(corpus.columns[n - 1] for n in self.columns), strict=True)

    def attributes(self, word: Word) -> Iterator[Attribute]:
        yield "bias", 0
        if isinstance(word, tuple):
            word, *cells = word
            for number, cell in zip(self.columns, cells, strict=True):
                yield f"{COLUMN_PREFIX}{number}={cell}", 2
        lower = word.lower()
        if "2019" in self.names:
            yield from _attributes_of_2019(word)
        if "words" in self.names:
            yield f"word={lower}", self.window
        if "shapes" in self.names:
            outline, shape = _short_shapes(word.translate(_CHARACTER_CLASSES))
            yield f"outline={outline}", self.window
            yield f"shape={shape}", 2
        if "affixes" in self.names:
            for length in range(2, min(len(word), 4) + 1):
                reach = 1 if length == 3 else 0
                yield f"prefix={lower[:length]}", reach
                yield f"suffix={lower[-length:]}", reach
        if "numbers" in self.names and not word.isalpha():
            for name, pattern in _NUMBERS.items():
                if pattern.fullmatch(word[:40]):
                    yield name, self.window


def _attributes_of_2019(word: str) -> Iterator[Attribute]:
    """The features of Verberne et al. (2019), but for their parts of speech, which are a column."""
    yield f"lower={word.lower()}", 2
    yield f"last two={word[-2:]}", 0
    yield f"last three={word[-3:]}", 0
    flags = (
        ("upper case", word.isupper(), 2),
        ("title case", word.istitle(), 2),
        ("punctuation", not any(map(str.isalnum, word)), 2),
        ("number-like", word[:1].isdigit(), 2),
        ("digits", word.isdigit(), 0),
        ("year-like", _NUMBERS["year"].fullmatch(word), 0),
        ("name-like", word[:1].isupper() and word[1:].islower(), 0),
        ("page range", _NUMBERS["pages"].fullmatch(word[:40]), 0),
    )
    yield from ((name, reach) for name, holds, reach in flags if holds)


@lru_cache(maxsize=2**12)
def _short_shapes(shape: str) -> tuple[str, str]:
    """Returns a word shape with each run of one character cut to length 1, and to length 4."""
    runs = [match[0] for match in _RUNS.finditer(shape)]
    return "".join([run[0] for run in runs]), "".join([run[:4] for run in runs])


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isalpha():
            character = "X" if character.isupper() else "x"
        return self.setdefault(code, "0" if character.isdigit() else character)


_CHARACTER_CLASSES = _CharacterClasses()
