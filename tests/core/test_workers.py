"""Ctrl-C is never lost while a worker starts, and never reaches the worker."""

import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from ensemble.core.workers import run_apart
from ensemble.training.interrupts import holding_interrupts

INTERRUPTED_AT_BIRTH = """
import os, signal
from ensemble.training.interrupts import holding_interrupts
from ensemble.core.workers import spawn_context

child = spawn_context().Process(target=print, args=["lived"])
with holding_interrupts():
    child.start()
os.kill(child.pid, signal.SIGINT)
child.join()
"""


class InterruptedOnItsWay:
    title = "interrupted"

    def __reduce__(self):
        raise KeyboardInterrupt


def test_ctrl_c_arrives_when_the_block_ends():
    steps = []
    with pytest.raises(KeyboardInterrupt), holding_interrupts():
        os.kill(os.getpid(), signal.SIGINT)
        steps.append("went on")
    assert steps == ["went on"]
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_even_the_first_child_of_a_process_is_spared():
    ran = subprocess.run([sys.executable, "-c", INTERRUPTED_AT_BIRTH], capture_output=True)
    assert (ran.stdout, ran.stderr) == (b"lived\n", b"")


def test_a_worker_that_has_no_job_yet_is_ended_too():
    others = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt):
        list(run_apart([InterruptedOnItsWay()]))
    assert set(multiprocessing.active_children()) <= others
