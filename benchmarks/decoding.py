"""Decoding in BIOES, beside release 0.1's loops, which try every pair of tags. Needs no data."""

import time
from dataclasses import replace

import numpy as np
from numba import njit

from ensemble.common.arrays import Floats, Ints
from ensemble.core.annotation import Annotation, in_bio
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import BIOES, TagSet

WORDS = {1: 870_000, 4: 87_000, 66: 87_000}
SENTENCE = 25


def main() -> None:
    print("| Types | Transition scores | Every pair, s | Ours, s | Times faster |")
    print("|--:|---|--:|--:|--:|")
    for types, words in WORDS.items():
        rng = np.random.default_rng(0)
        tagset = TagSet(BIOES, [f"T{number}" for number in range(types)])
        corpus = Corpus.from_sentences([["w"] * SENTENCE] * (words // SENTENCE))
        scores = 3 * rng.standard_normal((len(corpus), len(tagset)), dtype=np.float32)
        for name, transitions in {
            "none": 0.0,
            "learned": rng.normal(size=(len(tagset),) * 2),
        }.items():
            lattice, results = Lattice(tagset, transitions), []
            for decode in (decode_densely, Lattice.decode):
                decode(lattice, Corpus.from_sentences([["w"]]), scores[:1])  # Compiles it.
                seconds = []
                for _ in range(1 if types > 4 else 5):
                    started = time.process_time()
                    decoded = decode(lattice, corpus, scores)
                    seconds.append(time.process_time() - started)
                results.append((decoded, min(seconds)))
            (theirs, slow), (ours, quick) = results
            assert ours.spans() == theirs.spans()
            assert np.allclose(ours.probabilities, theirs.probabilities, atol=1e-5)
            print(f"| {types} | {name} | {slow:.3f} | {quick:.3f} | {slow / quick:.1f} |")


def decode_densely(lattice: Lattice, corpus: Corpus, scores: Floats) -> Annotation:
    legal, bounds = lattice._legal_scores, corpus.sentence_bounds
    best = Annotation.from_codes(corpus, _viterbi(scores, bounds, *legal), lattice.tagset)
    marginals = _forward_backward(scores, bounds, *(np.exp(each - each.max()) for each in legal))
    return replace(best, probabilities=in_bio(marginals, lattice.tagset, corpus))


@njit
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


@njit
def _forward_backward(
    scores: Floats, bounds: Ints, transitions: Floats, first: Floats, last: Floats
) -> Floats:
    """Takes transition weights, not their logs, and rescales at every token."""
    tag_count = scores.shape[1]
    weights, forward = np.empty(scores.shape), np.empty(scores.shape)
    for token in range(len(scores)):
        top = scores[token].max()
        for tag in range(tag_count):
            weights[token, tag] = np.exp(max(scores[token, tag] - top, -200.0))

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


if __name__ == "__main__":
    main()
