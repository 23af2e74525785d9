"""Times every command and its function, on a small and a large input, beside a floor or a peer.

python benchmarks/width.py [NAME ...] [--rounds N] [--checkout FOLDER]

Times are CPU seconds on one thread, workers included, and the best of the rounds. A command is a
whole process. A function and its peer run in this process, after a call that warms them up.
Peers that read files pause the garbage collector, as our readers do.
With the folder of another version of this project, each command runs there too.
"""

import argparse
import gc
import http.client
import http.server
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import warnings
from collections.abc import Callable
from contextlib import chdir, closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from common import ENSEMBLE, json_rows, public_data
from width_inputs import PREDICTIONS, SIZES, prepared

import ensemble
from ensemble import references
from ensemble.common.machine import thread_limits
from ensemble.common.memory import collector_paused
from ensemble.references.parsing.reference import parse_reference
from ensemble.runs.corpora import public_corpus

FILES = " ".join(PREDICTIONS)
TABLES = [name.replace(".conll", ".csv") for name in PREDICTIONS]


class Peer(NamedTuple):
    name: str
    work: Callable[[], object]


class Job(NamedTuple):
    command: str
    """Its arguments, in which `{mirror}`, `{corpus}` and `{port}` are filled in."""
    function: Callable[[], object]
    peer: Peer


def splitting(*names):
    @collector_paused()
    def split():
        return [[line.split() for line in Path(n).read_text("utf-8").split("\n")] for n in names]

    return Peer("`str.split`", split)


def finding_words(name):
    return Peer("`re.findall`", lambda: re.findall(r"\w+|[^\w\s]", Path(name).read_text("utf-8")))


def loading_json(name):
    return Peer("`json.loads`", collector_paused()(lambda: json_rows(Path(name))))


@collector_paused()
def read_with_spacy():
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    docs = DocBin().from_disk("spans.spacy").get_docs(Vocab())
    return [([token.text for token in doc], doc.ents) for doc in docs]


def score_with_seqeval():
    from seqeval.metrics import classification_report

    def tags(name):
        blocks = Path(name).read_text("utf-8").strip().split("\n\n")
        return [[line.split()[-1] for line in block.split("\n")] for block in blocks]

    return [classification_report(tags("gold.conll"), tags(name)) for name in PREDICTIONS]


def train_with_crfsuite():
    """Two CRFs as sklearn-crfsuite's tutorial trains one, on each word and its neighbours."""
    from sklearn_crfsuite import CRF

    def features(words):
        return [
            {"suffix": word[-3:], "title": word.istitle()}
            | {f"word{n - at}": words[n].lower() for n in range(len(words)) if abs(n - at) < 2}
            for at, word in enumerate(words)
        ]

    train = ensemble.read("train.conll")
    for _ in range(2):
        crf = CRF(c1=0.1, c2=0.1, max_iterations=100)
        crf.fit(list(map(features, train.corpus.sentences())), train.tags())


