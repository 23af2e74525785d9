"""How the gold labels each string, wherever it stands."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ensemble.core.annotation import Annotation, Span
from ensemble.core.coverage import Coverage

Phrase = tuple[str, ...]


class Inconsistency(NamedTuple):
    words: Phrase
    places: dict[str | None, list[int]]
    """Where each type labels them, the commonest first. None is for no label at all."""


class Usage:
    def __init__(self, gold: Annotation, spans: Iterable[Span]) -> None:
        """Finds every use of the words under `spans`, other than inside a longer entity."""
        self._tokens = tokens = gold.corpus.tokens
        self._places: dict[Phrase, defaultdict[str | None, list[int]]] = {
            self._words(span): defaultdict(list) for span in spans
        }
        for span in gold.spans():
            if (words := self._words(span)) in self._places:
                self._places[words][span.type].append(span.start)

        lengths: defaultdict[str, set[int]] = defaultdict(set)
        for words in self._places:
            lengths[words[0]].add(len(words))
        size = len(gold.corpus)
        is_outside = gold.coverage.mask(size) & ~Coverage.of(gold.starts, gold.ends).mask(size)
        barriers = np.cumsum(~is_outside | gold.corpus.opens_sentence).tolist()
        for start in np.flatnonzero(is_outside).tolist():
            for length in lengths.get(tokens[start], ()):
                words = tuple(tokens[start : start + length])
                is_whole = len(words) == length and barriers[start] == barriers[start + length - 1]
                if is_whole and words in self._places:
                    self._places[words][None].append(start)

    def count(self, span: Span, type: str | None) -> int:
        return len(self._places[self._words(span)].get(type, ()))

    def inconsistencies(self) -> list[Inconsistency]:
        """Returns the strings with several labels; first, those with few exceptions to a habit."""
        found = [
            Inconsistency(words, dict(sorted(places.items(), key=lambda item: -len(item[1]))))
            for words, places in self._places.items()
            if len(places) > 1
        ]

        def habit(inconsistency: Inconsistency) -> tuple[bool, float]:
            usual, *others = map(len, inconsistency.places.values())
            # A common word that is now and then a name is no slip.
            return next(iter(inconsistency.places)) is not None, usual / sum(others)

        return sorted(found, key=habit, reverse=True)

    def _words(self, span: Span) -> Phrase:
        return tuple(self._tokens[span.start : span.end])
