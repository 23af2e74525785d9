"""What a user gets who names no method, and the flags that steer it."""

import json
from pathlib import Path

import pytest
from support import SAMPLE, annotated, quietly

import ensemble

SYSTEMS = sorted((SAMPLE / "systems").glob("*.jsonl"))
SHORT = annotated("Ada/B-PER left Lima/B-LOC today")
LONG = annotated("Ada/B-PERSON left Lima/B-location today/B-DATE")


def types_of(result):
    return [span.type for span in result.spans()]


def test_names_are_inferred_unless_the_map_is_none():
    assert types_of(ensemble.project([SHORT, LONG], k=2)) == ["PER", "LOC"]
    assert types_of(ensemble.project([SHORT, LONG], k=2, label_map="none")) == []


def test_scoring_infers_only_the_case_of_a_name():
    lower = annotated("Ada/B-per left Lima/B-loc today")
    assert ensemble.evaluate(lower, SHORT).f1 == ensemble.compare([lower], SHORT).scores.f1 == 1
    assert ensemble.evaluate(lower, SHORT, strict=True).f1 == 1
    with quietly():
        assert ensemble.evaluate(lower, SHORT, label_map="none").f1 == 0
        assert ensemble.evaluate(LONG, SHORT).f1 == 0


def test_types_are_kept_in_the_result_and_in_the_gold():
    result = ensemble.project([SHORT, LONG], types=["person"], gold=SHORT)
    assert (types_of(result), result.to_json()["recall"]) == (["person"], 1)
    assert ensemble.evaluate(LONG, SHORT, types=["PER"]).f1 == 1


def test_a_saved_map_is_applied_as_it_is_or_amended_or_turned_off():
    taggers = {"a": SHORT, "b": LONG}
    both = ensemble.project(taggers, k=2).combiner
    assert types_of(ensemble.project(taggers, combiner=both, label_map="LOC=O")) == ["PER"]
    assert types_of(ensemble.project(taggers, combiner=both, types=["LOC"])) == ["LOC"]
    assert types_of(ensemble.project(taggers, combiner=both, label_map="none")) == []
    unmapped = ensemble.project(taggers, k=2, label_map="none").combiner
    assert types_of(ensemble.project(taggers, combiner=unmapped)) == []


@pytest.mark.parametrize("method", [None, "span"])
def test_prefer_settles_a_tie(method):
    taggers = {"a": [["B-PER", "O", "B-ORG"]], "b": [["B-ORG", "O", "B-PER"]]}
    for name, own in taggers.items():
        chosen = ensemble.project(taggers, 1 if method else None, method=method, prefer=name)
        assert chosen.tags() == own
    with pytest.raises(ensemble.EnsembleError, match="names no tagger"):
        ensemble.project(taggers, method=method, prefer="c")


def test_a_single_member_combines_to_itself():
    assert ensemble.project([LONG]).spans() == LONG.spans()
    for gold in (SHORT, None):
        combiner = ensemble.fit([SHORT], gold)
        assert ensemble.project([SHORT], combiner=combiner).spans() == SHORT.spans()


def test_the_gold_changes_nothing_in_the_result(here):
    ensemble.write(ensemble.project(SYSTEMS), "bare.conll")
    scored = ensemble.project(SYSTEMS, gold=SAMPLE / "dev.conll")
    ensemble.write(scored, "scored.conll")
    assert Path("scored.conll").read_text() == Path("bare.conll").read_text()
    assert scored.to_json()["f1"] == ensemble.evaluate("bare.conll", SAMPLE / "dev.conll").f1


def test_the_first_files_scheme_fuses_no_entities(here):
    taggers = [[["I-LOC", "I-LOC"]], [["B-LOC", "B-LOC"]], [["B-LOC", "B-LOC"]]]
    ensemble.write(ensemble.project(taggers), "out.conll")
    assert len(ensemble.read("out.conll")) == 2


def test_fit_and_the_search_need_no_method(simulated):
    predictions, gold = simulated([(0.9, 0.5), (0.5, 0.9), (0.6, 0.6)], 200)
    assert ensemble.fit(predictions.members).method == "unsupervised"
    assert ensemble.fit(predictions.members, gold).method == "stack"
    assert {"vote", "stack"} < set(ensemble.search_combos(predictions.members, gold).methods)
    assert not ensemble.search_combos(predictions.members, gold, k=2).methods


@pytest.mark.parametrize("method", ["stack", "vote"])
def test_a_combiner_file_is_cross_validated_on_its_own_gold_only(project, cli, method):
    def scored(command, split):
        files = sorted(Path("runs/crf/predictions", split).glob("*.conll"))
        flags = "--gold", f"data/{split}.conll", "--combiner", "c.json", "--json"
        return json.loads(cli(command, *files, *flags).stdout)

    found = ensemble.search_combos("runs/crf/predictions/dev", "data/dev.conll", method=method)
    found.best.combiner.save("c.json")
    for command in ("evaluate", "project"):
        on_dev = scored(command, "dev")
        assert (on_dev["held_out"], on_dev["f1"]) == (True, pytest.approx(found.held_out_f1))
        assert not scored(command, "test").get("held_out")


def test_a_runs_default_is_cross_validated_on_dev(project):
    run = ensemble.Run.open("runs/crf")
    fitted = run.fit().fit_summary
    compared = run.compare(split="dev")
    assert compared.scores.f1 == pytest.approx(fitted["held_out_f1"]) != fitted["f1"]
    page = run.report(split="dev").html
    assert "cross-validated." in page
    assert f"The ensemble scores F1 {100 * compared.scores.f1:.2f}" in page
    assert not run.compare(split="dev", k=2).held_out


def test_a_part_an_edited_copy_or_some_types_of_the_labels_are_held_out_too():
    def records(numbers, place="LOC"):
        spans = [[3, 8, "PER"], [12, 16, place]]
        return [{"text": f"So Ann{n} of Lima has gone", "spans": spans} for n in numbers]

    def is_held_out(gold, **options):
        merged = ensemble.project(taggers, combiner=stack, gold=gold, **options)
        return merged.to_json().get("held_out", False)

    taggers = {"a": records(range(10, 70)), "b": records(range(10, 70), "ORG")}
    stack = ensemble.fit(taggers, records(range(10, 30)))
    assert is_held_out(records(range(10, 30)), types=["PER"])
    assert is_held_out(records(range(15, 25)))
    assert is_held_out(records(range(10, 30), "ORG"))
    assert not is_held_out(records(range(30, 70)))
    with pytest.warns(ensemble.EnsembleWarning, match="learned from about 3.% of these labels"):
        assert not is_held_out(records(range(10, 70)))


def test_a_type_that_the_user_names_outlasts_a_few_labels_that_lack_it():
    own = [["B-X", "O", "B-DATE"]] * 5
    taggers, gold = {"a": own, "b": own}, [["B-X", "O", "O"]] * 5

    def types(**wanted):
        merged = ensemble.project(taggers, combiner=ensemble.fit(taggers, gold, **wanted))
        return {span.type for span in merged.spans()}

    assert types() == {"X"}
    assert types(types=["X", "DATE"]) == {"X", "DATE"}
