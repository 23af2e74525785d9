"""Abstentions, and the several annotators of one export."""

import json
from pathlib import Path

import pytest
from support import quietly

import ensemble

TEXT, OTHER = "Ana left Soria", "Bo left Lugo"
ANA, SORIA = [0, 3, "PER"], [9, 14, "LOC"]
OPINIONS = {"ann": [ANA, SORIA], "bo": [ANA], "cy": [[0, 3, "ORG"]]}


def region(start, end, label):
    return {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}


def label_studio(field="annotations", author="completed_by", truth=None):
    work = [
        {
            author: name,
            "ground_truth": name == truth,
            "result": [{"value": region(*s)} for s in own],
        }
        for name, own in OPINIONS.items()
    ]
    work.append({author: "dee", "was_cancelled": True, "result": []})
    return [{"id": 1, "data": {"text": TEXT}, field: work}, {"id": 2, "data": {"text": OTHER}}]


EXPORTS = {
    "label studio": label_studio(),
    "model versions": label_studio("predictions", "model_version"),
    "json-min": [
        *(
            {"id": 1, "text": TEXT, "annotator": name, "label": [region(*span) for span in own]}
            for name, own in OPINIONS.items()
        ),
        {"id": 2, "text": OTHER, "annotator": None, "annotation_id": None},
    ],
    "prodigy": [
        *(
            {"text": TEXT, "spans": own, "_annotator_id": name, "answer": "accept"}
            for name, own in OPINIONS.items()
        ),
        {"text": OTHER, "spans": [], "_annotator_id": "ann", "answer": "ignore"},
    ],
}


@pytest.fixture(autouse=True)
def notes_are_expected(here):
    with quietly():
        yield


@pytest.mark.parametrize("export", [*EXPORTS, "doccano"])
def test_each_annotator_is_a_member_and_as_gold_they_are_merged(export):
    if export == "doccano":
        Path("export").mkdir()
        for name, own in OPINIONS.items():
            Path(f"export/{name}.jsonl").write_text(
                json.dumps({"id": 1, "text": TEXT, "label": own})
            )
    else:
        Path("export").write_text(json.dumps(EXPORTS[export]))
    merged = ensemble.project("export", k=1, method="span")
    assert merged.combiner.taggers == tuple(OPINIONS)
    assert merged.spans() == [(0, 1, "PER"), (2, 3, "LOC")]
    gold = ensemble.read("export").only_covered()
    assert (gold.corpus.tokens, gold.spans()) == (TEXT.split(), [(0, 1, "PER")])


def test_the_ground_truth_needs_no_majority():
    assert ensemble.read(label_studio(truth="cy")).spans() == [(0, 1, "ORG")]


def test_annotators_who_share_no_text_are_one_member():
    rows = [{"text": text, "spans": [], "annotator": text[0]} for text in (TEXT, OTHER)]
    assert ensemble.project({"all": rows}).combiner.taggers == ("all",)


def test_a_result_joins_an_export_as_a_prediction_and_leaves_the_people_s_work():
    Path("in.json").write_text(json.dumps(label_studio()))
    ensemble.write(ensemble.project("in.json", k=2, method="span"), "out.json", format="same")
    task = json.loads(Path("out.json").read_text())[0]
    assert task["annotations"] == label_studio()[0]["annotations"]
    assert task["predictions"] == [
        {"model_version": "ensemble", "result": [{"value": region(*ANA)}]}
    ]


@pytest.mark.parametrize(
    "failure",
    [
        {"output": None},
        {"output": ""},
        {"output": "I cannot help with that."},
        {"error": {"code": 429}},
        {"output": "[]", "error": "timeout"},
        {"refusal": "No."},
    ],
)
@pytest.mark.parametrize("answered", [0, 1])
def test_a_failed_call_is_no_vote(failure, answered):
    answers = [{"text": TEXT, "output": '{"PER": ["Ana"]}'}][:answered]
    labels = ensemble.read([{"text": OTHER} | failure, *answers])
    assert labels.coverage.positions().tolist() == [3, 4, 5][: 3 * answered]


@pytest.mark.parametrize("answer", [{}, {"spans": []}, {"spans": None, "answer": "accept"}])
def test_finding_nothing_is_a_vote(answer):
    assert ensemble.read([{"text": OTHER} | answer, {"text": TEXT, "spans": [ANA]}]).covered is None


@pytest.mark.parametrize("failure", [{"tags": None}, {"error": "timeout"}])
def test_tokens_with_no_tags_are_no_vote(failure):
    rows = [{"tokens": ["a", "b"]} | failure, {"tokens": ["c"], "tags": ["B-X"]}]
    labels = ensemble.read(rows)
    assert (labels.spans(), labels.coverage.positions().tolist()) == ([(2, 3, "X")], [2])
