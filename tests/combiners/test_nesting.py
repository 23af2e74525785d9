"""Spans that overlap, in the taggers' predictions and in the result."""

from dataclasses import replace

import numpy as np
import pytest
from support import predictions_of

import ensemble
from ensemble.combiners.base import Combiner, make_combiner
from ensemble.combiners.confidence import span_confidence
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.scoring.scores import score
from ensemble.search.selection import fit_combiner

TEXT = Corpus.from_sentences([["the", "Bank", "of", "Lima", "Museum"]])
BANK, THE_BANK, BANK_AS_PLACE = (1, 4, "ORG"), (0, 4, "ORG"), (1, 4, "LOC")
LIMA, MUSEUM = (3, 4, "LOC"), (3, 5, "FAC")


def combined(method, *members, **settings):
    taggers = [Annotation.from_spans(TEXT, spans) for spans in members]
    return ensemble.project(taggers, method=method, **settings).spans()


@pytest.mark.parametrize("method", ["vote", "span", "soft"])
def test_an_inner_span_keeps_the_vote_of_a_tagger_that_missed_the_outer(method):
    assert combined(method, [BANK, LIMA], [LIMA], [BANK]) == [BANK, LIMA]
    assert combined(method, [BANK, LIMA], [LIMA], []) == [LIMA]


@pytest.mark.parametrize("method", ["vote", "span", "soft"])
@pytest.mark.parametrize(
    ("overlaps", "kept"),
    [
        (None, [BANK, MUSEUM, LIMA]),
        ("any", [BANK, MUSEUM, LIMA]),
        ("nested", [BANK, LIMA]),
        ("flat", [BANK]),
    ],
)
def test_the_policy_says_what_the_result_may_hold(method, overlaps, kept):
    assert combined(method, *[[BANK, LIMA, MUSEUM]] * 2, overlaps=overlaps) == kept


@pytest.mark.parametrize("overlaps", [None, "nested", "any"])
@pytest.mark.parametrize("rival", [THE_BANK, BANK_AS_PLACE])
def test_of_two_readings_of_one_entity_only_one_survives(rival, overlaps):
    members = [rival], [BANK, LIMA], [BANK]
    assert combined("span", *members, k=1, overlaps=overlaps) == [BANK, LIMA]


def test_flat_taggers_give_a_flat_result_unless_nesting_is_asked_for():
    assert combined("span", [BANK], [LIMA], k=1) == [BANK]
    assert combined("span", [BANK], [LIMA], k=1, overlaps="nested") == [BANK, LIMA]


def test_a_token_is_counted_once_whichever_levels_differ():
    members = (Annotation.from_spans(TEXT, spans) for spans in ([BANK, LIMA], [BANK], []))
    assert predictions_of(*members)[0].agreement(3) == (3, 3)


def test_each_of_two_spans_that_start_together_has_its_own_confidence():
    member = Annotation.from_spans(TEXT, [LIMA, MUSEUM], scores=[0.9, 0.4])
    asked = np.array([3, 3, 3]), np.array([4, 5, 5]), np.array([1, 0, 1])
    assert span_confidence(member, *asked).tolist() == [0.9, 0.4, 0]


def test_the_policy_is_saved_and_can_be_overridden(tmp_path):
    nested = Annotation.from_spans(TEXT, [BANK, LIMA])
    taggers = {"a": nested, "b": nested}
    ensemble.fit(taggers, nested, method="span", overlaps="flat").save(tmp_path / "c.json")
    flat = Combiner.load(tmp_path / "c.json")
    assert ensemble.project(taggers, combiner=flat).spans() == [BANK]
    assert ensemble.project(taggers, combiner=flat, overlaps="nested").spans() == [BANK, LIMA]
    assert ensemble.search_combos(
        taggers, nested, method="vote", overlaps="flat"
    ).best.f1 == pytest.approx(2 / 3)


@pytest.mark.parametrize("method", ["weighted", "stack"])
def test_the_learned_methods_gain_from_inner_spans(method, simulated):
    outer, gold = simulated([(0.8, 0.8)] * 3)
    rng = np.random.default_rng(0)
    inner = Annotation.from_spans(gold.corpus, [(n + 1, n + 2, "Z") for n in gold.starts])
    members = (
        Annotation.union([own, inner.select(rng.random(len(inner)) < 0.8)])
        for own in outer.members.values()
    )
    predictions, gold = predictions_of(*members, gold=Annotation.union([gold, inner]))
    nested, flat = (
        fit_combiner(replace(predictions, overlaps=overlaps), gold, method).fit_summary
        for overlaps in (None, "flat")
    )
    voted = score(make_combiner("span", predictions.names).combine(predictions), gold).f1
    assert nested["held_out_f1"] >= voted - 0.002 > flat["held_out_f1"] + 0.2
