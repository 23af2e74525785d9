import doctest

import pytest

import ensemble
from ensemble import api

GOLD = [["B-LOC", "I-LOC", "O"], ["B-PER"]]
CRF = [["B-LOC", "E-LOC", "O"], ["O"]]
FLAIR = [["B-LOC", "I-LOC", "B-PER"], ["B-PER"]]


def test_lists_and_files_mix(here):
    (here / "bert.conll").write_text("La O\nRioja O\nvotes O\n\nAda B-PER\n")
    result = ensemble.project([CRF, FLAIR, "bert.conll"], k=2)
    assert result.tags() == GOLD
    assert result.corpus.tokens == ["La", "Rioja", "votes", "Ada"]
    assert ensemble.evaluate(result, GOLD).f1 == 1


def test_search_names_its_taggers():
    found = ensemble.search_combos({"crf": CRF, "flair": FLAIR}, GOLD)
    assert (found.best.taggers, found.best.f1, found.evaluated) == (("flair",), 0.8, 4)
    assert ensemble.search_combos([CRF, FLAIR], GOLD).best.taggers == ("tagger2",)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([CRF, [["O", "O"], ["O"]]], r"tagger2 \(sentence 1, token 1\) opens a sentence of 2"),
        ([CRF, CRF[:1]], "is the end"),
        ([["B-LOC", "O"]], "a list of tags for each sentence"),
        ([[[1, 0]]], "Tags are strings"),
        ([[0, 1]], "a list of tags for each sentence"),
        ([[["O"], [], ["O"]]], "sentence 2 is empty"),
        ([], "no predictions"),
        ("bert.conll", "Put it in a list"),
    ],
)
def test_mistakes_are_our_errors(predictions, message):
    with pytest.raises(ensemble.EnsembleError, match=message):
        ensemble.project(predictions)


def test_the_examples_hold():
    assert doctest.testmod(api) == (0, 2)


def test_every_exported_name_loads():
    assert [getattr(ensemble, name).__name__ for name in ensemble.__all__] == dir(ensemble)


def test_iterators_do_as_well_as_lists():
    assert ensemble.project(iter([iter(GOLD), iter(GOLD)])).tags() == GOLD


def test_empty_sentences_do_not_change_a_score():
    assert ensemble.evaluate([[], *FLAIR], [[], *GOLD]).f1 == 0.8


@pytest.mark.parametrize("tags", [["B-loc", "B-PER"], ["B", "O"], ["B-GPE", "B-PERSON"]])
def test_types_that_the_gold_spells_otherwise_are_warned_of(tags):
    with pytest.warns(ensemble.EnsembleWarning, match=r"where the gold has \['LOC', 'PER'\]"):
        ensemble.evaluate([tags], [["B-LOC", "B-PER"]])
