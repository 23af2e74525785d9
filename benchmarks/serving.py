"""Throughput and latency of `ensemble serve`, with eight clients on one-sentence requests.

python benchmarks/serving.py [transformers|crf]

`transformers` serves the `off-the-shelf` preset beside its models' pipelines behind a plain FastAPI
route. `crf` sends ten thousand requests to a CRF run. Each server has one core and one thread, and
each client asks again as soon as it is answered. It needs Linux and psutil.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np
import psutil
from common import ENSEMBLE, RUNS, public_data, run, write_rows
from short_texts import sentences, spanish_crfs

import ensemble
from ensemble.common.machine import thread_limits
from ensemble.core.tokenisers import rejoin

CLIENTS, ROUNDS, REQUESTS_A_ROUND = 8, 3, 64
MODELS = ("dslim/bert-base-NER", "dslim/bert-base-NER-uncased", "dslim/distilbert-NER")
HEADER = "| Server | Requests a second | A CPU second | Median, ms | 99th percentile | Errors |"


class Round(NamedTuple):
    seconds: float
    cpu_seconds: float
    latencies: list[float]
    errors: int


def plain_route(port):
    """What an engineer would write first: each pipeline in turn, and no combining."""
    import uvicorn
    from fastapi import Body, FastAPI
    from transformers import logging, pipeline

    logging.set_verbosity_error()
    pipelines = [pipeline("ner", model, aggregation_strategy="simple") for model in MODELS]
    app = FastAPI()

    @app.post("/extract")
    def extract(text: str = Body(embed=True)):
        return [[row | {"score": float(row["score"])} for row in tag(text)] for tag in pipelines]

    uvicorn.run(app, port=int(port), log_level="warning")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(*command):
    """Runs a server, whose port is its last argument, and yields the process and the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | thread_limits(1) | {"ENSEMBLE_TOKEN": ""}
    server = psutil.Popen(
        [*map(str, command), str(port)], env=environment, stdout=subprocess.DEVNULL
    )
    try:
        server.cpu_affinity(server.cpu_affinity()[-1:])
        while not is_listening(port):
            if server.poll() is not None:
                sys.exit("The server did not start.")
            time.sleep(0.2)
        yield server, port
    finally:
        server.terminate()
        server.wait()


def send(server, port, texts):
    pending = iter(texts)

    def client(_):
        answers = []
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for text in pending:
                body, sent = json.dumps({"text": text}).encode(), time.perf_counter()
                connection.request("POST", "/extract", body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                response.read()
                answers.append((time.perf_counter() - sent, response.status != 200))
        return answers

    began, used = time.perf_counter(), sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = [answer for own in pool.map(client, range(CLIENTS)) for answer in own]
    latencies, failures = zip(*answers, strict=True)
    cpu_seconds = sum(server.cpu_times()[:2]) - used
    return Round(time.perf_counter() - began, cpu_seconds, list(latencies), sum(failures))


def show(name, rounds):
    seconds, cpu_seconds, latencies, errors = zip(*rounds, strict=True)
    latencies = np.concatenate(latencies)
    rates = (f"{len(latencies) / sum(spent):,.1f}" for spent in (seconds, cpu_seconds))
    percentiles = (f"{value * 1000:,.0f}" for value in np.percentile(latencies, [50, 99]))
    print("|", " | ".join([name, *rates, *percentiles, str(sum(errors))]), "|", flush=True)


def transformers():
    """The servers take turns on the same sentences, so a change of speed meets them all."""
    folder = RUNS / "off-the-shelf"
    if not folder.exists():
        run("init", folder, "--preset", "off-the-shelf")
    run("train-all", "-c", folder / "ensemble.toml")
    corpus = ensemble.read(public_data() / "off-the-shelf/gold.jsonl.gz").corpus
    texts = [rejoin(tokens)[0] for tokens in corpus.sentences()]
    np.random.default_rng(0).shuffle(texts)
    quantised = RUNS / "off-the-shelf-quantised"
    if not quantised.exists():
        shutil.copytree(folder, quantised)
        unsent = texts[ROUNDS * REQUESTS_A_ROUND : -CLIENTS]
        write_rows(quantised / "text.jsonl", ({"text": text} for text in unsent))
        run("quantise", quantised / "text.jsonl", "-c", quantised / "ensemble.toml")
    members = ["--tagger", "bert", "--tagger", "bert-uncased", "--tagger", "distilbert"]
    serve, serve_quantised = (
        [*ENSEMBLE, "serve", "-c", own / "ensemble.toml", *members] for own in (folder, quantised)
    )
    commands = {
        "The pipelines behind a plain route": [sys.executable, __file__, "plain"],
        "`serve`": [*serve, "--port"],
        "`serve --method vote`": [*serve, "--method", "vote", "--port"],
        "`serve`, after `quantise`": [*serve_quantised, "--port"],
    }
    with ExitStack() as stack:
        servers = {name: stack.enter_context(started(*own)) for name, own in commands.items()}
        rounds = {name: [] for name in servers}
        for server in servers.values():
            send(*server, texts[-CLIENTS:])
        for first in range(0, ROUNDS * REQUESTS_A_ROUND, REQUESTS_A_ROUND):
            for name, server in servers.items():
                rounds[name].append(send(*server, texts[first : first + REQUESTS_A_ROUND]))
    for name, own in rounds.items():
        show(name, own)


def crf():
    texts, rounds, megabytes = sentences(10_000), [], []
    serve = [*ENSEMBLE, "serve", "--run", spanish_crfs(), "--tagger", "wide", "--port"]
    with started(*serve) as (server, port):
        for first in range(0, len(texts), 1000):
            rounds.append(send(server, port, texts[first : first + 1000]))
            megabytes.append(round(server.memory_info().rss / 2**20))
    show("`serve`, one CRF", rounds)
    print("Megabytes after each thousand requests:", *megabytes)


if __name__ == "__main__":
    if sys.argv[1:2] == ["plain"]:
        plain_route(sys.argv[2])
    else:
        parts = {"transformers": transformers, "crf": crf}
        print(HEADER, "|---|--:|--:|--:|--:|--:|", sep="\n")
        for part in sys.argv[1:] or parts:
            parts[part]()
