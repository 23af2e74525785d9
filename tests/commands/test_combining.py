import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import ensemble
from ensemble.commands import COMMANDS

FILES = ["a.conll", "b.conll", "c.conll"]
DEV = Path("runs/crf/predictions/dev")


@pytest.fixture
def files(here):
    tags = {"a": "B-LOC E-LOC O", "b": "B-LOC I-LOC B-PER", "c": "O O O", "gold": "B-LOC L-LOC O"}
    for name, row in tags.items():
        rows = zip(["La", "Rioja", "votes"], row.split(), strict=True)
        Path(f"{name}.conll").write_text("".join(f"{token} {tag}\n" for token, tag in rows))


@pytest.fixture
def wnut(public_data):
    folder = public_data / "wnut17"
    return [
        *sorted((folder / "submissions").iterdir()),
        "--gold",
        folder / "emerging.test.annotated",
    ]


def as_json(cli, *arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def test_project_prints_tags_in_the_first_files_scheme(files, cli):
    result = cli("project", *FILES, "--k", 2)
    assert result.stdout == "La\tB-LOC\nRioja\tE-LOC\nvotes\tO\n\n"
    assert "entities 1, no-agreements 0, disagreements 3" in result.stderr


def test_the_gold_only_scores_what_project_writes(files, cli):
    summary = as_json(cli, "project", *FILES, "--k", 1, "--gold", "gold.conll", "-o", "out")
    assert Path("out").read_text() == "La\tB-LOC\nRioja\tE-LOC\nvotes\tS-PER\n\n"
    assert (summary["taggers"], summary["precision"], summary["recall"]) == (
        ["a", "b", "c"],
        0.5,
        1,
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["project", *FILES, "--k", 4], 1, "Choose k from 1 to 3"),
        (["project", *FILES, "-o", "./b.conll"], 1, "would overwrite the input"),
        (["project", *FILES, "-o", "."], 1, "directory"),
        (["project", *FILES, "lost.conll"], 1, "lost.conll: there is no such file"),
        (["project", *FILES, "--scheme", "BOI"], 2, "Choose from"),
        (["project", *FILES, "--run", "runs"], 2, "not both"),
        (["project", *FILES, "--combiner", "c.json", "--k", 2], 2, "not both"),
        (["project", *FILES, "--method", "stack"], 1, "ensemble fit"),
        (["project", *FILES, "--split", "dev"], 2, "not files"),
        (["project", *FILES, "--json", "-o", "-"], 2, "both want stdout"),
        (["fit", *FILES, "--method", "vote", "-o", "-"], 2, "to a file"),
        (["extract", "--encoding", "utf8x"], 2, "unknown encoding"),
        (
            [
                "search-combos",
                *FILES[:2],
                "--gold",
                "gold.conll",
                "--test",
                "b.conll",
                "--test",
                "c.conll",
            ],
            1,
            "same names",
        ),
        (["project"], 1, "ensemble init"),
        (["evaluate", "a.conll"], 1, "--gold"),
        (["extract", "--run", "."], 1, "no run here"),
    ],
)
def test_mistakes_get_a_remedy(files, cli, arguments, status, message):
    assert message in cli(*arguments, status=status).stderr


def test_files_with_one_stem_are_told_apart(files, cli):
    for folder in ("x", "y"):
        Path(folder).mkdir()
        Path(folder, "test.conll").write_text(Path("a.conll").read_text())
    assert as_json(cli, "project", "x/test.conll", "y/test.conll")["taggers"] == [
        "x/test",
        "y/test",
    ]


