import shlex
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support import from_tags

from ensemble.combiners.aligning import LabelledPredictions, align_predictions
from ensemble.combiners.base import Combiner, make_combiner
from ensemble.combiners.label_maps import apply_label_map, describe
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.schemes import BIO, IO
from ensemble.formats.base import Reading


def labelled(labels):
    """From each token's types: `A+B` for two, `_` for the unnamed, `-` for none, `?` for unseen."""
    words = labels.split()
    spans = [
        (n, n + 1, name.strip("_"))
        for n, word in enumerate(words)
        if word not in "-?"
        for name in word.split("+")
    ]
    labels = Annotation.from_spans(Corpus.from_sentences([["w"] * len(words)]), spans)
    return labels.covering(Coverage.of_mask(np.array(words) != "?"))


def with_gold(*members, gold=None, **options):
    named = {name: labelled(member) for name, member in zip("abcdef", members, strict=False)}
    return align_predictions(named, gold and labelled(gold), check_types=True, **options)


def aligned(*members, **options):
    return with_gold(*members, **options)[0]


def inferred(*members, gold=None, times=12):
    members, gold = [f"{own} " * times for own in members], gold and f"{gold} " * times
    return describe(aligned(*members, gold=gold, purpose="fitting").label_map)


def types_of(annotation):
    return [span.type for span in annotation.spans()]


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
        (["auto", "none"], "both auto and none"),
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


def test_a_tagger_with_none_of_the_golds_types_is_warned_of():
    with pytest.warns(EnsembleWarning, match=r"the types \['X', 'Y'\], where the gold"):
        aligned("X Y - -", gold="- - LOC PER")


@pytest.mark.parametrize(
    "members",
    [
        pytest.param(("CHEM - -", "- - DIS"), id="specialists"),
        pytest.param(("TYPE1 - -", "- - TYPE2"), id="numbered"),
        pytest.param(("CHEM " * 40 + "- " * 39, "- " * 39 + "DIS " * 40), id="one clash"),
        pytest.param(("LOC", "LOC", "ORG"), id="standard"),
        pytest.param(("group product", "group group", "group -"), id="one slip"),
        pytest.param(("LOC prod",) * 3 + ("LOC LOC",), id="one lacks a type"),
        pytest.param(("ORG -", "ORG -", "- ORGANISM"), id="organism"),
        pytest.param(("PER -", "PER -", "- PERCENT"), id="percent"),
        pytest.param(("DRUG -", "DRUG -", "- ICD10"), id="icd10"),
        pytest.param(("PER MISC", "PER MISC", "- DRUG"), id="a specialist within MISC"),
        pytest.param(("ORG " * 9, "BANK" + " -" * 8), id="a specialist within ORG"),
        pytest.param(("PER LOC ORG", "PER item item"), id="split evenly"),
        pytest.param(("PER+ACTOR -", "PER town"), id="two types for one span"),
        pytest.param(("n N v", "n N -"), id="case that matters"),
        pytest.param(("LOC ?", "? town"), id="never both present"),
    ],
)
def test_types_that_really_differ_are_left_alone(members):
    assert inferred(*members) == ""


@pytest.mark.parametrize(
    ("members", "gold", "expected"),
    [
        (("LABEL_1 LABEL_2", "LOC PER"), None, "a:LABEL_1=LOC a:LABEL_2=PER"),
        (("town", "LOC", "LOC"), None, "a:town=LOC"),
        (("LOC", "LOC"), "town", "a:LOC=town b:LOC=town"),
        (("person -", "- PER", "- PER"), None, "a:person=PER"),
        (("Work_of_Art -", "- work-of-art"), None, "b:work-of-art=Work_of_Art"),
        (("GPE LOC DATE", "LOC LOC -"), None, "a:GPE=LOC"),
        (("GPE LOC", "GPE LOC", "LOC LOC"), None, "a:GPE=LOC b:GPE=LOC"),
        (("city land",), "LOC LOC", "a:city=LOC a:land=LOC"),
        (("NORP NORP LAW PER", "MISC MISC MISC PER"), None, "a:LAW=MISC a:NORP=MISC"),
        (("city city land X", "area area area X"), None, "a:city=area a:land=area"),
        (("ill", "sick", "DIS"), None, "b:sick=ill c:DIS=ill"),
        (("T0 T1", "T1 T0"), None, "b:T0=T1 b:T1=T0"),
        (("T0 T1", "T1 T2"), None, "b:T1=T0 b:T2=T1"),
        (("PER LOC " * 2, "LOC PER " * 2, "PER LOC " * 2), None, "b:LOC=PER b:PER=LOC"),
        (("LOC ? ? ? ?", "town town town town town"), None, "b:town=LOC"),
        (("town town town town town",), "LOC ? ? ? ?", "a:town=LOC"),
        (("PER+LOC PER LOC", "human+town human town"), None, "b:human=PER b:town=LOC"),
        (("_ _",), "DIS DIS", "a:=DIS"),
        (("PER MISC MISC", "PER ART NORP"), "PER WORK -", "a:MISC=WORK b:ART=WORK"),
    ],
)
def test_names_are_joined(members, gold, expected):
    assert inferred(*members, gold=gold) == expected


def test_a_span_or_two_join_no_names_but_a_place():
    assert inferred("DRUG", "ORGANISM", times=2) == ""
    assert inferred("LOC", "GPE", times=1) == "b:GPE=LOC"


def test_a_span_within_another_is_not_the_same_span():
    corpus = Corpus.from_sentences([["Bank", "of", "Lima"]] * 20)
    outer, inner = (
        Annotation.from_spans(corpus, [(n + skip, n + 3, name) for n in range(0, 60, 3)])
        for skip, name in ((0, "firm"), (2, "town"))
    )
    assert align_predictions({"a": outer, "b": inner}, label_map="auto")[0].label_map == {}


