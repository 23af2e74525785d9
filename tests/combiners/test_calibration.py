import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import predictions_of

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.registry import make_combiner
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.scoring.calibration import reliability


def overconfident(seed, evidence, size=3000):
    """A lone tagger that gives one span a sentence, and each span's true chance of being right."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(1, 1.5, size)
    chances, claimed = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-logits - 2))
    corpus = Corpus.from_sentences([["w"]] * size)
    tagger = Annotation.from_spans(corpus, [(n, n + 1, "X") for n in range(size)])
    said = claimed if evidence == "scores" else np.column_stack([1 - claimed, claimed, 0 * claimed])
    gold = tagger.select(rng.random(size) < chances)
    return *predictions_of(replace(tagger, **{evidence: said}), gold=gold), chances


@pytest.mark.parametrize("evidence", ["scores", "probabilities"])
def test_a_lone_taggers_confidence_becomes_its_true_chance(evidence):
    combiner = make_combiner("vote", ("a",)).calibrated(*overconfident(0, evidence)[:2])
    predictions, _, chances = overconfident(1, evidence)
    assert np.abs(combiner.combine(predictions).span_probabilities - chances).mean() < 0.025


@pytest.mark.parametrize("method", ["vote", "span", "soft"])
def test_a_rule_is_calibrated_by_its_votes_and_stays_so_when_saved(method, simulated, tmp_path):
    skills = [(0.7, 0.4), (0.5, 0.3), (0.4, 0.4)]
    rule = make_combiner(method, ("a", "b", "c"))
    rule.calibrated(*simulated(skills)).save(tmp_path / "c.json")
    predictions, gold = simulated(skills, seed=1)
    result = Combiner.load(str(tmp_path / "c.json")).combine(predictions)
    assert result.spans() == rule.combine(predictions).spans()
    assert reliability(result, gold).error < 0.06
    assert result.span_probabilities.std() > 0.1


def test_too_little_dev_gives_no_probabilities():
    predictions, gold, _ = overconfident(0, "scores", size=40)
    combiner = make_combiner("vote", ("a",)).calibrated(predictions, gold)
    assert combiner.combine(predictions).span_probabilities is None


def test_a_dev_set_with_no_error_does_not_make_it_certain():
    predictions, _, _ = overconfident(0, "scores", size=60)
    combiner = make_combiner("vote", ("a",)).calibrated(predictions, predictions.members["a"])
    assert 0.95 < combiner.combine(predictions).span_probabilities.mean() < 0.999


def test_calibrating_imports_nothing_heavy():
    script = """
import sys
from ensemble import Annotation, Corpus
from ensemble.combiners.predictions import align_predictions
from ensemble.combiners.registry import make_combiner
spans = Annotation.from_spans(Corpus.from_sentences([["w"] * 99]), [(n, n + 1, "X") for n in range(99)])
assert make_combiner("vote", ("a",)).calibrated(*align_predictions({"a": spans}, spans)).calibration
assert not {"scipy", "sklearn", "pydantic", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
