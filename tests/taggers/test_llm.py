"""The kind `llm`, with the real client against a server on loopback."""

import json
import logging
import shutil
import threading
import traceback
from pathlib import Path

import pytest
from chat_server import ChatServer, completion, right_answer
from support import quietly

import ensemble
from ensemble import EnsembleError, EnsembleWarning, Extractor
from ensemble.storage.files import files_in

KEY = "sk-test-0123456789"
TEXT = "Darwin went to Lima."
FOUND = [("Darwin", "PER"), ("Lima", "LOC")]
TEXTS = [f"Darwin went to Lima {n} times." for n in range(40)]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CACHE", str(tmp_path / "cache"))
    with ChatServer() as running:
        yield running


def table(server, **keys):
    return {"kind": "llm", "model": "toy", "base_url": server.url, "labels": ["PER", "LOC"]} | keys


def alone(server, **keys):
    return Extractor.from_taggers({"llm": table(server, **keys)})


def named(entities):
    return [(entity.text, entity.type) for entity in entities]


def test_the_request_has_a_strict_schema_descriptions_examples_and_the_text_apart(server):
    labels, examples = {"PER": "a human", "LOC": "a place"}, {"Soria met Ada": {"PER": ["Ada"]}}
    extractor = alone(server, labels=labels, examples=examples, extra_body={"top_k": 1})
    assert named(extractor.extract(TEXT)) == FOUND
    (body,) = server.bodies
    system, *turns = (message["content"] for message in body["messages"])
    assert "- LOC: a place\n- PER: a human" in system and "Darwin" not in system
    assert turns == ["Soria met Ada", '{"entities": [{"text": "Ada", "type": "PER"}]}', TEXT]
    schema = body["response_format"]["json_schema"]
    entity = schema["schema"]["properties"]["entities"]["items"]
    assert schema["strict"] and entity["additionalProperties"] is False
    assert entity["properties"]["type"]["enum"] == ["LOC", "PER"]
    assert (body["model"], body["temperature"], body["top_k"]) == ("toy", 0, 1)
    counts = {"calls": 1, "cached": 0, "failed": 0, "prompt_tokens": 90, "completion_tokens": 10}
    assert extractor.usage == {"llm": counts}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"entities": [{"text": "Paris", "type": "LOC"}, {"text": "went", "type": "ACT"}]}, []),
        (
            {"entities": [{"text": "Lima", "type": "loc", "start": 0, "end": 9, "score": 7}]},
            FOUND[1:],
        ),
        (
            {"entities": [{"text": "Dar", "type": "PER"}, 3, {"text": "Lima", "type": "LOC"}]},
            FOUND[1:],
        ),
        ('<think>[1]</think>Sure!\n```json\n{"PER": ["Darwin"], "LOC": ["Lima"]}\n```', FOUND),
        ({"PER": ["went to Lima"], "LOC": ["Lima"]}, [("went to Lima", "PER")]),
    ],
)
def test_only_strings_of_the_text_with_the_types_asked_for_come_back(server, content, expected):
    server.respond = lambda _: completion(content)
    assert named(alone(server).extract(TEXT)) == expected


def test_nested_strings_are_kept_on_request(server):
    server.respond = lambda _: completion({"PER": ["went to Lima"], "LOC": ["Lima"]})
    assert named(alone(server, nested=True).extract(TEXT)) == [("went to Lima", "PER"), FOUND[1]]


def too_late(_):
    threading.Event().wait(1.5)
    return right_answer(TEXT)


