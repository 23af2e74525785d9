import json
import re
from pathlib import Path

import pytest
from support import ROOT, quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.schemes import TOKENS as BARE
from ensemble.formats import render

TEXT, EXPECTED = "Vila Real won", "Vila/B-LOC Real/I-LOC won"
WORDS, TAGS, NAMES = TEXT.split(), ["B-LOC", "I-LOC", "O"], ["O", "B-LOC", "I-LOC"]
SPAN = {"start": 0, "end": 9, "label": "LOC"}
TOKENS = [{"id": n, "start": s, "end": e} for n, (s, e) in enumerate([(0, 4), (5, 9), (10, 13)])]
REGION = {"start": 0, "end": 9, "text": "Vila Real", "labels": ["LOC"]}
SHAPES = {
    "datasets": {"id": "0", "tokens": WORDS, "pos_tags": [7, 7, 3], "ner_tags": TAGS},
    "datasets, numbered": {"tokens": WORDS, "tags": [1, 2, 0], "label_names": NAMES},
    "wikiann": {"tokens": WORDS, "ner_tags": TAGS, "spans": ["LOC: Vila Real"]},
    "with text too": {"text": TEXT, "words": WORDS, "labels": TAGS, "entities": ["Vila Real"]},
    "stanza": [{"text": word, "ner": tag} for word, tag in zip(WORDS, TAGS, strict=True)],
    "pipeline": {"text": TEXT, "entities": [{"entity_group": "LOC", "start": 0, "end": 9}]},
    "pipeline, subwords": {
        "text": TEXT,
        "entities": [
            {"entity": tag, "index": n, "start": start, "end": end}
            for n, (tag, start, end) in enumerate(
                [("B-LOC", 0, 2), ("I-LOC", 2, 4), ("I-LOC", 5, 9)]
            )
        ],
    },
    "spacy": {"text": TEXT, "ents": [SPAN], "sents": [{"start": 0, "end": 13}], "tokens": TOKENS},
    "spacy, no groups": {"text": TEXT, "ents": [SPAN], "spans": {}},
    "spacy, groups": {"text": TEXT, "ents": [], "spans": {"sc": [SPAN | {"kb_id": ""}]}},
    "spacy, training": [TEXT, {"entities": [[0, 9, "LOC"]]}],
    "prodigy": {"text": TEXT, "tokens": TOKENS, "spans": [SPAN], "answer": "accept"},
    "doccano": {"id": 1, "text": TEXT, "label": [[0, 9, "LOC"]], "Comments": []},
    "doccano, older": {"id": 1, "data": TEXT, "label": [[0, 9, "LOC"]]},
    "doccano, relations": {
        "text": TEXT,
        "entities": [{"id": 4, "label": "LOC", "start_offset": 0, "end_offset": 9}],
        "relations": [],
    },
    "label studio": {"text": TEXT, "label": [{"start": 0, "end": 9, "labels": ["LOC"]}]},
    "through pandas": {"text": TEXT, "spans": [[0.0, "9", "LOC"]]},
    "label studio, full": {
        "id": 1,
        "data": {"source": "Vila", "body": TEXT},
        "annotations": [{"result": [], "was_cancelled": True}, {"result": [{"value": REGION}]}],
        "predictions": [],
    },
    "label studio, own names": {"id": 1, "ner": TEXT, "places": [REGION], "annotator": 1},
    "gliner": {"tokenized_text": WORDS, "ner": [[0, 1, "LOC"]]},
    "spert": {"tokens": WORDS, "entities": [{"start": 0, "end": 2, "type": "LOC"}]},
    "argilla": {"text": TEXT, "tokens": WORDS, "prediction": None, "annotation": [["LOC", 0, 9]]},
    "a list for each part": {"text": TEXT, "spans": {"start": [0], "end": [9], "label": ["LOC"]}},
    "beside a class": {"text": TEXT, "spans": ["sport"], "entities": [SPAN], "label": "news"},
    "padded span": {"text": TEXT, "tokens": WORDS, "label": [[0, 10, "LOC"]]},
}
LAYOUTS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "commas": lambda records: ",\n".join(map(json.dumps, records)),
    "array": json.dumps,
    "indented": lambda records: json.dumps(records, indent=1),
    "wrapped": lambda records: json.dumps({"data": records}, indent=1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_that_tools_write(load, shown, shape):
    for layout in ["array", "indented"] if shape == "stanza" else LAYOUTS:
        reading = load(LAYOUTS[layout]([SHAPES[shape]] * 2), "in")
        assert shown(reading) == f"{EXPECTED} | {EXPECTED}", layout


def test_integer_tags_need_names(load, shown):
    content = json.dumps({"tokens": WORDS, "ner_tags": [1, 2, 0], "chunks": [0, 0, 1]})
    with pytest.raises(EnsembleError, match="`labels`"):
        load(content)
    with pytest.raises(EnsembleError, match="number 2, but there are only 2 labels"):
        load(content, labels=NAMES[:2])
    assert shown(load(content, labels=NAMES)) == EXPECTED
    features = {
        "ner_tags": {"feature": {"names": NAMES}},
        "chunks": {"feature": {"names": ["O", "B"]}},
    }
    Path("dataset_info.json").write_text(json.dumps({"features": features}))
    assert shown(load(content)) == EXPECTED
    assert shown(load(content, tag_column="chunks")) == "Vila Real won/B"


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("datasets", {"tokens": WORDS, "ner_tags": ["O"]}, "3 tokens, but 1 tag"),
        ("datasets", {"tokens": WORDS}, "has no tags"),
        ("datasets", {"tokens": [None], "ner_tags": ["O"]}, "list of strings"),
        ("datasets", 7, "expected an object"),
        ("doccano", {"text": "a", "label": [[0, 2, "X"]]}, "not within the text"),
        ("doccano", {"text": "a", "label": [[0, 1, 4]]}, "not a name"),
    ],
)
def test_a_bad_record_is_refused_or_skipped_alone(load, shown, good, bad, message):
    records = [SHAPES[good], bad, SHAPES[good]]
    with pytest.raises(EnsembleError, match=f"in.conll:2: .*{message}"):
        load(LAYOUTS["lines"](records))
    for layout in LAYOUTS.values():
        with pytest.warns(EnsembleWarning, match="skipped 1 bad row"):
            assert shown(load(layout(records), skip_bad_rows=True)) == f"{EXPECTED} | {EXPECTED}"


