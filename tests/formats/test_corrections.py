import gzip
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import annotations, corpora, quietly

from ensemble.core.annotation import Annotation
from ensemble.core.schemes import SCHEMES
from ensemble.formats.corrections import corrected_files
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.formats.writing import write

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
        assert corrected_files(path, reading, wanted, ReadOptions()) == {path: after}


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
