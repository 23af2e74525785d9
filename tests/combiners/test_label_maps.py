import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from support import from_tags

from ensemble.combiners.aligning import align_predictions
from ensemble.combiners.label_maps import describe
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus


def labelled(labels):
    """From a type for each token, or `-` for none."""
    words = labels.split()
    spans = [(n, n + 1, word) for n, word in enumerate(words) if word != "-"]
    return Annotation.from_spans(Corpus.from_sentences([["w"] * len(words)]), spans)


def aligned(*members, gold=None, **options):
    named = {name: labelled(member) for name, member in zip("abcdef", members, strict=False)}
    return align_predictions(named, gold and labelled(gold), check_types=True, **options)[0]


def inferred(*members, gold=None):
    return describe(aligned(*members, gold=gold, label_map="auto").label_map)


@pytest.mark.parametrize(
    "spec",
    [
        {"GPE": "LOC", "DATE": "O"},
        {"b": {"GPE": "LOC", "DATE": "O"}},
        ["GPE=LOC", "b:DATE=O"],
        ["b:GPE=LOC", "GPE=PER", "DATE = O"],
        ["auto", "DATE=O"],
    ],
)
def test_every_form_of_map_renames_and_drops(spec):
    predictions = aligned("LOC -", "GPE DATE", label_map=spec)
    assert predictions.types == ("LOC",)
    assert predictions.members["b"].spans() == [(0, 1, "LOC")]


def test_names_may_hold_colons_and_equals_signs():
    spec = ["nmod:poss=x", "a:Case=Nom=y", ":=z"]
    assert aligned("nmod:poss Case=Nom :", label_map=spec).types == ("x", "y", "z")


def test_a_swap_is_made_once():
    assert aligned("X Y", label_map=["X=Y", "Y=X"]).members["a"].tags() == [["B-Y", "B-X"]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (["GPE"], "with no ="),
        ("Auto", "with no ="),
        (["GPE="], "renames 'GPE' to ''"),
        (["GPE=LOC GPE=PER"], "one entry at a time"),
        (["GPE=LOC,X=PER"], "one entry at a time"),
        (["GPE=LOC", "GPE=PER"], "to both 'LOC' and 'PER'"),
        (["bb:GPE=LOC"], "unknown tagger 'bb'.*\n.*Did you mean 'b'"),
        ({"GPE": None}, "rename it to 'O'"),
        (3, "cannot be 3"),
    ],
)
def test_a_bad_map_is_refused(spec, message):
    with pytest.raises(EnsembleError, match=message):
        aligned("LOC", "GPE", label_map=spec)


def test_an_unknown_type_gets_a_suggestion_unless_the_map_was_saved():
    with pytest.warns(EnsembleWarning, match="'gpe', which no tagger gives. Did you mean 'GPE'"):
        aligned("GPE", label_map=["gpe=LOC"])
    assert aligned("GPE", saved_map={"a": {"X": "Y", "GPE": "LOC"}, "z": {}}).types == ("LOC",)


def test_a_type_that_the_gold_keeps_is_warned_of():
    with pytest.warns(EnsembleWarning, match="the gold keeps 'MISC'"):
        aligned("MISC LOC", gold="MISC LOC", label_map=["MISC=O"])


@pytest.mark.parametrize("gold", [None, "PER ORG LOC"])
def test_the_warning_gives_a_map_that_ends_it(gold):
    members = ("PER ORG LOC", "PERSON ORG GPE", "person organisation place's")
    with pytest.warns(EnsembleWarning) as caught:
        aligned(*members, gold=gold)
    pasted = shlex.split(re.split("in full: ", str(caught[0].message))[1])
    assert set(pasted[::2]) == {"`label_map`"}
    assert aligned(*members, gold=gold, label_map=pasted[1::2]).types == ("LOC", "ORG", "PER")


def test_among_thousands_of_types_only_the_common_ones_are_checked():
    rare = [" ".join(f"{prefix}{n}" for n in range(1500)) for prefix in ("x", "y")]
    with pytest.warns(EnsembleWarning, match="b:PERSON=PER") as caught:
        aligned("PER " * 9 + rare[0], "PERSON " * 9 + rare[1])
    assert "y999" not in str(caught[0].message)


def test_a_tagger_with_none_of_the_golds_types_is_warned_of():
    with pytest.warns(EnsembleWarning, match=r"a has the types \['X', 'Y'\], where the gold"):
        aligned("X Y - -", gold="- - LOC PER")


@pytest.mark.parametrize(
    "members",
    [
        ("CHEM - -", "- - DIS"),
        ("TYPE1 - -", "- - TYPE2"),
        ("CHEM " * 40 + "- " * 39, "- " * 39 + "DIS " * 40),
        ("LOC", "LOC", "ORG"),
        ("group product", "group group", "group -"),
        ("LOC prod " * 9,) * 3 + ("LOC LOC " * 9,),
    ],
    ids=["specialists", "numbered", "one clash", "familiar", "one slip", "one lacks a type"],
)
def test_types_that_really_differ_are_left_alone(members):
    assert aligned(*members).label_map == {}
    assert inferred(*members) == ""


@pytest.mark.parametrize(
    ("members", "gold", "expected"),
    [
        (("LABEL_1 LABEL_2", "LOC PER"), None, "a:LABEL_1=LOC a:LABEL_2=PER"),
        (("town", "LOC", "LOC"), None, "a:town=LOC"),
        (("LOC", "LOC"), "town", "a:LOC=town b:LOC=town"),
        (("person -", "- PER", "- PER"), None, "a:person=PER"),
        (("GPE LOC DATE", "LOC LOC -"), None, "a:GPE=LOC"),
        (("GPE LOC", "GPE LOC", "LOC LOC"), None, "a:GPE=LOC b:GPE=LOC"),
        (("city land",), "LOC LOC", "a:city=LOC a:land=LOC"),
        (("T0 T1", "T1 T0"), None, "b:T0=T1 b:T1=T0"),
        (("PER LOC " * 20, "LOC PER " * 20, "PER LOC " * 20), None, "b:LOC=PER b:PER=LOC"),
        (("DIS -", "DIS -", "- T0"), None, "c:T0=DIS"),
    ],
)
def test_auto(members, gold, expected):
    assert inferred(*members, gold=gold) == expected


def test_auto_undoes_a_renaming_of_noisy_taggers(simulated):
    predictions, _ = simulated([(0.8, 0.4), (0.5, 0.7), (0.3, 0.3)], sentences=100)
    renamed = predictions.members["a"].renamed({"X": "zig", "Y": "zag"})
    found, _ = align_predictions({**predictions.members, "a": renamed}, label_map="auto")
    assert found.label_map == {"a": {"zig": "X", "zag": "Y"}}


def test_merged_types_add_their_probabilities():
    rows = np.array([[0.1, 0.5, 0, 0.4, 0], [0, 0, 0, 1, 0]], dtype=np.float32)
    member = replace(from_tags("B-GPE B-LOC"), probabilities=rows)
    predictions, _ = align_predictions({"a": member}, label_map={"GPE": "LOC"})
    assert predictions.members["a"].probabilities[0] == pytest.approx([0.1, 0.9, 0])
