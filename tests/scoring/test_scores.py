from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import metrics
from seqeval.scheme import BILOU, IOB2, IOBES, Entities
from sklearn.metrics import f1_score, precision_recall_fscore_support
from support import annotated, annotations, corpora, from_tags, quietly

import ensemble
from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.schemes import scheme_named
from ensemble.core.tags import decode_tags
from ensemble.formats.base import Reading
from ensemble.scoring.calibration import counts_above, reliability
from ensemble.scoring.comparison import compare_systems
from ensemble.scoring.errors import mistakes
from ensemble.scoring.folds import folds
from ensemble.scoring.scores import Counts, score
from ensemble.scoring.strict import well_formed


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
    assert scores.macro_f1 == pytest.approx(by_type.mean() if len(by_type) else 0)


@given(st.data())
def test_tag_scores_equal_scikit_learns(data):
    corpus = data.draw(corpora())
    gold, predicted = data.draw(annotations(corpus)), data.draw(annotations(corpus))
    for tag, counts in score(predicted, gold).by_tag.items():
        precision, recall, *_ = precision_recall_fscore_support(
            gold.token_tags(), predicted.token_tags(), labels=[tag], zero_division=0
        )
        assert (counts.precision, counts.recall) == pytest.approx((precision[0], recall[0]))


@pytest.mark.parametrize(("prefixes", "scheme"), [("BI", IOB2), ("BIES", IOBES), ("BILU", BILOU)])
@settings(max_examples=60)
@given(st.data())
def test_strict_keeps_the_entities_that_seqevals_strict_mode_does(prefixes, scheme, data):
    tag = st.sampled_from(["O", *(f"{p}-{kind}" for p in prefixes for kind in ("X", "Y"))])
    # One legal sentence shows the scheme, as a real file's others would.
    legal = ["B-X", "I-X"] if scheme is IOB2 else ["B-X", f"{prefixes[2]}-X"] * 9
    sentences = [*data.draw(st.lists(st.lists(tag, min_size=1, max_size=6), max_size=3)), legal]
    corpus = Corpus.from_sentences(sentences)
    reading = Reading.of_tags("tags", "", decode_tags(corpus, corpus.tokens))
    with quietly():
        kept = well_formed(reading, scheme_named(scheme.__name__))
    theirs = zip(corpus.sentence_bounds, Entities(sentences, scheme).entities, strict=False)
    assert kept.spans() == [(at + e.start, at + e.end, e.tag) for at, own in theirs for e in own]


def test_strict_takes_stray_i_tags_for_faults_only_beside_a_gold_in_bio():
    corpus = Corpus.from_sentences([["I-X", "I-X", "O", "I-Y"]])
    reading = Reading.of_tags("system.conll", "", decode_tags(corpus, corpus.tokens))
    assert len(well_formed(reading, scheme_named("IOB1"))) == 2
    with pytest.warns(EnsembleWarning, match="system.conll: .* 2 entities with ill-formed BIO"):
        assert not well_formed(reading, scheme_named("BIO"))


def test_token_labels_are_scored_by_accuracy():
    corpus = Corpus.from_sentences([["a", "b", "c", "d"]])
    tags = ["NOUN", "NOUN", "O", "#"], ["NOUN", "NOUN", "#", "#"]
    predicted, gold = (decode_tags(corpus, own, "tokens").annotation for own in tags)
    scores = score(predicted, gold)
    assert scores.to_json()["accuracy"] == 0.75
    assert scores.macro_f1 == pytest.approx(f1_score(*tags, average="macro"))
    printed = compare_systems([("mine", predicted)], gold).export("csv").splitlines()
    assert printed[0] == ",accuracy,tokens,95% interval,macro F1"
    assert printed[1].startswith("mine,75.00,4,")
    assert score(from_tags("B-X"), from_tags("B-X")).accuracy is None


def test_calibration_error_weighs_each_bin_by_its_spans():
    chances = np.array([1, 0.9, 0.95, 0.25, 0.25])
    predicted = replace(from_tags("B-X B-X B-Y B-X B-Y O"), span_probabilities=chances)
    gold = from_tags("B-X B-X B-X B-X O B-X")
    assert reliability(predicted, gold).error == pytest.approx((3 * (0.95 - 2 / 3) + 2 * 0.25) / 5)
    assert counts_above(predicted, gold, np.array([0.25, 0.95])) == [
        Counts(3, 5, 5),
        Counts(1, 2, 5),
    ]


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