@pytest.mark.parametrize(
    ("respond", "cause", "is_cached"),
    [
        (lambda _: (429, {"error": {"code": "rate_limit_exceeded"}}), "429, rate_limit", False),
        (lambda _: (500, b"<html>"), "HTTP 500", False),
        (lambda _: (200, b"<html>"), "not a chat completion", False),
        (too_late, "no answer in 1 s", False),
        (lambda _: completion(None, refusal="I cannot."), "refused", True),
        (lambda _: completion("I cannot help with that."), "not an answer", True),
        (lambda _: completion('{"entities": [{"text": "x", "type": "PER"}', "length"), "cut", True),
    ],
)
def test_a_failed_call_abstains_and_is_not_paid_for_twice(server, respond, cause, is_cached):
    server.respond = lambda text: respond(text) if text == TEXT else completion({"entities": []})
    members = {
        "llm": table(server, retries=0, timeout=1),
        "list": {"kind": "gazetteer", "words": {"LOC": ["Lima"]}},
    }
    extractor = Extractor.from_taggers(members, method="span")
    with pytest.warns(EnsembleWarning, match=f"abstains where 1 of 3 calls.*{cause}"):
        found = list(extractor.extract_all([*TEXTS[:2], TEXT]))
    # Alone, the list is a majority only where the model abstains.
    assert [(entity.doc, entity.text) for entity in found] == [("2", "Lima")]
    server.respond = right_answer
    with quietly():
        list(extractor.extract_all([*TEXTS[:2], TEXT]))
    assert server.texts.count(TEXT) == (1 if is_cached else 2)


def test_a_busy_server_is_tried_again(server):
    replies = [(429, {}), (500, {}), right_answer(TEXT)]
    server.respond = lambda _: replies.pop(0)
    assert named(alone(server).extract(TEXT)) == FOUND


def test_the_job_fails_if_most_calls_do_and_stops_calling(server):
    server.respond = lambda _: threading.Event().wait(0.01) or (500, {})
    with pytest.raises(EnsembleError, match=r"llm: 1 of 1 call .* \(HTTP 500: 1\)"):
        alone(server, retries=0).extract(TEXT)
    with pytest.raises(EnsembleError, match="16 of 16 calls"):
        list(alone(server, retries=0).extract_all(f"text {n}" for n in range(1000)))
    assert len(server.bodies) < 200
    server.respond = lambda text: right_answer(text) if " 0 " in text else completion("No.")
    with pytest.raises(EnsembleError, match="3 of 4 calls"):
        list(alone(server).extract_all(TEXTS[:4]))


def test_one_failure_among_many_calls_only_warns_even_in_a_request_of_its_own(server):
    extractor = alone(server, retries=0)
    list(extractor.extract_all(TEXTS[:5]))
    server.respond = lambda _: (500, {})
    with pytest.warns(EnsembleWarning, match="1 of 1 call"):
        assert extractor.extract(TEXT) == []


def test_calls_run_side_by_side(server):
    together = threading.Barrier(5, timeout=20)
    server.respond = lambda text: (together.wait(), right_answer(text))[1]
    assert named(alone(server, concurrency=5, retries=0).extract_all(TEXTS[:10])) == FOUND * 10


def test_a_budget_stops_the_calls_and_a_rerun_pays_for_nothing_twice(server):
    for paid in (3, 6):
        with pytest.raises(EnsembleError, match="used 300 tokens, and its budget is 250"):
            list(alone(server, budget=250, concurrency=1).extract_all(TEXTS[:8]))
        assert server.texts == TEXTS[:paid]
    extractor = alone(server, budget=250)
    assert named(extractor.extract_all(TEXTS[:8] * 2)) == FOUND * 16
    assert sorted(server.texts) == TEXTS[:8]
    assert (extractor.usage["llm"]["calls"], extractor.usage["llm"]["cached"]) == (2, 6)


def test_a_budget_holds_where_the_server_reports_no_usage(server):
    server.respond = lambda _: completion({"entities": []}, usage=None)
    with pytest.raises(EnsembleError, match="its budget is 100"):
        list(alone(server, budget=100, concurrency=1).extract_all(TEXTS))
    assert len(server.bodies) == 1


def test_the_cache_is_private_optional_and_never_needed(server, tmp_path):
    folder = tmp_path / "cache/llm"
    alone(server, cache=False).extract(TEXT)
    assert not folder.exists()
    alone(server).extract(TEXT)
    assert folder.stat().st_mode & 0o077 == 0
    files_in(folder)[0].write_text("{")
    assert named(alone(server).extract(TEXT)) == FOUND
    alone(server, labels=["PER"]).extract(TEXT)
    assert len(server.bodies) == 4
    shutil.rmtree(folder)
    folder.touch()
    with pytest.warns(EnsembleWarning, match="could not be cached"):
        assert named(alone(server).extract(TEXT)) == FOUND