@pytest.mark.parametrize("line", ['{"tokens": ["a"', "9" * 5000])
def test_what_is_not_json(load, line):
    with pytest.raises(EnsembleError, match=r"in\.conll:2: "):
        load(f'{{"tokens": ["a"]}}\n{line}\n')


def test_prodigy_s_rejected_records_are_left_out(load, shown):
    records = [SHAPES["prodigy"] | {"answer": "reject"}, SHAPES["prodigy"]]
    with pytest.warns(EnsembleWarning, match="left out 1 record"):
        assert shown(load(json.dumps(records))) == EXPECTED


def test_a_span_s_edge_splits_a_token_and_a_span_joins_sentences(load, shown):
    record = {"text": "ExFaro won. Go on", "label": [[2, 6, "X"], [7, 14, "Y"]]}
    assert shown(load(json.dumps(record))) == "Ex Faro/B-X won/B-Y ./I-Y Go/I-Y on"


def test_extract_s_output_is_read_with_its_texts(load, shown):
    entity = {"doc": "a", "start": 0, "end": 9, "type": "LOC", "text": "Vila Real"}
    content = json.dumps(entity | {"confidence": 1.0, "taggers": ["crf"]})
    with pytest.raises(EnsembleError, match="`text`"):
        load(content)
    Path("texts").mkdir()
    for name, text in {"a.txt": TEXT, "texts/a.txt": TEXT, "texts/b.txt": "none"}.items():
        Path(name).write_text(text)
    assert shown(load(content)) == EXPECTED
    assert shown(load(content, text=Path("texts"))) == f"{EXPECTED} | none"
    assert shown(load("", "in.jsonl", text=Path("texts"))) == f"{TEXT} | none"


