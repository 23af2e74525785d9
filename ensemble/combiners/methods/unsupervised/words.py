"""A text's words as numbers. A saved combiner has their hashes, and never their spellings."""

from collections.abc import Iterable
from typing import NamedTuple, Self
from zlib import crc32

from ensemble.common.arrays import Ints, factorise, ints


class Words(NamedTuple):
    """The distinct words of a text, and the index of each token among them."""

    spellings: list[str]
    ids: Ints

    @classmethod
    def of(cls, tokens: Iterable[str]) -> Self:
        return cls(*factorise(tokens))

    def lower(self) -> Self:
        spellings, ids = factorise(map(str.lower, self.spellings))
        return type(self)(spellings, ids[self.ids])

    def hashes(self) -> Ints:
        """Returns the hash of each token."""
        return ints(map(word_hash, self.spellings))[self.ids]


def word_hash(word: str) -> int:
    return crc32(word.encode(errors="replace"))
