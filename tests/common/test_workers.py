"""Workers leave the process that starts them as it was."""

import functools
import multiprocessing
import operator
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ensemble.common.errors import EnsembleError
from ensemble.common.workers import map_in_order, run_in_subprocesses

UNGUARDED_SCRIPT = """
from ensemble.common.workers import map_in_order
print("began", flush=True)
print(list(map_in_order(abs, [-1, -2, -3], 2)))
"""


def titled(function, *arguments):
    job = functools.partial(function, *arguments)
    job.title = function.__name__
    return job


def test_a_crash_is_an_error_and_the_other_jobs_go_on():
    jobs = [titled(os.abort), titled(abs, -1), titled(operator.truediv, 1, 0)]
    results = {job.title: result for job, result in run_in_subprocesses(jobs, 2)}
    assert "its process died" in str(results["abort"])
    assert results["abs"] == 1
    assert results["truediv"].traceback.endswith("ZeroDivisionError: division by zero\n")


def test_jobs_share_the_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    jobs = [titled(os.getenv, "CUDA_VISIBLE_DEVICES") for _ in range(2)]
    assert sorted(result for _, result in run_in_subprocesses(jobs, 2)) == ["4", "7"]


def test_results_keep_their_order_and_few_items_are_taken_ahead():
    items = iter(range(0, -100, -1))
    results = map_in_order(abs, items, 2)
    assert next(results) == 0
    assert operator.length_hint(items) >= 90
    assert list(results) == list(range(1, 100))


def test_an_error_comes_in_its_place():
    results = map_in_order(int, ["1", "x", "3"], 2)
    assert next(results) == 1
    with pytest.raises(EnsembleError, match="ValueError"):
        next(results)


def test_a_dead_worker_ends_the_map():
    with pytest.raises(EnsembleError, match="died with status 3"):
        list(map_in_order(os._exit, [3, 3], 2))


def test_they_start_from_any_thread_and_spare_the_hosts_own_children():
    child = multiprocessing.Process(target=time.sleep, args=[60])
    child.start()
    with ThreadPoolExecutor() as thread:
        assert thread.submit(list, map_in_order(abs, [-1, -2], 2)).result() == [1, 2]
    assert child.is_alive()
    child.kill()


def test_a_script_needs_no_main_guard(here):
    (here / "script.py").write_text(UNGUARDED_SCRIPT)
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("began\n[1, 2, 3]\n", "")


def test_they_end_when_the_caller_stops():
    results = map_in_order(operator.call, [os.getpid] * 9, 2)
    worker = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
