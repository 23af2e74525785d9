"""Runs each job in a process of its own.

A tagger that crashes or exhausts memory then takes nothing else with it, each starts from the
same random state, and Ctrl-C works even inside C code that would swallow it.
"""

import contextlib
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.context import SpawnContext
from typing import Any, Generic, Protocol, TypeVar

from ensemble.core import machine, progress
from ensemble.core.errors import EnsembleError, EnsembleWarning, warn
from ensemble.training.interrupts import holding_interrupts, ignore_interrupts


class Work(Protocol):
    @property
    def title(self) -> str:
        """What its progress is shown under."""

    def __call__(self) -> Any: ...


Job = TypeVar("Job", bound=Work)


def run_apart(jobs: Iterable[Job], at_once: int = 1) -> Iterator[tuple[Job, Any]]:
    """Each job as it ends, with its result or else an `EnsembleError`.

    Progress and warnings are passed on. A job is taken from `jobs` only when it can start.
    """
    waiting, free = iter(jobs), machine.shares(at_once)
    running: dict[Any, _Worker[Job]] = {}
    try:
        while True:
            while free and (job := next(waiting, None)):
                with holding_interrupts():
                    worker = _Worker(job, free.pop())
                    running[worker.pipe] = worker
                worker.begin()
            if not running:
                return
            for pipe in wait(list(running)):
                message = running[pipe].receive()
                if isinstance(message, progress.Step):
                    running[pipe].relay(message)
                elif isinstance(message, EnsembleWarning):
                    warn(str(message))
                else:
                    worker = running.pop(pipe)
                    worker.stop()
                    free.append(worker.share)
                    yield worker.job, message
    finally:
        for worker in running.values():
            worker.stop()


class _Worker(Generic[Job]):
    def __init__(self, job: Job, share: dict[str, str]) -> None:
        self.job, self.share = job, share
        self.relay = progress.Relay(job.title)
        context = spawn_context()
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, share))
        self._process.start()
        far_end.close()

    def begin(self) -> None:
        with contextlib.suppress(ConnectionError):  # It has died, and `receive` will say so.
            self.pipe.send(self.job)

    def receive(self) -> object:
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return EnsembleError(
                f"its process died with status {self._process.exitcode}",
                "If memory ran out, try a smaller model, batch_size or window, or fewer --jobs.",
            )

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self.relay.end()


def spawn_context() -> SpawnContext:
    # Python's own cleaner would otherwise remark on the locks that a stopped worker held.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    return multiprocessing.get_context("spawn")


def become_worker(share: dict[str, str]) -> None:
    ignore_interrupts()
    os.environ.update(share)  # Before the libraries that read these are imported.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print; stdout is for results.
    warnings.simplefilter("ignore")


def _serve(parent: Connection, share: dict[str, str]) -> None:
    become_worker(share)
    warnings.simplefilter("default", EnsembleWarning)
    warnings.showwarning = lambda message, *_, **__: parent.send(message)
    try:
        job: Callable[[], object] = parent.recv()
        with progress.listening(parent.send):
            parent.send(job())
    except (EOFError, BrokenPipeError):
        return  # The parent is gone.
    except EnsembleError as error:
        parent.send(error)
    except Exception as error:
        parent.send(EnsembleError(f"{type(error).__name__}: {error}"))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