@given(st.data())
def test_overlapping_spans_score_as_sets_do(data):
    corpus = Corpus.from_sentences([["word"] * 8])
    edges = st.lists(st.integers(0, 8), min_size=2, max_size=2, unique=True).map(sorted)
    spans = st.sets(st.builds(lambda at, kind: (*at, kind), edges, st.sampled_from("XY")))
    given_spans, wanted = data.draw(spans), data.draw(spans)
    predicted, gold = (Annotation.from_spans(corpus, own) for own in (given_spans, wanted))
    scores = score(predicted, gold)
    assert scores.correct == len(given_spans & wanted)

    def tags(own):
        return Counter((n, f"{'BI'[n > a]}-{kind}") for a, z, kind in own for n in range(a, z))

    correct = Counter(tag for _, tag in (tags(given_spans) & tags(wanted)).elements())
    assert {tag: c.correct for tag, c in scores.by_tag.items() if c.correct} == correct
    touched = [
        any(kind == other and a < end and start < z for start, end, other in given_spans)
        for a, z, kind in wanted
    ]
    assert scores.overlap.recall == pytest.approx(sum(touched) / max(len(wanted), 1))
    wrong = [span for m in mistakes(predicted, gold) for span in m.gold + m.predicted]
    assert sorted(wrong) == sorted(given_spans ^ wanted)


def test_a_missed_inner_entity_is_a_mistake_of_its_own():
    corpus = Corpus.from_sentences([["University", "of", "Soria", "Press"]])
    gold = Annotation.from_spans(corpus, [(0, 3, "ORG"), (2, 3, "LOC")])
    predicted = Annotation.from_spans(corpus, [(0, 4, "ORG")])
    assert [m.kind for m in mistakes(predicted, gold)] == ["wrong boundary", "missed"]


def test_text_without_gold_labels_is_not_scored_resampled_or_folded():
    predicted = Annotation.concatenate([annotated("a/B-X b")] * 12)
    predicted = replace(predicted, span_probabilities=np.ones(12))
    gold = predicted.covering(Coverage.of(np.array([4, 14]), np.array([8, 22])))
    scores = score(predicted, gold)
    assert (scores.f1, scores.overlap.f1, scores.by_tag["B-X"].f1) == (1, 1, 1)
    assert reliability(predicted, gold).error == 0
    assert not list(mistakes(predicted, gold))
    assert compare_systems([("mine", predicted)], gold).uncertainty.units == 6
    assert set(folds(gold).of(gold.starts)) == set(range(5))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    ("outer", "inner", "recalls"),
    [
        ("I-ORG I-ORG I-ORG", "B-LOC O O", {"LOC": 1, "ORG": 0}),
        ("B-ORG I-ORG I-ORG", "I-LOC O O", {"LOC": 0, "ORG": 1}),
        ("I-ORG I-ORG I-ORG", "I-LOC O O", {"LOC": 0, "ORG": 0}),
    ],
)
def test_strict_blames_an_ill_formed_tag_on_its_own_column(tmp_path, copies, outer, inner, recalls):
    files = {"gold": ("B-ORG I-ORG I-ORG", "B-LOC O O"), "system": (outer, inner)}
    for name, levels in files.items():
        rows = zip(["Ayr", "Town", "Hall"], *map(str.split, levels), strict=True)
        text = "".join("\t".join(row) + "\n" for row in rows) + "\nx\tB-X\tB-Y\n" * 3
        (tmp_path / name).mkdir()
        for number in range(copies):
            (tmp_path / name / f"{number}.conll").write_text(text)
    with pytest.warns(EnsembleWarning, match="ill-formed BIO"):
        scores = ensemble.evaluate(
            tmp_path / "system", tmp_path / "gold", tag_column=[2, 3], strict=True
        )
    assert {kind: scores.by_type[kind].recall for kind in recalls} == recalls
