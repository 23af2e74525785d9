import numpy as np
import pytest
from sklearn_crfsuite import CRF
from support import SAMPLE

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import IO
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from taggers.crf import CrfTagger
from taggers.crf.features import DEFAULT_FEATURES, Features
from taggers.crf.training import numbered_features


def test_our_decoder_gives_crfsuites_tags_and_marginals(tmp_path):
    train, dev = (read(SAMPLE / f"{s}.conll", ReadOptions()).tagged() for s in ("train", "dev"))
    # Every transition is legal in IO, so the two decode the same lattice.
    tagger = CrfTagger(CrfTagger.Settings(scheme="IO", iterations=30))
    tagger.fit(train, None, tmp_path)
    ours = tagger.predict(dev.corpus)

    both = Corpus.concatenate([train.corpus, dev.corpus])
    sentences = list(numbered_features(both, Features(DEFAULT_FEATURES, 4))[1])[
        train.corpus.sentence_count :
    ]
    theirs = CRF(model_filename=str(tmp_path / "model.crfsuite"))
    assert ours.codes(IO).tolist() == [int(t) for s in sentences for t in theirs.predict_single(s)]
    outside = [p["0"] for s in sentences for p in theirs.predict_marginals_single(s)]
    assert np.allclose(ours.probabilities[:, 0], outside, atol=1e-4)


def test_nothing_to_train_on_is_an_error_and_no_segfault(tmp_path):
    nothing = Annotation.from_spans(Corpus.from_sentences([]), [])
    with pytest.raises(EnsembleError, match="no tokens"):
        CrfTagger(CrfTagger.Settings()).fit(nothing, None, tmp_path)


def test_a_model_that_was_not_written_is_an_error_and_no_segfault(tmp_path):
    train = read(SAMPLE / "dev.conll", ReadOptions()).tagged()
    with pytest.raises(EnsembleError, match="could not be written"):
        CrfTagger(CrfTagger.Settings(iterations=1)).fit(train, None, tmp_path / "missing")


def test_the_2019_features():
    described, _ = Features(("2019",), 4).describe(Corpus.from_sentences([["Res.", "1999"]]))
    edge, name, year = (
        {attribute.name: attribute.reach for attribute in word} for word in described
    )
    assert edge == {"edge": 1}
    assert name == {
        "bias": 0, "lower=res.": 2, "last two=s.": 0, "last three=es.": 0,
        "title case": 2, "name-like": 0,
    }  # fmt: skip
    assert year.keys() >= {"digits", "number-like", "year-like"}
