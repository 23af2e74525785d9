"""The CRF's context features, called cues: line breaks, word-class n-grams and distances.

A cue is a categorical feature of each token. Saved models name cues and their values, so neither
may ever change.
"""

import re
from collections.abc import Iterator

import numpy as np

from ensemble.common.arrays import Bools, Ints
from ensemble.core.corpus import PARAGRAPH_BREAK, Corpus

Cue = tuple[str, Ints]
MAX_CUE_VALUES = 2**14

_WORD_CLASSES = {
    "year": r"(?:1[89]|20)\d\d[a-z]?\.?",
    "pages_year": r".*\d[,;.:](?:19|20)\d\d\.?|(?:19|20)\d\d[,;:]\d.*",
    "pages": r"(?:\d*[:,])?[A-Za-z]?\d+[-–]+[A-Za-z]?\d*\.?|\d*:[A-Za-z]?\d.*",
    "number": r"\d+\.?",
    "numeric": r"[\d.,/-]*\d[\d.,/-]*",
    "al": r"al\.?",
    "conjunction": r"and|&",
    "bookish": r"(?i:eds?|editors?|edition|press|vol|volume|pp?|pages?|chapter|publishers)\.?",
    "patent": r"(?i:pat|patents?|nos?|application|u\.?s|wo|ep|pct.*)\.?",
    "initials": r"(?:[A-Z][.-]{0,2}){1,3}",
    "name": r"[A-ZÀ-Þ][^\W\d_]*(?:[-'’][^\W\d_]+)*\.?",
    "word": r"[^\W\d_]+(?:[-'’][^\W\d_]+)*\.?",
    "comma": r",",
    "stop": r"\.",
    "semicolon": r";",
    "colon": r":",
    "opener": r"[(\[{]",
    "closer": r"[)\]}]",
    "quote": r"[\"“”]|''|``",
    "other": r"(?s:.*)",
}
_CLASSIFIER = re.compile("|".join(f"({pattern})" for pattern in _WORD_CLASSES.values()))
_CLASS = {name: number for number, name in enumerate(_WORD_CLASSES, start=1)}
_CLASSES = len(_CLASS) + 1  # 0 is beyond the sentence.
_MAX_DISTANCE = 48
_BUCKET = np.searchsorted(
    [0, 1, 2, 3, 5, 8, 12, 18, 28, _MAX_DISTANCE - 1], np.arange(_MAX_DISTANCE + 1)
)
_LINE_LENGTHS = (10, 30, 70, 140)
_BUCKETS = int(_BUCKET.max()) + 1


def word_class(word: str) -> int:
    """Returns the number of the first of the classes that the word belongs to."""
    match = _CLASSIFIER.fullmatch(word[:40])
    assert match and match.lastindex
    return match.lastindex


class Surroundings:
    """The cues of a corpus whose tokens have these word classes. None crosses a sentence."""

    def __init__(self, corpus: Corpus, classes: Ints) -> None:
        lengths = np.diff(corpus.sentence_bounds)
        self._positions = np.arange(len(corpus), dtype=np.int32)
        self._before = self._positions - np.repeat(corpus.sentence_bounds[:-1], lengths)
        self._after = np.repeat(corpus.sentence_bounds[1:], lengths) - self._positions - 1
        self._classes = classes.astype(np.int32)
        self._breaks = corpus.known_breaks.astype(np.int32)

    def breaks(self) -> Iterator[Cue]:
        """Line and paragraph breaks near each token, with the classes of the words around."""
        breaks, here = self._breaks, self._classes
        kinds = PARAGRAPH_BREAK + 1
        for shift in (-2, -1, 0, 1, 2):
            near = self._shifted(breaks, shift)
            yield f"break{shift:+}", near
            if abs(shift) < 2:
                beside = self._shifted(here, shift if shift else -1)
                yield f"break{shift:+} classes", (here * _CLASSES + beside) * kinds + near

    def citations(self) -> Iterator[Cue]:
        """Runs of word classes, and how far away the usual parts of a citation are."""
        here = self._classes
        at = {shift: self._shifted(here, shift) for shift in range(-3, 4)}
        for first in range(-2, 2):
            yield f"pair{first:+}", at[first] * _CLASSES + at[first + 1]
        for first in range(-3, 2):
            yield (
                f"triple{first:+}",
                (at[first] * _CLASSES + at[first + 1]) * _CLASSES + at[first + 2],
            )

        landmarks = {
            "year": self._has_class("year", "pages_year"),
            "pages": self._has_class("pages", "pages_year"),
            "author": self._has_class("al")
            | (self._has_class("initials") & (at[-1] == _CLASS["comma"])),
            "word": self._has_class("word"),
            **{name: self._has_class(name) for name in ("bookish", "patent", "quote", "semicolon")},
        }
        since = {name: self._distance(marks) for name, marks in landmarks.items()}
        until = {name: self._distance(marks, ahead=True) for name, marks in landmarks.items()}
        since["opener"] = self._distance(self._has_class("opener"))
        until["closer"] = self._distance(self._has_class("closer"), ahead=True)
        for side, distances in (("since", since), ("until", until)):
            for name, bucket in distances.items():
                yield f"{side} {name}", bucket * _CLASSES + here
            yield f"{side} year and pages", distances["year"] * _BUCKETS + distances["pages"]
        for name in ("year", "pages", "quote"):
            yield f"between {name}s", since[name] * _BUCKETS + until[name]
        for name in ("year", "pages"):
            yield f"between author and {name}", since["author"] * _BUCKETS + until[name]

        yield from self._lines(since, until)

    def _lines(self, since: dict[str, Ints], until: dict[str, Ints]) -> Iterator[Cue]:
        """Whether a token's line opens and closes as an entry of a bibliography does."""
        opens = (self._breaks > 0) | (self._before == 0)
        firsts, line = np.flatnonzero(opens), np.cumsum(opens) - 1
        lasts = np.append(firsts, len(opens))[1:] - 1
        to_initials = self._distance(self._has_class("initials", "al"), ahead=True)
        has_names = to_initials[firsts] <= _BUCKET[8]
        has_year = until["year"][firsts] < _BUCKET[-1]
        ending = np.where(
            since["pages"][lasts] <= _BUCKET[5], 2, since["year"][lasts] <= _BUCKET[5]
        )
        length = np.searchsorted(_LINE_LENGTHS, lasts - firsts)
        shape = ((length * 2 + has_names) * 2 + has_year) * 3 + ending + 1
        shape[length == len(_LINE_LENGTHS)] = 0
        yield "line", shape[line] * _CLASSES + self._classes
        from_first = np.minimum(self._positions - firsts[line], 4)
        to_last = np.minimum(lasts[line] - self._positions, 2)
        yield "place in line", (shape[line] * 5 + from_first) * 3 + to_last

    def _has_class(self, *names: str) -> Bools:
        return np.logical_or.reduce([self._classes == _CLASS[name] for name in names])

    def _shifted(self, values: Ints, shift: int) -> Ints:
        """Each token's neighbour's value, or 0 beyond the sentence."""
        room = self._after if shift > 0 else self._before
        return np.roll(values, -shift) * (room >= abs(shift))

    def _distance(self, marks: Bools, *, ahead: bool = False) -> Ints:
        """The bucket of the distance to the nearest marked token on one side, this one included."""
        order = slice(None, None, -1 if ahead else 1)
        latest = np.maximum.accumulate(np.where(marks[order], self._positions, -_MAX_DISTANCE))
        distance = (self._positions - latest)[order]
        distance[distance > (self._after if ahead else self._before)] = _MAX_DISTANCE
        return _BUCKET.take(distance, mode="clip")
