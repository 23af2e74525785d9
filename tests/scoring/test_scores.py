import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics
from sklearn.metrics import precision_recall_fscore_support
from support import annotated, annotations, corpora, from_tags

import ensemble
from ensemble.core.annotation import Annotation
from ensemble.scoring.bootstrap import Bootstrap
from ensemble.scoring.folds import folds
from ensemble.scoring.scores import score


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
@given(st.data())
def test_scores_equal_seqevals_even_on_ill_formed_tags(prefixes, data):
    tag = st.sampled_from(["O", "O", *(f"{p}-{kind}" for p in prefixes for kind in ("X", "Y"))])
    lengths = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4))
    gold, predicted = (
        [data.draw(st.lists(tag, min_size=n, max_size=n)) for n in lengths] for _ in "gp"
    )
    scores = ensemble.evaluate(predicted, gold)
    theirs = (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    expected = [measure(gold, predicted, zero_division=0) for measure in theirs]
    assert [scores.precision, scores.recall, scores.f1] == pytest.approx(expected)
    by_type = metrics.f1_score(gold, predicted, average=None, zero_division=0)
    assert [counts.f1 for counts in scores.by_type.values()] == pytest.approx(list(by_type))


@given(st.data())
def test_tag_scores_equal_scikit_learns(data):
    corpus = data.draw(corpora())
    gold, predicted = data.draw(annotations(corpus)), data.draw(annotations(corpus))
    for tag, counts in score(predicted, gold).by_tag.items():
        precision, recall, *_ = precision_recall_fscore_support(
            gold.token_tags(), predicted.token_tags(), labels=[tag], zero_division=0
        )
        assert (counts.precision, counts.recall) == pytest.approx((precision[0], recall[0]))


def finding(hits):
    return from_tags(*("B-X" if hit else "B-Y" for hit in hits))


def test_the_interval_is_the_binomial_one_where_f1_is_an_accuracy():
    bootstrap = Bootstrap([finding(np.arange(400) < 200)], finding([True] * 400))
    assert bootstrap.interval(0) == pytest.approx((0.5 - 0.049, 0.5 + 0.049), abs=0.006)


def test_pairing_finds_a_small_but_steady_lead():
    position = np.arange(400)
    systems = [finding(position < 212), finding(position < 200), finding(position >= 200)]
    bootstrap = Bootstrap(systems, finding([True] * 400))
    steady, noisy = bootstrap.compare(0, 1), bootstrap.compare(0, 2)
    assert steady.difference == noisy.difference == pytest.approx(0.03)
    assert steady.p_value < 0.01 < 0.4 < noisy.p_value
    assert noisy.interval[0] < 0 < steady.interval[0]
    assert bootstrap.compare(0, 0).p_value == 1


def test_folds_keep_documents_whole():
    gold = Annotation.concatenate([annotated(*["a/B-X b"] * n) for n in (3, 1, 6)])
    bounds, unit = folds(gold)
    assert (bounds.tolist(), unit) == ([0, 6, 8, 20], "document")


def test_folds_of_one_long_sentence_cut_no_entity():
    bounds, unit = folds(from_tags("B-X I-X I-X " * 20))
    assert (bounds.tolist(), unit) == ([0, 12, 24, 36, 48, 60], "block")


def test_overlap_forgives_edges_but_not_types():
    gold = from_tags("B-X I-X I-X O B-X O B-X")
    overlap = score(from_tags("B-X O B-X I-X B-Y B-X O"), gold).overlap
    assert (overlap.precision, overlap.recall, overlap.f1) == pytest.approx((2 / 4, 1 / 3, 0.4))
