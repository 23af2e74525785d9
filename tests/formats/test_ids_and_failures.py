"""Records as scripts write them: with ids under any name, failed calls, retries and no text."""

import json
from pathlib import Path

import pytest
from support import quietly

import ensemble

MAY = [{"start": 0, "end": 3, "label": "PER"}]
GOOD = {"id": 1, "text": "May came", "spans": MAY}
TAGGED = {"id": 1, "tokens": ["May", "came"], "tags": ["B-PER", "O"]}
NAN = float("nan")


def save(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def lines(path):
    return list(map(json.loads, Path(path).read_text().splitlines()))


@pytest.mark.parametrize(
    "failure",
    [
        {"spans": NAN},
        {"spans": [{"error": "Model is loading"}]},
        {"exception": "Timeout"},
        {"skipped": True},
        {"status": "error"},
        {"status_code": 429},
        {"success": False},
        {"finish_reason": "content_filter"},
    ],
)
def test_a_failed_call_is_no_vote_and_does_not_mark_the_result(here, failure):
    empty = {"id": 2, "text": "Bo left", "spans": []}
    with quietly():
        assert ensemble.read([GOOD, empty | failure]).only_covered().corpus.tokens[2:] == []
        ensemble.write(ensemble.project([[GOOD, empty | failure], [GOOD, empty]]), "out.jsonl")
    assert lines("out.jsonl")[1] == empty


@pytest.mark.parametrize("tags", [[], ["O", "O"], NAN])
def test_a_failed_call_s_tags_are_no_vote(tags):
    with quietly():
        labels = ensemble.read([TAGGED, {"tokens": ["Bo", "left"], "tags": tags, "error": "429"}])
    assert labels.only_covered().corpus.tokens == TAGGED["tokens"]


@pytest.mark.parametrize("field", [{"status": "failed"}, {"error": NAN}, {"status": "ok"}])
def test_what_records_with_spans_also_say_is_no_failure(field):
    assert ensemble.read([GOOD | field, {"text": "Done", "spans": []} | field]).covered is None


@pytest.mark.parametrize("failure", [{"error": "429"}, {"spans": None}])
def test_a_retry_replaces_the_call_that_failed(here, cli, failure):
    failed, other = {"id": 1, "text": "May came"} | failure, GOOD | {"id": 2, "text": "Ann left"}
    save("a.jsonl", [failed, other, GOOD])
    save("b.jsonl", [GOOD, other])
    cli("project", "a.jsonl", "b.jsonl", "--k", 2, "-o", "out.jsonl")
    assert sorted((r["id"], len(r["spans"])) for r in lines("out.jsonl")) == [(1, 1), (2, 1)]
    cli("project", "a.jsonl", "b.jsonl", "--k", 2, "--output-format", "same", "-o", "same.jsonl")
    assert lines("same.jsonl") == [failed, other, GOOD]


@pytest.mark.parametrize(("field", "number"), [("doc_id", int), ("_id", str), ("id", float)])
def test_equal_texts_join_by_an_id_of_any_usual_name(field, number):
    def records(kind):
        return [
            {field: kind(1), "text": "May came", "spans": MAY},
            {field: kind(2), "text": "May came", "spans": []},
        ]

    merged = ensemble.project([records(int), records(number)[::-1]], k=2)
    assert (list(merged.corpus.ids), merged.spans()) == (["1", "2"], [(0, 1, "PER")])


def test_an_id_that_several_texts_share_is_no_record_s_id():
    one, two, three = ({"doc_id": 7, "text": t, "spans": MAY} for t in ("May", "Ann is", "Bob ran"))
    assert len(ensemble.project([[one, two], [one, three]])) == 3


def test_spans_by_id_take_the_text_of_another_tagger_or_the_gold():
    full = [GOOD, {"id": 2, "text": "Bo left", "spans": []}]
    bare = [{"id": 2, "spans": []}, {"id": 1, "spans": MAY}]
    assert ensemble.project([bare, full], k=2).spans() == [(0, 1, "PER")]
    assert ensemble.evaluate(bare, full).f1 == 1
    with quietly():
        assert len(ensemble.project([full, [{"id": 1, "error": "429"}]])) == 1
    with pytest.raises(ensemble.EnsembleError, match="not the texts"):
        ensemble.project([bare, bare])


def test_a_file_s_predictions_are_not_its_own_gold(here):
    save("in.jsonl", [GOOD | {"predictions": [{"start": 4, "end": 8, "label": "PER"}]}])
    assert ensemble.evaluate("in.jsonl", "in.jsonl", tag_column="predictions").f1 == 0


@pytest.mark.parametrize("tag", ["I-PER", "PER"])
def test_the_first_file_s_scheme_fuses_nothing_when_it_is_written_again(here, cli, tag):
    Path("a.conll").write_text(f"Ana {tag}\nBo {tag}\nleft O\n")
    for name in "bc":
        Path(f"{name}.conll").write_text("Ana B-PER\nBo B-PER\nleft O\n")
    done = cli("project", "a.conll", "b.conll", "c.conll", "--output-format", "same")
    assert done.stdout == Path("b.conll").read_text()


def test_entities_that_the_first_file_has_no_text_for_are_counted(here, cli):
    save("a.jsonl", [GOOD])
    save("b.jsonl", [GOOD, GOOD | {"id": 2, "text": "Ann left"}])
    done = cli("project", "a.jsonl", "b.jsonl", "--output-format", "same")
    assert "1 entity there cannot be written" in done.stderr


def test_a_task_with_no_annotation_is_no_nameless_annotator(here):
    done = [GOOD | {"annotator": n, "annotation_id": n} for n in (1, 2)]
    save("min.jsonl", [*done, {"id": 2, "text": "Bo left"}])
    with quietly():
        merged = ensemble.project("min.jsonl")
    assert merged.combiner.taggers == ("annotator-1", "annotator-2")
    assert merged.only_covered().corpus.tokens == ["May", "came"]
