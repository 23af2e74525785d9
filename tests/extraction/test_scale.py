"""Several processes, a killed job and a Ray cluster all give the bytes that one process does."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, SAMPLE

pytestmark = pytest.mark.xdist_group("scale")


@pytest.fixture(scope="module")
def job(trained_project, cli, tmp_path_factory):
    """The arguments of an extraction of sixteen batches, and its right output."""
    texts = tmp_path_factory.mktemp("texts") / "texts.jsonl"
    text = (SAMPLE / "new-text.txt").read_text("utf-8") + " and so on" * 2000
    texts.write_text("".join(json.dumps({"id": n, "text": text}) + "\n" for n in range(400)))
    arguments = ("extract", texts, "--run", trained_project / "runs/crf", "--tagger", "wide")
    return arguments, cli(*arguments, "--jobs", 1).stdout_bytes


def begun(arguments, output, *more):
    """A process that has written some of its output."""
    command = [sys.executable, ROOT / "cli.py", *arguments, "-o", output, *more]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not Path(f".{output}.bookmark").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def test_a_killed_job_resumes_with_nothing_lost_or_doubled(job, cli, here):
    arguments, expected = job
    process = begun(arguments, "out.jsonl.gz", "--jobs", "2")
    process.kill()
    process.communicate(timeout=60)  # The workers hold stderr open until they too have gone.
    assert not Path("out.jsonl.gz").exists()
    with Path("out.jsonl.gz.partial").open("ab") as partial:
        partial.write(b"half a batch")
    assert "resumed" in cli(*arguments, "-o", "out.jsonl.gz", "--jobs", 2).stderr
    assert gzip.decompress(Path("out.jsonl.gz").read_bytes()) == expected
    assert [path.name for path in here.iterdir()] == ["out.jsonl.gz"]


def test_other_options_start_again_and_keep_what_was_written(job, cli, here):
    arguments, expected = job
    process = begun(arguments, "out.jsonl", "--jobs", "2", "--front-page")
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("interrupted\n", 130)
    assert "starting again" in cli(*arguments, "-o", "out.jsonl", "--jobs", 1).stderr
    assert Path("out.jsonl").read_bytes() == expected
    assert b'"source"' in next(here.glob("out.jsonl.partial.*")).read_bytes()


@pytest.fixture
def cluster(monkeypatch):
    """Two nodes on loopback, with one core each."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray to 127.0.0.1.
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    yield nodes, nodes.add_node(**node)
    nodes.shutdown()


def test_ray_gives_the_local_output_though_a_node_is_killed(job, cluster, here):
    (arguments, expected), (nodes, second) = job, cluster
    process = begun(arguments, "out.jsonl", "--ray", nodes.address)
    process.send_signal(signal.SIGSTOP)
    assert not Path("out.jsonl").exists()
    nodes.remove_node(second, allow_graceful=False)
    process.send_signal(signal.SIGCONT)
    said = process.communicate(timeout=180)[1]
    assert process.returncode == 0, said
    assert Path("out.jsonl").read_bytes() == expected
