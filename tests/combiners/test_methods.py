from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from support import annotated, annotations, from_tags, predictions_of, seeing

from ensemble.combiners.base import learner, make_combiner
from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.defaults import fit_method
from ensemble.combiners.logistic import fit_logistic
from ensemble.combiners.methods.stack import Stack
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.combiners.methods.weighted import Weighted
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import TOKENS, TagSet
from ensemble.scoring.scores import score


def combined(method, *members, **settings):
    predictions, _ = predictions_of(*members)
    return " ".join(
        make_combiner(method, predictions.names, **settings).combine(predictions).tags()[0]
    )


def test_a_vote_needs_a_strict_majority_by_default():
    assert combined("vote", "B-X B-X", "B-X B-X", "B-X O", "O O") == "B-X O"


@given(annotations())
def test_a_lone_vote_equals_a_unanimous_one(own):
    panels = (predictions_of(*[own] * size)[0] for size in (1, 2))
    alone, twice = (make_combiner("vote", panel.names).combine(panel) for panel in panels)
    assert alone.spans() == twice.spans() == own.spans()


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


def scored(*spans):
    """A tagger of "La Paz won" that gives each `(start, end, type, score)`."""
    corpus = annotated("La Paz won").corpus
    return Annotation.from_spans(corpus, [s[:3] for s in spans], scores=[s[3] for s in spans])


def test_soft_weighs_spans_by_their_scores():
    members = [scored((0, 2, "X", 0.34)), scored((0, 2, "X", 0.35)), scored((0, 2, "Y", 0.999))]
    predictions, _ = predictions_of(*members)
    result = make_combiner("soft", predictions.names).combine(predictions)
    assert result.spans() == [(0, 2, "Y")]
    assert result.scores == pytest.approx([0.333], abs=0.001)
    assert result.probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("chance", "tags"), [(0.45, "O O O"), (0.55, "B-X O O")])
def test_in_soft_two_scores_must_outweigh_one_silence(chance, tags):
    assert combined("soft", *[scored((0, 1, "X", chance))] * 2, scored()) == tags


def test_soft_keeps_a_span_that_nobody_disputes_however_low_its_score():
    assert combined("soft", scored((0, 2, "X", 0.0))) == "B-X I-X O"


def test_a_belief_comes_from_probabilities_or_else_scores_or_else_votes():
    asked = np.array([0, 0, 2]), np.array([2, 1, 3]), np.zeros(3, dtype=int)
    member = scored((0, 2, "X", 0.7))
    rows = np.array([[0.1, 0.9, 0], [0.2, 0, 0.8], [0.7, 0.3, 0]])
    assert span_confidence(replace(member, probabilities=rows), *asked) == pytest.approx(
        [0.8, 0.2, 0.3]
    )
    assert span_confidence(member, *asked).tolist() == [0.7, 0, 0]
    assert span_confidence(replace(member, scores=None), *asked).tolist() == [1, 0, 0]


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
    assert weighted.weights["b"] > 5 * (weighted.weights["a"] + weighted.weights["c"])
    assert sum(weighted.weights.values()) + weighted.prior_weight == pytest.approx(1, abs=1e-5)
    predictions, gold = simulated(skills, seed=1)
    vote = make_combiner("span", predictions.names).combine(predictions)
    assert score(weighted.combine(predictions), gold).f1 > score(vote, gold).f1 + 0.1


@pytest.mark.parametrize("method", [Weighted, Stack])
@pytest.mark.parametrize("labelled", [0, 10, 50])
def test_with_hardly_any_labels_it_is_the_no_label_model(method, labelled, simulated):
    def specialists(seed):
        """Only one of three taggers gives X, so a majority keeps none."""
        predictions, gold = simulated([(0.9, 0.9)] * 3, seed=seed)
        members = zip(predictions.members.values(), (0, 1, 1), strict=True)
        return predictions.with_members([m.select(m.type_ids == t) for m, t in members]), gold

    (dev, gold), (predictions, _) = specialists(0), specialists(1)
    fitted = method.fit(dev, seeing(gold, (0, labelled)) if labelled else seeing(gold))
    found = fitted.combine(predictions).spans()
    assert found == Unsupervised.fit(dev).combine(predictions).spans()
    assert {span.type for span in found} == {"X", "Y"}


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_a_few_labels_show_which_types_are_not_wanted(method):
    own = from_tags(*["B-X O B-DATE"] * 50, *["B-Y O O"] * 5)  # No Y is in the labelled part.
    predictions, gold = predictions_of(own, own, gold=from_tags(*["B-X O O"] * 55))

    def types(sentences):
        fitted = method.fit(predictions, seeing(gold, (0, 3 * sentences)))
        return {span.type for span in fitted.combine(predictions).spans()}

    assert types(sentences=2) == {"X", "Y", "DATE"}
    assert types(sentences=5) == {"X", "Y"}


