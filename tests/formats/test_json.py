import json
from pathlib import Path

import pytest

from ensemble.core.errors import EnsembleError, EnsembleWarning

TEXT, EXPECTED = "Vila Real won", "Vila/B-LOC Real/I-LOC won"
WORDS, TAGS, NAMES = TEXT.split(), ["B-LOC", "I-LOC", "O"], ["O", "B-LOC", "I-LOC"]
SPAN = {"start": 0, "end": 9, "label": "LOC"}
TOKENS = [{"id": n, "start": s, "end": e} for n, (s, e) in enumerate([(0, 4), (5, 9), (10, 13)])]
SHAPES = {
    "datasets": {"id": "0", "tokens": WORDS, "pos_tags": [7, 7, 3], "ner_tags": TAGS},
    "datasets, numbered": {"tokens": WORDS, "tags": [1, 2, 0], "label_names": NAMES},
    "wikiann": {"tokens": WORDS, "ner_tags": TAGS, "spans": ["LOC: Vila Real"]},
    "with text too": {"text": TEXT, "words": WORDS, "labels": TAGS, "entities": ["Vila Real"]},
    "predictions": {"tokens": WORDS, "ner_tags": ["O"] * 3, "predictions": TAGS},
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
    "padded span": {"text": TEXT, "tokens": WORDS, "label": [[0, 10, "LOC"]]},
}
LAYOUTS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "commas": lambda records: ",\n".join(map(json.dumps, records)),
    "array": json.dumps,
    "indented": lambda records: json.dumps(records, indent=1),
    "wrapped": lambda records: json.dumps({"data": records}, indent=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_that_tools_write(load, shown, shape, layout):
    assert shown(load(LAYOUTS[layout]([SHAPES[shape]] * 2), "in")) == f"{EXPECTED} | {EXPECTED}"


def test_integer_tags_need_names(load, shown):
    content = json.dumps({"tokens": WORDS, "ner_tags": [1, 2, 0], "chunks": [0, 0, 1]})
    with pytest.raises(EnsembleError, match="`labels`"):
        load(content)
    with pytest.raises(EnsembleError, match="number 2, but there are only 2 labels"):
        load(content, labels=NAMES[:2])
    assert shown(load(content, labels=NAMES)) == EXPECTED
    features = {"ner_tags": {"feature": {"names": NAMES}}, "chunks": {"feature": {"names": "OB"}}}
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
        ("doccano", {"text": TEXT, "spans": [SPAN | {"text": "ila Real"}]}, "quotes 'ila Real'"),
    ],
)
def test_a_bad_record_is_refused_or_skipped_alone(load, shown, good, bad, message):
    records = [SHAPES[good], bad, SHAPES[good]]
    with pytest.raises(EnsembleError, match=f"in.conll:2: .*{message}"):
        load(LAYOUTS["lines"](records))
    for layout in LAYOUTS.values():
        with pytest.warns(EnsembleWarning, match="skipped 1 bad row"):
            assert shown(load(layout(records), skip_bad_rows=True)) == f"{EXPECTED} | {EXPECTED}"


@pytest.mark.parametrize("line", ['{"tokens": ["a"', r'{"tokens": ["\ud83d"]}', "9" * 5000])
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
    with pytest.raises(EnsembleError, match="--text"):
        load(content)
    Path("texts").mkdir()
    for name, text in {"a.txt": TEXT, "texts/a.txt": TEXT, "texts/b.txt": "none"}.items():
        Path(name).write_text(text)
    assert shown(load(content)) == EXPECTED
    assert shown(load(content, text=Path("texts"))) == f"{EXPECTED} | none"
    assert shown(load("", "in.jsonl", text=Path("texts"))) == f"{TEXT} | none"
