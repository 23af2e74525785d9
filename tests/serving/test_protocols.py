"""What each route answers, from a real server on loopback."""

import json

import pytest
from support import ROOT

import ensemble

TEXT = "🙂 A note.\r\nShe moved to Paris."
TEXTS = [*(ROOT / "data/new-text.txt").read_text("utf-8").splitlines(), "", " \n", TEXT]
CONFIG = """
<View>
  <Labels name="tags" toName="story">{labels}</Labels>
  <Text name="story" value="$body"/>
</View>
"""


def as_json(entities):
    return {"entities": json.loads(json.dumps(list(map(vars, entities))))}


def test_one_text_gets_what_extract_gives(client, extractor):
    expected = as_json(extractor.extract(TEXT))
    assert "Paris" in [entity["text"] for entity in expected["entities"]]
    assert client.post("/extract", json={"text": TEXT}).json() == expected
    as_curl_sends = {"content-type": "application/x-www-form-urlencoded"}
    body = json.dumps({"text": TEXT})
    assert client.post("/extract", content=body, headers=as_curl_sends).json() == expected


@pytest.mark.parametrize("texts", [TEXTS, []])
def test_several_texts_get_a_result_each(client, extractor, texts):
    expected = [as_json(extractor.extract(text, str(n))) for n, text in enumerate(texts)]
    assert client.post("/extract", json={"texts": texts}).json() == {"results": expected}


def test_live_members_and_exports_are_served_too(start, extractor, tmp_path):
    live = ensemble.Extractor.from_taggers({"mine": lambda text: [(0, 3, "PER")]})
    for own in (live, ensemble.load(extractor.export(tmp_path / "shipped"))):
        answer = start(own.extract_all).post("/extract", json={"text": "Ada moved to Paris."})
        assert answer.json() == as_json(own.extract("Ada moved to Paris.")) != as_json([])


def test_it_reports_health_and_describes_itself(client):
    assert client.get("/health").json() == {"status": "UP"}
    assert "openapi.json" in client.get("/docs").text
    described = client.get("/openapi.json").json()
    assert {"/", "/extract", "/health", "/setup", "/predict"} <= described["paths"].keys()
    fields = described["components"]["schemas"]["Entity"]["properties"]
    assert list(fields) == list(ensemble.Entity.__dataclass_fields__)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/extract", b'{"text": "Paris"', 400, "not JSON, at character 16"),
        ("/extract", b'{"text": "\xff"}', 400, "body"),
        pytest.param("/extract", b"[" * 100_000, 400, "body", id="deep"),
        ("/extract", b"", 422, "the body: Field required"),
        ("/extract", b'["Paris"]', 422, "the body: "),
        ("/extract", b"{}", 422, 'give either "text"'),
        ("/extract", b'{"text": "a", "texts": ["b"]}', 422, 'give either "text"'),
        ("/extract", b'{"text": 7}', 422, "text: Input should be a valid string"),
        ("/extract", b'{"texts": ["a", NaN]}', 422, "texts.1: Input should be a valid string"),
        ("/extract", b'{"txet": "a"}', 422, "txet: Extra inputs"),
        ("/extract", rb'{"\ud800": "a"}', 422, "the body"),
        ("/extract", rb'{"text": "a\ud800"}', 422, "character 1 is half of a surrogate pair"),
        ("/", b'{"inputs": 7}', 422, "inputs: Input should be a valid string"),
        ("/", b'{"inputs": "a", "parameters": {"aggregation_strategy": "none"}}', 422, "'simple'"),
        ("/predict", b'{"params": {"password": "hunter2"}}', 422, "tasks: Field required"),
        ("/nowhere", b"{}", 404, "Not Found"),
    ],
)
def test_a_bad_request_gets_its_cause(client, path, body, status, message):
    response = client.post(path, content=body)
    assert response.status_code == status
    assert message in response.json()["error"] and "hunter2" not in response.text


