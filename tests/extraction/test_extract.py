import json
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from support import ROOT

import ensemble
from ensemble.core.tokenisers import rejoin
from ensemble.formats import read
from ensemble.formats.base import ReadOptions

TEXT = "🙂\u200b Then Marie\r\nCurie moved to Paris.\r\n\r\nShe taught at the University of Paris."


def entities(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_entities_point_into_the_text_as_it_was_stored(project, cli):
    Path("note.txt").write_bytes(TEXT.encode("utf-16"))
    found = entities(cli("extract", "note.txt", "--k", 2))
    assert " ".join(found[0]) == "doc start end type text confidence taggers probability"
    assert [(e["doc"], e["text"], e["type"]) for e in found[-2:]] == [
        ("note", "Paris", "LOC"),
        ("note", "University of Paris", "ORG"),
    ]
    for entity in found:
        assert TEXT[entity["start"] : entity["end"]] == entity["text"]
        assert entity["confidence"] == pytest.approx(len(entity["taggers"]) / 3, abs=1e-4)


def test_stdin_files_and_python_agree(project, cli):
    from_python = [asdict(e) for e in ensemble.load("runs/crf").extract(TEXT, "stdin")]
    assert entities(cli("extract", stdin=TEXT.encode())) == json.loads(json.dumps(from_python))
    assert ensemble.load("runs/crf").extract(" ") == []


def test_a_folder_is_read_in_order_past_empty_and_unreadable_files(project, cli):
    Path("texts").mkdir()
    for name, content in {"a": TEXT, "b": "", "c": "%PDF-1.4", "d": TEXT}.items():
        Path(f"texts/{name}.txt").write_bytes(content.encode())
    result = cli("extract", "texts", status=1)
    alone = entities(cli("extract", "texts/a.txt"))
    assert entities(result) == alone + [entity | {"doc": "d"} for entity in alone]
    assert "c.txt: this is a PDF" in result.stderr


def test_a_moved_run_still_extracts_and_scores(project, cli):
    before = cli("extract", stdin=TEXT).stdout, cli("evaluate").stdout
    shutil.move("runs/crf", "elsewhere")
    shutil.rmtree("data")
    moved = ("--run", "elsewhere")
    assert (cli("extract", *moved, stdin=TEXT).stdout, cli("evaluate", *moved).stdout) == before


def test_extract_uses_the_saved_combination_unless_told_otherwise(project, cli):
    best = json.loads(cli("search-combos", "--size", 1, "--json").stdout)["combinations"][0]
    assert {tuple(e["taggers"]) for e in entities(cli("extract", stdin=TEXT))} == {
        (*best["taggers"],)
    }
    assert {len(e["taggers"]) for e in entities(cli("extract", "--k", 3, stdin=TEXT))} == {3}


@pytest.mark.parametrize("method", ["span", "soft", "weighted", "stack"])
def test_every_method_extracts(project, cli, method):
    cli("fit", "--method", method)
    last = entities(cli("extract", stdin=TEXT))[-1]
    assert last["text"] == "University of Paris"
    assert 0.3 < last["confidence"] <= 1


def test_ordinary_text_gives_the_entities_that_its_tokens_do(project):
    extractor = ensemble.load("runs/crf")
    corpus = read("data/test.conll", ReadOptions()).corpus
    text = "\n\n".join(rejoin(sentence)[0] for sentence in corpus.sentences())
    from_text = {entity.text.replace(" ", "") for entity in extractor.extract(text)}
    from_tokens = {"".join(corpus.tokens[s:e]) for s, e, _ in extractor.predict(corpus).spans()}
    assert len(from_text & from_tokens) > 0.95 * len(from_text | from_tokens)


def test_a_tagger_that_needs_columns_is_left_out_aloud(project, cli):
    for path in Path("data").glob("*.conll"):  # A gazetteer that knows every entity.
        path.write_text(re.sub(r"\t(.*)", r"\t<\1>\t\1", path.read_text()))
    config = Path("ensemble.toml")
    config.write_text(config.read_text().replace("[taggers.wide]", "[taggers.wide]\ncolumns = [1]"))
    assert json.loads(cli("train-all", "--json").stdout)["taggers"][0]["dev"]["f1"] > 0.98
    Path("bare.conll").write_text("Paris\n")
    assert "this CRF reads number 1" in cli("predict", "bare.conll", status=1).stderr

    assert "read raw text" in cli("search-combos").stderr
    result = cli("extract", stdin=TEXT)
    assert "unable to read raw text: wide" in result.stderr
    assert "Paris" in result.stdout
    assert "wide" not in result.stdout


def test_files_with_one_stem_are_told_apart(project, cli):
    Path("texts/old").mkdir(parents=True)
    for name in ("a.txt", "b.txt", "old/a.txt"):
        Path("texts", name).write_text("She moved to Paris.")
    assert [e["doc"] for e in entities(cli("extract", "texts"))] == [
        "texts/a.txt",
        "b",
        "texts/old/a.txt",
    ]


def test_an_earlier_output_survives_when_nothing_can_be_read(project, cli):
    Path("a.pdf").write_text("%PDF-1.4")
    Path("out.jsonl").write_text("earlier")
    cli("extract", "a.pdf", "-o", "out.jsonl", status=1)
    assert Path("out.jsonl").read_text() == "earlier"


def test_the_file_behind_stdin_is_not_overwritten(project):
    with Path("data/new-text.txt").open() as text:
        command = [sys.executable, ROOT / "cli.py", "extract", "-o", text.name]
        result = subprocess.run(command, stdin=text, capture_output=True, text=True)
    assert "would overwrite" in result.stderr
