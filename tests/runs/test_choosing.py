from dataclasses import replace

import pytest
from support import predictions_of, quietly

from ensemble import EnsembleError
from ensemble.combiners.methods.span import SpanVote
from ensemble.combiners.methods.vote import Vote
from ensemble.runs.choosing import CombinerRequest, choose_combiner
from ensemble.runs.config import DEFAULT_CONFIG
from ensemble.runs.run import TrainedRun


def test_bare_predictions_get_a_vote_or_by_default_a_method_that_needs_no_gold():
    predictions, _ = predictions_of("B-X O", "B-X B-X", "O O")

    def choose(**request):
        return choose_combiner(CombinerRequest(**request), predictions.names, predictions)

    assert choose(k=2) == Vote(("a", "b", "c"), 2)
    assert choose().method == "unsupervised"
    with pytest.raises(EnsembleError, match="must first learn from dev"):
        choose(method="stack")
    for setting in ({"k": 1}, {"vote_scheme": "BIOES"}):
        with pytest.raises(EnsembleError, match="has its own"):
            choose(combiner=choose(), **setting)


def test_a_run_gives_its_saved_combiner_unless_another_is_requested(project):
    run = TrainedRun.of_config(DEFAULT_CONFIG)
    saved = SpanVote(run.taggers, 1, label_map={"wide": {"LOC": "PLACE"}})
    saved.save(run.folder.combiner_file)

    def choose(taggers=run.taggers, **request):
        return choose_combiner(CombinerRequest(**request), taggers, run)

    assert choose() == saved
    assert choose(k=3) == Vote(run.taggers, 3, label_map=saved.label_map)
    assert choose(combiner=replace(saved, k=2)).k == 2
    with quietly():
        fitted = choose(method="weighted")
    assert (fitted.method, fitted.label_map) == ("weighted", saved.label_map)
    with pytest.raises(EnsembleError, match="needs wide, which the run lacks"):
        choose(run.taggers[1:])