def test_a_front_page_s_references_are_counted_and_left_out(load, shown):
    entity = {"doc": "US1", "start": 0, "end": 9, "type": "LOC", "confidence": 0.5}
    listed = entity | {"start": None, "end": None, "type": "", "source": "front_page"}
    content = LAYOUTS["lines"]([listed, entity | {"probability": 0.25, "source": "text"}])
    with pytest.warns(EnsembleWarning, match="left out 1 reference from a front page"):
        reading = load(content, text=Path("bulk.xml"), read_documents=lambda _: [("US1", TEXT)])
    assert shown(reading) == EXPECTED
    assert (reading.tagged().scores, reading.tagged().span_probabilities) == ([0.5], [0.25])


@pytest.mark.parametrize(
    "record",
    [
        {"tokens": WORDS, "ner_tags": TAGS, "predictions": ["O"] * 3},
        {"tokens": WORDS, "true_labels": TAGS, "pred_labels": ["O"] * 3},
        {"text": TEXT, "entities": [SPAN], "predictions": []},
        {"text": TEXT, "gold": [SPAN], "pred_spans": []},
    ],
)
def test_the_gold_and_the_prediction_each_come_from_their_own_field(load, shown, record):
    assert shown(load(json.dumps(record), as_gold=True)) == EXPECTED
    with pytest.warns(EnsembleWarning, match="read the labels in 'pred.*, and left '.*' unread"):
        assert shown(load(json.dumps(record))) == TEXT


@pytest.mark.parametrize(
    ("record", "note"),
    [
        (SHAPES["doccano"] | {"nested": [[0, 4, "X"]]}, "in 'label', and left 'nested' unread"),
        (SHAPES["datasets"] | {"fine_ner": [0, 0, 0]}, "in 'ner_tags', and left 'fine_ner' unread"),
        (SHAPES["datasets"] | {"links": [SPAN]}, "left 'links' unread"),
        ({"text": TEXT, "mentions": [SPAN]}, "read the labels in 'mentions';"),
        ({"tokens": WORDS, "bio_tags": TAGS}, "read the labels in 'bio_tags';"),
        ({"text": TEXT, "spans": [SPAN, SPAN | {"end": 13, "answer": "reject"}]}, "out 1 span"),
    ],
)
def test_what_is_guessed_or_left_unread_is_named(load, shown, record, note):
    with pytest.warns(EnsembleWarning, match=note):
        reading = load(json.dumps(record))
    assert (shown(reading), len(reading.notes)) == (EXPECTED, 1)


def test_label_studio_s_unfinished_tasks_and_second_opinions(load, shown):
    other = {"result": [{"value": REGION | {"labels": ["ORG"]}, "score": 0.5}]}
    done = {
        "data": {"text": TEXT},
        "annotations": [other, {"result": [{"value": REGION}], "ground_truth": True}],
        "predictions": [other],
    }
    content = json.dumps([done, done | {"id": 2, "annotations": []}])
    with pytest.warns(EnsembleWarning):
        reading, predicted = load(content), load(content, tag_column="predictions").tagged()
    assert shown(reading) == f"{EXPECTED} | {TEXT}"
    assert reading.tagged().coverage.size == len(reading.corpus) / 2
    assert [own.spans()[0].type for own in reading.annotators.values()] == ["LOC", "ORG"]
    said = " ".join(reading.notes)
    assert all(part in said for part in ("'predictions' unread", "no vote from 1 record"))
    assert (predicted.types, predicted.scores.tolist()) == (("ORG",), [0.5, 0.5])


def test_label_studio_s_sets_of_labels_are_read_together(load, shown):
    record = {"text": TEXT, "a": [REGION], "b": [{"start": 10, "end": 13, "labels": ["ACT"]}]}
    assert shown(load(json.dumps([record]))) == f"{EXPECTED}/B-ACT"
    assert shown(load(json.dumps([record]), tag_column="a")) == EXPECTED


def test_a_span_s_numbered_label_needs_names(load, shown):
    content = json.dumps({"text": TEXT, "annotations": [SPAN | {"label": 1}]})
    with pytest.raises(EnsembleError, match="`labels`"):
        load(content)
    assert shown(load(content, labels=("PER", "LOC"))) == EXPECTED


