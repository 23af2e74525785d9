"""A corpus as one string of its visible characters, in which any two tokenisations agree."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ensemble.common.arrays import Ints, factorise, gather, ints, shared_start
from ensemble.common.errors import EnsembleError, excerpt
from ensemble.core.corpus import Corpus

# White space, and the zero-width characters that tools drop: joiners, marks and selectors.
_INVISIBLE = re.compile("[\\s\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_SUBWORD_MARK = re.compile(r"^(##(?=.)|[▁Ġ])|^(\[CLS\]|\[SEP\]|</?s>)$")
_MIN_SUBWORD_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Characters:
    """Token `i` of the corpus is `text[bounds[i]:bounds[i + 1]]`."""

    corpus: Corpus
    text: str
    bounds: Ints
    has_marks: bool = False
    """Whether any token looks like a subword."""

    @classmethod
    def of(cls, corpus: Corpus, subwords: bool | None = None) -> Self:
        """`subwords` drops marks such as `##`. By default, it does if many tokens have them."""
        words, ids = factorise(corpus.tokens)
        # Most words are plain letters, which hold no mark and nothing invisible.
        unusual = [n for n, word in enumerate(words) if not (word.isascii() and word.isalnum())]
        is_marked = np.zeros(len(words), dtype=bool)
        is_marked[unusual] = [bool(_SUBWORD_MARK.match(words[n])) for n in unusual]
        if subwords is None:
            subwords = is_marked[ids].sum() > _MIN_SUBWORD_SHARE * len(ids)
        visible = list(words)
        for n in unusual:
            visible[n] = _visible(_SUBWORD_MARK.sub("", words[n]) if subwords else words[n])
        bounds = np.append(0, np.cumsum(ints(map(len, visible))[ids]))
        return cls(corpus, "".join(gather(visible, ids)), bounds, bool(is_marked.any()))

    @cached_property
    def other_spelling(self) -> "Characters":
        """The same with subword marks kept if they were dropped, and dropped if they were kept."""
        if not self.has_marks:
            return self
        kept = Characters.of(self.corpus, subwords=False)
        return Characters.of(self.corpus, subwords=True) if kept.text == self.text else kept

    def between(self, start: int, end: int) -> str:
        """Returns the characters of these tokens."""
        return self.text[self.bounds[start] : self.bounds[end]]

    def token_at(self, offsets: Ints) -> Ints:
        return np.minimum(np.searchsorted(self.bounds, offsets, "right") - 1, len(self.corpus) - 1)

    def mismatch(self, other: "Characters", start: int = 0, other_start: int = 0) -> EnsembleError:
        """Returns the error that quotes where two texts first differ, from these tokens on."""
        own, theirs = int(self.bounds[start]), int(other.bounds[other_start])
        same = shared_start(self.text[own:], other.text[theirs:])
        return EnsembleError(
            f"the files do not line up: {self._quote(own + same)}, "
            f"but {other._quote(theirs + same)}",
            "They must tag the same text. Look there for a lost, added or changed token.",
        )

    def _quote(self, offset: int) -> str:
        if not len(self.corpus):
            return "the other is empty"
        token = int(self.token_at(np.array(offset)))
        words = excerpt(" ".join(self.corpus.tokens[token : token + 4]))
        verb = "ends with" if offset >= len(self.text) else "has"
        return f"{self.corpus.locate(token)} {verb} {words}"

    def split_at(self, edges: Ints) -> "Characters":
        """Returns the same characters, with a token boundary at each of these offsets."""
        corpus = self.corpus
        cuts = np.unique(edges[self.bounds[np.searchsorted(self.bounds, edges)] != edges])
        if not len(cuts):
            return self
        bounds = np.sort(np.concatenate([self.bounds, cuts]))
        pieces = 1 + np.bincount(self.token_at(cuts), minlength=len(corpus))
        source = np.repeat(np.arange(len(corpus)), pieces)
        tokens, shifts = gather(corpus.tokens, source), np.zeros(len(source), dtype=np.int64)
        for piece in np.flatnonzero(pieces[source] > 1):
            start, end = bounds[piece : piece + 2].tolist()
            if corpus.offsets is None:
                tokens[piece] = self.text[start:end]
            else:  # The piece must be what the text holds, with its own accents.
                token, before = tokens[piece], int(self.bounds[source[piece]])
                shifts[piece] = _raw_offset(token, start - before)
                tokens[piece] = token[shifts[piece] : _raw_offset(token, end - before)].rstrip()
        split = corpus.with_tokens(tokens, source)
        if split.offsets is not None:
            split = replace(split, offsets=split.offsets + shifts)
        if split.breaks is not None:
            split = replace(split, breaks=split.breaks * (shifts == 0))
        return Characters(split, self.text, bounds)


def _visible(token: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", token))


def _raw_offset(token: str, offset: int) -> int:
    """Maps an offset in a token's visible characters to one in the token as it was written."""
    return bisect_right(range(len(token)), offset, key=lambda at: len(_visible(token[: at + 1])))
