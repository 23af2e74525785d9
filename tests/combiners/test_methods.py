from dataclasses import replace

import numpy as np
import pytest
from support import annotated, predictions_of

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.diversity import measure_diversity
from ensemble.combiners.registry import make_combiner
from ensemble.combiners.stack import Stack
from ensemble.combiners.stack_features import describe
from ensemble.combiners.weighted import Weighted
from ensemble.core.annotation import Annotation
from ensemble.core.errors import EnsembleError, EnsembleWarning
from ensemble.scoring.scores import score


def combined(method, *members, **settings):
    predictions, _ = predictions_of(*members)
    return " ".join(
        make_combiner(method, predictions.names, **settings).combine(predictions).tags()[0]
    )


def test_a_vote_needs_a_strict_majority_by_default():
    assert combined("vote", "B-X B-X", "B-X B-X", "B-X O", "O O") == "B-X O"


def test_a_tag_with_k_votes_beats_a_commoner_o():
    assert combined("vote", "B-X", "B-X", "O", "O", "O", k=2) == "B-X"


@pytest.mark.parametrize(("method", "k"), [("vote", 1), ("span", 1), ("soft", None)])
def test_ties_go_to_the_tagger_listed_first(method, k):
    assert combined(method, "B-Y", "B-X", k=k) == "B-Y"
    assert combined(method, "B-X", "B-Y", k=k) == "B-X"


def test_schemes_are_unified_before_a_vote():
    assert combined("vote", "S-X B-Y E-Y", "B-X B-Y I-Y", "I-X I-Y I-Y", k=3) == "B-X B-Y I-Y"


def test_the_vote_scheme_matters():
    members = ("B-X I-X", "B-X O")
    assert combined("vote", *members, k=2) == "B-X O"
    assert combined("vote", *members, k=2, vote_scheme="BIOES") == "O O"


def test_a_span_vote_keeps_only_exact_spans_and_the_better_of_two_that_overlap():
    assert combined("span", "B-X I-X O", "B-X O O", "B-X I-X I-X", k=2) == "O O O"
    assert combined("span", "B-X I-X O", "O B-Y I-Y", "O B-Y I-Y", k=1) == "O B-Y I-Y"


def test_a_span_is_kept_once_its_only_rival_has_lost():
    members = ("B-X I-X O O", "B-X I-X O O", "O B-Y I-Y O", "O O B-Z I-Z")
    assert combined("span", *members, k=1) == "B-X I-X B-Z I-Z"


def test_one_sure_tagger_outweighs_two_unsure_in_soft():
    def believing(chance):
        tagged = annotated("w/B-X" if chance > 0.5 else "w").with_types(("X",))
        return replace(tagged, probabilities=np.array([[1 - chance, chance, 0]]))

    assert combined("soft", believing(0.45), believing(0.45), believing(0.99)) == "B-X"


def test_agreement_counts_o_as_a_tag():
    predictions, _ = predictions_of("B-X O B-X O", "B-Y O B-X O", "O B-X B-X O")
    assert [tuple(predictions.agreement(k)) for k in (1, 2, 3)] == [(0, 2), (1, 2), (2, 2)]


@pytest.mark.parametrize(
    ("method", "k", "message"),
    [
        ("vote", 3, "from 1 to 2"),
        ("soft", 1, "has no k"),
        ("stack", None, "ensemble fit"),
        ("vot", None, "Did you mean"),
    ],
)
def test_impossible_settings_are_refused(method, k, message):
    with pytest.raises(EnsembleError, match=message):
        make_combiner(method, ("a", "b"), k)


def test_weighted_learns_whom_to_trust(simulated):
    skills = [(0.4, 0.4), (0.97, 0.97), (0.4, 0.4)]
    weighted = Weighted.fit(*simulated(skills))
    assert weighted.weights["b"] > max(weighted.threshold, weighted.weights["a"])
    predictions, gold = simulated(skills, seed=1)
    vote = make_combiner("span", predictions.names).combine(predictions)
    assert score(weighted.combine(predictions), gold).f1 > score(vote, gold).f1 + 0.1


def test_stack_learns_whom_to_trust_for_which_type(simulated):
    trust = Stack.fit(*simulated([(0.95, 0.3), (0.3, 0.95), (0.6, 0.6)])).explain()
    assert trust["a"]["X"] > trust["b"]["X"]
    assert trust["a"]["Y"] < trust["b"]["Y"]


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_too_little_data_falls_back_to_the_vote_aloud(method, simulated):
    with pytest.warns(EnsembleWarning, match="too little to learn from"):
        fitted = method.fit(*simulated([(0.7, 0.7)] * 4, sentences=8))
    predictions, _ = simulated([(0.7, 0.7)] * 4, seed=1)
    assert (
        fitted.combine(predictions).spans()
        == make_combiner("span", predictions.names).combine(predictions).spans()
    )


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_hidden_labels_are_not_learned_from(method, simulated):
    predictions, gold = simulated([(0.9, 0.5), (0.5, 0.9), (0.6, 0.6)])
    visible = np.arange(len(gold.corpus)) < 1500
    censored = Annotation.from_spans(gold.corpus, [s for s in gold.spans() if visible[s.start]])
    assert method.fit(predictions, gold, visible) == method.fit(predictions, censored, visible)


def test_the_stack_looks_for_a_word_elsewhere_in_its_own_document_only():
    document = annotated("Soria/B-X", "soria/B-X", "Soria/B-Y", "Soria")
    predictions, _ = predictions_of(Annotation.concatenate([document, annotated("Soria/B-X")]))
    values = {feature.name: feature.values for feature in describe(CandidateSpans.of(predictions))}
    assert values["elsewhere as this type"].tolist() == [0.25, 0.25, 0, 0]
    assert values["elsewhere as another"].tolist() == [0.25, 0.25, 0.5, 0]
    assert values["elsewhere as O"].tolist() == [0.25, 0.25, 0.25, 0]


def test_diversity():
    gold = annotated("w/B-X w/B-X w/B-X")
    diversity = measure_diversity(*predictions_of("B-X B-X O", "B-X O O", gold=gold))
    first = diversity.contributions["a"]
    assert (first.f1, first.f1_without, first.only_finder) == (0.8, 0.5, 1)
    assert first.disagreements == {"a": 0, "b": 1}
    assert diversity.oracle_f1 == diversity.f1_of_all == 0.8


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_learning_costs_nothing_where_strong_members_are_alike(method, simulated):
    skills = [(0.93, 0.93)] * 5
    fitted = method.fit(*simulated(skills))
    predictions, gold = simulated(skills, sentences=2000, seed=1)
    vote = make_combiner("span", predictions.names).combine(predictions)
    assert score(fitted.combine(predictions), gold).f1 >= score(vote, gold).f1 - 0.002
