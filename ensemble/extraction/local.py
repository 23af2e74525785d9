"""Shares the batches among this machine's cores or GPUs."""

import itertools
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.queues import SimpleQueue

from ensemble.core import machine
from ensemble.core.errors import EnsembleError
from ensemble.core.workers import become_worker, spawn_context
from ensemble.extraction.task import Batch, BatchResult, BatchResults, Task, in_order
from ensemble.training.interrupts import holding_interrupts

_AHEAD_A_WORKER = 3
_task: Task


def run_locally(task: Task, batches: Iterator[Batch], jobs: int | None) -> BatchResults:
    jobs = jobs or (len(machine.gpus()) if task.cascade.is_costly else 0) or machine.cores()
    first = list(itertools.islice(batches, jobs))
    jobs, batches = len(first), itertools.chain(first, batches)
    if jobs <= 1:
        yield from map(task, batches)
        return

    context = spawn_context()
    shares: SimpleQueue[dict[str, str]] = context.SimpleQueue()
    for share in machine.shares(jobs):
        shares.put(share)
    pool = ProcessPoolExecutor(jobs, context, _begin, (task, shares))

    def start(batch: Batch) -> Future[BatchResult]:
        with holding_interrupts():
            return pool.submit(_work, batch)

    try:
        yield from in_order(batches, start, Future.result, _AHEAD_A_WORKER * jobs)
    except BrokenProcessPool:
        raise EnsembleError(
            "a worker process died",
            "If memory ran out, use fewer --jobs. With -o, the same command resumes.",
        ) from None
    finally:
        for worker in multiprocessing.active_children():  # The pool would let each finish.
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _begin(task: Task, shares: "SimpleQueue[dict[str, str]]") -> None:
    global _task
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    become_worker(shares.get())
    _task = task


def _work(batch: Batch) -> BatchResult:
    return _task(batch)