@pytest.mark.parametrize("method", ["weighted", "stack"])
def test_labels_that_settle_nothing_leave_the_preference_standing(method):
    one, other = (from_tags("B-X O", *[f"O B-{kind}"] * 20) for kind in "XY")
    predictions, gold = predictions_of(one, other, gold=one)
    for name in predictions.names:
        fitted = fit_method(method, predictions, seeing(gold, (0, 2)), prefer=name)
        assert fitted.prior.prefer == name
        assert fitted.combine(predictions).spans() == predictions.members[name].spans()


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_enough_labels_overturn_the_no_label_model(method, simulated):
    def outvoted(seed):
        """Two taggers share the same poor guesses, and the third is nearly always right."""
        predictions, gold = simulated([(0.4, 0.4), (0.97, 0.97)], sentences=600, seed=seed)
        poor, good = predictions.members.values()
        copies = (poor.select(np.arange(len(poor)) % 5 != n) for n in range(3))
        return predictions_of(*copies, good, gold=gold)

    dev, (predictions, gold) = outvoted(0), outvoted(1)
    before, after = (kind.fit(*dev).combine(predictions) for kind in (Unsupervised, method))
    assert score(after, gold).f1 > max(score(before, gold).f1 + 0.02, 0.9)


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_hidden_labels_are_not_learned_from(method, simulated):
    predictions, gold = simulated([(0.9, 0.5), (0.5, 0.9), (0.6, 0.6)])
    visible = np.arange(len(gold.corpus)) < 1500
    censored = Annotation.from_spans(gold.corpus, [s for s in gold.spans() if visible[s.start]])
    assert method.fit(predictions, gold, visible) == method.fit(predictions, censored, visible)


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_learning_costs_nothing_where_strong_members_are_alike(method, simulated):
    skills = [(0.93, 0.93)] * 5
    fitted = method.fit(*simulated(skills))
    predictions, gold = simulated(skills, sentences=2000, seed=1)
    vote = make_combiner("span", predictions.names).combine(predictions)
    assert score(fitted.combine(predictions), gold).f1 >= score(vote, gold).f1 - 0.002


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_a_metric_that_prizes_recall_keeps_more_spans(method):
    def noisy(sentences, seed):
        """Each of seven taggers is wrong at random, so that only the votes tell the truth."""
        rng = np.random.default_rng(seed)
        truth = rng.random(sentences) < 0.5
        rows = [truth ^ (rng.random(sentences) < rate) for rate in np.linspace(0.2, 0.4, 7)]
        gold, *members = (from_tags(*np.where(row, "B-X", "O")) for row in (truth, *rows))
        return predictions_of(*members, gold=gold)

    (predictions, gold), (new_text, _) = noisy(400, seed=0), noisy(1000, seed=1)
    fitted = (method.fit(predictions, gold, metric=m) for m in ("f0.5", "f1", "f2"))
    precise, even, eager = (len(each.combine(new_text)) for each in fitted)
    assert precise < even < eager


@pytest.mark.parametrize("method", [Weighted, Stack])
def test_macro_f1_keeps_more_of_a_rare_and_hard_type(method):
    # Only one tagger ever finds a Y, and it is right one time in three.
    cases = {
        ("B-X", "B-X", "B-X", "O"): 200,
        ("O", "B-X", "O", "O"): 40,
        ("O", "O", "B-X", "O"): 40,
        ("B-Y", "O", "O", "B-Y"): 20,
        ("O", "O", "O", "B-Y"): 40,
    }
    rows = np.random.default_rng(0).permutation(list(Counter(cases).elements()))
    gold, *members = (from_tags(*column) for column in rows.T)
    predictions, gold = predictions_of(*members, gold=gold)
    micro, macro = (
        method.fit(predictions, gold, metric=m).combine(predictions) for m in ("f1", "macro-f1")
    )
    assert Counter(span.type for span in micro.spans()) == {"X": 200}
    assert Counter(span.type for span in macro.spans()) == {"X": 200, "Y": 60}


@pytest.mark.parametrize("method", ["soft", "weighted", "stack"])
def test_under_the_task_tokens_every_token_gets_a_label(method):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=300)
    corpus = Corpus.from_sentences(rng.choice(list("pqrs"), (30, 10)).tolist())
    gold, *members = (
        Annotation.from_codes(
            corpus,
            1 + np.where(rng.random(300) < skill, truth, rng.integers(4, size=300)),
            TagSet(TOKENS, ["#", "NOUN", "O", "VERB"]),
        )
        for skill in (1, 0.5, 0.4, 0.4)
    )
    predictions, gold = predictions_of(*members, gold=gold)
    kind = learner(method)
    combiner = kind.fit(predictions, gold) if kind else make_combiner(method, predictions.names)
    result = combiner.combine(predictions)
    assert result.starts.tolist() == list(range(300))
    assert score(result, gold).f1 > 0.6
    assert "threshold" not in str(combiner)


def test_logistic_weights_are_those_of_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 5))
    right = features @ rng.normal(size=5) + rng.logistic(size=200) > 0
    peer = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-10).fit(features, right)
    assert fit_logistic(features, right, 0.5) == pytest.approx(peer.coef_[0], abs=1e-5)


def test_only_a_combiner_that_was_chosen_on_other_models_is_outdated(recwarn):
    vote = make_combiner("vote", ("a",))
    vote.warn_if_outdated({"a": "new"})
    assert not recwarn
    with pytest.warns(EnsembleWarning, match="chosen before a was trained"):
        replace(vote, chosen_from={"a": "old"}).warn_if_outdated({"a": "new"})
