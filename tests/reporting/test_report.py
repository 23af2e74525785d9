import csv
import re
from pathlib import Path

import pytest
from support import SAMPLE, from_tags

import ensemble
from ensemble.scoring.errors import gaps, mistakes
from ensemble.storage.exports import export


@pytest.mark.parametrize(
    ("gold", "predicted", "kinds"),
    [
        ("B-X O B-X", "O B-X B-X", ["missed", "spurious"]),
        ("B-X I-X O", "B-Y I-Y O", ["wrong type"]),
        ("B-X I-X O", "O B-Y I-Y", ["wrong boundary"]),
        ("B-X I-X I-X", "B-X O B-X", ["split"]),
        ("B-X O B-Y", "B-X I-X I-X", ["merged"]),
        ("B-X I-X B-X", "B-X B-X I-X", ["wrong boundary"]),
    ],
)
def test_each_mistake_has_one_kind(gold, predicted, kinds):
    assert [m.kind for m in mistakes(from_tags(predicted), from_tags(gold))] == kinds


def test_runs_of_o_are_placed_within_their_entity_and_end_with_it():
    found = gaps(from_tags("O B I O O O O"), from_tags("B I I I I B O"))
    assert found.places.tolist() == [0.1, 0.7, 0.9, 0.5]
    assert found.run_lengths.tolist() == [1, 2, 1]


def test_cells_stay_text_in_every_format():
    table = (["name", "F1"], [["a|b_*", -1.5], ["=cmd()", "-2.00"]])
    assert export(*table, "markdown").splitlines()[2] == r"| a\|b\_\* | -1.5 |"
    assert export(*table, "csv").splitlines()[2] == "'=cmd(),-2.00"


def test_a_report_is_not_saved_under_another_format_s_ending(here):
    with pytest.raises(ensemble.EnsembleError, match=r"cannot be written as \.pdf"):
        ensemble.Report("dev", "<html>").save("report.pdf")
    assert not Path("report.pdf").exists()


def test_evaluate_writes_only_tables_to_stdout(cli):
    arguments = ("evaluate", SAMPLE / "dev.conll", "--gold", SAMPLE / "dev.conll", "--format")
    (row,) = csv.DictReader(cli(*arguments, "csv").stdout.splitlines())
    assert row["F1"] == "100.00"
    assert cli(*arguments, "latex").stdout.count(r"\begin{tabular}") == 3


@pytest.mark.parametrize("taggers", [1, 2])
@pytest.mark.parametrize("gold", [None, "O", "B-X"])
def test_the_smallest_inputs_still_make_a_report(cli, here, taggers, gold):
    for name, tag in {"0": "O", "1": "O", "gold": gold}.items():
        Path(f"{name}.conll").write_text(f"Ayr\t{tag}\nvotes\tO\n")
    cli("report", *(f"{n}.conll" for n in range(taggers)), *(["--gold", "gold.conll"] * bool(gold)))
    assert ("Entity scores" in Path("report.html").read_text("utf-8")) == (gold == "B-X")


def titles(report):
    return re.findall("<h3>(.*)</h3>", report.html)


def test_a_fitted_combiner_shows_its_calibration_on_new_text(simulated):
    (dev, dev_gold), (test, gold) = (simulated([(0.8, 0.6)] * 3, 300, seed) for seed in (0, 1))
    combiner = ensemble.fit(dev.members, dev_gold, method="span")
    report = ensemble.report(test.members, gold, combiner=combiner)
    assert {"Precision against recall", "Calibration"} <= set(titles(report))
    sure = ensemble.project(test.members, combiner=combiner, min_probability=0.9)
    precision = 100 * ensemble.evaluate(sure, gold).precision
    assert f">0.9</th><td>{len(sure)}</td><td>{precision:.2f}</td>" in report.html


def test_without_gold_unsupervised_shows_whom_it_trusts(simulated):
    predictions, _ = simulated([(0.9, 0.9), (0.8, 0.8), (0.3, 0.3)], 100)
    report = ensemble.report(predictions.members, method="unsupervised")
    worst = ensemble.fit(predictions.members, method="unsupervised").explain()["c"]
    assert "Whom the ensemble trusts" in titles(report)
    assert f">c</th><td>{worst['precision']:.2f}</td>" in report.html


def test_token_labels_are_reported_by_accuracy():
    taggers = {"a": [["NOUN", "VERB", "DET"]], "b": [["NOUN", "NOUN", "DET"]]}
    report = ensemble.report(taggers, [["NOUN", "VERB", "ADP"]], task="tokens")
    assert ">a</th><td>66.67</td>" in report.html
    assert ">ADP</th><td>DET</td><td>1</td>" in report.html
    assert [title for title in titles(report) if "F1" in title] == ["F1 by label"]


def test_seventy_taggers_make_a_report(simulated):
    predictions, gold = simulated([(0.8, 0.6)] * 2, 30)
    taggers = {f"seed{n}": predictions.members["ab"[n % 2]] for n in range(70)}
    report = ensemble.report(taggers, gold)
    assert "in a beam search" in report.html
    assert "Taggers that give the same spans share a row" in report.html
    assert ">seed69</th>" in report.html
