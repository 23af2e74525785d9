import numpy as np
import pytest
from scipy import stats
from support import from_tags

from ensemble.core.annotation import Annotation
from ensemble.scoring.comparison import compare_systems
from ensemble.scoring.scores import f1_of
from ensemble.scoring.uncertainty import Uncertainty, difference, f1_interval


def finding(hits):
    return from_tags(*("B-X" if hit else "B-Y" for hit in hits))


def equals(documents, seed=0):
    """Counts of two equally good taggers, on documents that differ in size and difficulty."""
    rng = np.random.default_rng(seed)
    gold = 1 + rng.poisson(rng.lognormal(2.7, 0.7, documents))
    ease = rng.normal(1.2, 0.6, documents) + rng.normal(0, 0.4, (2, documents))
    correct = rng.binomial(gold, 1 / (1 + np.exp(-ease)))
    return [np.array([own, own + rng.binomial(gold - own, 0.6), gold]) for own in correct]


def test_the_interval_is_the_binomial_one_where_f1_is_an_accuracy():
    interval = Uncertainty([finding(np.arange(400) < 200)], finding([True] * 400)).interval(0)
    assert interval == pytest.approx(tuple(stats.binomtest(200, 400).proportion_ci()), abs=0.003)


def test_pairing_finds_a_small_but_steady_lead():
    position = np.arange(400)
    systems = [finding(position < 212), finding(position < 200), finding(position >= 200)]
    uncertainty = Uncertainty(systems, finding([True] * 400))
    steady, noisy = uncertainty.compare(0, 1), uncertainty.compare(0, 2)
    assert steady.difference == noisy.difference == pytest.approx(0.03)
    assert steady.p_value == 2 / 2**12
    assert noisy.p_value == pytest.approx(stats.binomtest(200, 388).pvalue, abs=0.015)
    assert noisy.interval[0] < 0 < steady.interval[0]
    assert uncertainty.compare(0, 0).p_value == 1


@pytest.mark.parametrize("documents", [2, 5, 9])
def test_few_documents_get_scipys_exact_permutation_test(documents):
    first, second = equals(documents)
    both = np.hstack([first, second])

    def f1_and_pulls(counts):
        f1 = f1_of(*counts.sum(axis=1))
        return f1, (2 * counts[0] - f1 * counts[1:].sum(axis=0)) / counts[1:].sum()

    def lead(ones, others):
        (one, pulls), (other, other_pulls) = (
            f1_and_pulls(both[:, ones]),
            f1_and_pulls(both[:, others]),
        )
        return abs(one - other) / np.sqrt(
            ((pulls - other_pulls) ** 2).sum() + both[1:].sum() ** -2.0
        )

    places = np.arange(2 * documents).reshape(2, -1)
    exact = stats.permutation_test(places, lead, permutation_type="samples", alternative="greater")
    assert difference(first, second).p_value == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("documents", [5, 12])
def test_equal_taggers_seldom_differ_and_intervals_cover_the_truth(documents):
    truth = f1_of(*equals(100_000)[0].sum(axis=1))
    trials = [equals(documents, seed) for seed in range(300)]
    leads = [difference(*pair) for pair in trials]
    intervals = [f1_interval(first) for first, _ in trials]
    # Two standard errors of 300 trials are 2.5 points.
    assert np.mean([lead.p_value <= 0.05 for lead in leads]) <= 0.075
    assert np.mean([lead.interval[0] <= 0 <= lead.interval[1] for lead in leads]) >= 0.925
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.925


def test_one_entity_proves_nothing_and_the_result_says_so():
    gold = from_tags("B-X O")
    compared = compare_systems([("right", gold), ("silent", from_tags("O O"))], gold)
    assert compared.lead.p_value == 1
    assert (compared.systems[0].interval, compared.lead.interval) == ((0, 1), (-1, 1))
    assert "From 1 document they cannot say" in str(compared)
    assert "too few to show any lead" in str(compared)


def test_a_tiny_p_value_is_never_shown_as_zero():
    gold = finding([True] * 16)
    assert "p < 0.0001" in str(compare_systems([("a", gold), ("b", finding([False] * 16))], gold))


@pytest.mark.parametrize(("documents", "caveat"), [(4, "cannot say"), (5, "rare kind"), (30, "")])
def test_a_perfect_score_still_has_an_interval_and_few_documents_a_caveat(documents, caveat):
    gold = Annotation.concatenate([from_tags("B-X", "B-X")] * documents)
    described = compare_systems([("perfect", gold)], gold).to_json()
    low, high = described["f1_interval"]
    assert 0.2 < low < 0.98 < high == 1
    assert caveat in (described["resampled"]["caveat"] or "")
    assert bool(caveat) == bool(described["resampled"]["caveat"])
