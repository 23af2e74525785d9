import itertools

import numpy as np
import pytest

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.lattice import Lattice
from ensemble.core.schemes import SCHEMES, TagSet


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


def test_scores_that_insist_on_illegal_tags_still_give_probabilities():
    tagset, corpus = TagSet(SCHEMES["BIOES"], ["X"]), Corpus.from_sentences([["w"] * 5000])
    scores = np.tile(np.array(tagset.tags) == "B-X", (5000, 1)) * 1e4
    assert Lattice(tagset).decode(corpus, scores).probabilities.sum(axis=1) == pytest.approx(1)
