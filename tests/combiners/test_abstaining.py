"""Taggers, and gold labels, that cover only part of the text."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support import from_tags, predictions_of, seeing

import ensemble
from ensemble.combiners.base import Combiner, learner, make_combiner
from ensemble.combiners.methods.weighted import Weighted
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.predictions import Predictions, describe_coverage
from ensemble.scoring.scores import score
from ensemble.search.selection import fit_combiner


def staggered():
    """Of four sentences, three taggers saw the first, two the second, and one the third."""
    return [
        seeing(from_tags("B-X", "B-X", "B-X", "O"), (0, 3)),
        seeing(from_tags("B-X", "O", "O", "O"), (0, 2)),
        seeing(from_tags("O", "O", "O", "O"), (0, 1)),
    ]


@pytest.mark.parametrize("method", ["vote", "span"])
@pytest.mark.parametrize(("k", "starts"), [(None, [0, 2]), (1, [0, 1, 2]), (2, [0])])
def test_a_default_k_is_a_majority_of_those_present(method, k, starts):
    result = ensemble.project(staggered(), k, method=method)
    assert result.starts.tolist() == starts
    assert result.coverage.positions().tolist() == [0, 1, 2]


def test_soft_averages_those_present():
    result = ensemble.project(staggered(), method="soft")
    assert result.scores == pytest.approx([2 / 3, 1 / 2, 1], abs=0.001)


def test_weighted_needs_a_share_of_the_weight_present():
    predictions, _ = predictions_of(*staggered())
    weighted = Weighted(predictions.names, {"a": 0.2, "b": 0.3, "c": 0.5}, 0.45)
    assert weighted.combine(predictions).scores == pytest.approx([0.5, 1])
    distrusting = replace(weighted, weights={"a": 0, "b": 0.4, "c": 0.6})
    assert distrusting.combine(predictions).starts.tolist() == [2]


def test_agreement_is_among_those_present():
    predictions, _ = predictions_of(*staggered())
    assert [tuple(predictions.agreement(k)) for k in (None, 1, 2)] == [(1, 2), (0, 2), (2, 2)]


def test_a_majority_is_shown_and_saved_as_such(tmp_path):
    majority, two = (make_combiner("vote", ("a", "b", "c"), k) for k in (None, 2))
    assert (str(majority), str(two)) == (
        "vote of a, b, c, k = a majority",
        "vote of a, b, c, k = 2",
    )
    assert majority.describe() == two.describe() | {"majority": True}
    majority.save(tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["k"] == "majority"
    assert Combiner.load(tmp_path / "c.json") == majority != two


def test_a_place_where_a_tagger_abstained_is_left_to_the_rest():
    predictions, _ = predictions_of(from_tags("O", "O"), seeing(from_tags("O", "O"), (0, 1)))
    majority, two = (make_combiner("span", ("a", "b", "c"), k) for k in (None, 2))
    assert majority.undecided(predictions.select("ab")).tolist() == [False, True]
    assert two.undecided(predictions).tolist() == [False, False]


def test_coverage_is_shown_by_every_job():
    taggers, gold = dict(zip("abc", staggered(), strict=True)), from_tags("B-X", "O", "B-X", "O")
    projected = ensemble.project(taggers, method="vote")
    line = "Coverage of the tokens: c 25.00%, b 50.00%, a 75.00%."
    assert line in projected.brief()
    fitted = ensemble.fit(taggers, gold, method="vote")
    for result in (projected, fitted, ensemble.search_combos(taggers, gold, method="vote")):
        assert result.to_json()["coverage"] == {"a": 0.75, "b": 0.5, "c": 0.25}
        assert line in list(result.blocks())
    assert fitted.k == "majority"
    assert "coverage" not in ensemble.project([gold, gold]).to_json()


def test_hundreds_of_taggers_are_described_briefly():
    shares = {f"w{n}": n / 1000 for n in range(1, 502)}
    assert describe_coverage(shares) == (
        "Coverage of the tokens: 501 taggers saw from w1 0.10% to w501 50.10%, median 25.10%."
    )
    assert str(make_combiner("span", tuple(shares), 2)) == "span of w1, w2, w3 and 498 more, k = 2"


@pytest.mark.parametrize("method", ["vote", "span", "soft", "weighted", "stack"])
def test_nothing_is_fitted_or_scored_where_there_is_no_gold(method, simulated):
    predictions, gold = simulated([(0.9, 0.5), (0.5, 0.9), (0.6, 0.6)])
    labelled = np.arange(1000, 2500)
    part = fit_combiner(predictions, seeing(gold, (1000, 2500)), method)
    alone = fit_combiner(predictions.take(labelled), gold.take(labelled), method)
    for key in ("f1", "held_out_f1"):
        assert part.fit_summary[key] == pytest.approx(alone.fit_summary[key], abs=0.01)
    if not learner(method):  # Those that learn also read the predictions that have no gold.
        assert part.calibration.weights == pytest.approx(alone.calibration.weights, abs=0.05)
    mine, theirs = (each.combine(predictions).span_probabilities for each in (part, alone))
    assert mine.mean() == pytest.approx(theirs.mean(), abs=0.01)


@pytest.mark.parametrize("method", ["vote", "span", "soft", "weighted", "stack"])
def test_a_tagger_that_fails_after_dev_costs_only_its_own_votes(method, simulated):
    skills = [(0.85, 0.85)] * 4
    fitted = fit_combiner(*simulated(skills), method)
    predictions, gold = simulated(skills, seed=1)
    *working, failing = predictions.members.values()
    result = fitted.combine(predictions.with_members([*working, seeing(failing)]))
    three = fit_combiner(*simulated(skills[:3]), method).combine(predictions)
    assert score(result, gold).f1 > score(three, gold).f1 - 0.01
    right = score(result, gold).precision
    assert result.span_probabilities.mean() == pytest.approx(right, abs=0.03)


@pytest.mark.parametrize("method", ["weighted", "stack"])
def test_a_tagger_that_saw_none_of_the_gold_still_votes(method, simulated):
    predictions, gold = simulated([(0.7, 0.7)] * 4)
    *early, late = predictions.members.values()
    late = seeing(late, (2000, 3000))
    predictions = predictions.with_members([*(seeing(own, (0, 2000)) for own in early), late])
    fitted = learner(method).fit(predictions, seeing(gold, (0, 2000)))
    assert set(late.spans()) <= set(fitted.combine(predictions).spans())


@pytest.mark.parametrize("method", ["vote", "span"])
def test_a_crowd_needs_no_table_of_its_members(method):
    rng, corpus = np.random.default_rng(0), Corpus.from_sentences([["w"] * 10] * 20_000)
    members = {}
    for number in range(500):
        starts = 10 * np.sort(rng.choice(20_000, 200, replace=False))
        own = Annotation(corpus, starts, starts + 2, np.zeros_like(starts), ("X",))
        members[f"w{number}"] = seeing(own, *zip(starts, starts + 10, strict=True))
    predictions, combiner = Predictions(members), make_combiner(method, tuple(members))
    tracemalloc.start()
    result, agreement = combiner.combine(predictions), combiner.agreement(predictions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(result), agreement) == (predictions.coverage.size // 10, (0, 0))
    assert peak < 150 * sum(map(len, members.values()))
