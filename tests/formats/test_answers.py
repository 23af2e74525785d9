"""What language models answer, and what services and pipelines return."""

import json
from pathlib import Path

import pytest
from support import quietly

import ensemble
from ensemble.common.errors import EnsembleError, EnsembleWarning

TEXT = "Ada Berg of Acme saw Ayr in 1999."
ITEMS = [{"text": "Ada Berg", "type": "PER"}, {"text": "Ayr", "type": "LOC"}]
PLAIN = json.dumps(ITEMS)
FOUND = ["Ada Berg/PER", "Ayr/LOC"]


def held(labels):
    tokens = labels.corpus.tokens
    return [f"{' '.join(tokens[start:end])}/{kind}" for start, end, kind in labels.spans()]


def chat(**message):
    return {"choices": [{"message": {"role": "assistant"} | message, "finish_reason": "stop"}]}


def batch(id, content):
    response = {"status_code": 200, "body": chat(content=content)}
    return {"id": f"batch_{id}", "custom_id": id, "response": response, "error": None}


ANSWERS = {
    "thought": f'<think>Is it [["Acme", "PER"]]? No.</think>\n{PLAIN}',
    "thought, opened in the prompt": f'Maybe {{"PER": ["Acme"]}}</think>{PLAIN}',
    "channels": f'<|channel|>analysis {{"X": ["Acme", "of", "saw"]}}<|channel|>final{PLAIN}',
    "channels, unmarked": f'analysisTry {{"X": ["Acme", "of", "saw"]}}.assistantfinal{PLAIN}',
    "types first": '[["PER", "Ada Berg"], ["LOC", "Ayr"]]',
    "types first, as tuples in prose": "Not [('a', 'b')] but [('PER', 'ada berg'), ('LOC', 'ayr')]",
    "types first, with offsets": [["PER", "Ada Berg", 0, 8], ["LOC", "Ayr", 21, 24]],
    "tags first": [["B-PER", "Ada"], ["I-PER", "Berg"], ["O", "of"], ["B-LOC", "Ayr"]],
    "encoded twice": json.dumps(PLAIN),
    "other names": [
        {"phrase": "Ada Berg", "class": "PER"},
        {"surfaceForm": "Ayr", "entity_label": "LOC"},
    ],
    "no type": json.dumps([*ITEMS, {"text": "saw", "type": "None"}]),
    "words with tags": [
        {"token": word, "tag": tag}
        for word, tag in [("Ada", "B-PER"), ("Berg", "I-PER"), ("of", "O"), ("Ayr", "B-LOC")]
    ],
    "words and tags": {"tokens": ["Ada", "Berg", "Ayr"], "labels": ["B-PER", "I-PER", "B-LOC"]},
    "words and types": {"words": ["Ada", "Berg", "of", "Ayr"], "tags": ["PER", "PER", "O", "LOC"]},
    "bedrock": {"output": {"message": {"role": "assistant", "content": [{"text": PLAIN}]}}},
    "prose": f"Here's the list [1]:\n```json\n{PLAIN}\n```\nFor dates it's [].",
    "an example first": f'Like {{"text": "x", "type": "y"}}, they are: {PLAIN}',
    "trailing commas": '{"PER": ["Ada Berg",], "LOC": ["Ayr"],}',
    "python": "[('Ada Berg', 'PER'), ('Ayr', 'LOC'), None]",
    "bare keys": '[{text: "Ada Berg", type: "PER"}, // the first\n {text: "Ayr", type: "LOC"}]',
    "lines": "\n".join(map(json.dumps, ITEMS)),
    "echo": json.dumps({"text": TEXT, "language": "en", "entities": ITEMS}),
    "echo in a list": json.dumps([{"text": TEXT, "entities": ITEMS}]),
    "echo by type": {"sentence": TEXT, "reasoning": "So.", "PER": ["Ada Berg"], "LOC": "Ayr"},
    "wrapped": {"kind": "NER", "result": {"PER": ["Ada Berg"], "LOC": ["Ayr"], "count": 9}},
    "cut after the spans": f'{{"entities": {PLAIN}, "reason": "They are na',
    "chat with no role": {"body": {"choices": [{"message": {"content": PLAIN}}]}},
    "nulls": {"PER": [None, "Ada Berg", ""], "LOC": ["Ayr"], "ORG": None},
    "tags": [{"text": "Ada Berg", "type": "B-PER"}, ITEMS[1], {"text": "saw", "type": "O"}],
    "a group for each type": [{"type": "PER", "mentions": ["Ada Berg"]}, {"LOC": ["Ayr"]}],
    "chat": chat(content=PLAIN, refusal=None),
    "chat as text": json.dumps(chat(content=PLAIN)),
    "tool call": chat(content=None, tool_calls=[{"function": {"arguments": PLAIN}}]),
    "batch": batch("a", PLAIN)["response"],
    "responses": {
        "object": "response",
        "output": [{"type": "reasoning"}, {"role": "assistant", "content": [{"text": PLAIN}]}],
    },
    "anthropic": {
        "type": "succeeded",
        "message": {"role": "assistant", "content": [{"text": PLAIN}]},
    },
    "gemini": {"candidates": [{"content": {"parts": [{"text": PLAIN}], "role": "model"}}]},
    "ollama": {"response": PLAIN, "done": True},
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_an_answer_is_read_with_no_warning_and_can_be_written_again(here, answer):
    Path("in.jsonl").write_text(json.dumps({"text": TEXT, "output": ANSWERS[answer]}))
    labels = ensemble.read("in.jsonl")
    assert (held(labels), labels.covered) == (FOUND, None)
    changed = ensemble.Annotation.from_spans(labels.corpus, [(3, 4, "ORG"), (5, 6, "LOC")])
    ensemble.write(changed, "out.jsonl", like="in.jsonl")
    assert held(ensemble.read("out.jsonl")) == ["Acme/ORG", "Ayr/LOC"]


def test_an_envelope_may_be_the_record_and_a_prompt_is_no_answer():
    prompt = 'Answer like [{"text": "Acme", "type": "X"}].'
    assert held(ensemble.read([{"text": TEXT, "prompt": prompt} | chat(content=PLAIN)])) == FOUND


@pytest.mark.parametrize("empty", ["[]", "{}", "There are none: []", {"PER": []}, []])
def test_an_empty_answer_is_a_vote(empty):
    labels = ensemble.read([{"text": TEXT, "output": empty}])
    assert (len(labels), labels.covered) == (0, None)


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>So far {PLAIN}",
        '[{"text": "Ada',
        '{"PER": [], "LOC": ["Ay',
        "See [1].",
        f"<|channel|>analysis<|message|>So far {PLAIN}",
        '{"tokens": ["Ada", "Berg", "of"], "labels": ["B-PER", "O"]}',
        '["Ada Berg", "Ayr", "Acme"]',
        chat(content=None, refusal="No."),
        {"status_code": 429, "body": {"error": {"message": "Ada Berg"}}},
    ],
)
def test_what_is_no_answer_is_no_vote(answer):
    with quietly():
        labels = ensemble.read([{"text": TEXT, "output": answer}, {"text": "Ayr", "output": PLAIN}])
    assert labels.only_covered().corpus.tokens == ["Ayr"]


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("Hi Ada", {"passage": "Hi Ada", "PER": ["Ada"]}, ["Ada/PER"]),
        ("我在北京。", {"句子": "我在北京。", "LOC": ["北京"]}, ["北 京/LOC"]),
        ("Ada", {"PER": "Ada"}, ["Ada/PER"]),
        ("O SUPERB Ada", {"SUPERB": "O", "Ada": "PER"}, ["Ada/PER"]),
        ("גר בגליל עם גליל", {"LOC": ["הגליל"]}, ["גליל/LOC"]),
    ],
)
def test_echoes_types_and_strings_are_told_apart(text, answer, expected):
    assert held(ensemble.read([{"text": text, "output": json.dumps(answer)}])) == expected