def train_an_lstm():
    """A bare pass of each direction's LSTM over the text, in the sizes that the job asks for."""
    import torch

    codes = torch.tensor(list(Path("short.txt").read_bytes()))
    embed, lstm = torch.nn.Embedding(256, 100), torch.nn.LSTM(100, 64)
    columns = codes[: len(codes) // 16 * 16].view(16, -1).T
    for piece in columns.split(50) * 2:
        lstm(embed(piece))[0].sum().backward()


@cache
def mirror():
    """Serves the public corpora on loopback, under the paths that `fetch` asks for."""
    corpora = {name: public_corpus(name) for name in ("wnut17", "conll2002-es")}
    files = {
        f"/{corpus.source}/{file}": str(public_data() / name / file)
        for name, corpus in corpora.items()
        for file in corpus.files
    }

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return files.get(path, "")

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def corpus_name():
    return Path("corpus.txt").read_text()


def download():
    corpus = public_corpus(corpus_name())
    for file in corpus.files:
        urllib.request.urlretrieve(f"{mirror()}/{corpus.source}/{file}", Path(file).name)


@cache
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def short_texts():
    return Path("short.txt").read_text("utf-8").split("\n")


def ask_and_stop(process):
    """Sends the server each short text in turn, and then Ctrl-C."""
    with closing(http.client.HTTPConnection("127.0.0.1", port())) as connection:
        deadline = time.monotonic() + 120
        while not connection.sock and time.monotonic() < deadline:
            time.sleep(0.1)
            with suppress(ConnectionRefusedError):
                connection.connect()
        try:
            for text in short_texts():
                connection.request("POST", "/extract", json.dumps({"text": text}).encode())
                assert "entities" in json.load(connection.getresponse())
        finally:
            os.kill(process, signal.SIGINT)


def serve():
    """Its client is a thread of this process, so the time includes the client's."""
    threading.Thread(target=ask_and_stop, args=[os.getpid()]).start()
    with suppress(KeyboardInterrupt):
        ensemble.serve("ensemble-run", port=port())


def extract_each():
    return list(map(ensemble.load("ensemble-run").extract, short_texts()))


def trained(name="ensemble"):
    return ensemble.Run.open(f"{name}-run")


def vote(files=PREDICTIONS, output="out.conll", **options):
    ensemble.write(ensemble.project(files, k=3), output, **options)


VOTE = Peer("A vote", vote)
TRAINING = Peer("`train`", lambda: ensemble.train("new.toml"))
JOBS = {
    "init": Job(
        "init out",
        lambda: ensemble.init("out"),
        Peer("`copytree`", lambda: shutil.copytree(Path(__file__).parents[1] / "data", "out")),
    ),
    "fetch": Job(
        "fetch {corpus} -o out --mirror {mirror}",
        lambda: ensemble.fetch(corpus_name(), "out", mirror=mirror()),
        Peer("`urlretrieve`", download),
    ),
    "check": Job("check gold.conll", lambda: ensemble.check("gold.conll"), splitting("gold.conll")),
    "convert": Job(
        "convert gold.conll -o out.conll --scheme BIOES",
        lambda: ensemble.convert("gold.conll", "out.conll", scheme="BIOES"),
        splitting("gold.conll"),
    ),
    "read spans": Job(
        "check spans.jsonl", lambda: ensemble.read("spans.jsonl"), loading_json("spans.jsonl")
    ),
    "read strings": Job(
        "check strings.jsonl", lambda: ensemble.read("strings.jsonl"), loading_json("strings.jsonl")
    ),
    "read DocBin": Job(
        "check spans.spacy", lambda: ensemble.read("spans.spacy"), Peer("spaCy", read_with_spacy)
    ),
    "train-all": Job(
        "train-all -c new.toml", TRAINING.work, Peer("sklearn-crfsuite", train_with_crfsuite)
    ),
    "train-lm": Job(
        "train-lm short.txt -o out --hidden-size 64 --sequence-length 50 --batch-size 16",
        lambda: ensemble.train_lm(
            "short.txt", "out", hidden_size=64, sequence_length=50, batch_size=16
        ),
        Peer("A bare LSTM", train_an_lstm),
    ),
    "cross-validate": Job(
        "cross-validate --folds 3", lambda: ensemble.cross_validate(folds=3), TRAINING
    ),
    "quantise": Job(
        "quantise -c bert.toml",
        lambda: trained("bert").quantise(),
        Peer("Tagging dev", lambda: trained("bert").predict("dev.conll")),
    ),
    "distill": Job("distill text.txt", lambda: trained().distill("text.txt"), TRAINING),
    "project, vote": Job(f"project {FILES} --k 3 -o out.conll", vote, splitting(*PREDICTIONS)),
    "project": Job(
        f"project {FILES} -o out.conll",
        lambda: ensemble.write(ensemble.project(PREDICTIONS), "out.conll"),
        VOTE,
    ),
    "project, same CSV": Job(
        f"project {' '.join(TABLES)} --k 3 --output-format same -o out.csv",
        lambda: vote(TABLES, "out.csv", format="same"),
        VOTE,
    ),
    "search-combos": Job(
        f"search-combos {FILES} --gold gold.conll",
        lambda: ensemble.search_combos(PREDICTIONS, "gold.conll"),
        VOTE,
    ),
    "fit": Job(
        f"fit {FILES} --gold gold.conll --method stack -o out.json",
        lambda: ensemble.fit(PREDICTIONS, "gold.conll", method="stack").save("out.json"),
        VOTE,
    ),
    "evaluate": Job(
        f"evaluate {FILES} --gold gold.conll --k 3",
        lambda: str(ensemble.compare(PREDICTIONS, "gold.conll", k=3)),
        Peer("seqeval", score_with_seqeval),
    ),
    "report": Job(
        f"report {FILES} --gold gold.conll --k 3 -o out.html",
        lambda: ensemble.report(PREDICTIONS, "gold.conll", k=3).save("out.html"),
        VOTE,
    ),
    "audit": Job(
        f"audit {FILES} --gold gold.conll",
        lambda: str(ensemble.audit(PREDICTIONS, "gold.conll")),
        VOTE,
    ),
    "predict": Job(
        "predict gold.conll -o out.conll",
        lambda: ensemble.write(trained().predict("gold.conll"), "out.conll"),
        splitting("gold.conll"),
    ),
    "extract": Job(
        "extract texts.jsonl -o out.jsonl --jobs 1",
        lambda: ensemble.load(trained()).extract_files("texts.jsonl", "out.jsonl", jobs=1),
        finding_words("text.txt"),
    ),
    "export": Job(
        "export -o out",
        lambda: trained().export("out"),
        Peer("`copytree`", lambda: shutil.copytree("ensemble-run/taggers", "out")),
    ),
    "serve": Job("serve --port {port}", serve, Peer("`extract` on each", extract_each)),
    "refs parse": Job(
        "refs parse cited.jsonl -o out.jsonl",
        lambda: references.parse("cited.jsonl").save("out.jsonl"),
        finding_words("cited.jsonl"),
    ),
    "refs train": Job(
        "refs train fields.jsonl -o out",
        lambda: references.train_parser("fields.jsonl", "out"),
        Peer("`refs parse`", lambda: references.parse("fields.jsonl")),
    ),
    "refs index": Job(
        "refs index works.jsonl -o out.duckdb --jobs 1",
        lambda: references.build_index("works.jsonl", "out.duckdb", jobs=1),
        loading_json("works.jsonl"),
    ),
    "refs link": Job(
        "refs link cited.jsonl --index index.duckdb -o out.jsonl --jobs 1",
        lambda: references.link("cited.jsonl", "index.duckdb", jobs=1).save("out.jsonl"),
        Peer("`refs parse`", lambda: references.parse("cited.jsonl")),
    ),
    "refs summary": Job(
        "refs summary linked.jsonl",
        lambda: str(references.summarise("linked.jsonl")),
        loading_json("linked.jsonl"),
    ),
}


def run_command(program, command):
    arguments = command.format(mirror=mirror(), corpus=corpus_name(), port=port()).split()
    is_server = arguments[0] == "serve"
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*program, *arguments], stdout=log, stderr=log)
        if is_server:
            ask_and_stop(process.pid)
        if process.wait() != (130 if is_server else 0):
            log.seek(0)
            sys.exit(f"{command}\n{log.read()}")


