"""What the CRF sees of a word.

An attribute depends on one word alone, and a feature is an attribute at some distance. That is
what lets prediction sum the weights once for each distinct word. Saved models name their
attributes, so an attribute's spelling must never change.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from ensemble.core.arrays import Ints, factorise
from ensemble.core.corpus import Corpus

FeatureName = Literal["words", "shapes", "affixes", "numbers"]
ALL_FEATURES: tuple[FeatureName, ...] = get_args(FeatureName)

_REPEATS = re.compile(r"(.)\1+")
_LONG_REPEATS = re.compile(r"(.)\1{4,}")
_NUMBERS = {
    "year": re.compile(r"(1[89]|20)\d\d[a-z]?\.?"),
    "pages": re.compile(r".*(?<![\d.])[A-Za-z]?\d+[-–][A-Za-z]?\d+\.?"),
    "volume": re.compile(r"\d*:\d.*"),
}


class Attribute(NamedTuple):
    name: str
    reach: int
    """From how many tokens away it is seen."""


@dataclass(frozen=True)
class Features:
    names: tuple[FeatureName, ...]
    window: int

    @property
    def offsets(self) -> range:
        return range(-self.window, self.window + 1)

    def describe(self, corpus: Corpus) -> tuple[list[list[Attribute]], Iterator[Ints]]:
        """The attributes of each distinct word, and for each offset the word every token sees."""
        words, word_ids = factorise(corpus.tokens)
        beyond_sentence = [Attribute("edge", self.window)]
        described = [beyond_sentence, *(list(self._attributes(word)) for word in words)]
        sentence = np.cumsum(corpus.opens_sentence)
        padded_ids = np.pad(word_ids + 1, self.window)
        padded_sentence = np.pad(sentence, self.window)
        shifts = (slice(shift, shift + len(corpus)) for shift in range(len(self.offsets)))
        return described, (
            np.where(padded_sentence[shift] == sentence, padded_ids[shift], 0) for shift in shifts
        )

    def _attributes(self, word: str) -> Iterator[Attribute]:
        lower = word.lower()
        yield Attribute("bias", 0)
        if "words" in self.names:
            yield Attribute(f"word={lower}", self.window)
        if "shapes" in self.names:
            shape = "".join(map(_character_class, word))
            yield Attribute("outline=" + _REPEATS.sub(r"\1", shape), self.window)
            yield Attribute("shape=" + _LONG_REPEATS.sub(r"\1\1\1\1", shape), 2)
        if "affixes" in self.names:
            for length in range(2, min(len(word), 4) + 1):
                reach = 1 if length == 3 else 0
                yield Attribute(f"prefix={lower[:length]}", reach)
                yield Attribute(f"suffix={lower[-length:]}", reach)
        if "numbers" in self.names and not word.isalpha():
            for name, pattern in _NUMBERS.items():
                if pattern.fullmatch(word[:40]):
                    yield Attribute(name, self.window)


def _character_class(character: str) -> str:
    if character.isalpha():
        return "X" if character.isupper() else "x"
    return "0" if character.isdigit() else character