def test_one_odd_item_costs_only_itself():
    items = [*ITEMS, 7, {"text": None, "type": "X"}, {"text": 1999, "type": "DATE"}]
    with pytest.warns(EnsembleWarning, match="left out 2 items"):
        assert held(ensemble.read([{"text": TEXT, "entities": items}])) == [*FOUND, "1999/DATE"]


@pytest.mark.parametrize(
    ("answer", "seen"),
    [
        (PLAIN[:-1] + ', {"text": "1999", "type": "DA', "Ada Berg of Acme saw Ayr"),
        (
            '{"entities": [["Ada Berg", "PER"], ["Ayr", "LOC"], ["1999", "DATE"',
            "Ada Berg of Acme saw Ayr",
        ),
        (json.dumps(ITEMS[::-1])[:-1], "Ada Berg Ayr"),
        ('{"PER": ["Ada Berg"], "LOC": ["Ayr", "Acme', "Ada Berg Ayr"),
    ],
)
@pytest.mark.parametrize("format", ["spans", "jsonl"])
def test_an_answer_that_broke_off_abstains_on_the_rest(here, answer, seen, format):
    with pytest.warns(EnsembleWarning, match="whole items of 1 answer that broke off"):
        labels = ensemble.read([{"text": TEXT, "output": answer}])
    ensemble.write(labels, "out.jsonl", format=format)
    with quietly():
        for own in (labels, ensemble.read("out.jsonl")):
            assert (held(own), own.only_covered().corpus.tokens) == (FOUND, seen.split())