def test_hugging_faces_client_reads_the_answers(start, extractor):
    hub = pytest.importorskip("huggingface_hub")
    url = str(start(extractor.extract_all, token="sesame").base_url)
    classify = hub.InferenceClient(url, token="sesame").token_classification
    expected = [
        (e.type, e.text, e.start, e.end, e.probability) for e in extractor.extract(TEXTS[0])
    ]
    found = classify(TEXTS[0], aggregation_strategy="simple")
    assert [(e.entity_group, e.word, e.start, e.end, e.score) for e in found] == expected
    kinds = {kind for kind, *_ in expected}
    assert "LOC" in kinds
    rest = classify(TEXTS[0], ignore_labels=["LOC"])
    assert {e.entity_group for e in rest} == kinds - {"LOC"}
    with pytest.raises(hub.errors.HfHubHTTPError, match="token is missing or wrong"):
        hub.InferenceClient(url, token="barley").token_classification(TEXT)


def test_a_list_of_inputs_gets_a_list_for_each(client):
    alone = [client.post("/", json={"inputs": text}).json() for text in TEXTS]
    assert client.post("/", json={"inputs": TEXTS}).json() == alone
    assert any(alone)


def predict(client, config, *data):
    tasks = [{"id": n, "data": own, "annotations": []} for n, own in enumerate(data)]
    extras = {"project": "1.17", "params": {"login": None, "password": None, "context": None}}
    return client.post("/predict", json={"tasks": tasks, "label_config": config} | extras)


@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        ('<Label value="LOC"/>', "LOC"),
        ('<Label value="Person"/><Label value="Location"/>', "Location"),
        ('<Label value="Location" alias="L"/>', "L"),
        (
            '<Label value="LOC"/><View><label value="Town" predicted_values="X, LOC"/></View>',
            "Town",
        ),
        ("", "LOC"),
        ('<Label value="Gene"/>', None),
    ],
)
def test_label_studio_gets_regions_under_its_own_labels(client, extractor, labels, stored):
    config, text = CONFIG.format(labels=labels), "🙂\r\n\r\nShe moved to Paris."
    setup = client.post("/setup", json={"project": "1.17", "schema": config, "access_token": "a"})
    (entity,) = extractor.extract(text)
    found, empty = predict(client, config, {"body": text}, {"body": ""}).json()["results"]
    assert found["model_version"] == setup.json()["model_version"]
    assert (empty["result"], empty["score"]) == ([], None)
    region = {
        "id": "ensemble-0",
        "from_name": "tags",
        "to_name": "story",
        "type": "labels",
        "value": {"start": 18, "end": 23, "text": "Paris", "labels": [stored]},
        "score": entity.probability,
    }
    assert found["result"] == ([region] if stored else [])


def test_label_studios_predictions_are_read_back_from_each_field(client, extractor, tmp_path):
    config = """<View>
      <Text name="a" value="$title"/><Text name="b" value="$page.body"/>
      <Labels name="x" toName="a"/><Labels name="y" toName="b"/><Choices name="z" toName="a"/>
    </View>"""
    data = {"title": TEXT, "page": {"body": TEXTS[0]}}
    (found,) = predict(client, config, data).json()["results"]
    assert found["score"] == min(region["score"] for region in found["result"])
    for name, text in (("a", TEXT), ("b", TEXTS[0])):
        own = [region for region in found["result"] if region["to_name"] == name]
        task = {"data": {"text": text}, "predictions": [{"result": own}]}
        (tmp_path / "export.json").write_text(json.dumps([task]))
        read = ensemble.read(tmp_path / "export.json")
        spans = [(read.corpus.offsets[start], kind) for start, _, kind in read.spans()]
        assert spans == [(entity.start, entity.type) for entity in extractor.extract(text)]
    assert client.post("/webhook", json={"action": "ANNOTATION_CREATED"}).status_code == 200


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("<View>", "the labelling config:1"),
        ('<View><Image name="i" value="$image"/></View>', "no <Labels> whose toName is a <Text>"),
        (CONFIG.replace('"$body"', '"$body" valueType="url"'), "fetches nothing"),
        (CONFIG.replace("$body", "$title: $body"), "must show one field"),
    ],
    ids=["malformed", "no text", "url", "template"],
)
def test_a_labelling_config_that_cannot_be_filled_is_refused(client, config, message):
    for response in (client.post("/setup", json={"schema": config}), predict(client, config)):
        assert response.status_code == 422 and message in response.json()["error"]


def test_a_task_with_no_text_is_named(client):
    response = predict(client, CONFIG, {"body": TEXT}, {"text": TEXT})
    assert response.status_code == 422
    assert response.json() == {"error": "tasks.1: its data has no text under 'body'"}
