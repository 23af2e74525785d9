from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotated, annotations

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.alignment import align
from ensemble.core.corpus import Corpus, Document
from ensemble.core.tags import decode_tags

GOLD = annotated("Vila/B-LOC Real/I-LOC won't", "##go Leça/B-LOC")


def in_file(annotation, name):
    lines = np.arange(len(annotation.corpus)) + 1
    corpus = replace(annotation.corpus, documents=(Document(name, 0, name),), lines=lines)
    return replace(annotation, corpus=corpus)


def test_equal_lengths_align_by_position_with_one_warning():
    rewritten = annotated("vila/B-LOC real/I-LOC won't", "##go Leça/B-LOC")
    with pytest.warns(EnsembleWarning, match="differs in 2 tokens") as warned:
        aligned = align(GOLD.corpus, [GOLD, rewritten, rewritten])
    assert len(warned) == 1
    assert all(a.corpus is GOLD.corpus and a.spans() == GOLD.spans() for a in aligned)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Vila/B-LOC Real/I-LOC wo n't", "# # go Leça/B-LOC"],
        ["Vila/B-LOC Real/I-LOC won't ##go Lec\u0327a/B-LOC"],
        ["VilaReal/B-LOC wo n't", "##go Leça/B-LOC"],
        ["[CLS] Vi/B-LOC ##la/I-LOC Real/I-LOC won ' t [SEP]", "# # go Le/B-LOC ##ça/I-LOC"],
        ["▁Vila/B-LOC ▁Re/I-LOC al/I-LOC ▁won't ▁# #go ▁Leça/B-LOC"],
    ],
)
def test_other_tokens_and_sentences_align_by_characters(sentences):
    gold, other = align(GOLD.corpus, [GOLD, annotated(*sentences)])
    assert other.corpus.sentences() == GOLD.corpus.sentences()
    assert other.spans() == gold.spans() == GOLD.spans()


def test_the_reference_may_be_the_one_in_subwords():
    pieces = annotated("Vi ##la Real won't # # go Leça")
    assert align(pieces.corpus, [GOLD])[0].spans() == [(0, 3, "LOC"), (7, 8, "LOC")]


def test_no_span_is_bent():
    gold = annotated("ex-Faro/B-X won", "again")
    first, second = align(gold.corpus, [gold, annotated("ex- Faro/B-X won/B-Y again/I-Y")])
    assert second.corpus.sentences() == [["ex-", "Faro", "won", "again"]]
    assert (first.spans(), second.spans()) == ([(0, 2, "X")], [(1, 2, "X"), (2, 4, "Y")])


def test_probabilities_are_carried_over():
    rows = np.array([[0.1, 0.7, 0.2], [0.6, 0.3, 0.1], [1, 0, 0]])
    tagger = replace(annotated("VilaReal/B-LOC wo n't"), probabilities=rows)
    [moved] = align(annotated("Vila Real won't").corpus, [tagger])
    np.testing.assert_allclose(moved.probabilities, [rows[0], [0.1, 0, 0.9], rows[1]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a c d", "gold:2 has 'b c d', but mine:2 has 'c d'"),
        ("a ##b x", "gold:3 has 'c d', but mine:3 has 'x'"),
        ("a b c", "gold:4 has 'd', but mine:3 ends with 'c'"),
    ],
)
def test_different_text_is_refused_with_both_lines(words, message):
    gold = in_file(annotated("a b c d"), "gold")
    with pytest.raises(EnsembleError, match=message):
        align(gold.corpus, [gold, in_file(annotated(words), "mine")])


def test_tags_with_no_tokens_must_match_in_length():
    tags = decode_tags(Corpus.from_sentences([[""] * 3, [""]]), "OOOO").annotation
    with pytest.raises(EnsembleError, match=r"sentence of 2 tokens, but .* sentence of 1 token"):
        align(GOLD.corpus, [tags])


@st.composite
def cuttings(draw):
    gaps = draw(st.lists(st.sampled_from(["", " ", " ", "\n"]), min_size=10, max_size=10))
    text = "".join(map(str.__add__, "abcdefghij", gaps))
    return draw(annotations(Corpus.from_sentences(map(str.split, text.splitlines()))))


@given(st.lists(cuttings(), min_size=2, max_size=3))
def test_every_span_keeps_its_characters(members):
    def texts(a):
        return [("".join(a.corpus.tokens[start:end]), name) for start, end, name in a.spans()]

    aligned = align(members[0].corpus, members)
    assert list(map(texts, aligned)) == list(map(texts, members))
    assert not any(
        a.corpus.opens_sentence[s + 1 : e].any() for a in aligned for s, e, _ in a.spans()
    )