def test_a_reasoning_models_parameters_are_found_out_once(server):
    def respond(text):
        refused = [name for name in ("max_tokens", "temperature") if name in server.bodies[-1]]
        return (400, {"error": {"param": refused[0]}}) if refused else right_answer(text)

    server.respond = respond
    assert named(alone(server, concurrency=1).extract_all(TEXTS[:2])) == FOUND * 2
    assert len(server.bodies) == 4
    assert server.bodies[-1]["max_completion_tokens"] == 2048


def test_nothing_in_the_environment_changes_where_text_and_keys_go(server, monkeypatch):
    with ChatServer() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Key: ambient")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "")
        monkeypatch.setenv("MY_KEY", f"{KEY}\n")
        alone(server).extract(TEXT)
        alone(server, api_key_env="MY_KEY").extract(TEXTS[0])
        server.respond = lambda _: (307, {}, {"location": f"{other.url}/chat/completions"})
        with pytest.raises(EnsembleError, match="HTTP 307"):
            alone(server).extract(TEXTS[1])
    assert other.bodies == []
    assert [sent.get("authorization") for sent in server.headers] == [None, f"Bearer {KEY}", None]
    assert "ambient" not in str(server.headers)


@pytest.mark.parametrize("status", [400, 401, 404])
def test_no_message_or_log_has_the_key_or_the_text(server, monkeypatch, caplog, status):
    monkeypatch.setenv("MY_KEY", KEY)
    server.respond = lambda text: (status, {"error": {"message": f"{KEY} {text}", "code": KEY}})
    with caplog.at_level(logging.INFO), pytest.raises(EnsembleError, match=str(status)) as raised:
        alone(server, api_key_env="MY_KEY").extract(TEXT)
    said = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert KEY not in said and "Darwin" not in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (lambda url: {"base_url": None}, "llm.base_url"),
        (lambda url: {"base_url": url.removeprefix("http://")}, "with http://"),
        (lambda url: {"base_url": url.replace("//", f"//me:{KEY}@")}, "no password"),
        (lambda url: {"base_url": f"{url}?key={KEY}"}, "no password or query"),
        (lambda url: {"api_key_env": KEY}, "and not the key"),
        (lambda url: {"api_key": KEY}, "Did you mean 'api_key_env'"),
        (lambda url: {"api_key_env": "NOT_SET_HERE"}, "NOT_SET_HERE is not set"),
        (lambda url: {"examples": {"Ada": {"ORG": ["Ada"]}}}, "not in labels"),
        (lambda url: {"extra_body": {"stream": True}}, "cannot set stream"),
    ],
)
def test_wrong_settings_are_refused_without_being_repeated(server, keys, message):
    with pytest.raises(EnsembleError, match=message) as raised:
        alone(server, **keys(server.url))
    assert KEY not in "".join(traceback.format_exception(raised.value))
    assert server.bodies == []


def test_a_run_reports_its_tokens_keeps_no_key_and_asks_a_stranger_first(
    server, here, cli, monkeypatch
):
    monkeypatch.setenv("MY_KEY", KEY)
    Path("dev.conll").write_text("Darwin B-PER\nleft O\n\nLima B-LOC\n")
    keys = "".join(
        f"{k} = {json.dumps(v)}\n" for k, v in table(server, api_key_env="MY_KEY").items()
    )
    Path("ensemble.toml").write_text(f'[data]\ndev = "dev.conll"\n[taggers.llm]\n{keys}')
    assert "2 calls, 180 prompt and 20 completion tokens" in cli("train-all").stderr
    assert "1 call, 90 prompt" in cli("extract", stdin=TEXT).stderr
    assert "cannot be shared" in cli("extract", "--jobs", 2, stdin=TEXT, status=1).stderr
    cli("export", "-o", "shipped")
    written = [*files_in(Path("runs")), *files_in(Path("shipped")), *files_in(Path("cache"))]
    assert not any(KEY.encode() in file.read_bytes() for file in written)

    monkeypatch.setenv("ENSEMBLE_CACHE", str(here / "a colleague's"))
    with pytest.raises(
        EnsembleError, match=f"send your text and the key in MY_KEY to {server.url}"
    ):
        ensemble.load("shipped").extract(TEXT)
    assert len(server.bodies) == 3
    monkeypatch.setenv("ENSEMBLE_TRUST", server.url)
    assert named(ensemble.load("shipped").extract(TEXT)) == FOUND
