"""Who gets in, what happens under load, and how the server starts and stops."""

import asyncio
import json
import logging
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import ROOT

import ensemble
from ensemble.common.errors import EnsembleError, warn

PARIS = {"text": "She moved to Paris."}


class Held:
    """An extractor that records its batches, stops at the text "wait", and fails on "secret"."""

    def __init__(self, extractor):
        self.extractor, self.batches = extractor, []
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self, texts):
        self.batches.append(list(texts))
        if "wait" in texts:
            self.reached.set()
            assert self.released.wait(60)
        if "secret" in texts:
            warn(f"cannot read {texts}")
            raise ValueError(f"cannot read {texts}")
        if "private" in texts:
            warn(f"can hardly read {texts}")
        return self.extractor.extract_all(texts)


@pytest.fixture
def busy(start, extractor, wait_until):
    """Starts a server whose models are busy. It returns a client, them, and a way to queue."""
    held = Held(extractor)

    def begin(**limits):
        client = start(held, **limits)
        batcher = client.server.lifespan.state["batcher"]
        pool.submit(client.post, "/extract", json={"text": "wait"})
        assert held.reached.wait(60)

        def queue(text):
            before = len(batcher._waiting)
            answer = pool.submit(client.post, "/extract", json={"text": text})
            wait_until(lambda: len(batcher._waiting) > before)
            return answer

        return client, held, queue

    with ThreadPoolExecutor(12) as pool:
        yield begin
        held.released.set()


