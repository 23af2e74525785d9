"""What every reader shares: encodings, line ends, gzip and the limits."""

import gzip
from pathlib import Path

import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.storage import limits

EXPECTED = "A/B-LOC Coruña/I-LOC NA | Jaén/B-LOC null"
GAP = "\t_" * 7
SAMPLES = {
    "in.conll": "A B-LOC\nCoruña I-LOC\nNA O\n\nJaén B-LOC\nnull O\n",
    "in.tsv": "A\tB-LOC\nCoruña\tI-LOC\nNA\tO\n\nJaén\tB-LOC\nnull\tO\n",
    "in.csv": "sent,word,tag\n1,A,B-LOC\n1,Coruña,I-LOC\n1,NA,O\n2,Jaén,B-LOC\n2,null,O\n",
    "in.conllu": f"1\tA{GAP}\tNE=B-LOC\n2\tCoruña{GAP}\tNE=I-LOC\n3\tNA{GAP}\t_\n\n"
    f"1\tJaén{GAP}\tNE=B-LOC\n2\tnull{GAP}\t_\n",
    "tokens.jsonl": '{"tokens": ["A", "Coruña", "NA"], "tags": ["B-LOC", "I-LOC", "O"]}\n'
    '{"tokens": ["Jaén", "null"], "tags": ["B-LOC", "O"]}\n',
    "spans.jsonl": '{"text": "A Coruña NA", "label": [[0, 8, "LOC"]]}\n'
    '{"text": "Jaén null", "label": [[0, 4, "LOC"]]}\n',
    "in.ann": "T1\tLOC 0 8\tA Coruña\nT2\tLOC 13 17\tJaén\n",
}
SAVED = {
    "plain": str.encode,
    "bom": lambda s: s.encode("utf-8-sig"),
    "utf-16": lambda s: s.encode("utf-16"),
    "utf-16-unmarked": lambda s: s.encode("utf-16-be"),
    "utf-32": lambda s: s.encode("utf-32"),
    "crlf": lambda s: s.replace("\n", "\r\n"),
    "cr": lambda s: s.replace("\n", "\r"),
    "cr-crlf": lambda s: s.replace("\n", "\r\r\n"),
    "no-last-newline": str.rstrip,
    "blank-lines": lambda s: f"\n \n{s}\n\t\n\n",
    "trailing-spaces": lambda s: s.replace("\n", "  \n"),
    "comment": lambda s: f"# made by hand\n{s}",
    "gzip": lambda s: gzip.compress(s.encode("utf-16")),
}


@pytest.fixture(autouse=True)
def brat_text(here):
    Path("in.txt").write_bytes("A Coruña NA\n\nJaén null".encode())


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_however_a_file_is_saved(load, shown, name, how):
    assert shown(load(SAVED[how](SAMPLES[name]), name + ".gz" * (how == "gzip"))) == EXPECTED


@pytest.mark.parametrize("name", SAMPLES)
def test_windows_1252_is_the_fallback(load, shown, name):
    with pytest.warns(EnsembleWarning, match="Windows-1252"):
        assert shown(load(SAMPLES[name].encode("cp1252"), name)) == EXPECTED


@pytest.mark.parametrize("fence", ["{}", "```text\n{}```\n"])
@pytest.mark.parametrize("name", list(SAMPLES)[:-1])
def test_the_content_gives_the_format(load, shown, name, fence):
    assert shown(load(fence.format(SAMPLES[name]), "data")) == EXPECTED


def test_a_named_encoding(load, shown):
    assert shown(load("Омск B-LOC\n".encode("koi8-r"), encoding="koi8-r")) == "Омск/B-LOC"
    with pytest.raises(EnsembleError, match="unknown encoding"):
        load("a O\n", encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no tokens"),
        (b"word\ttag\n", "no tokens"),
        ("é O\nñ O\n".encode() + b"\xe9 O\n", "in.conll:3: the bytes here are not UTF-8"),
        (b"first O\nsecond\0 O\n", "in.conll:2: this is binary"),
        (b"PK\x03\x04", "cut short"),
        (b"PAR1\x15\x04", "Parquet"),
        (gzip.compress(b"a O\n" * 99, mtime=0)[:-9], "cut short"),
    ],
)
def test_what_is_not_a_corpus(load, content, message):
    with pytest.raises(EnsembleError, match=message):
        load(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_on_size(load, monkeypatch, pack):
    monkeypatch.setattr(limits, "FILE_BYTES", 400)
    assert len(load(pack(b"a O\n" * 100)).corpus) == 100
    with pytest.raises(EnsembleError, match="limit of 400 bytes"):
        load(pack(b"a O\n" * 101))


@pytest.mark.parametrize("name", SAMPLES)
def test_the_limit_on_a_line(load, monkeypatch, name):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 500)
    line = SAMPLES[name].count("\n") + 1
    with pytest.raises(EnsembleError, match=f"{name}:{line}: over the limit of 500 characters"):
        load(SAMPLES[name] + "x," * 300, name)


@pytest.mark.parametrize("opening", ["[", "[\n", '{"a":'])
def test_endless_nesting(load, opening):
    with pytest.raises(EnsembleError, match="nesting too deep"):
        load(opening * 100_000, "in.json")
