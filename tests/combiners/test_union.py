from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotated, corpora, predictions_of, untidy_annotations

import ensemble
from ensemble.combiners.methods.union import Union


def marked(*annotations):
    return {n for own in annotations for start, end, _ in own.spans() for n in range(start, end)}


@given(st.data(), st.booleans(), st.sampled_from([None, "flat", "nested", "any"]))
def test_it_marks_exactly_the_tokens_that_anyone_marks(data, overlapping, overlaps):
    corpus = data.draw(corpora())
    members = [data.draw(untidy_annotations(corpus, overlapping=overlapping)) for _ in range(3)]
    predictions, _ = predictions_of(*members)
    combined = replace(Union(predictions.names), overlaps=overlaps).combine(predictions)
    assert marked(combined) == marked(*members)


def test_neighbours_stay_apart_and_the_commoner_type_wins():
    taggers = [[["B-X", "B-X", "O"]], [["B-Y", "O", "O"]], [["B-Y", "O", "B-Z"]]]
    assert ensemble.project(taggers, method="union").tags() == [["B-Y", "B-X", "B-Z"]]


def test_the_share_of_characters_left_unmarked_ignores_types():
    gold = annotated("Ada/B-PER Lovelace/I-PER left Lima/B-LOC")
    first, second = (
        annotated("Ada/B-ORG Lovelace left Lima"),
        annotated("Ada Lovelace/B-PER left Lima"),
    )
    compared = ensemble.compare([first, second], gold, method="union").to_json()
    shares = [system["unmarked"] for system in (compared, *compared["others"])]
    assert shares == pytest.approx([4 / 15, 12 / 15, 7 / 15])
    projected = ensemble.project([first, second], method="union", gold=gold)
    assert projected.to_json()["unmarked"] == pytest.approx(4 / 15)
