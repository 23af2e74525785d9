import itertools

import numpy as np
import pytest
from hypothesis import given
from support import annotated, annotations

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import IO, SCHEMES, TagSet, scheme_named

NEIGHBOURS = annotated("a/B-X b/I-X c/I-X d/B-X e/B-Y f", "g/B-Y")


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [
        ("IO", "I-X I-X I-X I-X I-Y O"),
        ("IOB1", "I-X I-X I-X B-X I-Y O"),
        ("BIO", "B-X I-X I-X B-X B-Y O"),
        ("IOE2", "I-X I-X E-X E-X E-Y O"),
        ("BIOES", "B-X I-X E-X S-X S-Y O"),
        ("BILOU", "B-X I-X L-X U-X U-Y O"),
        ("BMES", "B-X M-X E-X S-X S-Y O"),
    ],
)
def test_each_scheme_spells_spans_its_own_way(scheme, tags):
    assert NEIGHBOURS.tags(scheme)[0] == tags.split()


@pytest.mark.parametrize("scheme", [s for s in SCHEMES.values() if s != IO], ids=lambda s: s.name)
@given(annotations())
def test_spans_survive_a_scheme(scheme, annotation):
    tagset = TagSet(scheme, annotation.types)
    decoded = Annotation.from_codes(annotation.corpus, annotation.codes(scheme), tagset)
    assert decoded.spans() == annotation.spans()


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_the_legal_sequences_are_exactly_those_that_we_write(scheme):
    tagset, corpus = TagSet(scheme, ["X", "Y"]), Corpus.from_sentences([["w"] * 3])
    for codes in map(np.array, itertools.product(range(len(tagset)), repeat=3)):
        legal = tagset.may_start[codes[0]] and tagset.may_end[codes[-1]]
        legal = legal and tagset.may_follow[codes[:-1], codes[1:]].all()
        rewritten = Annotation.from_codes(corpus, codes, tagset).codes(scheme)
        assert legal == np.array_equal(rewritten, codes), [tagset.tags[c] for c in codes]


def test_an_unknown_scheme_gets_a_suggestion():
    assert scheme_named("iob2").name == "BIO"
    with pytest.raises(EnsembleError, match="Did you mean 'BIOES'"):
        scheme_named("BIOSE")


@pytest.mark.parametrize(
    "spans",
    [[(5, 7, "X")], [(2, 2, "X")], [(7, 8, "X")], [(-1, 1, "X")]],
)
def test_impossible_spans_are_refused(spans):
    with pytest.raises(EnsembleError, match="is empty, or leaves its sentence"):
        Annotation.from_spans(NEIGHBOURS.corpus, spans)
