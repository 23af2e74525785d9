import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import metrics
from sklearn.metrics import accuracy_score
from support import (
    annotations,
    corpora,
    from_tags,
    predictions_of,
    quietly,
    seeing,
    untidy_annotations,
)

from ensemble.combiners.aligning import align_predictions
from ensemble.combiners.base import make_combiner, methods
from ensemble.combiners.methods.vote import Vote
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import SCHEMES
from ensemble.core.tags import decode_tags
from ensemble.scoring.metrics import METRICS
from ensemble.scoring.scores import score
from ensemble.search.bits import BitCounter, pack
from ensemble.search.choosing import choose_method
from ensemble.search.diversity import measure_diversity
from ensemble.search.fast_votes import FastSpanVote, FastVote
from ensemble.search.options import SearchOptions
from ensemble.search.ranking import Ranker
from ensemble.search.scorers import MAJORITY_K, Budget, CountGrid, FastSoft, Scorer
from ensemble.search.selection import fit_combiner, search


def by_seqeval(metric, gold, predicted):
    average = "macro" if metric == "macro-f1" else "micro"
    return metrics.sequence_labeling.precision_recall_fscore_support(
        gold, predicted, beta=METRICS[metric].beta, average=average, zero_division=0
    )[2]


@pytest.mark.parametrize("method", ["vote", "span"])
@settings(max_examples=60)
@given(st.data(), st.sampled_from(list(SCHEMES)), st.sampled_from(list(METRICS)))
def test_the_fast_search_agrees_with_seqeval(method, data, scheme, metric):
    corpus = data.draw(corpora(most_sentences=6))
    members = data.draw(st.lists(annotations(corpus), min_size=1, max_size=4))
    # Gold that some member has right, since unrelated spans would hardly ever match.
    gold = data.draw(st.sampled_from([*members, data.draw(annotations(corpus))]).filter(len))
    predictions, gold = predictions_of(*members, gold=gold)
    options = SearchOptions(method, top=99, vote_scheme=scheme, metric=metric)
    fast, slow = (
        search(predictions, gold, replace(options, scorer=s)) for s in ("fast", "seqeval")
    )
    assert fast == slow
    assert fast.evaluated == len(fast.combinations) == len(members) * 2 ** (len(members) - 1)
    tags = gold.tags(), fast.best.combiner.combine(predictions).tags()
    expected = by_seqeval("f1", *tags), by_seqeval(metric, *tags)
    assert (fast.best.f1, fast.best.score) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["vote", "span", "soft"])
@settings(max_examples=25, derandomize=True)
@given(st.data(), st.booleans(), st.sampled_from([None, "flat", "nested"]))
def test_it_agrees_on_partial_and_nested_input(method, data, overlapping, overlaps):
    corpus = data.draw(corpora(most_sentences=6))
    members = [data.draw(untidy_annotations(corpus, overlapping=overlapping)) for _ in range(3)]
    gold = Annotation.union([members[0], data.draw(untidy_annotations(corpus).filter(len))])
    predictions, gold = predictions_of(*members, gold=gold)
    predictions = replace(predictions, overlaps=overlaps)
    fast, slow = (
        search(predictions, gold, SearchOptions(method, top=99, scorer=scorer))
        for scorer in ("fast", "seqeval")
    )
    assert fast == slow
    found = set(fast.best.combiner.combine(predictions).covering(gold.coverage).spans())
    right = len(found & set(gold.spans()))
    assert fast.best.f1 == pytest.approx(2 * right / (len(found) + len(gold)))
    assert fast.diversity.f1_of_all <= 1 and str(fast)


@pytest.mark.parametrize(("method", "kind"), [("vote", FastVote), ("span", FastSpanVote)])
def test_fast_scorers_count_only_those_present(method, kind):
    predictions, gold = noisy(9)
    rng, sentences = np.random.default_rng(0), np.array(list(gold.corpus.sentence_ranges()))
    members = predictions.members.values()
    partial = predictions.with_members(
        [seeing(m, *sentences[rng.random(20) < 0.5]) for m in members]
    )
    subsets, ks = rng.random((12, 9)).argsort(axis=1) < 5, np.array([MAJORITY_K, 1, 2])
    fast, slow = (k(partial, CountGrid(gold, METRICS["f1"]), method) for k in (kind, Scorer))
    assert kind.handles(partial)
    assert (fast.count(subsets, ks) == slow.count(subsets, ks)).all()
    assert (fast.agreement(subsets, ks.repeat(4)) == slow.agreement(subsets, ks.repeat(4))).all()


