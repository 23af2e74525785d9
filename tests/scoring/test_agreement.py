import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from support import annotations, corpora

import ensemble
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.predictions import Predictions
from ensemble.scoring.agreement import measure_agreement
from ensemble.scoring.scores import score


@settings(max_examples=50)
@given(st.data())
def test_kappa_is_scikit_learns_and_f1_is_ours_on_the_shared_tokens(data):
    corpus, members = data.draw(corpora()), []
    bounds = corpus.sentence_bounds
    for _ in range(3):
        seen = np.array([data.draw(st.booleans()) for _ in range(corpus.sentence_count)])
        coverage = Coverage.of(bounds[:-1][seen], bounds[1:][seen])
        members.append(data.draw(annotations(corpus)).covering(coverage))
    named = dict(zip("abc", with_shared_types(members), strict=True))
    pairs = {pair[:2]: pair for pair in measure_agreement(Predictions(named)).pairs}
    for names in (("a", "b"), ("a", "c"), ("b", "c")):
        shared = np.intersect1d(*(named[name].coverage.positions() for name in names))
        assert (names in pairs) == bool(len(shared))
        if names in pairs:
            one, other = (named[name].take(shared) for name in names)
            tags = one.token_tags(), other.token_tags()
            kappa = cohen_kappa_score(*tags) if len({*tags[0], *tags[1]}) > 1 else None
            f1 = score(one, other).f1 if len(one) + len(other) else None
            assert pairs[names][2:] == pytest.approx((len(shared), f1, kappa))


def test_hundreds_of_annotators_take_little_memory_and_few_lines():
    corpus, members = Corpus.from_sentences([["word"] * 1000] * 500), {}
    for n in range(499):
        seen = Coverage.of(np.array([1000 * n]), np.array([1000 * n + 2000]))
        starts = np.arange(1000 * n, 1000 * n + 2000, 50)
        members[f"a{n}"] = Annotation(corpus, starts, starts + 1, 0 * starts, ("X",), covered=seen)
    tracemalloc.start()
    found = measure_agreement(Predictions(members))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(members) * len(corpus) / 10
    assert (len(found.pairs), found.f1, found.kappa) == (498, 1, 1)
    assert len(str(found).splitlines()) < 30
    assert len(found.export("csv").splitlines()) == 500


def write_records(name, records):
    Path(name).write_text("\n".join(map(json.dumps, records)))


def record(number, **more):
    spans = [{"start": 0, "end": 3, "label": "PER"}]
    return {"id": f"d{number}", "text": f"Ada ran {number} miles", "spans": spans} | more


def test_an_export_alone_gives_its_annotators_agreement(cli, here):
    ann = [record(n, _annotator_id="ann") for n in (1, 2, 3)]
    bo = [record(1, _annotator_id="bo"), record(2, _annotator_id="bo", spans=[])]
    write_records("export.jsonl", ann + bo)
    found = json.loads(cli("evaluate", "export.jsonl", "--json").stdout)
    assert found["agreement"] == pytest.approx({"f1": 2 / 3, "kappa": 0.6})
    assert found["members"][1]["coverage"]["first_left_out"] == ["d3"]
    assert "F1 66.67 and kappa 0.600, over 1 pair" in cli("evaluate", "export.jsonl").stdout
    rows = csv.DictReader(cli("evaluate", "export.jsonl", "--format", "csv").stdout.splitlines())
    assert [row["coverage"] for row in rows] == ["100.00", "66.67"]
    assert "no gold labels" in cli("evaluate", "export.jsonl", "--k", 2, status=1).stderr


def test_what_a_system_left_out_is_missed_and_named_and_a_partial_gold_is_said(cli, here):
    write_records("gold.jsonl", map(record, range(6)))
    write_records("llm.jsonl", map(record, [0, 1, 6, 7]))
    arguments = "evaluate", "llm.jsonl", "--gold", "gold.jsonl"
    printed = cli(*arguments).stdout
    assert "llm left out all or part of 4 of 6 documents (d2, d3, d4, ...)" in printed
    assert "The gold covers 75.0% of the tokens, and 6 of 8 documents" in printed
    found = json.loads(cli(*arguments, "--json").stdout)
    assert (found["precision"], found["recall"], found["f1_where_present"]) == (1, 2 / 6, 1)
    assert (found["coverage"]["left_out"], found["gold_coverage"]["left_out"]) == (4, 2)
    with pytest.warns(ensemble.EnsembleWarning, match="left out all or part of 4 of 6"):
        assert ensemble.evaluate("llm.jsonl", "gold.jsonl").f1 == 0.5
