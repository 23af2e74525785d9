import gzip
from pathlib import Path

import pytest

GIVEN = "Vila\tNN\tB-LOC\nReal\tNN\tI-LOC\nwon\tVB\tO\n\n"


@pytest.fixture(autouse=True)
def files(here):
    Path("in.txt").write_text(GIVEN)
    Path("set").mkdir()
    Path("set/a.txt").write_text("Faro won")
    Path("set/a.ann").write_text("T7\tLOC 0 4\tFaro\n")


def test_keeps_the_columns_and_the_scheme_unless_told(cli):
    assert cli("convert", "in.txt").stdout == GIVEN
    assert cli("convert", "in.txt", "--scheme", "biluo").stdout == GIVEN.replace("I-", "L-")


def test_the_ending_picks_the_format(cli):
    cli("convert", "set", "-o", "new/out.jsonl.gz")
    packed = Path("new/out.jsonl.gz").read_bytes()
    assert (
        gzip.decompress(packed)
        == b'{"doc": "a", "tokens": ["Faro", "won"], "ner_tags": ["B-LOC", "O"]}\n'
    )
    assert packed[3:8] == bytes(5)  # No name and no time.


def test_an_empty_cell_does_not_shift_the_columns(cli):
    Path("in.csv").write_text("word,note,tag\na,,O\nb,odd,B\nc,,O\n")
    assert cli("convert", "in.csv").stdout == "a\t_\tO\nb\todd\tB\nc\t_\tO\n\n"


def test_repairs_are_reported(cli):
    Path("in.txt").write_text("a B-X\nb O\nc I-X\n")
    result = cli("convert", "in.txt")
    assert result.stdout == "a\tB-X\nb\tO\nc\tB-X\n\n"
    assert "1 tag ill-formed in BIO" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "in.txt -o in.txt",
        "in.txt -o set/../in.txt",
        "in.txt -o link",
        "in.txt -o in.ann",
        "set -o set/a.txt",
        "set/a.txt -o set/a.ann",
        "set/*.ann -o set/a.txt",
        "set -o set --output-format brat",
    ],
)
def test_an_output_never_overwrites_an_input(cli, here, arguments):
    Path("link").symlink_to("in.txt")
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    cli("convert", *arguments.split(), status=1)
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


def test_a_refused_input_writes_nothing(cli):
    Path("in.txt").write_text("a O\nb\nc O\n")
    assert "in.txt:2" in cli("convert", "in.txt", "-o", "out", status=1).stderr
    assert not Path("out").exists()
