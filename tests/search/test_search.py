import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from support import annotations, corpora, from_tags, predictions_of

from ensemble.combiners.registry import make_combiner, methods
from ensemble.core.errors import EnsembleError, EnsembleWarning
from ensemble.core.schemes import SCHEMES
from ensemble.scoring.scores import score
from ensemble.search.options import SearchOptions
from ensemble.search.selection import search


@settings(max_examples=200)
@given(st.data(), st.sampled_from(list(SCHEMES)))
def test_the_compiled_search_agrees_with_seqeval(data, scheme):
    corpus = data.draw(corpora(most_sentences=6))
    members = data.draw(st.lists(annotations(corpus), min_size=1, max_size=4))
    # Gold that some member has right, since unrelated spans would hardly ever match.
    gold = data.draw(st.sampled_from([*members, data.draw(annotations(corpus))]).filter(len))
    predictions, gold = predictions_of(*members, gold=gold)
    fast, slow = (
        search(predictions, gold, SearchOptions(top=99, scorer=scorer, vote_scheme=scheme))
        for scorer in ("fast", "seqeval")
    )
    assert fast == slow
    assert (
        fast.evaluated == len(fast.combinations) == len(predictions) * 2 ** (len(predictions) - 1)
    )
    assert fast.best.f1 == pytest.approx(
        f1_score(gold.tags(), fast.best.combiner.combine(predictions).tags())
    )


def test_ties_go_to_fewer_taggers_then_to_fewer_no_agreements():
    predictions, gold = predictions_of(
        "B-X B-Y O O", "B-X O B-Y B-Y", "B-X O O B-Z", gold=from_tags("B-X O O O")
    )
    ranked = search(predictions, gold, SearchOptions()).combinations
    assert [("".join(c.taggers), c.k, c.no_agreements) for c in ranked[:4]] == [
        ("ac", 2, 2), ("bc", 2, 2), ("ab", 2, 3), ("abc", 2, 1),
    ]  # fmt: skip


def test_held_out_f1_is_the_selection_repeated_without_each_fold():
    # Each tagger is right on one sentence, and the first on two: none can be chosen for its own.
    rights = [(0, 1), (2,), (3,), (4,)]
    members = [from_tags(*("B-X" if s in own else "B-Y" for s in range(5))) for own in rights]
    found = search(*predictions_of(*members, gold=from_tags(*["B-X"] * 5)), SearchOptions(size=1))
    assert found.best.f1 == 0.4
    assert found.held_out_f1 == 0.4  # The first wins its own folds by the tie rule.
    found = search(
        *predictions_of(*members[::-1], gold=from_tags(*["B-X"] * 5)), SearchOptions(size=1)
    )
    assert (found.best.f1, found.held_out_f1) == (0.4, 0)


def test_size_and_k_narrow_the_search(simulated):
    predictions, gold = simulated([(0.7, 0.7)] * 5)
    assert search(predictions, gold, SearchOptions(size=3, k=2)).evaluated == 10
    only_k = search(predictions, gold, SearchOptions(k=4, top=99)).combinations
    assert [c.k for c in only_k] == [4] * 6


def test_fewest_no_agreements_chooses_among_the_best_three_by_the_test_predictions(simulated):
    predictions, gold = simulated([(0.9, 0.9), (0.8, 0.8), (0.7, 0.7), (0.3, 0.3)])
    by_f1 = [c.taggers for c in search(predictions, gold, SearchOptions(size=3, k=2)).combinations]
    assert by_f1[2:] == [("a", "c", "d"), ("b", "c", "d")]
    # No-agreements on test: abc 3, abd 2, acd 1, and bcd, which is no finalist, 0.
    columns = ["XYZZ", "XYZZ", "XYZY"]
    test, _ = predictions_of(
        *(" ".join(f"B-{column[row]}" for column in columns) for row in range(4))
    )
    found = search(predictions, gold, SearchOptions(size=3, select="fewest-no-agreements"), test)
    assert (found.best.taggers, found.best.k, found.best.test_no_agreements) == (by_f1[2], 2, 1)


@pytest.mark.parametrize("method", ["span", "soft"])
def test_other_rules_are_searched_over_every_subset(method, simulated):
    predictions, gold = simulated([(0.8, 0.6), (0.6, 0.8), (0.7, 0.7), (0.2, 0.2)], sentences=100)
    subsets = [s for size in range(1, 5) for s in itertools.combinations(predictions.names, size)]
    ks = {s: range(1, len(s) + 1) if method == "span" else [None] for s in subsets}
    every = [
        score(make_combiner(method, s, k).combine(predictions), gold).f1
        for s in subsets
        for k in ks[s]
    ]
    found = search(predictions, gold, SearchOptions(method, top=99))
    assert [c.f1 for c in found.combinations] == sorted(every, reverse=True)


def test_all_compares_the_methods_on_held_out_folds(simulated):
    predictions, gold = simulated([(0.98, 0.1), (0.1, 0.98), (0.3, 0.3)])
    found = search(predictions, gold, SearchOptions("all"))
    assert list(found.methods) == list(methods())
    assert found.best.method == "stack"
    assert found.held_out_f1 > found.methods["vote"].held_out_f1 + 0.05
    assert found.evaluated == 12


@pytest.mark.parametrize("options", [SearchOptions(), SearchOptions(k=3)])
def test_past_twenty_taggers_a_beam_finds_the_good_ones_and_says_so(simulated, options):
    skills = np.full((22, 2), 0.2)
    skills[[3, 8, 11, 17, 21]] = 0.85
    predictions, gold = simulated(skills, sentences=300)
    with pytest.warns(EnsembleWarning, match="beam search"):
        found = search(predictions, gold, options)
    assert not found.exhaustive
    assert found.best.f1 >= search(predictions.select("dilrv"), gold, options).best.f1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SearchOptions(size=3), "size is 3"),
        (SearchOptions(size=1, k=2), "k is 2"),
        (SearchOptions("stack", size=2), "weighs all"),
        (SearchOptions(size=2, select="fewest-no-agreements"), "`test`"),
    ],
)
def test_impossible_searches_are_refused(options, message):
    with pytest.raises(EnsembleError, match=message):
        search(*predictions_of("B-X", "O", gold=from_tags("B-X")), options)
