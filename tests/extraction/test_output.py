"""An output's ending is obeyed or refused."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest

import ensemble
from ensemble.common.errors import EnsembleError
from ensemble.storage.text import decompressed

ROWS = [{"id": "=1+1", "text": "She moved to Paris."}, {"id": "é", "text": "He left Paris."}]
SIGNATURES = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ", ".zst": b"\x28\xb5\x2f\xfd"}


@pytest.fixture
def extract(project):
    """Extracts into a file, and returns its bytes."""
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    extractor = ensemble.load("runs/crf")

    def extract(name, source="in.jsonl"):
        extractor.extract_files(source, name, jobs=1)
        assert [path.name for path in Path().glob(f"*{name}*")] == [name]
        return Path(name).read_bytes()

    return extract


def test_each_format_holds_the_same_entities(extract):
    import pyarrow.parquet

    expected = list(map(json.loads, extract("out.jsonl").splitlines()))
    assert [row["doc"] for row in expected] == ["=1+1", "é"]
    assert json.loads(extract("array.json")) == expected
    assert pyarrow.parquet.read_table(io.BytesIO(extract("out.parquet"))).to_pylist() == expected
    for name, dialect in {"out.csv": "excel", "out.tsv": "excel-tab"}.items():
        rows = list(csv.DictReader(io.StringIO(extract(name).decode()), dialect=dialect))
        assert list(rows[0]) == list(expected[0])
        assert [(row["doc"], row["start"]) for row in rows] == [("'=1+1", "13"), ("é", "8")]
        assert json.loads(rows[0]["taggers"]) == expected[0]["taggers"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_each_compression(extract, name):
    plain = extract(name)
    for ending, signature in SIGNATURES.items():
        content = extract(name + ending)
        assert content.startswith(signature)
        assert decompressed(content) == plain


def test_no_entities_make_a_valid_file(extract):
    Path("none.jsonl").write_text("")
    assert json.loads(extract("out.json", "none.jsonl")) == []
    assert gzip.decompress(content := extract("out.jsonl.gz", "none.jsonl")) == b"" != content


@pytest.mark.parametrize("name", ["out.xlsx", "out.conll.gz", "out.parquet.gz"])
def test_an_ending_that_cannot_be_written_is_refused(extract, name):
    with pytest.raises(EnsembleError, match="End its name in"):
        extract(name)
    assert not list(Path().glob("*out*"))
