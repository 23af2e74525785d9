import itertools

import numpy as np
import pytest

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import SCHEMES, TOKENS, TagSet


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
@pytest.mark.parametrize("length", [1, 2, 4])
def test_decoding_equals_trying_every_legal_path(scheme, length):
    rng = np.random.default_rng(length)
    tagset, corpus = TagSet(scheme, ["X", "Y"]), Corpus.from_sentences([["w"] * length])
    size = len(tagset)
    scores = rng.normal(size=(length, size)) * 2
    transitions, first, last = (rng.normal(size=shape) for shape in ((size, size), size, size))

    paths = []
    for codes in map(np.array, itertools.product(range(size), repeat=length)):
        spans = Annotation.from_codes(corpus, codes, tagset)
        if np.array_equal(spans.codes(scheme), codes):
            total = scores[range(length), codes].sum() + transitions[codes[:-1], codes[1:]].sum()
            paths.append((np.exp(total + first[codes[0]] + last[codes[-1]]), spans))
    in_bio = sum(weight * np.eye(5)[spans.codes()] for weight, spans in paths)
    in_bio /= sum(weight for weight, _ in paths)

    decoded = Lattice(tagset, transitions, first, last).decode(corpus, scores)
    assert decoded.spans() == max(paths, key=lambda path: path[0])[1].spans()
    if scheme.name in ("IO", "IOB1"):  # Their tags fix the type, but not where a span begins.
        by_type = np.eye(3)[[0, 1, 1, 2, 2]]
        assert decoded.probabilities @ by_type == pytest.approx(in_bio @ by_type, abs=1e-5)
    else:
        assert decoded.probabilities == pytest.approx(in_bio, abs=1e-5)


def decode_densely(scores, between, first, last):
    """The textbook recurrences over every pair of tags, for one sentence."""
    best, pointers, ahead, back = first + scores[0], [], [first + scores[0]], [last]
    for row, from_end in zip(scores[1:], scores[:0:-1], strict=True):
        pointers.append((best[:, None] + between).argmax(axis=0))
        best = (best[:, None] + between).max(axis=0) + row
        ahead.append(np.logaddexp.reduce(ahead[-1][:, None] + between, axis=0) + row)
        back.append(np.logaddexp.reduce(between + from_end + back[-1], axis=1))
    codes = [(best + last).argmax()]
    for pointer in reversed(pointers):
        codes.append(pointer[codes[-1]])
    both = np.add(ahead, back[::-1])
    return codes[::-1], np.exp(both - np.logaddexp.reduce(both, axis=1, keepdims=True))


@pytest.mark.parametrize("scheme", [*SCHEMES.values(), TOKENS], ids=lambda scheme: scheme.name)
@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
def test_decoding_equals_trying_every_pair_of_tags_even_in_ties(scheme, learned, constrained):
    rng = np.random.default_rng(0)
    tagset = TagSet(scheme, list("ABCDEFGHI"))
    corpus = Corpus.from_sentences([["w"] * length for length in (1, 30, 2, 9)])
    size = len(tagset)
    scores = rng.integers(-2, 3, (len(corpus), size)).astype(float)
    given = [rng.integers(-1, 2, shape) * float(learned) for shape in ((size, size), size, size)]
    allowed = zip((tagset.may_follow, tagset.may_start, tagset.may_end), given, strict=True)
    legal = [np.where(may | (not constrained), values, -np.inf) for may, values in allowed]
    dense = [decode_densely(scores[start:end], *legal) for start, end in corpus.sentence_ranges()]
    codes, marginals = map(np.concatenate, zip(*dense, strict=True))

    lattice = Lattice(tagset, *given, constrained)
    expected = Annotation.from_codes(corpus, codes, tagset)
    assert lattice.best(corpus, scores).spans() == expected.spans()
    assert np.allclose(lattice.marginals(corpus, scores), marginals, atol=1e-5)


def test_scores_that_insist_on_illegal_tags_still_give_probabilities():
    tagset, corpus = TagSet(SCHEMES["BIOES"], ["X"]), Corpus.from_sentences([["w"] * 5000])
    scores = np.tile(np.array(tagset.tags) == "B-X", (5000, 1)) * 1e4
    assert Lattice(tagset).decode(corpus, scores).probabilities.sum(axis=1) == pytest.approx(1)
