import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn_crfsuite import CRF
from support import SAMPLE, corpora

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import IO
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats import read
from ensemble.formats.base import ReadOptions
from taggers.crf import CrfTagger
from taggers.crf.cues import MAX_CUE_VALUES
from taggers.crf.examples import Examples, sample_tokens
from taggers.crf.features import DEFAULT_FEATURES, Features
from taggers.crf.lbfgs import sequences
from taggers.crf.weights import Weights
from taggers.crf.word_table import WordTable

TRAIN, DEV = (read(SAMPLE / f"{s}.conll", ReadOptions()).tagged() for s in ("train", "dev"))
FEATURES = Features(DEFAULT_FEATURES, 4)
EITHER_TRAINER = pytest.mark.parametrize("trainer", [{}, {"iterations": 30}], ids=["ours", "lbfgs"])
WORDS = st.sampled_from(DEV.corpus.tokens) | st.text("aaaaaZ19.-:é東\n", min_size=1, max_size=12)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Our tagger, and the folder in which both it and CRFsuite saved their models."""
    folder = tmp_path_factory.mktemp("crf")
    # Every transition is legal in IO, so the two decode the same lattice.
    tagger = CrfTagger(CrfTagger.Settings(scheme="IO", iterations=30))
    tagger.fit(TRAIN, None, folder)
    tagger.save(folder)
    return tagger, folder


@pytest.fixture(scope="module")
def check_against_crfsuite(trained):
    tagger, folder = trained
    theirs = CRF(model_filename=str(folder / "model.crfsuite"))
    matrix = Examples.of(TRAIN, TRAIN.codes() >= 0, IO, FEATURES).matrix
    numbers = {(matrix.attributes[p // 9], p % 9): n for n, p in enumerate(matrix.places.tolist())}

    def features_of(sentence):
        padding = [FEATURES.beyond_sentence] * 4
        padded = [*padding, *(list(FEATURES.attributes(word)) for word in sentence), *padding]
        return [
            [
                str(numbers[name, place])
                for place, attributes in enumerate(padded[token : token + 9])
                for name, reach in attributes
                if (name, place) in numbers and reach >= abs(place - 4)
            ]
            for token in range(len(sentence))
        ]

    def check(corpus):
        ours, sentences = tagger.predict(corpus), list(map(features_of, corpus.sentences()))
        tags = [int(tag) for s in sentences for tag in theirs.predict_single(s)]
        assert ours.codes(IO).tolist() == tags
        outside = [p["0"] for s in sentences for p in theirs.predict_marginals_single(s)]
        assert np.allclose(ours.probabilities[:, 0], outside, atol=1e-4)

    return check


def test_our_decoder_gives_crfsuites_tags_and_marginals(check_against_crfsuite):
    check_against_crfsuite(DEV.corpus)
    check_against_crfsuite(Corpus.from_sentences([DEV.corpus.tokens]))


@given(corpus=corpora(WORDS))
def test_it_does_so_on_any_words(check_against_crfsuite, corpus):
    check_against_crfsuite(corpus)


def test_the_word_table_stays_small_and_its_history_changes_no_score(trained):
    weights = Weights.load(trained[1], IO)
    roomy, cramped = (
        WordTable(FEATURES, weights.attributes, weights.states, size) for size in (10**9, 10**4)
    )
    for sentence in DEV.corpus.sentences():
        corpus = Corpus.from_sentences([sentence])
        assert np.array_equal(cramped.scores(corpus), roomy.scores(corpus))
        assert len(cramped) < 40
    assert len(roomy) == len(set(DEV.corpus.tokens))


@given(st.text("aaaaaZ19.-:é東\n", max_size=20))
def test_shapes_are_spelt_as_saved_models_have_them(word):
    shape = word.translate(str.maketrans("aé東Z19", "xxxX00"))
    names = dict(FEATURES.attributes(word))
    assert "outline=" + re.sub(r"(.)\1+", r"\1", shape) in names
    assert "shape=" + re.sub(r"(.)\1{4,}", r"\1\1\1\1", shape) in names


def test_nothing_to_train_on_is_an_error_and_no_segfault(tmp_path):
    nothing = Annotation.from_spans(Corpus.from_sentences([]), [])
    with pytest.raises(EnsembleError, match="no tokens"):
        CrfTagger(CrfTagger.Settings()).fit(nothing, None, tmp_path)


def test_a_model_that_was_not_written_is_an_error_and_no_segfault(tmp_path):
    with pytest.raises(EnsembleError, match="could not be written"):
        CrfTagger(CrfTagger.Settings(iterations=1)).fit(DEV, None, tmp_path / "missing")


def test_the_2019_features():
    features = Features(("2019",), 4)
    name, year = (dict(features.attributes(word)) for word in ("Res.", "1999"))
    assert dict(features.beyond_sentence) == {"edge": 1}
    assert name == {
        "bias": 0, "lower=res.": 2, "last two=s.": 0, "last three=es.": 0,
        "title case": 2, "name-like": 0,
    }  # fmt: skip
    assert year.keys() >= {"digits", "number-like", "year-like"}


WITH_CUES = (*DEFAULT_FEATURES, "breaks", "citations")
CITING = ["Ito", "J.", "et", "al.", ",", "(", "1999", ")", "1:2-3", "the", "\n", "\n\n", ";"]


def lines_labelled(lines):
    """Each line of the text is one span."""
    corpus = Tokeniser(splitting="documents")("\n".join(lines)).corpus
    edges = [0, *np.flatnonzero(corpus.breaks).tolist(), len(corpus)]
    return Annotation.from_spans(corpus, ((*pair, "") for pair in itertools.pairwise(edges)))


@EITHER_TRAINER
def test_spans_that_only_a_line_break_parts_stay_apart(tmp_path, trainer):
    train, new = (lines_labelled("a " * n for n in ns) for ns in ([3, 5, 4, 7] * 5, [11, 2, 12]))
    for features in (WITH_CUES, DEFAULT_FEATURES):
        tagger = CrfTagger(CrfTagger.Settings(features=features, **trainer))
        tagger.fit(train, None, tmp_path)
        assert (tagger.predict(new.corpus).spans() == new.spans()) == ("breaks" in features)


def test_cues_are_scored_as_crfsuite_learned_them(tmp_path):
    tagger = CrfTagger(CrfTagger.Settings(features=WITH_CUES, scheme="IO", iterations=10))
    tagger.fit(DEV, None, tmp_path)
    theirs, everything = CRF(model_filename=str(tmp_path / "model.crfsuite")), DEV.codes() >= 0
    learned = sequences(Examples.of(DEV, everything, IO, Features(WITH_CUES, 4)))
    outside = [p["0"] for s, _ in learned for p in theirs.predict_marginals_single(s)]
    assert np.allclose(tagger.predict(DEV.corpus).probabilities[:, 0], outside, atol=1e-4)


@given(st.lists(st.lists(st.sampled_from(CITING), max_size=70), min_size=1, max_size=3))
def test_no_cue_depends_on_the_other_texts_of_a_batch(texts):
    parts = [Tokeniser(splitting="documents")(" ".join(words)).corpus for words in texts]
    together, *alone = (
        dict(Features(WITH_CUES, 4).describe(corpus)[2])
        for corpus in (Corpus.concatenate(parts), *parts)
    )
    for cue, values in together.items():
        assert values.tolist() == [value for cues in alone for value in cues[cue].tolist()]
        assert ((values >= 0) & (values < MAX_CUE_VALUES)).all()


@EITHER_TRAINER
def test_sampling_keeps_the_entities_and_the_text_that_looks_like_them(tmp_path, trainer):
    filler = ["so", "it", "goes"] * 40
    tokens = [*filler, "to", "Paris"] * 12 + [*filler, "plaster", "of", "Paris", *filler]
    spans = [(n + 1, n + 2, "LOC") for n, token in enumerate(tokens) if token == "to"]
    train = Annotation.from_spans(Corpus.from_sentences([tokens]), spans)
    assert sample_tokens(train.codes() > 0, 0, seed=0).sum() == 12 * 13
    tagger = CrfTagger(CrfTagger.Settings(empty_window_ratio=0, window=1, **trainer))
    tagger.fit(train, None, tmp_path)
    assert tagger.predict(train.corpus).spans() == train.spans()
