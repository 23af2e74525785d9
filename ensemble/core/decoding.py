"""Constrained Viterbi decoding, and forward-backward marginals, over a linear chain of tags."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.compiling import compiled
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.probabilities import in_bio
from ensemble.core.schemes import TagSet

# The floor of a score, relative to its token's best, so that exp() never underflows to zero.
_MIN_SCORE = -200.0
_Indices = NDArray[np.uint32]  # Unsigned, so numba skips its check for negative indices.


# Do not rename: numba pickles this name into its cache, which outlives an upgrade.
class _Steps(NamedTuple):
    """A sparse transition matrix: one dense block, and the other legal entries as a list.

    Any tag that may end a span (`rows`) may precede any that may start one (`columns`), with the
    score `block[row, column]`. If those scores are all equal, `block` is 1 x 1. The transitions
    within a span go from `sources[i]` to `targets[i]`, with the score `values[i]`.
    """

    rows: _Indices
    columns: _Indices
    block: Floats
    sources: _Indices
    targets: _Indices
    values: Floats


def _compress(matrix: Floats, legal: Bools, rows: Bools, columns: Bools) -> _Steps:
    block = matrix[np.ix_(rows, columns)]
    if (block == block[:1, :1]).all():
        block = block[:1, :1]
    listed = legal & ~np.outer(rows, columns)
    places = (np.flatnonzero(rows), np.flatnonzero(columns), *np.nonzero(listed))
    row_ids, column_ids, sources, targets = (ids.astype(np.uint32) for ids in places)
    return _Steps(row_ids, column_ids, block.copy(), sources, targets, matrix[listed])


@dataclass(frozen=True)
class Lattice:
    """A linear chain over a tag set, in which illegal transitions are impossible.

    Scores are on a log scale. A model with no transition scores leaves them out.
    """

    tagset: TagSet
    transitions: Floats | float = 0.0
    """`transitions[a, b]` scores tag `b` after tag `a`."""
    first: Floats | float = 0.0
    """Each tag's score for starting a sentence."""
    last: Floats | float = 0.0
    """Each tag's score for ending a sentence."""
    constrained: bool = True
    """If not, any tag may follow any other, and the tags are read as conlleval reads them."""

    def decode(self, corpus: Corpus, scores: Floats) -> Annotation:
        """Returns the best legal tags for each sentence, with marginal probabilities."""
        probabilities = in_bio(self.marginals(corpus, scores), self.tagset, corpus)
        return replace(self.best(corpus, scores), probabilities=probabilities)

    def best(self, corpus: Corpus, scores: Floats) -> Annotation:
        """Returns the best legal tags for each sentence. Ties go to the lower tag number."""
        codes = _viterbi(_contiguous(scores), corpus.sentence_bounds, *self._log_scores)
        return Annotation.from_codes(corpus, codes, self.tagset)

    def marginals(self, corpus: Corpus, scores: Floats) -> Floats:
        """Returns each tag's probability on each token, over all legal paths."""
        return _forward_backward(_contiguous(scores), corpus.sentence_bounds, *self._exp_scores)

    @cached_property
    def _legal(self) -> tuple[Bools, Bools, Bools]:
        """Masks of the legal transitions, first tags and last tags."""
        tagset, is_free = self.tagset, not self.constrained
        return tagset.may_follow | is_free, tagset.may_start | is_free, tagset.may_end | is_free

    @cached_property
    def _legal_scores(self) -> list[Floats]:
        given = zip(self._legal, (self.transitions, self.first, self.last), strict=True)
        return [np.where(legal, scores, -np.inf).astype(np.float64) for legal, scores in given]

    @cached_property
    def _log_scores(self) -> tuple[_Steps, Floats, Floats, Floats]:
        """The model's arguments to `_viterbi`."""
        (legal, opens, closes), (transitions, first, last) = self._legal, self._legal_scores
        return _compress(transitions, legal, closes, opens), transitions.T.copy(), first, last

    @cached_property
    def _exp_scores(self) -> tuple[_Steps, _Steps, Floats, Floats]:
        """The model's arguments to `_forward_backward`."""
        legal, opens, closes = self._legal
        transitions, first, last = (np.exp(scores - scores.max()) for scores in self._legal_scores)
        forward_steps = _compress(transitions, legal, closes, opens)
        backward_steps = _compress(transitions.T, legal.T, opens, closes)
        return forward_steps, backward_steps, first, last


def _contiguous(scores: Floats) -> Floats:
    return np.ascontiguousarray(scores, dtype=np.float32)