def connect(client, headers, body=b""):
    """Sends part of a request, and leaves the connection open."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    connection.sendall(
        f"POST /extract HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode() + body
    )
    return connection


def test_requests_that_arrive_together_are_one_batch_and_get_their_own_entities(busy, extractor):
    client, held, queue = busy()
    texts = [f"{'Then ' * n}she moved to Paris." for n in range(8)]
    answers = [queue(text) for text in texts]
    assert client.get("/health").status_code == 200
    held.released.set()
    for text, answer in zip(texts, answers, strict=True):
        expected = json.loads(json.dumps(list(map(vars, extractor.extract(text)))))
        assert expected and answer.result().json() == {"entities": expected}
    assert held.batches[2:] == [texts]


def test_a_short_request_does_not_wait_for_a_long_one_behind_it(busy):
    _, held, queue = busy()
    texts = ["short", "long " * 5000]
    answers = [queue(text) for text in texts]
    held.released.set()
    assert [answer.result().status_code for answer in answers] == [200, 200]
    assert held.batches[2:] == [texts[:1], texts[1:]]


def test_only_the_request_at_fault_fails_and_no_text_is_logged(busy, caplog, capfd):
    caplog.set_level(logging.DEBUG, "uvicorn")
    client, held, queue = busy()
    answers = [queue(text) for text in ("private", "secret", "Paris")]
    held.released.set()
    assert [answer.result().status_code for answer in answers] == [200, 500, 200]
    assert client.post("/extract?text=secret", content='{"text": secret').status_code == 400
    logged = "".join([caplog.text, *capfd.readouterr()])
    assert "failed with ValueError" in logged and "1 warning" in logged
    assert "secret" not in logged and "private" not in logged


def test_a_full_queue_gets_503_at_once_and_recovers(busy):
    client, held, queue = busy(max_queue=2)
    last = queue("Paris")
    refused = client.post("/extract", json=PARIS)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert client.get("/health").status_code == 200
    held.released.set()
    assert last.result().status_code == client.post("/extract", json=PARIS).status_code == 200


def test_the_text_of_a_client_that_has_gone_is_not_read(busy, wait_until, caplog):
    client, held, queue = busy()
    with connect(client, "Content-Length: 16", b'{"text": "gone"}'):
        wait_until(lambda: client.server.lifespan.state["batcher"]._waiting)
    wait_until(lambda: len(client.server.server_state.connections) == 1)
    last = queue("Paris")
    held.released.set()
    assert last.result().status_code == 200
    assert held.batches[2:] == [["Paris"]] and not caplog.text


def test_a_body_past_the_limit_gets_413_before_it_has_all_come(start, extractor):
    client = start(extractor.extract_all, max_body=100)
    assert client.post("/extract", content=json.dumps(PARIS).ljust(100)).status_code == 200
    refused = client.post("/extract", content=json.dumps(PARIS).ljust(101))
    assert refused.status_code == 413 and "100 bytes" in refused.json()["error"]
    assert client.post("/extract", content=b" " * 5_000_000).status_code == 413
    chunk = b"65\r\n" + b" " * 101 + b"\r\n"
    for begun in (["Content-Length: 9999999999"], ["Transfer-Encoding: chunked", chunk]):
        with connect(client, *begun) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_stalled_upload_loses_its_place(start, extractor):
    client = start(extractor.extract_all, max_queue=1, upload_seconds=0.5)
    with connect(client, "Content-Length: 50", b"{") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"
        assert client.post("/extract", json=PARIS).status_code == 200


def test_with_a_token_every_post_needs_it(start, extractor):
    client = start(extractor.extract_all, token="sesame")
    paths = client.get("/openapi.json").json()["paths"]
    for path in (path for path, methods in paths.items() if "post" in methods):
        assert client.post(path, json=PARIS).status_code == 401
    for wrong in ("Bearer sesam", "Bearer ", "sesame", "Basic sesame", "Basic !", "Bearer sésame"):
        headers = {"authorization": wrong.strip().encode()}
        assert client.post("/extract", json=PARIS, headers=headers).status_code == 401
    proxied = {"authorization": "bearer sesame", "host": "tagger.example"}
    assert client.post("/extract", json=PARIS, headers=proxied).status_code == 200
    assert client.post("/extract", json=PARIS, auth=("anyone", "sesame")).status_code == 200
    assert client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "localhost.example"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://["}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_with_no_token_a_web_page_cannot_call_it(client, headers, status):
    assert client.post("/extract", json=PARIS, headers=headers).status_code == status


@pytest.mark.usefixtures("running")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"host": "::", "token": ""}, "needs a token"),
        ({"host": ""}, "needs a token"),
        ({"token": "two words"}, "printable ASCII"),
        ({"port": 65536}, "`port` must be"),
        ({"max_queue": 0}, "`max_queue` must be"),
    ],
)
def test_it_refuses_to_start_before_it_takes_any_address(options, message, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_TOKEN", "")
    monkeypatch.delattr(socket, "socket")
    with pytest.raises(EnsembleError, match=message):
        ensemble.serve("no such run", **options)


def test_a_busy_port_is_named_before_anything_is_loaded(client):
    with pytest.raises(EnsembleError, match=f"cannot listen on port {client.base_url.port}"):
        ensemble.serve("no such run", port=client.base_url.port)


def test_without_the_extra_it_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(EnsembleError, match=re.escape("ensemble-taggers[serve]")):
        ensemble.serve("no such run")


@pytest.mark.usefixtures("running")
def test_a_damaged_model_stops_it_before_it_listens(project, cli):
    for file in project.glob("runs/crf/taggers/wide/*.safetensors"):
        file.write_bytes(b"")
    printed = cli("serve", "--port", 0, status=1).stderr
    assert "wide" in printed and "listening" not in printed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.usefixtures("running")
@pytest.mark.parametrize(("stop", "status"), [("SIGTERM", -15), ("SIGINT", 130)])
def test_the_command_answers_what_is_in_hand_when_it_is_stopped(
    trained_project, stop, status, monkeypatch, wait_until
):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    monkeypatch.setenv("ENSEMBLE_TOKEN", "sesame")
    command = [sys.executable, ROOT / "cli.py", "serve", "--port", "0", "--tagger", "wide"]
    with subprocess.Popen(
        command, cwd=trained_project, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            port = re.fullmatch(r"listening on http://127.0.0.1:(\d+)\n", server.stderr.readline())
            address, body = ("127.0.0.1", int(port[1])), json.dumps(PARIS).encode()
            with socket.create_connection(address, timeout=60) as connection:
                connection.sendall(
                    b"POST /extract HTTP/1.1\r\nHost: tagger.example\r\nExpect: 100-continue\r\n"
                    b"Authorization: Bearer sesame\r\nContent-Length: %d\r\n\r\n" % len(body)
                )
                assert connection.recv(100).startswith(b"HTTP/1.1 100")
                server.send_signal(getattr(signal, stop))
                wait_until(is_closed)
                connection.sendall(body)
                assert b'"text":"Paris"' in connection.makefile("rb").read()
            assert server.wait(60) == status
            assert server.stderr.read().strip() in ("", "interrupted")
        finally:
            server.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.usefixtures("running")
def test_the_function_serves_inside_a_notebooks_event_loop(
    extractor, caplog, wait_until, monkeypatch
):
    import httpx

    def ask_and_interrupt():
        try:
            wait_until(lambda: "listening on" in caplog.text)
            url = re.search(r"listening on (.*)", caplog.text)[1]
            return httpx.post(f"{url}/extract", json=PARIS, trust_env=False).text
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            ensemble.serve(extractor, port=0)

    monkeypatch.delenv("ENSEMBLE_TOKEN", raising=False)
    caplog.set_level(logging.INFO, "ensemble")
    with ThreadPoolExecutor() as pool, closing(asyncio.new_event_loop()) as loop:
        answer = pool.submit(ask_and_interrupt)
        loop.run_until_complete(cell())
    assert '"text":"Paris"' in answer.result()