def test_five_hundred_annotators_take_little_memory():
    corpus, rng = Corpus.from_sentences([["w"] * 10] * 2000), np.random.default_rng(0)
    members = {}
    for number, start in enumerate(rng.integers(1960, size=500) * 10):
        names = ("PER", "LOC") if number % 3 else ("human", "town")
        spans = [(n, n + 1, names[n % 2]) for n in range(start, start + 400, 5)]
        seen = Coverage.of(np.array([start]), np.array([start + 400]))
        members[f"w{number}"] = Annotation.from_spans(corpus, spans).covering(seen)
    tracemalloc.start()
    predictions, _ = align_predictions(members, purpose="combining")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predictions.types == ("LOC", "PER")
    assert peak < 20e6


@pytest.mark.parametrize("name", ["ENTITY", "_", "thing"])
def test_a_catch_all_supports_each_type_that_it_covers(name, tmp_path):
    found = aligned("PER - " * 5, "- ORG " * 5, f"{name} " * 10, purpose="combining")
    name = name.strip("_")
    assert found.label_map == {"c": {name: "any(ORG|PER)"}}
    assert types_of(found.members["c"]) == ["PER", "ORG"] * 5

    replace(make_combiner("span", found.names), label_map=found.label_map).save(tmp_path / "c.json")
    saved = Combiner.load(tmp_path / "c.json").label_map
    new = {
        "a": labelled("- PER - DATE"),
        "b": labelled("ORG - - -"),
        "c": labelled(f"{name}_ " * 4),
    }
    assert types_of(apply_label_map(new, saved).members["c"]) == ["ORG", "PER", name, name]


def test_a_catch_all_is_not_renamed_to_the_only_type_that_others_give():
    assert inferred("PER -", "ENTITY ENTITY") == "'b:ENTITY=any(PER)'"


def test_a_printed_map_asks_for_itself():
    members = ("PER ORG " * 5, "person org " * 5, "ENT " * 10)
    found = aligned(*members, purpose="combining").label_map
    assert aligned(*members, label_map=shlex.split(describe(found))).label_map == found


def test_entries_override_inference_and_none_stops_it():
    members = ("PER LOC", "person Location")
    found = aligned(*members, label_map=["b:person=X"], purpose="combining")
    assert found.types == ("LOC", "PER", "X")
    assert aligned(*members, label_map="none", purpose="combining").label_map == {}
    assert aligned(*members, label_map=["none", "b:person=X"], purpose="fitting").label_map == {
        "b": {"person": "X"}
    }


def test_scoring_joins_only_names_that_differ_in_case():
    member, gold = "loc PERSON firm " * 12, "LOC PER ORG " * 12
    with pytest.warns(EnsembleWarning, match="count as wrong"):
        assert aligned(member, gold=gold, purpose="scoring").label_map == {"a": {"loc": "LOC"}}
    asked = aligned(member, gold=gold, purpose="scoring", label_map="auto")
    assert asked.types == ("LOC", "ORG", "PER")


@pytest.mark.parametrize("spec", [None, "auto"])
def test_gold_that_is_only_to_score_by_changes_nothing(spec):
    members = ("PERSON firm " * 12, "per firm " * 12)
    options = {"label_map": spec, "purpose": "combining"}
    found, gold = with_gold(*members, gold="PER ORG " * 12, **options)
    assert found.label_map == aligned(*members, **options).label_map == {"b": {"per": "PERSON"}}
    assert types_of(gold)[:2] == ["PERSON", "ORG"]


def test_only_the_wanted_types_stay_in_the_gold_too():
    members = ("PERSON FAC ORG DATE " * 12, "PERSON LOC ORG - " * 12, "human LOC ORG - " * 12)
    found, gold = with_gold(
        *members, gold="person LOC ORG DATE " * 12, types=["PER", "LOC"], purpose="combining"
    )
    for own in (*found.members.values(), gold):
        assert types_of(own) == ["PER", "LOC"] * 12


def test_wanted_types_apply_to_types_that_fitting_never_saw():
    saved = aligned("PER LOC", types=["PER", "LOC"], purpose="fitting").label_map
    for options in ({"saved_map": saved}, {"label_map": saved}):
        found, gold = with_gold("Person GPE MONEY", gold="PER LOC MONEY", **options)
        assert types_of(found.members["a"]) == types_of(gold) == ["PER", "LOC"]


def test_with_no_map_the_wanted_types_are_exact():
    found, gold = with_gold("PER person", gold="PER person", types=["PER"], label_map="none")
    assert types_of(found.members["a"]) == types_of(gold) == ["PER"]


def test_a_wanted_type_that_nobody_gives_gets_a_suggestion():
    with pytest.warns(EnsembleWarning, match="'DRUGS', which no tagger gives. Did you mean 'DRUG'"):
        aligned("DRUG PER", types=["DRUGS", "PER"])


def test_wanted_types_are_refused_where_every_token_needs_a_label():
    with pytest.raises(EnsembleError, match="tokens with no label"):
        align_predictions({"a": replace(labelled("N V"), task="tokens")}, types=["N"])


def test_the_output_leaves_io_only_where_it_would_fuse_entities():
    first = labelled("LOC - PER")
    given = LabelledPredictions.of({"a": replace(Reading("a", "", first.corpus, first), scheme=IO)})
    assert given.scheme_for(labelled("LOC PER PER")) == BIO
    assert given.scheme_for(labelled("LOC PER -")) == IO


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
