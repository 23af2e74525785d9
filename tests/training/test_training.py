import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT

import ensemble
from ensemble.runs.run_folder import RunFolder
from ensemble.storage.files import files_in

RUN = Path("runs/crf")
TRAIN_ALL = [sys.executable, str(ROOT / "cli.py"), "train-all"]


def statuses(cli, status=0):
    taggers = json.loads(cli("train-all", "--json", status=status).stdout)["taggers"]
    return [tagger["status"] for tagger in taggers]


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def predictions():
    return {path: path.read_bytes() for path in (RUN / "predictions").rglob("*.conll")}


def test_it_ends_with_a_table_and_skips_what_is_unchanged(project, cli):
    table = [line.split() for line in cli("train-all").stdout.splitlines()]
    assert [row[:4] for row in table[1:]] == [
        ["wide", "crf", "BIOES", "unchanged"],
        ["narrow", "crf", "BIO", "unchanged"],
        ["spelling", "crf", "IOE2", "unchanged"],
    ]
    f1 = ensemble.evaluate(RUN / "predictions/dev/wide.conll", "data/dev.conll").f1
    assert table[1][6] == f"{f1 * 100:.2f}"


def test_only_a_changed_tagger_is_trained_again(project, cli):
    edit("ensemble.toml", "window = 1", "window = 3")
    assert "has changed since" in cli("project").stderr
    assert statuses(cli) == ["unchanged", "trained", "unchanged"]


def test_a_changed_read_option_is_warned_of(project, cli):
    edit("ensemble.toml", "[data]", "[data]\nskip_bad_rows = true")
    assert "has changed since" in cli("project").stderr
    cli("train-all")
    assert "has changed since" not in cli("project").stderr


def test_changed_labels_retrain_but_changed_line_ends_do_not(project, cli):
    train = Path("data/train.conll")
    train.write_bytes(train.read_bytes().replace(b"\n", b"\r\n"))
    assert statuses(cli) == ["unchanged"] * 3
    edit(train, "\tO\n", "\tB-LOC\n")
    assert statuses(cli) == ["trained"] * 3


def test_a_new_untagged_test_set_is_only_predicted(project, cli):
    Path("data/test.conll").write_text("Marie\nCurie\nleft\n")
    assert statuses(cli) == ["unchanged"] * 3
    assert (
        RUN / "predictions/test/wide.conll"
    ).read_text() == "Marie\tB-PER\nCurie\tI-PER\nleft\tO\n\n"
    assert "f1" not in json.loads(cli("project", "--json").stdout)["splits"]["test"]


def test_one_failure_does_not_stop_the_rest(project, cli):
    Path("empty").mkdir()
    broken = '[taggers.broken]\nkind = "transformer"\nmodel = "empty"\n[taggers.wide]\nwindow = 2'
    edit("ensemble.toml", "[taggers.wide]", broken)
    assert statuses(cli, status=1) == ["failed", "trained", "unchanged", "unchanged"]
    assert "going on without broken" in cli("project").stderr


def test_jobs_side_by_side_give_the_same_predictions(project, cli):
    in_turn = predictions()
    shutil.rmtree(RUN)
    table = cli("train-all", "--jobs", 3).stdout.splitlines()
    assert [row.split()[0] for row in table[1:]] == ["wide", "narrow", "spelling"]
    assert predictions() == in_turn


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_killed_it_resumes_to_the_same_predictions(project, cli, signal_number, status):
    unbroken = predictions()
    shutil.rmtree(RUN)
    process = subprocess.Popen(TRAIN_ALL, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not (RUN / "checkpoints/narrow").exists():
        assert process.poll() is None
        time.sleep(0.01)
    (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
    assert "Traceback" not in process.communicate()[1]  # This also waits for the worker to go.
    assert process.returncode == status
    assert statuses(cli) == ["unchanged", "trained", "trained"]
    assert predictions() == unbroken
    assert not list(RUN.rglob("*.unfinished"))


def test_failing_writes_lose_nothing(project, cli):
    unbroken = predictions()
    shutil.rmtree(RUN / "taggers/narrow")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    full = subprocess.run(TRAIN_ALL, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert full.returncode == 1
    assert "could not be written whole" in full.stderr
    assert statuses(cli) == ["unchanged", "trained", "unchanged"]
    assert predictions() == unbroken


@pytest.mark.parametrize("command", ["train-all", "search-combos"])
def test_a_second_writer_is_refused(project, command):
    with RunFolder(RUN).locked():
        second = subprocess.run([*TRAIN_ALL[:2], command], capture_output=True, text=True)
    assert second.returncode == 1
    assert "another command is writing" in second.stderr


@pytest.mark.parametrize("file", ["weights.safetensors", "crf.json", "tagger.json"])
def test_a_damaged_model_is_an_error_and_training_repairs_it(project, cli, file):
    path = RUN / "taggers/wide" / file
    path.write_bytes(path.read_bytes()[:100])
    assert "damaged" in cli("extract", stdin="Paris", status=1).stderr
    assert statuses(cli) == ["trained", "unchanged", "unchanged"]


@pytest.mark.parametrize("file", ["run.json", "taggers/wide/tagger.json"])
def test_a_newer_format_is_refused_and_left_alone(project, cli, file):
    version = json.loads((RUN / file).read_text())["format_version"]
    edit(RUN / file, f'"format_version": {version}', f'"format_version": {version + 1}')
    before = [path.read_bytes() for path in files_in(RUN)]
    for command in ("extract", "train-all"):
        assert f"has format version {version + 1}" in cli(command, stdin="Paris", status=1).stderr
    assert [path.read_bytes() for path in files_in(RUN)] == before


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run.json", '"wide": {\n      "fingerprint"', '"../x": {\n      "fingerprint"', "damaged"),
        ("taggers/wide/tagger.json", '"kind": "crf"', '"kind": "os:abort"', "unknown kind"),
    ],
)
def test_a_run_folder_cannot_name_code_or_outside_paths(project, cli, file, old, new, message):
    edit(RUN / file, old, new)
    assert message in cli("extract", stdin="Paris", status=1).stderr


def test_init_overwrites_nothing(project, cli):
    assert "already exists" in cli("init", status=1).stderr
    assert "spelling" in Path("ensemble.toml").read_text()


def test_data_where_the_run_would_write_is_refused(project, cli):
    edit("ensemble.toml", "data/dev.conll", "runs/crf/gold/dev.conll")
    assert "lies where the run would write" in cli("train-all", status=1).stderr


@pytest.mark.parametrize("file", ["wide.conll", "wide.probabilities"])
def test_damaged_predictions_are_refused_and_then_made_again(project, cli, file):
    path = RUN / "predictions/dev" / file
    whole = path.read_bytes()
    path.write_bytes(whole[:500])
    assert "predict it again" in cli("project", status=1).stderr
    assert statuses(cli) == ["unchanged"] * 3
    assert len(path.read_bytes()) == len(whole)