@compiled
def _viterbi(
    scores: Floats, bounds: Ints, steps: _Steps, incoming: Floats, first: Floats, last: Floats
) -> Ints:
    """Returns the tags of each sentence's best path. `incoming[b, a]` scores `b` after `a`.

    Stores no back-pointers, so that the inner loop vectorises. Backtracking recomputes them.
    """
    rows, columns, block, sources, targets, values = steps
    tag_count = scores.shape[1]
    codes = np.empty(len(scores), dtype=np.int32)
    best, maxima = np.empty((_max_length(bounds), tag_count)), np.empty(len(columns))
    for sentence in range(len(bounds) - 1):
        start, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for tag in range(tag_count):
            best[0, tag] = first[tag] + scores[start, tag]
        for t in range(1, length):
            for tag in range(tag_count):
                best[t, tag] = -np.inf
            if block.size == 1:
                top = -np.inf
                for row in range(len(rows)):
                    top = max(top, best[t - 1, rows[row]])
                for column in range(len(columns)):
                    best[t, columns[column]] = top + block[0, 0]
            else:
                for column in range(len(columns)):
                    maxima[column] = -np.inf
                for row in range(len(rows)):
                    before = best[t - 1, rows[row]]
                    for column in range(len(columns)):
                        maxima[column] = max(maxima[column], before + block[row, column])
                for column in range(len(columns)):
                    best[t, columns[column]] = maxima[column]
            for step in range(len(values)):
                extended = best[t - 1, sources[step]] + values[step]
                best[t, targets[step]] = max(best[t, targets[step]], extended)
            for tag in range(tag_count):
                best[t, tag] += scores[start + t, tag]

        outgoing = last
        for t in range(length - 1, -1, -1):
            top, code = -np.inf, 0
            for tag in range(tag_count):
                if best[t, tag] + outgoing[tag] > top:
                    top, code = best[t, tag] + outgoing[tag], tag
            codes[start + t], outgoing = code, incoming[code]
    return codes


@compiled
def _forward_backward(
    scores: Floats,
    bounds: Ints,
    forward_steps: _Steps,
    backward_steps: _Steps,
    first: Floats,
    last: Floats,
) -> Floats:
    """Scaled forward-backward: takes exp(transition scores), and normalises at every token.

    One loop makes both passes. `message` is alpha before the token's emission on the way forward,
    and beta on the way back, when it overwrites each row of `forward` after using it.
    """
    tag_count = scores.shape[1]
    marginals = np.empty(scores.shape, dtype=np.float32)
    shape = (_max_length(bounds), tag_count)
    emissions, forward = np.empty(shape), np.empty(shape)
    current, message, sums = np.empty(tag_count), np.empty(tag_count), np.empty(tag_count)
    for sentence in range(len(bounds) - 1):
        start, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for t in range(length):
            top = scores[start + t, 0]
            for tag in range(tag_count):
                top = max(top, scores[start + t, tag])
            for tag in range(tag_count):
                emissions[t, tag] = np.exp(max(scores[start + t, tag] - top, _MIN_SCORE))
        for backward, steps, edge in ((False, forward_steps, first), (True, backward_steps, last)):
            rows, columns, block, sources, targets, values = steps
            for tag in range(tag_count):
                message[tag] = edge[tag]
            for t in range(length - 1, -1, -1) if backward else range(length):
                if backward:
                    scale = _normaliser(message, forward, t)
                    for tag in range(tag_count):
                        marginals[start + t, tag] = message[tag] * forward[t, tag] * scale
                scale = _normaliser(message, emissions, t)
                for tag in range(tag_count):
                    forward[t, tag] = current[tag] = message[tag] * emissions[t, tag] * scale
                    message[tag] = 0
                if block.size == 1:
                    total = 0.0
                    for row in range(len(rows)):
                        total += current[rows[row]]
                    for column in range(len(columns)):
                        message[columns[column]] = total * block[0, 0]
                else:
                    for column in range(len(columns)):
                        sums[column] = 0
                    for row in range(len(rows)):
                        weight = current[rows[row]]
                        for column in range(len(columns)):
                            sums[column] += weight * block[row, column]
                    for column in range(len(columns)):
                        message[columns[column]] = sums[column]
                for step in range(len(values)):
                    message[targets[step]] += current[sources[step]] * values[step]
    return marginals


@njit(inline="always")
def _normaliser(vector: Floats, matrix: Floats, row: int) -> float:
    """Returns 1 / dot(vector, matrix[row])."""
    total = 0.0
    for tag in range(len(vector)):
        total += vector[tag] * matrix[row, tag]
    return 1 / total


@njit(inline="always")
def _max_length(bounds: Ints) -> int:
    longest = 0
    for sentence in range(len(bounds) - 1):
        longest = max(longest, bounds[sentence + 1] - bounds[sentence])
    return longest
