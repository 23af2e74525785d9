import gzip
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import annotations, corpora, quietly

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIOES, SCHEMES
from ensemble.core.tags import decode_tags
from ensemble.formats import read, write
from ensemble.formats.base import ReadOptions
from ensemble.formats.patching import corrected_files, same_text, write_same
from ensemble.storage.text import decompressed

ROW = "{}\t{}\t_\t_\t_\t_\t0\t_\t_\t{}\n".format
# In each, "La" is a LOC. That becomes "La Rioja", and "O" becomes an ORG.
FILES = {
    "a.conll": (
        "# note\r\nLa  O  B-LOC \r\nRioja  O  O\r\nO  O  O\r\n\r\nUN O I-ORG",
        "# note\r\nLa  O  B-LOC \r\nRioja  O  I-LOC\r\nO  O  B-ORG\r\n\r\nUN O I-ORG",
    ),
    "suffixes.txt": ("La\tLOC-S\nRioja\tO\nO\tO\n", "La\tLOC-B\nRioja\tLOC-E\nO\tORG-S\n"),
    "a.csv": (
        'word;tag;note\n"La";"b_LOC";O\n"Rioja";"O";O\n"O";"O";"é, O"\n',
        'word;tag;note\n"La";"b_LOC";O\n"Rioja";"i_LOC";O\n"O";"b_ORG";"é, O"\n',
    ),
    "a.conllu": (
        ROW(1, "La", "NER=B-LOC|X=1") + ROW(2, "Rioja", "_") + ROW(3, "O", "X=O"),
        ROW(1, "La", "NER=B-LOC|X=1") + ROW(2, "Rioja", "NER=I-LOC") + ROW(3, "O", "X=O|NER=B-ORG"),
    ),
    "tokens.jsonl": (
        '{"id":"é","tokens":["La","Rioja","O"],"ner_tags":["B-LOC","O","O"], "n": 1.0}\n',
        '{"id":"é","tokens":["La","Rioja","O"],"ner_tags":["B-LOC","I-LOC","B-ORG"], "n": 1.0}\n',
    ),
    "spans.jsonl": (
        '{"text": "La Rioja O", "label": [[0, 2, "LOC"]], "meta": {}}\n',
        '{"text": "La Rioja O", "label": [[0, 8, "LOC"], [9, 10, "ORG"]], "meta": {}}\n',
    ),
    "a.ann": (
        "T7\tLOC 0 2\tLa\n#1\tAnnotatorNotes T7\tcheck",
        "T7\tLOC 0 8\tLa Rioja\n#1\tAnnotatorNotes T7\tcheck\nT8\tORG 9 10\tO\n",
    ),
}
SAVED = {
    "UTF-8": lambda text: text.encode(),
    "with a mark": lambda text: text.encode("utf-8-sig"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Windows": lambda text: text.encode("cp1252"),
    "gzipped": lambda text: gzip.compress(text.encode(), mtime=0),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_only_the_labels_change(name, saved, tmp_path):
    before, after = map(SAVED[saved], FILES[name])
    (tmp_path / "a.txt").write_text("La Rioja O")
    (path := tmp_path / name).write_bytes(before)
    with quietly():
        reading = read(path, ReadOptions())
        spans = [(0, 2, "LOC"), (2, 3, "ORG"), *reading.tagged().spans()[1:]]
        wanted = Annotation.from_spans(reading.corpus, spans)
        assert corrected_files(path, reading, wanted, ReadOptions()) == {path: decompressed(after)}


@settings(max_examples=30)
@given(
    corpora(st.sampled_from(["O", "Ayr", "is"])),
    st.sampled_from(["a.conll", "a.csv", "a.conllu", "a.jsonl"]),
    st.sampled_from(["BIO", "BIOES", "BILOU"]),
    st.data(),
)
def test_any_change_gives_the_file_that_writing_it_would(tmp_path, corpus, name, scheme, data):
    first = Annotation.from_spans(
        type(corpus).from_sentences([["Ada", "and", "La", "Paz"]]), [(0, 1, "PER"), (2, 4, "LOC")]
    )
    old, new = (Annotation.concatenate([first, data.draw(annotations(corpus))]) for _ in "12")
    for folder, labels in (("old", old), ("new", new)):
        write(labels, tmp_path / folder / name, SCHEMES[scheme])
    reading = read(path := tmp_path / "old" / name, ReadOptions())
    corrected = corrected_files(path, reading, replace(new, corpus=reading.corpus), ReadOptions())
    assert corrected[path] == (tmp_path / "new" / name).read_bytes()


PLUS = "# global.columns = ID FORM NER\n"
WEBANNO = "#FORMAT=WebAnno TSV 3.3\n{}\n1-1\t0-2\tLa\t{}\n1-2\t3-4\tO\t{}\n1-3\t5-7\tis\t{}\n"
LAYER = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|"
# In each, the tokens are "La O is", and "La O" becomes a LOC.
SAME = {
    "only tokens": (
        "###ID:1\r\n\r\nLa\r\nO\r\nis",
        "###ID:1\r\n\r\nLa\tB-LOC\r\nO\tI-LOC\r\nis\tO",
    ),
    "columns": (
        "-DOCSTART- -X-\nLa D\nO N\nis V\n",
        "-DOCSTART- -X- O\nLa D B-LOC\nO N I-LOC\nis V O\n",
    ),
    "all O": ("La O\nO O\nis O\n", "La B-LOC\nO I-LOC\nis O\n"),
    "ill-formed": ("La I-LOC\nO I-LOC\nis S-X\n", "La B-LOC\nO E-LOC\nis O\n"),
    "placeholders": ("La _\nO _\nis _\n", "La B-LOC\nO I-LOC\nis O\n"),
    "two levels": (
        "#\tnews\n1\tLa\tO\tO\n2\tO\tO\tO\n3\tis\tB-X\tO\n",
        "#\tnews\n1\tLa\tB-LOC\tO\n2\tO\tI-LOC\tO\n3\tis\tO\tO\n",
    ),
    "masked": (
        "TOKEN\tNE-COARSE-LIT\tNE-NESTED\n# a = b\nLa\t_\t_\nO\t_\t_\nis\t_\t_\n",
        "TOKEN\tNE-COARSE-LIT\tNE-NESTED\n# a = b\nLa\tB-LOC\t_\nO\tI-LOC\t_\nis\tO\t_\n",
    ),
    "a header": (
        'id;word\n1;"La"\n2;O\n3;is\n',
        'id;word;tag\n1;"La";B-LOC\n2;O;I-LOC\n3;is;O\n',
    ),
    "empty cells": ("word,tag\nLa,\nO\nis,\n", "word,tag\nLa,B-LOC\nO,I-LOC\nis,O\n"),
    "CoNLL-U": tuple(
        "# text = La O\n" + "".join(map(ROW, ("1", "2-3", "2", "3"), ("La", "Os", "O", "is"), misc))
        for misc in (("X=1", "_", "_", "_"), ("X=1|NER=B-LOC", "_", "NER=I-LOC", "NER=O"))
    ),
    "CoNLL-U Plus": (
        f"{PLUS}1\tLa\t_\n2\tO\t_\n3\tis\tB-X\n",
        f"{PLUS}1\tLa\tB-LOC\n2\tO\tI-LOC\n3\tis\tO\n",
    ),
    "WebAnno": (
        WEBANNO.format(f"{LAYER}identifier|value\n", "Q1\tX", "_\t_", "*\tY"),
        WEBANNO.format(f"{LAYER}identifier|value\n", *["*[1]\tLOC[1]"] * 2, "_\t_"),
    ),
    "WebAnno, no layer": (
        WEBANNO.format("", "", "", ""),
        WEBANNO.format(f"{LAYER}value\n", "LOC[1]\t", "LOC[1]\t", "_\t"),
    ),
    "lists": (
        "tokens,tags\n['La' 'O' 'is'],['O' 'O' 'B-X']\n",
        "tokens,tags\n['La' 'O' 'is'],['B-LOC' 'I-LOC' 'O']\n",
    ),
    "a list of tokens": (
        "id,tokens\n1,['La' 'O' 'is']\n",
        """id,tokens,tags\n1,['La' 'O' 'is'],"['B-LOC', 'I-LOC', 'O']"\n""",
    ),
    "items": ("La|O O|O is|B-X\n", "La|B-LOC O|I-LOC is|O\n"),
}
PREDICTED = Annotation.from_spans(Corpus.from_sentences([["La", "O", "is"]]), [(0, 2, "LOC")])


@pytest.mark.parametrize("case", SAME)
def test_the_same_file_with_new_tags(tmp_path, case):
    before, after = (text.encode("utf-8-sig") for text in SAME[case])
    (path := tmp_path / "in").write_bytes(before)
    assert same_text(PREDICTED, path, ReadOptions()) == after


def test_the_same_file_with_a_label_for_each_token(tmp_path):
    (path := tmp_path / "in.csv").write_text("word,pos\nLa,X\nO,X\nis,X\n")
    labels = decode_tags(PREDICTED.corpus, ["DT", ",", "O"], "tokens").annotation
    assert same_text(labels, path, ReadOptions(task="tokens")) == b'word,pos\nLa,DT\nO,","\nis,O\n'


def test_the_same_folder_in_another_scheme(tmp_path):
    (source := tmp_path / "in").mkdir()
    (source / "a.gz").write_bytes(gzip.compress(b"La O\nO O\n"))
    (source / "b").write_text("is B-X\n")
    write_same(PREDICTED, source, out := tmp_path / "out", ReadOptions(), BIOES)
    assert gzip.decompress((out / "a.gz").read_bytes()) == b"La B-LOC\nO E-LOC\n"
    assert (out / "b").read_text() == "is O\n"
    with pytest.raises(EnsembleError, match="would overwrite"):
        write_same(PREDICTED, source, source, ReadOptions())


@pytest.mark.parametrize(
    ("content", "message"),
    [("La O\nOis O\n", "inside its tokens"), ("La O\n\nO O\nis O\n", "cannot")],
)
def test_labels_that_the_file_cannot_hold_are_refused(tmp_path, content, message):
    (path := tmp_path / "in").write_text(content)
    with pytest.raises(EnsembleError, match=message):
        same_text(PREDICTED, path, ReadOptions())