def test_a_batch_s_lines_are_known_by_custom_id(here):
    failed = {"custom_id": "b", "response": None, "error": {"code": "batch_expired"}}
    with pytest.warns(EnsembleWarning, match="no vote from 1|left out 1 record with an answer"):
        labels = ensemble.read([batch("a", PLAIN) | {"text": TEXT}, failed, batch("c", PLAIN)])
    assert [document.id for document in labels.corpus.documents] == ["a"]
    with pytest.raises(EnsembleError, match=r"(?s)not the texts.*`text`"):
        ensemble.read([batch("a", PLAIN)])
    Path("texts.jsonl").write_text(json.dumps({"id": "a", "text": TEXT}))
    assert held(ensemble.read([batch("a", PLAIN)], text="texts.jsonl")) == FOUND


EXTRACTION = {"extraction_class": "LOC", "char_interval": {"start_pos": 8, "end_pos": 11}}
SERVICES = {
    "azure": {
        "entities": [
            {"text": "Ayr", "category": "LOC", "offset": 8, "length": 3, "confidenceScore": 0.5}
        ]
    },
    "comprehend": {"Entities": [{"Score": 0.5, "Type": "LOC", "BeginOffset": 8, "EndOffset": 11}]},
    "gliner2": {"entities": {"LOC": [{"text": "Ayr", "confidence": 0.5, "start": 8, "end": 11}]}},
    "gliner2, raw": {
        "entities": [{"X": [], "LOC": [{"text": "Ayr", "confidence": 0.5, "start": 8, "end": 11}]}]
    },
    "langextract": {
        "extractions": [EXTRACTION | {"extraction_text": "Ayrs", "alignment_status": "match_fuzzy"}]
    },
}


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_s_offsets_and_scores(here, service):
    Path("in.jsonl").write_text(json.dumps({"text": "Ayr saw Ayr"} | SERVICES[service]))
    labels = ensemble.read("in.jsonl")
    assert labels.spans() == [(2, 3, "LOC")]
    assert labels.scores == (None if service == "langextract" else [0.5])
    changed = ensemble.Annotation.from_spans(labels.corpus, [(0, 1, "PER")])
    ensemble.write(changed, "out.jsonl", like="in.jsonl")
    assert ensemble.read("out.jsonl").spans() == changed.spans()


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """A pipeline whose model tags each subword by a table, with `B-` on later ones."""
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    tags = {"Z": 1, "##or": 1, "##vat": 0, "##h": 3, "Berg": 2, "U": 3, ".": 3, "S": 3, "Ayr": 3}
    tags = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "Zora", "left", "for", ","], 0) | tags
    (vocabulary := tmp_path_factory.mktemp("bert") / "vocab.txt").write_text("\n".join(tags))
    config = transformers.BertConfig(
        vocab_size=len(tags),
        hidden_size=4,
        num_hidden_layers=0,
        num_attention_heads=1,
        id2label=dict(enumerate(["O", "B-PER", "I-PER", "B-LOC"])),
    )
    model = transformers.BertForTokenClassification(config).eval()
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight.copy_(torch.eye(4)[list(tags.values())])
        model.bert.embeddings.position_embeddings.weight.zero_()
        model.classifier.weight.copy_(torch.eye(4))
    tokeniser = transformers.BertTokenizerFast(str(vocabulary), do_lower_case=False)
    return transformers.pipeline("ner", model=model, tokenizer=tokeniser, device="cpu")


