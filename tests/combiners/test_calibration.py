import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import predictions_of

from ensemble.combiners.base import Combiner, make_combiner
from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.scoring.calibration import reliability


def overconfident(seed, evidence, size=3000):
    """A lone tagger that gives one span a sentence, and each span's true chance of being right."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(1, 1.5, size)
    probabilities, claimed = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-logits - 2))
    corpus = Corpus.from_sentences([["w"]] * size)
    tagger = Annotation.from_spans(corpus, [(n, n + 1, "X") for n in range(size)])
    said = claimed if evidence == "scores" else np.column_stack([1 - claimed, claimed, 0 * claimed])
    gold = tagger.select(rng.random(size) < probabilities)
    return *predictions_of(replace(tagger, **{evidence: said}), gold=gold), probabilities


@pytest.mark.parametrize("evidence", ["scores", "probabilities"])
def test_a_lone_taggers_confidence_becomes_its_true_chance(evidence):
    combiner = make_combiner("vote", ("a",)).calibrated(*overconfident(0, evidence)[:2])
    predictions, _, probabilities = overconfident(1, evidence)
    assert np.abs(combiner.combine(predictions).span_probabilities - probabilities).mean() < 0.025


def mistyping(seed, size=3000):
    """Three taggers that each give a word its right type, X or Y, three times in four."""
    rng = np.random.default_rng(seed)
    corpus, truth = Corpus.from_sentences([["w"]] * size), rng.integers(2, size=size)
    gold, *members = (
        Annotation.from_spans(corpus, [(n, n + 1, "XY"[kind]) for n, kind in enumerate(kinds)])
        for kinds in (truth, *(truth ^ (rng.random((3, size)) < 0.25)))
    )
    return predictions_of(*members, gold=gold)


@pytest.mark.parametrize("method", ["vote", "span", "soft"])
def test_a_rule_is_calibrated_by_its_votes_and_stays_so_when_saved(method, tmp_path):
    rule = make_combiner(method, ("a", "b", "c"))
    rule.calibrated(*mistyping(0)).save(tmp_path / "c.json")
    predictions, gold = mistyping(1)
    result = Combiner.load(str(tmp_path / "c.json")).combine(predictions)
    assert result.spans() == rule.combine(predictions).spans()
    assert reliability(result, gold).error < 0.03
    votes = (predictions.codes() == result.codes()).sum(axis=0)
    # By Bayes' rule, the odds are 3 to the power of the votes' margin.
    assert result.span_probabilities == pytest.approx(
        np.where(votes == 3, 27 / 28, 3 / 4), abs=0.06
    )


@pytest.mark.parametrize("evidence", ["scores", "probabilities"])
def test_bare_tags_do_not_pass_for_certainty(evidence):
    predictions, gold, _ = overconfident(0, evidence, size=200)
    bare, _ = predictions_of(replace(predictions.members["a"], **{evidence: None}))
    vote = make_combiner("vote", ("a",))
    with pytest.warns(EnsembleWarning, match=f"the {evidence} of a, now missing"):
        assert vote.calibrated(predictions, gold).combine(bare).span_probabilities is None

    on_tags = vote.calibrated(bare, gold)
    precision = len(gold) / 200
    assert on_tags.combine(predictions).span_probabilities == pytest.approx(precision, abs=0.001)


def test_too_little_dev_gives_no_probabilities():
    predictions, gold, _ = overconfident(0, "scores", size=40)
    combiner = make_combiner("vote", ("a",)).calibrated(predictions, gold)
    assert combiner.combine(predictions).span_probabilities is None


def test_a_dev_set_with_no_error_does_not_make_it_certain():
    predictions, _, _ = overconfident(0, "scores", size=60)
    combiner = make_combiner("vote", ("a",)).calibrated(predictions, predictions.members["a"])
    probabilities = combiner.combine(predictions).span_probabilities
    assert probabilities.mean() == pytest.approx(61 / 62, abs=0.002)


def test_calibrating_imports_nothing_heavy():
    script = """
import sys
from ensemble import Annotation, Corpus
from ensemble.combiners.aligning import align_predictions
from ensemble.combiners.base import make_combiner
corpus = Corpus.from_sentences([["w"] * 99])
spans = Annotation.from_spans(corpus, [(n, n + 1, "X") for n in range(99)])
assert make_combiner("vote", ("a",)).calibrated(*align_predictions({"a": spans}, spans)).calibration
assert not {"scipy", "sklearn", "pydantic", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
