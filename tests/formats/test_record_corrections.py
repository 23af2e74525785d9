import json

import pytest
from support import quietly

from ensemble.core.annotation import Annotation
from ensemble.formats.corrections import corrected_files
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions

WORDS, TEXT = ["🎉", "La", "Paz", "won"], "🎉 La Paz won"


def task(*results):
    return {"data": {"text": TEXT}, "annotations": [{"result": [*results, {"from_id": "a"}]}]}


def region(end, quote):
    value = {"start": 3, "end": end, "text": quote, "labels": ["LOC"]}
    return {"value": value, "from_name": "ner", "type": "labels"}


# In each, "La Paz" becomes the only span.
RECORDS = {
    "integer tags": [
        {"tokens": WORDS, "tags": tags, "label_names": ["O", "B-LOC", "I-LOC"]}
        for tags in ([0, 1, 0, 0], [0, 1, 2, 0])
    ],
    "UTF-16": [{"text": TEXT, "label": [[3, end, "LOC"]]} for end in (5, 9)],
    "gliner": [{"tokenized_text": WORDS, "ner": [[1, end, "LOC"]]} for end in (1, 2)],
    "label studio": [task(region(5, "La")), task(region(9, "La Paz"))],
    "strings": [{"text": TEXT, "ents": [{"text": s, "type": "LOC"}]} for s in ("La", "La Paz")],
    "overlaps": [
        {"text": TEXT, "spans": spans} for spans in ([[2, 12, "X"], [9, 12, "Y"]], [[2, 8, "LOC"]])
    ],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", RECORDS)
def test_a_record_keeps_its_shape_and_its_unit(tmp_path, shape, indent):
    before, after = (json.dumps([record] * 2, indent=indent) for record in RECORDS[shape])
    (path := tmp_path / "a.json").write_text(before)
    with quietly():
        reading = read(path, ReadOptions())
        wanted = Annotation.from_spans(reading.corpus, [(1, 3, "LOC"), (5, 7, "LOC")])
        corrected = corrected_files(path, reading, wanted, ReadOptions())[path].decode()
    assert json.loads(corrected) == json.loads(after)
    assert corrected == after or (indent and shape != "integer tags")


def test_brat_keeps_its_unit(tmp_path):
    (tmp_path / "a.txt").write_bytes(f"Hi\r\n{TEXT}".encode())
    (path := tmp_path / "a.ann").write_text("T1\tLOC 6 8\tLa\n")
    with quietly():
        reading = read(path, ReadOptions())
        wanted = Annotation.from_spans(reading.corpus, [(2, 4, "LOC")])
        corrected = corrected_files(path, reading, wanted, ReadOptions())
    assert corrected == {path: b"T1\tLOC 6 12\tLa Paz\n"}