@pytest.mark.parametrize("strategy", ["none", "simple", "first", "average", "max"])
@pytest.mark.parametrize("ignored", [["O"], []])
@pytest.mark.parametrize("has_offsets", [True, False])
def test_a_pipeline_s_pieces_become_whole_words(pipeline, strategy, ignored, has_offsets):
    text = "Zora left Zoror Berg for Ayr, Ayr for U.S."
    pieces = pipeline(text, aggregation_strategy=strategy, ignore_labels=ignored)
    if not has_offsets:  # As a slow tokeniser gives them.
        pieces = [piece | {"start": None, "end": None} for piece in pieces]
    found = held(ensemble.read([{"text": text, "entities": pieces}]))
    assert found == ["Zoror Berg/PER", "Ayr/LOC", "Ayr/LOC", "U.S./LOC"]


@pytest.mark.parametrize(
    ("text", "pieces", "expected"),
    [
        ("Zorvath", [("B-PER", 0, 1), ("B-LOC", 3, 6)], ["Zorvath/PER"]),
        ("to Łódź", [("B-X", 2, 4), ("B-X", 3, 4), ("I-X", 4, 5), ("B-X", 4, 5)], ["Łódź/X"]),
        ("北京上海", [("B-X", 0, 1), ("I-X", 1, 2), ("B-X", 2, 4)], ["北 京/X", "上 海/X"]),
    ],
)
def test_pieces_that_disagree_share_offsets_or_are_words(text, pieces, expected):
    items = [{"entity": tag, "index": 1, "start": start, "end": end} for tag, start, end in pieces]
    assert held(ensemble.read([{"text": text, "entities": items}])) == expected


@pytest.mark.parametrize("step", [1, -1])
def test_the_file_settles_the_order_of_a_pair_whose_type_is_in_the_text(step):
    records = [
        {"text": "Acme is a firm.", "output": json.dumps([["Acme", "firm"][::step]])},
        {"text": "Ayr votes.", "output": json.dumps([["Ayr", "town"][::step]])},
        {"text": "Zed is a firm.", "output": json.dumps({"firm": ["Zed"]})},
    ]
    assert held(ensemble.read(records)) == ["Acme/firm", "Ayr/town", "Zed/firm"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("text", "pair", "expected"),
    [
        ("Zinc is in dead matter.", ["* Zinc", "MATTER"], []),
        ("Leaf area is small.", ["1. SLA (QUALITY) - Leaf", "area"], []),
        ("Lead is soft.", ["MATTER", "Lead"], ["Lead/MATTER"]),
    ],
    ids=["a type in the text", "a mangled pair", "a pair that is turned round"],
)
def test_an_odd_answer_never_makes_its_strings_into_types(step, text, pair, expected):
    usual = [{"text": f"Tin {n}.", "entities": [["Tin", "MATTER"][::step]]} for n in range(6)]
    with quietly():
        labels = ensemble.read([{"text": text, "entities": [pair[::step]]}, *usual])
    assert held(labels) == [*expected, *["Tin/MATTER"] * 6]


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 1), ("utf-16-le", 2), ("utf-32-le", 4)])
def test_google_s_mentions_are_placed_by_their_offsets(here, encoding, width):
    text = "Zoë 😀 met May in May , and May left"

    def entity(name, type, *starts):
        offsets = (len(text[:start].encode(encoding)) // width for start in starts)
        spans = ({"content": name} | ({"beginOffset": at} if at else {}) for at in offsets)
        mentions = [{"text": span, "type": "PROPER"} for span in spans]
        return {"name": name, "type": type, "salience": 0.5, "mentions": mentions}

    result = {"entities": [entity("Zoë", "PERSON", 0), entity("May", "PERSON", 10, 27)]}
    Path("in.jsonl").write_text(json.dumps({"text": text, "entities": result}))
    labels = ensemble.read("in.jsonl")
    assert labels.spans() == [(0, 1, "PERSON"), (3, 4, "PERSON"), (8, 9, "PERSON")]
    changed = ensemble.Annotation.from_spans(labels.corpus, [(5, 6, "DATE")])
    ensemble.write(changed, "out.jsonl", like="in.jsonl")
    assert ensemble.read("out.jsonl").spans() == changed.spans()


def test_google_s_mentions_with_no_offsets_are_looked_for():
    mentions = [{"text": {"content": "Ayr", "beginOffset": -1}, "type": "PROPER"}]
    entities = [{"name": "Ayr, Scotland", "type": "LOC", "mentions": mentions}]
    assert held(ensemble.read([{"text": TEXT, "entities": entities}])) == ["Ayr/LOC"]
