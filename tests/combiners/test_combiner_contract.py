"""What holds for every method."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotations, corpora, predictions_of

from ensemble.combiners.registry import learner, make_combiner, methods
from ensemble.combiners.storage import SavedCombiner, combiner_for, load_combiner, save_combiner
from ensemble.core.annotation import Annotation
from ensemble.core.errors import EnsembleError


@pytest.fixture(scope="module", params=methods())
def combiner(request, simulated):
    predictions, gold = simulated([(0.9, 0.9), (0.7, 0.6), (0.5, 0.6)])
    method = request.param
    return (
        learner(method).fit(predictions, gold)
        if learner(method)
        else make_combiner(method, predictions.names)
    )


@given(st.data())
def test_output_is_legal(combiner, data):
    corpus = data.draw(corpora())
    predictions, _ = predictions_of(*(data.draw(annotations(corpus, "XYZ")) for _ in range(3)))
    combined = combiner.combine(predictions)
    assert Annotation.from_spans(corpus, combined.spans()).spans() == combined.spans()
    if combined.scores is not None:
        assert len(combined.scores) == len(combined)
        assert ((combined.scores >= 0) & (combined.scores <= 1)).all()


@given(annotations(types="XYZ"))
def test_unanimous_input_comes_back(combiner, annotation):
    assert combiner.combine(predictions_of(*[annotation] * 3)[0]).spans() == annotation.spans()


def test_all_outside_stays_so(combiner):
    assert combiner.combine(predictions_of("O O", "O O", "O O")[0]).tags() == [["O", "O"]]


def test_taggers_with_and_without_probabilities_mix(combiner):
    predictions, _ = predictions_of("B-X O", "B-X O", "O O")
    sure = replace(predictions.members["a"], probabilities=np.array([[0.1, 0.9, 0], [1, 0, 0]]))
    mixed, _ = predictions_of(sure, "B-X O", "B-X O")
    assert combiner.combine(mixed).tags() == [["B-X", "O"]]


def test_survives_save_and_load(combiner, simulated, tmp_path):
    save_combiner(SavedCombiner(combiner), tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["format_version"] == 1
    loaded = load_combiner(tmp_path / "c.json").combiner
    predictions, _ = simulated([(0.7, 0.7)] * 3, seed=1)
    assert loaded == combiner
    assert (
        loaded.combine(predictions.select("cab")).spans() == combiner.combine(predictions).spans()
    )


def test_other_taggers_are_refused(combiner, tmp_path):
    save_combiner(SavedCombiner(combiner), tmp_path / "c.json")
    with pytest.raises(EnsembleError, match="missing: c; not known to it: d"):
        combiner_for(["a", "b", "d"], tmp_path / "c.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "has format version 2"),
        ({"format_version": None}, "no format version"),
        ({"method": "magic"}, "not a combiner"),
        ({"taggers": 3}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(combiner, tmp_path, change, message):
    path = tmp_path / "c.json"
    save_combiner(SavedCombiner(combiner), path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(EnsembleError, match=message):
        load_combiner(path)