@pytest.mark.parametrize("arguments", [["--help"], ["project", *FILES, "--gold", "gold.conll"]])
def test_quick_commands_import_nothing_heavy(files, arguments):
    command = [sys.executable, "-X", "importtime", ROOT / "cli.py", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "flair", "numba", "sklearn", "pydantic"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(cli, command):
    assert f"\n  ensemble {command} " in cli(command, "--help").stdout


def test_a_run_is_projected_on_dev_and_test(project, cli):
    splits = as_json(cli, "project", "--k", 2, "-o", "out.conll")["splits"]
    assert list(splits) == ["dev", "test"]
    assert ensemble.evaluate("out.conll", "data/test.conll").f1 == splits["test"]["f1"]
    cli("project", "--k", 2, "--split", "dev", "-o", "out.conll")
    assert ensemble.evaluate("out.conll", "data/dev.conll").f1 == splits["dev"]["f1"]


@pytest.mark.parametrize(
    "output", ["data/train.conll", "ensemble.toml", DEV / "wide.conll", "runs/crf/combiner.json"]
)
def test_nothing_that_a_run_is_made_of_is_overwritten(project, cli, output):
    cli("fit", "--method", "vote", "-o", "runs/crf/combiner.json")
    assert "would overwrite" in cli("project", "-o", output, status=1).stderr


def test_a_runs_search_compares_methods_and_saves_the_winner(project, cli):
    found = as_json(cli, "search-combos")
    best = found["combinations"][0]
    assert (found["evaluated"], len(found["methods"])) == (12, 7)
    held_out = {name: own["held_out_f1"] for name, own in found["methods"].items()}
    assert held_out[best["method"]] >= max(held_out["unsupervised"], held_out["stack"])
    projected = as_json(cli, "project")
    assert (projected["method"], projected["taggers"]) == (best["method"], best["taggers"])
    assert projected["splits"]["dev"]["f1"] == found["methods"][best["method"]]["held_out_f1"]
    assert "Held-out F1" in cli("search-combos").stdout


def test_test_labels_play_no_part_in_the_choice(project, cli):
    arguments = ("search-combos", "--size", 2, "--select", "fewest-no-agreements")
    before = as_json(cli, *arguments)
    Path("runs/crf/gold/test.conll").unlink()
    assert as_json(cli, *arguments) == before
    assert before["combinations"][0]["test_no_agreements"] > 0


def test_a_combiner_fitted_on_files_applies_to_others_of_the_same_names(project, cli):
    fitted = cli("fit", *DEV.iterdir(), "--gold", "data/dev.conll", "--method", "stack")
    assert all(word in fitted.stdout for word in ("WORK", "spelling", "held out"))
    test = sorted((DEV.parent / "test").glob("*.conll"))
    scored = as_json(
        cli, "project", *test, "--combiner", "combiner.json", "--gold", "data/test.conll"
    )
    in_python = ensemble.project(test, combiner="combiner.json")
    assert ensemble.evaluate(in_python, "data/test.conll").f1 == scored["f1"] > 0.5
    assert (
        "is a stack"
        in cli("project", *test, "--combiner", "combiner.json", "--method", "soft", status=1).stderr
    )
    refused = cli("project", *test[:2], "--combiner", "combiner.json", status=1)
    assert "missing: wide" in refused.stderr


def test_a_combination_chosen_before_retraining_is_warned_of(project, cli):
    cli("search-combos", "--size", 3)
    cli("fit", "--method", "vote", "-o", "mine.json")
    config = Path("ensemble.toml")
    config.write_text(config.read_text().replace("window = 1", "window = 2"))
    cli("train-all")
    assert "chosen before narrow was trained" in cli("project").stderr
    assert "chosen before narrow" in cli("project", "--combiner", "mine.json").stderr


def test_evaluate_tests_the_ensemble_against_the_member_that_was_best_on_dev(project, cli):
    on_dev = as_json(cli, "evaluate", "--split", "dev")["others"]
    scored = as_json(cli, "evaluate")
    assert (scored["name"], scored["split"]) == ("ensemble", "test")
    assert scored["comparison"]["against"] == max(on_dev, key=lambda member: member["f1"])["name"]
    assert scored["f1_interval"][0] < scored["f1"] < scored["f1_interval"][1]


def test_predict_keeps_the_columns_and_adds_the_tag(project, cli):
    Path("in.conll").write_text("Marie NNP\nCurie NNP\nleft VBD\n")
    assert (
        cli("predict", "in.conll").stdout
        == "Marie\tNNP\tB-PER\nCurie\tNNP\tI-PER\nleft\tVBD\tO\n\n"
    )
    cli("predict", "data/test.conll", "-o", "out.conll")
    f1 = as_json(cli, "project")["splits"]["test"]["f1"]
    with pytest.warns(ensemble.EnsembleWarning, match="from column [23]"):
        assert ensemble.evaluate("out.conll", "out.conll").f1 == f1


def test_the_wnut_vote(cli, wnut):
    result = cli("project", *wnut, "--k", 4)
    assert result.stdout.split()[-7:-1] == ["463", "228", "1,992", "73.43", "31.51", "44.10"]
    assert result.stderr.count("warning") == 1
    assert round(as_json(cli, "project", *wnut, "--k", 3)["f1"], 4) == 0.4621


def test_the_wnut_members_score_as_published(cli, wnut):
    scored = as_json(cli, "evaluate", *wnut, "--k", 3)
    published = [0.3998, 0.2630, 0.3835, 0.3706, 0.4042, 0.4078, 0.4186]
    assert [round(member["f1"], 4) for member in scored["others"]] == published
    assert scored["comparison"]["p_value"] < 0.01


def test_the_wnut_search(cli, wnut):
    found = as_json(cli, "search-combos", *wnut, "--method", "vote")
    assert (found["evaluated"], round(found["oracle_f1"], 3)) == (448, 0.72)
    assert found["held_out_f1"] < found["combinations"][0]["f1"] == pytest.approx(0.4621, abs=1e-4)


def test_the_gold_among_the_taggers_is_warned_of(files, cli):
    assert (
        "also given as a tagger"
        in cli("project", *FILES, "gold.conll", "--gold", "gold.conll").stderr
    )


def test_a_stack_says_when_its_probabilities_are_missing(project, cli):
    cli("fit", "--method", "stack", "-o", "stack.json")
    (DEV / "wide.probabilities").unlink()
    assert (
        "probabilities of wide, now missing"
        in cli("project", DEV, "--combiner", "stack.json").stderr
    )


def test_read_options_apply_to_a_given_gold_and_not_to_the_runs_own_files(project, cli):
    Path("gold.conll").write_text(Path("data/test.conll").read_text().replace("\t", "\tO\t"))
    given = as_json(cli, "evaluate", "--gold", "gold.conll", "--tag-column", 3)
    assert given["f1"] == as_json(cli, "evaluate")["f1"]


def test_parts_of_speech_without_the_task_are_refused_with_its_flag(here, cli):
    Path("pos.conll").write_text("The DET\ncity NOUN\n")
    assert "--task to tokens" in cli("project", "pos.conll", status=1).stderr


def test_overlaps_reaches_every_command_that_combines(here, cli):
    spans = [{"start": 0, "end": 12, "label": "ORG"}, {"start": 8, "end": 12, "label": "LOC"}]
    for name in ("a", "b", "gold"):
        Path(f"{name}.jsonl").write_text(json.dumps({"text": "Bank of Lima", "spans": spans}))
    files = "a.jsonl", "b.jsonl", "--gold", "gold.jsonl"
    for command in ("project", "fit"):
        job = command, *files, "--method", "vote"
        assert as_json(cli, *job)["f1"] == 1
        assert as_json(cli, *job, "--overlaps", "flat")["f1"] == pytest.approx(2 / 3)
    cli("search-combos", *files, "--overlaps", "flat", "-o", "best.json")
    assert ensemble.Combiner.load("best.json").overlaps == "flat"
