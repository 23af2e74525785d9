import json

import pytest
from support import annotated, quietly

from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.formats import read
from ensemble.formats.base import ReadOptions
from ensemble.formats.patching import corrected_files, same_files, same_text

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
    "named strings": [
        {"text": TEXT, "ents": [{"entity": s, "type": "LOC"}]} for s in ("La", "La Paz")
    ],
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
    assert corrected == after


def test_brat_keeps_its_unit(tmp_path):
    (tmp_path / "a.txt").write_bytes(f"Hi\r\n{TEXT}".encode())
    (path := tmp_path / "a.ann").write_text("T1\tLOC 6 8\tLa\n")
    with quietly():
        reading = read(path, ReadOptions())
        wanted = Annotation.from_spans(reading.corpus, [(2, 4, "LOC")])
        corrected = corrected_files(path, reading, wanted, ReadOptions())
    assert corrected == {path: b"T1\tLOC 6 12\tLa Paz\n"}


PUBTATOR = "7|t|Iron in soil.\r\n7|a|Zinc too.\r\n{}7\tCID\tD1\tD2\r\n\r\n8|t|Tin.\r\n8|a|{}"
IRON, NESTED = "7\t0\t4\tIron\tMetal\tD1\r\n", "T1\tX 0 12\tIron in soil\nT2\tY 8 12\tsoil\n"
METALS = annotated("Iron/B-Metal in soil . Zinc/B-Metal too .", "Tin/B-Metal .")


def test_the_same_pubtator_file(tmp_path):
    old = PUBTATOR.format(f"{IRON}7\t8\t12\tsoil\tX\tD2\r\n", "")
    (path := tmp_path / "in.txt").write_bytes(old.encode())
    zinc, tin = "7\t14\t18\tZinc\tMetal\t-\r\n", "\r\n8\t0\t3\tTin\tMetal\t-\r\n"
    with pytest.warns(EnsembleWarning, match="removed 1 of its relations"):
        new = same_text(METALS, path, ReadOptions()).decode()
    assert new == PUBTATOR.format(IRON + zinc, tin).replace("7\tCID\tD1\tD2\r\n", "")


def test_a_prediction_keeps_no_inner_span_that_it_lacks(tmp_path):
    predicted = annotated("Iron/B-X in/I-X soil/I-X")
    (tmp_path / "a.txt").write_text("Iron in soil")
    (brat := tmp_path / "a.ann").write_text(NESTED)
    assert same_files(predicted, brat, ReadOptions())[brat] == b"T1\tX 0 12\tIron in soil\n"
    record = '{"text": "Iron in soil", "label": [[0, 12, "X"]%s]}'
    (path := tmp_path / "a.json").write_text(record % ', [8, 12, "Y"]')
    assert same_text(predicted, path, ReadOptions()).decode() == record % ""


@pytest.mark.parametrize("format", ["same", "spans"])
def test_merged_spans_point_into_the_text_that_was_given(cli, here, format):
    text = "A  Jae\u0301nbased firm, Acme.\nIt won."
    place, firm = [3, 8, "LOC"], [20, 24, "ORG"]
    for name, spans in {"a": [firm], "b": [place], "c": [place, firm]}.items():
        (here / name).write_text(json.dumps({"text": text, "label": spans}))
    merged = json.loads(cli("project", *"abc", "--output-format", format).stdout)
    spans = merged.get("label") or [list(span.values()) for span in merged["spans"]]
    assert (merged["text"], [span[:3] for span in spans]) == (text, [place, firm])


def test_a_record_with_no_spans_gets_them_as_its_tool_spells_them(tmp_path):
    def filled(record):
        (path := tmp_path / "a.json").write_text(json.dumps([record]))
        return json.loads(same_text(annotated("Faro/B-LOC won"), path, ReadOptions()))[0]

    assert filled({"tokenized_text": ["Faro", "won"], "ner": []})["ner"] == [[0, 0, "LOC"]]
    assert filled({"text": "Faro won", "label": []})["label"] == [[0, 4, "LOC"]]
    [result] = filled({"data": {"text": "Faro won"}})["predictions"][0]["result"]
    assert result["value"] == {"start": 0, "end": 4, "text": "Faro", "labels": ["LOC"]}


def test_the_same_folder_keeps_its_empty_files(tmp_path):
    (tmp_path / "a").write_text("\n")
    (tmp_path / "b").write_text("Faro O\nwon O\n")
    contents = same_files(annotated("Faro/B-LOC won"), tmp_path, ReadOptions())
    assert list(contents.values()) == [b"\n", b"Faro B-LOC\nwon O\n"]