def cpu_seconds(size, work, counted=(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)):
    def used():
        return sum(sum(resource.getrusage(who)[:2]) for who in counted)

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(prepared(size), scratch, dirs_exist_ok=True)
        parse_reference.cache_clear()  # Or a second round would parse nothing.
        gc.collect()
        before = used()
        work()
        return used() - before


def measure(job, size, programs, rounds):
    """Returns the seconds of the function, of its peer, and of the command under each program."""

    def commands():
        for program in programs:
            work = partial(run_command, program, job.command)
            yield cpu_seconds(size, work, [resource.RUSAGE_CHILDREN])

    times = [
        [cpu_seconds(size, job.function), cpu_seconds(size, job.peer.work), *commands()]
        for _ in range(rounds)
    ]
    return [min(column) for column in zip(*times, strict=True)]


def main(names, rounds, checkout):
    programs = [ENSEMBLE]
    columns = ["Job", "Command, small", "Large", "Function, small", "Large"]
    columns += ["Floor or peer", "Function over it, large"]
    if checkout:
        programs.append([sys.executable, Path(checkout, "cli.py").resolve()])
        columns.append("Other version's command, large")
    print("|", " | ".join(columns), "|")
    print("|---" * len(columns) + "|")
    for name in names or JOBS:
        job = JOBS[name]
        for work in (job.function, job.peer.work):
            cpu_seconds("small", work)
        small, large = (measure(job, size, programs, rounds) for size in SIZES)
        seconds = (f"{each:.2f}" for each in (small[2], large[2], small[0], large[0]))
        others = (f"{each:.2f}" for each in large[3:])
        ratio = f"{large[0] / large[1]:.1f}"
        print("|", " | ".join([name, *seconds, job.peer.name, ratio, *others]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Of: {'; '.join(JOBS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--checkout")
    # Libraries read these as they are imported, which some have been.
    if any(os.environ.get(name) != value for name, value in thread_limits(1).items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | thread_limits(1))
    os.environ["ENSEMBLE_DATA"] = str(public_data())
    os.environ.pop("ENSEMBLE_TOKEN", None)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
    main(**vars(parser.parse_args()))