def noisy(taggers, task="entities", tokens=240):
    """Taggers that each change a third of the gold's tags at random."""
    rng = np.random.default_rng(0)
    corpus = Corpus.from_sentences([["w"] * 12] * (tokens // 12))
    labels = ["O", "#", "VERB"] if task == "tokens" else ["O", "O", "B-X", "I-X", "I-X", "I-Y"]
    right = rng.choice(labels, tokens)
    rows = np.where(
        rng.random((taggers, tokens)) < 0.33, rng.choice(labels, (taggers, tokens)), right
    )
    gold, *members = (decode_tags(corpus, r.tolist(), task).annotation for r in (right, *rows))
    return align_predictions({f"t{n}": member for n, member in enumerate(members)}, gold)


@pytest.mark.parametrize(("method", "kind"), [("vote", FastVote), ("span", FastSpanVote)])
@pytest.mark.parametrize(("taggers", "task"), [(17, "entities"), (70, "entities"), (9, "tokens")])
def test_fast_scorers_hold_with_many_taggers_and_blocks(method, kind, taggers, task):
    predictions, gold = noisy(taggers, task)
    subsets = np.random.default_rng(0).random((2100, taggers)).argsort(axis=1) < taggers // 2
    ks, sample = np.array([1, 2, taggers // 4]), slice(None, None, 299)
    fast, slow = (
        k(predictions, CountGrid(gold, METRICS["macro-f1"]), method) for k in (kind, Scorer)
    )
    assert (fast.count(subsets, ks)[:, :, sample] == slow.count(subsets[sample], ks)).all()
    own_ks = np.full(len(subsets), taggers // 3)
    expected = slow.agreement(subsets[sample], own_ks[sample])
    assert (fast.agreement(subsets, own_ks)[:, sample] == expected).all()


def test_sums_of_bits_are_a_product_of_matrices():
    rng = np.random.default_rng(0)
    truths = rng.random((300, 128)) < 0.7
    rows, totals, weights = rng.integers((0, 0, -40), (300, 3, 900), (2000, 3)).T
    matrix = np.zeros((4, 300), dtype=int)
    np.add.at(matrix, (totals, rows), weights)
    assert (BitCounter(rows, totals, weights, 4)(pack(truths)) == matrix @ truths).all()


def test_soft_skips_only_tokens_that_no_subset_could_tag():
    rng, corpus = np.random.default_rng(0), Corpus.from_sentences([["w"] * 10] * 200)
    labels = ["O", "B-X", "I-X", "B-Y", "I-Y"]
    logits = rng.normal((3, 0, 0, 0, 0), 2, (200, 10, 5)) + rng.normal(0, 1, (4, 200, 10, 5))
    members = [Annotation.from_probabilities(corpus, own, labels, logits=True) for own in logits]
    members[2] = replace(members[2], probabilities=None, scores=rng.random(len(members[2])))
    predictions, gold = predictions_of(*members[:3], gold=members[3])
    subsets, ks = np.array([*itertools.product((True, False), repeat=3)][:-1]), np.array([1])
    fast, slow = (
        k(predictions, CountGrid(gold, METRICS["f1"]), "soft") for k in (FastSoft, Scorer)
    )
    assert len(fast._positions) < 0.9 * len(corpus)
    assert (fast.count(subsets, ks) == slow.count(subsets, ks)).all()


def test_a_search_of_votes_does_not_wait_for_numba():
    script = (
        "import ensemble, sys; t = [['B-X']]; ensemble.search_combos([t, t], t, k=1).to_json(); "
    )
    subprocess.run([sys.executable, "-c", script + "assert 'numba' not in sys.modules"], check=True)


def test_the_metric_decides_between_a_bold_and_a_careful_tagger():
    gold = from_tags("B-X B-X B-X B-X B-Y O O O")
    predictions, gold = predictions_of(
        "B-X B-X B-X B-X B-Y B-X B-X B-Y", "B-X B-X O O O O O O", "B-X B-X B-X B-X O B-X O O",
        "B-X B-X O O B-Y B-X O O", gold=gold,
    )  # fmt: skip
    found = {m: search(predictions, gold, SearchOptions(size=1, metric=m)).best for m in METRICS}
    assert [found[m].taggers for m in ("f1", "f2", "macro-f1")] == [("c",), ("a",), ("d",)]
    assert (found["f2"].score, found["f2"].f1) == pytest.approx((25 / 28, 10 / 13))


def test_token_labels_are_searched_by_accuracy_at_one_k():
    predictions, gold = noisy(4, "tokens")
    found = search(predictions, gold, SearchOptions())
    voted = found.best.combiner.combine(predictions)
    accuracy = accuracy_score(*([*itertools.chain(*a.tags())] for a in (gold, voted)))
    assert found.evaluated == 15
    assert found.to_json()["combinations"][0]["accuracy"] == pytest.approx(accuracy)
    assert "Held-out accuracy" in str(found)
    assert "F1" not in str(found)


def test_the_winner_is_calibrated_and_takes_all_the_taggers_on_offer(simulated):
    predictions, gold = simulated([(0.9, 0.9), (0.1, 0.1), (0.1, 0.1)], sentences=100)
    best = search(predictions, gold, SearchOptions()).best
    assert len(best.taggers) < 3
    assert best.combiner.chosen_from == {"a": "", "b": "", "c": ""}
    mean = best.combiner.combine(predictions).span_probabilities.mean()
    assert mean == pytest.approx(
        score(best.combiner.combine(predictions), gold).precision, abs=0.01
    )


def test_fit_learns_a_votes_k_and_needs_gold_for_it(simulated):
    predictions, gold = simulated([(0.7, 0.7)] * 5, sentences=100)
    f1 = {k: score(Vote(predictions.names, k).combine(predictions), gold).f1 for k in range(1, 6)}
    fitted = fit_combiner(predictions, gold, "vote").to_json()
    assert (fitted["k"], fitted["f1"]) == (max(f1, key=f1.get), max(f1.values()))
    with pytest.raises(EnsembleError, match="gold"):
        fit_combiner(predictions, None, "vote")


def test_diversity_is_what_voting_without_each_tagger_shows():
    predictions, gold = noisy(4)

    def best_vote(names):
        votes = (Vote(names, k + 1).combine(predictions) for k in range(len(names)))
        return max(score(vote, gold).f1 for vote in votes)

    found = {name: set(p.spans()) & set(gold.spans()) for name, p in predictions.members.items()}
    diversity = measure_diversity(predictions, gold)
    for name, own in diversity.contributions.items():
        others = tuple(other for other in predictions.names if other != name)
        assert own.f1 == score(predictions.members[name], gold).f1
        assert own.f1_without == best_vote(others)
        assert own.only_finder == len(found[name].difference(*map(found.get, others)))
        assert own.disagreements[others[0]] == predictions.select((name, others[0])).agreement(1)[1]
    oracle = Annotation.from_spans(gold.corpus, set().union(*found.values()))
    assert diversity.oracle_f1 == score(oracle, gold).f1
    assert diversity.f1_of_all == best_vote(predictions.names)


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


def test_a_few_labels_that_flatter_one_tagger_do_not_displace_the_no_label_model(simulated):
    predictions, gold = simulated([(0.4, 0.4), *[(0.7, 0.7)] * 3])
    lucky, *others = predictions.members.values()
    lucky = Annotation.union([gold.select(gold.starts < 80), lucky.select(lucky.starts >= 80)])
    predictions = predictions.with_members([lucky, *others])
    found = search(predictions, seeing(gold, (0, 80)), SearchOptions("all"))
    assert found.methods["vote"].best.taggers == ("a",)
    assert found.methods["vote"].held_out_f1 == 1 > found.methods["unsupervised"].held_out_f1
    assert "The lead of vote is too unsure" in str(found)
    no_labels = fit_combiner(predictions, None, "unsupervised")
    assert (
        found.best.combiner.combine(predictions).spans() == no_labels.combine(predictions).spans()
    )


@pytest.mark.parametrize(
    ("method", "gains", "chosen"),
    [
        ("vote", [10, 10, 10, 10, 10], "vote"),
        ("vote", [50, 0, 0, 0, 0], "stack"),  # All in one fold.
        ("vote", [1, 1, 1, 1, 1], "stack"),  # Steady, but only five spans.
        ("vote", [50], "stack"),  # Nothing was held out.
        ("unsupervised", [1, 1, 1, 1, 1], "unsupervised"),
        ("unsupervised", [0, 0, 0, 0, 0], "stack"),
    ],
)
def test_a_method_needs_a_lead_that_chance_would_not_give(method, gains, chosen):
    gold = np.full((len(gains), 1), 100)
    baseline = np.stack([gold - 50, gold])
    counts = {"stack": baseline, method: baseline + np.outer([1, 0], gains)[..., None]}
    assert choose_method(counts, gold, METRICS["f1"]) == chosen


@pytest.mark.parametrize("options", [SearchOptions(), SearchOptions(k=3)])
def test_past_twenty_taggers_a_beam_finds_the_good_ones_and_says_so(simulated, options):
    skills = np.full((22, 2), 0.2)
    skills[[3, 8, 11, 17, 21]] = 0.85
    predictions, gold = simulated(skills, sentences=300)
    with pytest.warns(EnsembleWarning, match="beam search"):
        found = search(predictions, gold, options)
    assert not found.exhaustive
    assert found.best.f1 >= search(predictions.select("dilrv"), gold, options).best.f1


def test_a_held_out_fold_never_guides_its_own_beam():
    predictions, gold = noisy(10)
    # Whatever the last fold's gold says, the same subset is chosen for it.
    scorers = [
        FastVote(predictions, CountGrid(g, METRICS["f1"]), "vote")
        for g in (gold, gold.select(gold.starts < 192))
    ]
    rankers = [Ranker(scorer, Budget(0, 1, 50, 3), None, None, 1) for scorer in scorers]
    one, other = (ranker.best(ranker.shortlist(), 5, 1) for ranker in rankers)
    assert (one.subsets == other.subsets).all()
    assert one.scores[0, 5] == other.scores[0, 5]


def test_seventy_taggers_can_be_searched():
    predictions, gold = noisy(70, tokens=60)
    with quietly():
        found = search(predictions, gold, SearchOptions("span"))
    assert found.best.f1 == score(found.best.combiner.combine(predictions), gold).f1 > 0.9
    assert max(map(len, str(found).splitlines())) < 200


def test_a_size_is_scored_only_if_every_folds_beam_reached_it(monkeypatch):
    monkeypatch.setattr(FastVote, "budget", Budget(0, 1, 50, 1))
    predictions, gold = noisy(12)
    with quietly():
        found = search(predictions, gold, SearchOptions())
    scorer = FastVote(predictions, CountGrid(gold, METRICS["f1"]), "vote")
    entries = Ranker(scorer, scorer.budget, None, None, 1).shortlist()
    reached = [set(entries.sizes[np.isfinite(view)]) for view in entries.scores.T]
    assert set(found.by_size) == set.intersection(*reached) != set.union(*reached)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SearchOptions(size=3), "size is 3"),
        (SearchOptions(metric="macro_f1"), "Did you mean 'macro-f1'"),
        (SearchOptions(size=1, k=2), "k is 2"),
        (SearchOptions("stack", size=2), "weighs all"),
        (SearchOptions(size=2, select="fewest-no-agreements"), "`test`"),
    ],
)
def test_impossible_searches_are_refused(options, message):
    with pytest.raises(EnsembleError, match=message):
        search(*predictions_of("B-X", "O", gold=from_tags("B-X")), options)