def test_a_label_for_each_token(load):
    record = {"tokens": WORDS, "ner_tags": TAGS, "pos_tags": ["NNP", "NNP", "O"]}
    labels = load(json.dumps(record), task="tokens").tagged()
    assert labels.tags() == [["NNP", "NNP", "O"]]
    for lines in (render(labels, BARE, "jsonl"), render(labels, BARE, "spans")):
        assert load("".join(lines), task="tokens").tagged().tags() == labels.tags()
    with pytest.raises(EnsembleError, match="'Real' has no label of its own"):
        load(json.dumps(SHAPES["doccano"]), task="tokens")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('[{"id": 0, "paragraphs": []}]', "spaCy 2"),
        ('{"source": "", "infons": {}, "documents": []}', "a BioC"),
        ('{"%TYPES": {}, "%FEATURE_STRUCTURES": []}', "UIMA"),
        ('[{"text": "Vila", "ner": "S-LOC"}]', "Stanza"),
        ('<?xml version="1.0"?>\n<xmi:XMI xmi:version="2.0"/>', "UIMA"),
        ("<collection><source>PubTator</source></collection>", "BioC"),
        ("<?xml version='1.0'?>\n<s><name>Vila</name></s>", "XML"),
        (json.dumps([[SPAN | {"text": "Vila Real", "score": 0.5}]]), "a list of spans without"),
        ('id,text,label\n1,Vila won,"[{""start"": 0, ""end"": 4}]"\n', "a table of texts"),
        ("text\tentities\nVila won\t[(0, 4, 'LOC')]\n", "a table of texts"),
    ],
)
def test_known_formats_that_are_not_read_are_named(load, content, name):
    with pytest.raises(EnsembleError, match=f"this is {name}.*, which is not read\n  [A-Z]"):
        load(content)


@pytest.mark.parametrize("span", [{"from": 0, "to": 9, "label": "X"}, {"start": 0, "label": "X"}])
def test_a_span_with_no_offsets_and_no_string_is_shown(load, span):
    with pytest.raises(EnsembleError, match="expected a span's start, end and label"):
        load(json.dumps({"text": TEXT, "spans": [span]}))


@pytest.mark.parametrize("field", ["entities", "output"])
@pytest.mark.parametrize(
    "kept", [lambda answer: answer, lambda a: f"```json\n{json.dumps(a)}\n```"]
)
@pytest.mark.parametrize(
    "answer",
    [
        {"LOC": ["Vila Real"], "PER": []},
        {"entities": {"LOC": ["Vila Real"]}},
        {"entities": [{"name": "Vila Real", "type": "LOC"}]},
        [{"extraction_class": "LOC", "extraction_text": "Vila Real"}],
    ],
)
def test_a_language_model_s_answer(load, shown, answer, kept, field):
    assert shown(load(json.dumps({"text": TEXT, field: kept(answer)}))) == EXPECTED


def test_an_answer_that_is_not_json_keeps_its_text(load, shown):
    answers = ('[[0, 9, "LOC"]]', "Sorry.", "[[0, 9,")
    content = LAYOUTS["lines"]([{"text": TEXT, "entities": answer} for answer in answers])
    with pytest.warns(EnsembleWarning, match="no vote from 2 records .* line 2"):
        assert shown(load(content)) == f"{EXPECTED} | {TEXT} | {TEXT}"
    with pytest.raises(EnsembleError, match="expected a list of spans, found 'sport'"):
        load(json.dumps({"text": TEXT, "label": "sport"}))


def test_a_list_for_each_field_or_only_tags(load):
    columns = {"tokens": [WORDS, WORDS], "tags": [[1, 2, 0]] * 2, "label_names": NAMES}
    for content in (columns, [TAGS, TAGS]):
        assert load(json.dumps(content)).tagged().tags() == [TAGS, TAGS]


def test_every_example_in_the_manual_says_the_same(load, shown):
    page = (ROOT / "docs/records.md").read_text("utf-8")
    records = "".join(re.findall(r"(?s)```json\n(.*?)```", page)).splitlines()
    pubtator = re.findall(r"(?s)7\|t.*?(?=`)", page)
    with quietly():
        said = {shown(load(content)) for content in (*records, *pubtator)}
    assert said == {"La/B-LOC Rioja/I-LOC votes"}
