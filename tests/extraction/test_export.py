"""An export: an ensemble in a folder of its own, with none of its run's data."""

import shutil
from pathlib import Path

import pytest

import ensemble
from ensemble import EnsembleError, Extractor
from ensemble.storage.files import files_in, sha256

LIST = {"kind": "gazetteer", "words": {"LOC": ["Lima"]}}


def snapshot(folder):
    return {path: path.is_file() and sha256(path) for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("flags", [[], ["--k", 2, "--types", "LOC"], ["--min-probability", 0.8]])
def test_it_gives_the_runs_result_from_anywhere_and_is_never_written_to(project, cli, flags):
    expected = cli("extract", "data/new-text.txt", *flags).stdout
    cli("export", "-o", "shipped", *flags)
    shutil.rmtree("runs")
    shutil.move("shipped", "moved here")
    before = snapshot("moved here")
    assert cli("extract", "data/new-text.txt", "--run", "moved here").stdout == expected != ""
    assert snapshot("moved here") == before


def test_it_holds_no_labelled_data_or_predictions(project):
    folder = ensemble.Run.open("runs/crf").export("shipped")
    assert {path.name for path in folder.iterdir()} == {
        "combiner.json",
        "extractor.json",
        "taggers",
    }
    assert {file.suffix for file in files_in(folder)} == {".json", ".safetensors"}
    train, dev = (ensemble.read(f"data/{split}.conll") for split in ("train", "dev"))
    seen = " ".join(train.corpus.tokens).lower()
    names = {dev.corpus.tokens[start].lower() for start in dev.starts}
    only_in_dev = [name for name in names if len(name) > 6 and name not in seen]
    content = b"".join(file.read_bytes() for file in files_in(folder)).lower()
    assert len(only_in_dev) > 10
    assert [name for name in only_in_dev if name.encode() in content] == []


def test_predict_and_the_filters_work_on_an_export(project, cli):
    cli("export", "-o", "shipped", "--exact")
    for command in (
        ["predict", "data/test.conll"],
        ["extract", "data/new-text.txt", "--types", "PER", "--min-probability", 0.6],
    ):
        assert cli(*command, "--run", "shipped").stdout == cli(*command).stdout != ""
    assert (
        "Give --k when you export" in cli("extract", "--run", "shipped", "--k", 1, status=1).stderr
    )
    assert "this is an export" in cli("evaluate", "--run", "shipped", status=1).stderr
    onto_itself = ["data/new-text.txt", "--run", "shipped", "-o", "shipped/combiner.json"]
    assert "would overwrite" in cli("extract", *onto_itself, status=1).stderr


def test_only_an_earlier_export_is_replaced(project, cli):
    for _ in range(2):
        cli("export", "-o", "shipped")
    cli("export", "--run", "shipped", "-o", "shipped")
    Path("shipped/notes.txt").write_text("mine")
    before = snapshot(".")
    for taken in ("shipped", "runs/crf", "data", ".", "ensemble.toml"):
        assert "no part of an export" in cli("export", "-o", taken, status=1).stderr
    assert snapshot(".") == before


def test_a_damaged_model_is_not_shipped(project):
    Path("runs/crf/taggers/wide/crf.json").write_text("{}")
    with pytest.raises(EnsembleError, match="damaged"):
        ensemble.load("runs/crf").export("shipped")
    assert not Path("shipped").exists()


def test_live_members_are_exported_unless_they_are_code(here):
    folder = Extractor.from_taggers({"list": LIST}).export("shipped")
    assert [entity.text for entity in ensemble.load(folder).extract("to Lima")] == ["Lima"]
    with pytest.raises(EnsembleError, match="mine: is your own code"):
        Extractor.from_taggers({"list": LIST, "mine": lambda text: []}).export("other")
    with pytest.raises(EnsembleError, match="cannot name a folder"):
        Extractor.from_taggers({"../list": LIST}).export("other")
    assert [path.name for path in here.iterdir()] == ["shipped"]
