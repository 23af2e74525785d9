import json
from pathlib import Path

import pytest

SHARED = "we O\nsaw O\nFaro B-LOC\ntoday O\n\n"


@pytest.fixture(autouse=True)
def files(here):
    Path("train").write_text(f"{SHARED}Ana B-PER\nLuz I-PER\n")
    Path("dev").write_text(f"EDP B-ORG\nand O\nAna I-PER\n\n{SHARED}")


def test_says_what_a_file_holds(cli):
    report = json.loads(cli("check", "train", "--json").stdout)
    assert report["problems"] == report["errors"] == []
    expected = {"format": "columns", "scheme": "BIO", "sentences": 2, "tokens": 6}
    assert report["files"][0].items() >= expected.items()
    assert report["files"][0]["by_type"] == {"LOC": 1, "PER": 1}
    assert "No problems" in cli("check", "train").stdout


def test_compares_the_others_with_the_first(cli):
    assert json.loads(cli("check", "train", "dev", "--json").stdout)["problems"] == [
        "dev has 1 tag ill-formed in BIO, read as conlleval would: dev:3",
        "dev has the type 'ORG' 1 time, from dev:1, and train never does",
        "dev shares 1 sentence with train, such as dev:5 and train:1",
    ]


@pytest.mark.parametrize(
    ("tag", "problem"),
    [
        ("B-Loc", "differ only in case: LOC, Loc"),
        ("B", "no type among typed ones, from odd:2"),
        ("B-LOC|B-ORG", "several tags in one, read as the type 'LOC|B-ORG', at odd:2"),
    ],
)
def test_types_that_look_like_slips(cli, tag, problem):
    Path("odd").write_text(f"a B-LOC\nb {tag}\n")
    assert problem in cli("check", "odd").stdout


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("a DT\nb NN\n", "has no tags"),
        ("a O\nb O\n", "has no entities"),
        ("a B-X O\nb O B-X\n", "from column 3, and not from 2"),
        ("text\tlabel\nwe all saw Faro\tnews\nit is hot there\tO\n", "like whole sentences"),
    ],
)
def test_no_file_passes_with_something_unread(cli, content, problem):
    Path("odd").write_text(content)
    shown = cli("check", "odd").stdout
    assert problem in shown and "No problems" not in shown


def test_goes_on_past_a_file_that_it_cannot_read(cli):
    Path("bad").write_text("a O\nb\nc O\n")
    result = cli("check", "bad", "gone", "train", status=1)
    assert "PER" in result.stdout
    assert all(part in result.stderr for part in ("bad:2", "gone: there is no", "2 inputs of 3"))


def test_without_files_it_checks_the_config_s_data(cli):
    Path("ensemble.toml").write_text('[data]\ntrain="train"\ndev="dev"\n[taggers.a]\nkind="crf"\n')
    assert "dev shares 1 sentence with train" in cli("check").stdout
