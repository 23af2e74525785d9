"""Other systems' scores and probabilities: read, written and stored."""

import doctest
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core import annotation
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO
from ensemble.formats import read, write
from ensemble.formats.base import ReadOptions
from ensemble.formats.probabilities import write_probabilities

TEXT, WORDS, NAMES = "Vila Real won", ["Vila", "Real", "won"], ["O", "B-LOC", "I-LOC"]
CORPUS = Corpus.from_sentences([WORDS])
ROWS = [[0.1, 0.9, 0.0], [0.25, 0.0, 0.75], [1.0, 0.0, 0.0]]
EDGES = {"start": 0, "end": 9}
SYSTEMS = {
    "pipeline": [EDGES | {"entity_group": "LOC", "word": "vila real", "score": "0.75"}],
    "pipeline, subwords": [
        {"entity": "B-LOC", "index": 1, "start": 0, "end": 4, "score": 0.75},
        {"entity": "I-LOC", "index": 2, "start": 5, "end": 9, "score": 0.9},
    ],
    "gliner": [EDGES | {"text": "Vila Real", "label": "LOC", "score": 0.75}],
    "spanmarker": [
        {
            "span": "Vila Real",
            "label": "LOC",
            "score": 0.75,
            "char_start_index": 0,
            "char_end_index": 9,
        }
    ],
    "flair": [{"start_pos": 0, "end_pos": 9, "labels": [{"value": "LOC", "confidence": 0.75}]}],
    "presidio": [EDGES | {"entity_type": "LOC", "score": 0.75, "analysis_explanation": None}],
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_span_s_score(load, system):
    labels = load(json.dumps({"text": TEXT, "entities": SYSTEMS[system]})).tagged()
    assert (labels.spans(), labels.scores.tolist()) == ([(0, 2, "LOC")], [0.75])
    assert labels.span_probabilities is None


def test_overlapping_spans_keep_their_scores_and_a_repeat_its_highest(load):
    spans = [[5, 9, "ORG", 0.6], [0, 9, "LOC", 0.4], [5, 9, "ORG", 0.7]]
    labels = load(json.dumps({"text": TEXT, "spans": spans})).tagged()
    assert (labels.spans(), labels.scores.tolist()) == ([(0, 2, "LOC"), (1, 2, "ORG")], [0.4, 0.7])


def test_scores_on_another_scale_are_left_unread(load):
    with pytest.warns(EnsembleWarning, match="left the scores unread, since 7.5 is not"):
        assert load(json.dumps({"text": TEXT, "spans": [[0, 9, "X", 7.5]]})).tagged().scores is None


def test_a_file_with_no_spans_does_not_cost_a_folder_its_scores(load):
    load(json.dumps({"text": TEXT, "spans": []}), "a.json")
    load(json.dumps({"text": TEXT, "spans": SYSTEMS["gliner"]}), "b.json")
    assert read(".", ReadOptions()).tagged().scores.tolist() == [0.75]


@pytest.mark.parametrize("format", ["jsonl", "spans", "columns"])
@pytest.mark.parametrize("calibrated", [None, [0.25, 0.5]])
def test_scores_survive_storage(here, format, calibrated):
    corpus = Corpus.from_sentences([WORDS, ["No"], WORDS])
    given = Annotation.from_spans(corpus, [(0, 2, "LOC"), (5, 6, "ORG")], scores=[0.9, 0.4])
    given = replace(given, span_probabilities=calibrated and np.array(calibrated))
    write(given, path := Path("out"), BIO, format)
    if format == "columns":
        write_probabilities(given, path)
    else:
        span = json.loads(path.read_text().splitlines()[0])["spans"][0]
        assert (span["score"], span["probability"]) == (0.9, calibrated and 0.25)
    back = read(path, ReadOptions()).tagged()
    assert (back.spans(), back.scores.tolist()) == (given.spans(), [0.9, 0.4])
    assert np.array_equal(back.span_probabilities, calibrated)


@pytest.mark.parametrize(
    "fields",
    [
        {"probabilities": ROWS, "label_names": NAMES},
        {"probabilities": ROWS, "labels": NAMES},
        {"probabilities": [dict(zip(NAMES, row, strict=True)) for row in ROWS]},
        {"logits": (np.log(np.add(ROWS, 1e-9)) + 3).tolist(), "label_names": NAMES},
    ],
)
def test_probabilities_in_a_file(load, fields):
    labels = load(json.dumps({"tokens": WORDS} | fields)).tagged()
    assert (labels.spans(), labels.scores) == ([(0, 2, "LOC")], pytest.approx([0.75]))
    np.testing.assert_allclose(labels.probabilities, ROWS, atol=1e-6)


def test_tags_beside_probabilities(load):
    record = {"tokens": WORDS, "probabilities": ROWS, "label_names": NAMES}
    predicted = load(json.dumps(record | {"predictions": [1, 0, 0]})).tagged()
    assert (predicted.spans(), predicted.probabilities[1, 2]) == ([(0, 1, "LOC")], 0.75)
    content = json.dumps(record | {"ner_tags": [0, 0, 1]})
    assert load(content, as_gold=True).tagged().spans() == [(2, 3, "LOC")]
    with pytest.warns(EnsembleWarning, match="in 'probabilities', and left 'ner_tags' unread"):
        assert load(content).tagged().spans() == [(0, 2, "LOC")]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([np.log(np.add(ROWS, 0.01))], NAMES, "not probabilities.*\n.*`logits`"),
        ([np.multiply(ROWS, 0.5)], NAMES, "the sum 0.5"),
        ([[*ROWS[:2], [np.nan] * 3]], NAMES, r"token 3\): a score here is not a finite number"),
        ([ROWS * 2], NAMES, r"expected 3 tokens by 3 labels, .* \(6, 3\)"),
        (ROWS, NAMES, "`corpus` has 1 sentence, but `rows` has 3"),
        ([[["a"]]], NAMES, "`rows` must hold"),
        ([ROWS], "O,B,I", "`labels` must list"),
        ([ROWS], ["LABEL_0", "LABEL_1", "LABEL_2"], "no O among the `labels`"),
    ],
)
def test_what_are_not_probabilities_is_refused(rows, labels, message):
    with pytest.raises(EnsembleError, match=message):
        Annotation.from_probabilities(CORPUS, rows, labels)


@pytest.mark.parametrize(
    "labels", [{2: "E-LOC", 0: "O", 1: "B-LOC"}, ["O", "I-LOC", "I-LOC"], ["O", "LOC", "LOC"]]
)
def test_probabilities_in_any_scheme_become_bio_s(labels):
    made = Annotation.from_probabilities(CORPUS, np.array([ROWS]), labels)
    assert made.spans() == [(0, 2, "LOC")]
    np.testing.assert_allclose(made.probabilities, ROWS, atol=1e-6)


def test_probabilities_of_parts_of_speech():
    made = Annotation.from_probabilities(CORPUS, [ROWS], ["VERB", "X", "NOUN"], task="tokens")
    assert (made.tags(), made.scores) == ([["X", "NOUN", "VERB"]], pytest.approx([0.9, 0.75, 1]))


def test_the_examples_hold():
    failed, tried = doctest.testmod(annotation)
    assert tried > failed == 0


def test_labels_typed_with_spaces(load, shown):
    record = {"tokens": ["Faro"], "label_names": ["O", " B-LOC"], "probs": [[0.1, 0.9]]}
    assert shown(load(json.dumps(record))) == "Faro/B-LOC"
