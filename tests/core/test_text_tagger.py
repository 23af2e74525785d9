"""Taggers of raw text: their windows, and how their spans come to lie on tokens."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble import Corpus, EnsembleError, Extractor, TextTagger
from ensemble.core.tokenisers import Tokeniser


class Patterns(TextTagger):
    """Like most models, it reads no further than its window."""

    def __init__(self, patterns, window=TextTagger.window):
        super().__init__()
        self.patterns, self.window, self.read = patterns, window, []

    def find(self, texts):
        self.read += texts
        return [matches(self.patterns, text[: self.window + 8]) for text in texts]


def matches(patterns, text):
    found = [(*m.span(), name) for name, p in patterns.items() for m in re.finditer(p, text)]
    return sorted(found, key=lambda span: (span[0], -span[1]))


def extracted(tagger, text):
    entities = Extractor.from_taggers({"it": tagger}, method="span").extract(text)
    return [(entity.start, entity.end, entity.type) for entity in entities]


PIECES = [
    "of",
    "the",
    "Ada",
    "Ada King",
    "Ada B. King",
    "Stop. Go",
    "x7y",
    "\n\n",
    " " * 90,
    "東京",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES), max_size=150), st.integers(100, 200))
def test_windows_give_what_reading_the_whole_text_would(pieces, window):
    patterns = {"PER": r"Ada( B\.)?( King)?", "IN": "King", "X": r"7|Stop\. Go"}
    text = " ".join(pieces)
    assert extracted(Patterns(patterns, window), text) == matches(patterns, text)


def test_a_short_document_is_read_whole_and_as_given():
    tagger, texts = Patterns({}), [" One. Two\r\n\nthree.\n", "Four"]
    list(Extractor.from_taggers({"it": tagger}).extract_all(texts))
    assert tagger.read == texts


def test_only_the_windows_with_wanted_tokens_are_read():
    corpus, tagger = Tokeniser()("Ada left. " * 100).corpus, Patterns({"PER": "Ada"}, 100)
    wanted = np.arange(len(corpus)) // 3 == 50
    assert tagger.tag(corpus, wanted).spans() == [(150, 151, "PER")]
    (only,) = tagger.read
    tagger.predict(corpus)
    assert only in tagger.read[1:] and len(tagger.read) > 10


def test_given_tokens_are_never_cut():
    corpus = Corpus.from_sentences([["pro-Lima", "x7y7"], ["Lima"]])
    predicted = Patterns({"LOC": "Lima", "N": "7"}).predict(corpus)
    assert predicted.corpus is corpus
    assert predicted.tags() == [["B-LOC", "B-N"], ["B-LOC"]]


def test_a_word_longer_than_a_window_hides_nothing_after_it():
    text = f"Ada {'ACGT' * 100} Ada"
    tagger = Patterns({"PER": "Ada"}, 100)
    assert extracted(tagger, text) == matches(tagger.patterns, text)
    assert tagger.read == text.split()
    tagger.read, tagger.reads_long_words = [], False
    assert tagger.predict(Tokeniser()(text).corpus).coverage.mask(3).tolist() == [True, False, True]
    assert tagger.read == ["Ada", "Ada"]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ([(0, 99, "X")], "the span 0-99 for a text of 3 characters"),
        ([(2, 1, "X")], "the span 2-1"),
        ([(0, 3, "X", 7.0)], "the score '7.0'"),
        ([(0, 3, "X", float("nan"))], "the score 'nan'"),
        ([("Ada", "PER")], r"\(str, str\) for a span"),
        ((0, 3, "X"), r"\(int\) for a span"),
        ([(0, 3, "A\nB")], "the type"),
        ("PER", "a str for a text"),
    ],
)
def test_what_is_no_span_is_refused_by_the_members_name(found, message):
    with pytest.raises(EnsembleError, match=f"mine: it gave {message}"):
        Extractor.from_taggers({"mine": lambda text: found}).extract("Ada")
