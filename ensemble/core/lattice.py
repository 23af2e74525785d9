"""From a score for every tag on every token to legal spans and their probabilities."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats, Ints
from ensemble.core.compiling import compiled
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import TagSet

# Keeps every legal path above zero, so that normalising never divides by it.
_LOWEST_SCORE = -200.0


@dataclass(frozen=True)
class Lattice:
    """A linear chain over a tag set, in which illegal transitions are impossible.

    Scores are on a log scale. A model with no transition scores leaves them out.
    """

    tagset: TagSet
    transitions: Floats | float = 0.0
    """`transitions[a, b]` scores tag `b` after tag `a`."""
    first: Floats | float = 0.0
    last: Floats | float = 0.0
    constrained: bool = True
    """If not, any tag may follow any other, and the tags are read as conlleval reads them."""

    def decode(self, corpus: Corpus, scores: Floats) -> Annotation:
        """The best legal tags for each sentence, with marginal probabilities."""
        probabilities = _in_bio(self.marginals(corpus, scores), self.tagset, corpus)
        return replace(self.best(corpus, scores), probabilities=probabilities)

    def best(self, corpus: Corpus, scores: Floats) -> Annotation:
        codes = _viterbi(_contiguous(scores), corpus.sentence_bounds, *self._legal_scores())
        return Annotation.from_codes(corpus, codes, self.tagset)

    def marginals(self, corpus: Corpus, scores: Floats) -> Floats:
        weights = (np.exp(legal - legal.max()) for legal in self._legal_scores())
        return _forward_backward(_contiguous(scores), corpus.sentence_bounds, *weights)

    def _legal_scores(self) -> tuple[Floats, Floats, Floats]:
        def where(legal: Bools, scores: Floats | float) -> Floats:
            return np.where(legal | (not self.constrained), scores, -np.inf).astype(np.float64)

        return (
            where(self.tagset.may_follow, self.transitions),
            where(self.tagset.may_start, self.first),
            where(self.tagset.may_end, self.last),
        )


def _contiguous(scores: Floats) -> Floats:
    return np.ascontiguousarray(scores, dtype=np.float32)


def _in_bio(marginals: Floats, tagset: TagSet, corpus: Corpus) -> Floats:
    """Any scheme's marginals as BIO's.

    A token continues a span as far as its tag can, and the tag before it allows. That is exact
    except in IO and IOB1, whose tags alone do not tell; there it is an upper bound.
    """
    of_type = (tagset.type_ids[:, None] == np.arange(len(tagset.types))).astype(np.float32)
    can_continue = marginals @ (of_type * tagset.joins.T.any(axis=1, keepdims=True))
    can_go_on = marginals @ (of_type * tagset.joins.any(axis=1, keepdims=True))
    continues = np.minimum(can_continue, np.roll(can_go_on, 1, axis=0))
    continues[corpus.opens_sentence] = 0

    probabilities = np.empty((len(corpus), 1 + 2 * len(tagset.types)), dtype=np.float32)
    probabilities[:, 0] = marginals[:, 0]
    probabilities[:, 1::2] = np.maximum(marginals @ of_type - continues, 0)
    probabilities[:, 2::2] = continues
    return probabilities


@compiled
def _viterbi(
    scores: Floats, bounds: Ints, transitions: Floats, first: Floats, last: Floats
) -> Ints:
    tag_count = scores.shape[1]
    codes = np.zeros(len(scores), dtype=np.int32)
    came_from = np.zeros(scores.shape, dtype=np.int32)
    best, extended = np.empty(tag_count), np.empty(tag_count)
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        best[:] = first + scores[start]
        for token in range(start + 1, end):
            for tag in range(tag_count):
                top, source = -np.inf, 0
                for before in range(tag_count):
                    if best[before] + transitions[before, tag] > top:
                        top, source = best[before] + transitions[before, tag], before
                extended[tag] = top + scores[token, tag]
                came_from[token, tag] = source
            best, extended = extended, best
        codes[end - 1] = np.argmax(best + last)
        for token in range(end - 1, start, -1):
            codes[token - 1] = came_from[token, codes[token]]
    return codes


@compiled
def _forward_backward(
    scores: Floats, bounds: Ints, transitions: Floats, first: Floats, last: Floats
) -> Floats:
    """Takes transition weights, not their logs, and rescales at every token."""
    tag_count = scores.shape[1]
    weights, forward = np.empty(scores.shape), np.empty(scores.shape)
    for token in range(len(scores)):
        top = scores[token].max()
        for tag in range(tag_count):
            weights[token, tag] = np.exp(max(scores[token, tag] - top, _LOWEST_SCORE))

    marginals = np.empty(scores.shape, dtype=np.float32)
    reached, onward = np.empty(tag_count), np.empty(tag_count)
    into = np.ascontiguousarray(transitions.T)
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        reached[:] = first
        for token in range(start, end):
            _normalised_product(reached, weights[token], forward[token])
            _step(into, forward[token], reached)
        reached[:] = last
        for token in range(end - 1, start - 1, -1):
            _normalised_product(reached, forward[token], marginals[token])
            _normalised_product(reached, weights[token], onward)
            _step(transitions, onward, reached)
    return marginals


@njit(inline="always")
def _normalised_product(left: Floats, right: Floats, out: Floats) -> None:
    total = 0.0
    for tag in range(len(out)):
        total += left[tag] * right[tag]
    scale = 1 / total
    for tag in range(len(out)):
        out[tag] = left[tag] * right[tag] * scale


@njit(inline="always")
def _step(matrix: Floats, vector: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total = 0.0
        for column in range(len(out)):
            total += matrix[row, column] * vector[column]
        out[row] = total
