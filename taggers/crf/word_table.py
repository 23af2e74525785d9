"""A CRF's weights, summed once for each word type, so that scoring a token is a few additions."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ensemble.common.arrays import Floats, Ints, bounds_of, ints
from ensemble.common.compiling import compiled
from ensemble.core.corpus import Corpus
from taggers.crf.cues import MAX_CUE_VALUES
from taggers.crf.embeddings import HiddenLayer
from taggers.crf.features import Features, Word

_MAX_BYTES = 2**25
_HIDDEN_SIZE_FACTOR = 4
"""A hidden layer makes each word's row much longer, so its table may be larger."""
_BLOCK_TOKENS = 4096
_OVERHEAD_PER_WORD = 150
_BEYOND_SENTENCE = 0


class WordTable:
    """A cache of summed weights by word type, which is cleared when it exceeds `most_bytes`."""

    def __init__(
        self,
        features: Features,
        attributes: list[str],
        states: Floats,
        most_bytes: int = _MAX_BYTES,
        hidden: HiddenLayer | None = None,
    ) -> None:
        self._features = features
        self._state_of = {name: row for row, name in enumerate(attributes)}
        self._states = states
        self._cue_weights: dict[str, Floats] = {}
        self._hidden = hidden
        self._most_bytes = most_bytes * (_HIDDEN_SIZE_FACTOR if hidden else 1)
        self._lock = threading.Lock()
        self._clear()

    def __len__(self) -> int:
        return len(self._row_of)

    def scores(self, corpus: Corpus) -> Floats:
        """A row of tag scores for each token."""
        words = self._features.words(corpus)
        with self._lock:
            rows = np.fromiter(map(self._row_of.__getitem__, words), np.int32, len(corpus))
            self._sum_new_words()
            scores = self._window_scores(rows, corpus.sentence_bounds)
            if self._features.has_cues:
                for cue, values in self._features.cues(corpus, self._classes[rows]):
                    _add_rows(scores, self._weights_of(cue), values)
            if self._bytes > self._most_bytes:
                self._clear()
        return scores

    def _window_scores(self, rows: Ints, bounds: Ints) -> Floats:
        if not self._hidden:
            return _sum_windows(self._sums, rows, bounds)
        # A few sentences at a time, so that the hidden units of a whole corpus are never held.
        tag_count = self._states.shape[2]
        scores = np.empty((len(rows), tag_count), dtype=np.float32)
        for start, end, own_bounds in blocks(bounds, _BLOCK_TOKENS):
            sums = _sum_windows(self._sums, rows[start:end], own_bounds)
            scores[start:end] = sums[:, :tag_count] + self._hidden.scores(sums[:, tag_count:])
        return scores

    def _weights_of(self, cue: str) -> Floats:
        """A row of tag scores for each value of the cue."""
        if cue not in self._cue_weights:
            rows = ints(self._state_of.get(f"{cue}={value}", -1) for value in range(MAX_CUE_VALUES))
            self._cue_weights[cue] = self._states[rows, self._features.window]
        return self._cue_weights[cue]

    def _clear(self) -> None:
        self._row_of: defaultdict[Word, int] = defaultdict(itertools.count(1).__next__)
        self._sums = self._summed([None])
        """`sums[row, offset]`: a score for each tag, and then a term for each hidden unit.

        It has room to grow past the rows that are filled.
        """
        self._classes = ints([0])
        self._filled, self._bytes = 1, 0

    def _sum_new_words(self) -> None:
        needed = 1 + len(self._row_of)
        if needed == self._filled:
            return
        words = list(itertools.islice(reversed(self._row_of), needed - self._filled))[::-1]
        if needed > len(self._sums):
            wider = np.empty((2 * needed, *self._sums.shape[1:]), dtype=np.float32)
            wider[: self._filled] = self._sums[: self._filled]
            self._sums = wider
        sums = self._summed(words)
        self._sums[self._filled : needed] = sums
        self._classes = np.append(self._classes, self._features.classes(words))
        self._bytes += sums.nbytes + sum(_OVERHEAD_PER_WORD + len(str(word)) for word in words)
        self._filled = needed

    def _summed(self, words: Sequence[Word | None]) -> Floats:
        features = self._features
        described = [
            features.beyond_sentence if word is None else list(features.attributes(word))
            for word in words
        ]
        state_of, unknown = self._state_of.get, len(self._states) - 1
        rows = ints([state_of(name, unknown) for word in described for name, _ in word])
        sums = _sum_rows(self._states, rows, bounds_of(map(len, described)))
        if not self._hidden:
            return sums
        return np.concatenate([sums, self._hidden.terms(words, sums.shape[1])], axis=2)


def blocks(bounds: Ints, size: int) -> Iterator[tuple[int, int, Ints]]:
    """Yields runs of sequences of about `size` tokens: a start, an end and the bounds within."""
    firsts = np.flatnonzero(np.diff(bounds[:-1] // size, prepend=-1))
    for first, end in itertools.pairwise([*firsts.tolist(), len(bounds) - 1]):
        yield bounds[first], bounds[end], bounds[first : end + 1] - bounds[first]


@compiled
def _add_rows(scores: Floats, weights: Floats, rows: Ints) -> None:
    for token, row in enumerate(rows):
        for tag in range(scores.shape[1]):
            scores[token, tag] += weights[row, tag]


@compiled
def _sum_rows(states: Floats, rows: Ints, bounds: Ints) -> Floats:
    _, offset_count, tag_count = states.shape
    sums = np.zeros((len(bounds) - 1, offset_count, tag_count), dtype=np.float32)
    for word in range(len(sums)):
        for row in rows[bounds[word] : bounds[word + 1]]:
            for offset in range(offset_count):
                for tag in range(tag_count):
                    sums[word, offset, tag] += states[row, offset, tag]
    return sums


@compiled
def _sum_windows(sums: Floats, rows: Ints, bounds: Ints) -> Floats:
    _, offset_count, tag_count = sums.shape
    scores = np.zeros((len(rows), tag_count), dtype=np.float32)
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        for token in range(start, end):
            for offset in range(offset_count):
                seen = token + offset - offset_count // 2
                row = rows[seen] if start <= seen < end else _BEYOND_SENTENCE
                for tag in range(tag_count):
                    scores[token, tag] += sums[row, offset, tag]
    return scores
