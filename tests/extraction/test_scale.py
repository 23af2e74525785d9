"""Several processes, a killed job and a Ray cluster all give the bytes that one process does."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from small_models import untrained
from support import ROOT, SAMPLE, TOY

from ensemble.extraction.task import BatchResult
from ensemble.runs.models import model_hash, save_tagger
from ensemble.runs.run import TrainedRun
from ensemble.storage.text import read_text
from taggers.crf import CrfTagger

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


@pytest.mark.parametrize("name", ["out.jsonl.gz", "out.json.zst"])
def test_a_killed_job_resumes_with_nothing_lost_or_doubled(job, cli, here, name):
    arguments, expected = job
    process = begun(arguments, name, "--jobs", "2")
    process.kill()
    process.communicate(timeout=60)  # The workers hold stderr open until they too have gone.
    assert not Path(name).exists()
    with Path(f"{name}.partial").open("ab") as partial:
        partial.write(b"half a batch")
    assert "resumed" in cli(*arguments, "-o", name, "--jobs", 2).stderr
    if name == "out.json.zst":
        expected = b"[\n" + b",\n".join(expected.splitlines()) + b"\n]\n"
    assert read_text(Path(name)).content.encode() == expected
    assert [path.name for path in here.iterdir()] == [name]


def test_other_options_start_again_and_keep_what_was_written(job, cli, here):
    arguments, expected = job
    process = begun(arguments, "out.jsonl", "--jobs", "2", "--front-page")
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("interrupted\n", 130)
    assert "starting again" in cli(*arguments, "-o", "out.jsonl", "--jobs", 1).stderr
    assert Path("out.jsonl").read_bytes() == expected
    assert b'"source"' in next(here.glob("out.jsonl.partial.*")).read_bytes()


NODE = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    """A head node on loopback, started as under SLURM with a whole job's threads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray to 127.0.0.1.
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with usage stats off, this server asks the cloud's metadata service and reports home.
        patch.setattr(Node, "start_api_server", lambda *_, **__: None)
        head = NODE | {"num_gpus": 0, "env_vars": {"OMP_NUM_THREADS": "32"}}
        nodes = Cluster(initialize_head=True, head_node_args=head)
        yield nodes
        nodes.shutdown()


def test_ray_gives_the_local_output_though_a_node_is_killed(job, cluster, here):
    (arguments, expected), second = job, cluster.add_node(**NODE, num_gpus=0)
    process = begun(arguments, "out.jsonl", "--ray", cluster.address)
    process.send_signal(signal.SIGSTOP)
    assert not Path("out.jsonl").exists()
    cluster.remove_node(second, allow_graceful=False)
    process.send_signal(signal.SIGCONT)
    said = process.communicate(timeout=180)[1]
    assert process.returncode == 0, said
    assert Path("out.jsonl").read_bytes() == expected


def test_a_ray_worker_runs_one_thread_whatever_its_node_was_given(job, cli, cluster, monkeypatch):
    def tell_threads(*_):
        return BatchResult(f"{os.environ['OMP_NUM_THREADS']}\n".encode(), 0, [])

    monkeypatch.setattr("ensemble.extraction.cluster._work", tell_threads)
    assert set(cli(*job[0], "--ray", cluster.address).stdout.split()) == {"1"}


def test_the_workers_gpus_and_not_the_drivers_decide_on_int8(project, cli, cluster, monkeypatch):
    """A word list stands in for the quantised copy, so that the output tells which model read."""
    monkeypatch.setattr(CrfTagger, "cheap", False)
    run, copy = TrainedRun.open(Path("runs/crf")), untrained("gazetteer", words={"LOC": "moved"})
    copy.fit(TOY, None, project)
    save_tagger(copy, "gazetteer", model_hash(run.model("wide")), run.folder.quantised("wide"))

    def found(drivers_gpus):
        with monkeypatch.context() as patch:
            patch.setenv("CUDA_VISIBLE_DEVICES", drivers_gpus)
            arguments = ("--tagger", "wide", "--ray", cluster.address)
            return json.loads(cli("extract", *arguments, stdin="She moved to Paris.").stdout)

    assert found(drivers_gpus="0")["text"] == "moved"
    with_gpu = cluster.add_node(**NODE, num_gpus=1)
    assert found(drivers_gpus="")["text"] == "Paris"
    cluster.remove_node(with_gpu)


def test_rays_news_of_the_cluster_stays_out_of_the_entities(project, cli, cluster, monkeypatch):
    from ray._private.worker import print_to_stdstream

    from ensemble.extraction.cluster import _finish

    def finish_as_a_node_dies(pending):
        print_to_stdstream({"lines": ["a node died"], "pid": "raylet", "is_err": False}, False)
        return _finish(pending)

    monkeypatch.setattr("ensemble.extraction.cluster._finish", finish_as_a_node_dies)
    result = cli("extract", "--ray", cluster.address, stdin="She moved to Paris.")
    assert json.loads(result.stdout)["text"] == "Paris" and "a node died" in result.stderr
