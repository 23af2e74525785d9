"""Runs work in other processes, without disturbing the process that asks for it.

A worker that crashes or exhausts memory takes nothing else with it, and Ctrl-C works even while it
is in C code. These are plain subprocesses. `multiprocessing` would run a user's script again in
each, and would need its signal handlers changed to keep Ctrl-C from them.
"""

import contextlib
import gc
import itertools
import logging
import os
import pickle
import subprocess
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, Protocol, TypeVar

from ensemble.common import machine, progress
from ensemble.common.errors import EnsembleError, EnsembleWarning, warn

_ITEMS_PER_WORKER = 3


class TitledJob(Protocol):
    @property
    def title(self) -> str:
        """The name under which its progress is shown."""

    def __call__(self) -> Any: ...


Job = TypeVar("Job", bound=TitledJob)
Item = TypeVar("Item")
Value = TypeVar("Value")


class CrashError(EnsembleError):
    """A worker raised an exception that is not the user's mistake."""

    traceback = ""


def run_in_subprocesses(jobs: Iterable[Job], at_once: int = 1) -> Iterator[tuple[Job, Any]]:
    """Runs each job in a new process, and yields it as it ends, with its result or its error.

    Progress, notes and warnings are passed on. A job is taken from `jobs` only when it can start.
    """
    waiting, free = iter(jobs), machine.worker_environments(at_once)
    running: dict[_Worker, tuple[Job, progress.Relay]] = {}
    with _Pool() as pool:
        while True:
            while free and (job := next(waiting, None)):
                worker = pool.start(job, free.pop())
                running[worker] = job, progress.Relay(job.title)
                worker.send(())
            if not running:
                return
            worker, message = pool.receive()
            if isinstance(message, progress.Step):
                running[worker][1](message)
                continue
            job, relay = running.pop(worker)
            relay.end()
            pool.stop(worker)
            free.append(worker.environment)
            yield job, message.error or message.value


def map_in_order(
    function: Callable[[Item], Value], items: Iterable[Item], jobs: int
) -> Generator[Value, None, None]:
    """Yields `function(item)` for each item, computed in up to `jobs` processes.

    Each process gets `function` once, so it may hold a model. Only a few items are under way at a
    time, which keeps memory constant. With one job or one item, the work is done in this process.
    """
    waiting = iter(items)
    first = list(itertools.islice(waiting, jobs))
    waiting = itertools.chain(first, waiting)
    if len(first) <= 1:
        yield from map(function, waiting)
        return

    numbered, max_ahead = enumerate(waiting), _ITEMS_PER_WORKER * len(first)
    finished: dict[int, _Reply] = {}
    with _Pool() as pool:
        queued = {
            pool.start(function, environment): deque[int]()
            for environment in machine.worker_environments(len(first))
        }
        for wanted in itertools.count():
            while wanted not in finished:
                ahead = len(finished) + sum(map(len, queued.values()))
                for number, item in itertools.islice(numbered, max_ahead - ahead):
                    worker = min(queued, key=lambda worker: len(queued[worker]))
                    queued[worker].append(number)
                    worker.send((item,))
                if not any(queued.values()):
                    return
                worker, message = pool.receive()
                if isinstance(message, _Reply):
                    if message.error and not worker.is_alive:
                        raise message.error
                    finished[queued[worker].popleft()] = message
            value, error = finished.pop(wanted)
            if error:
                raise error
            yield value


class _Reply(NamedTuple):
    value: Any
    error: Exception | None = None


class _Worker:
    def __init__(
        self, environment: dict[str, str], inbox: "SimpleQueue[tuple[_Worker, Any]]"
    ) -> None:
        self.environment = environment
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        inherited = {"PYTHONPATH": path, machine.DEVICE: machine.chosen_device()}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment | inherited,
            # In a group of its own, it is not sent the terminal's Ctrl-C.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # It has died, and `_listen` will say so.
            _write(message, self._process.stdin)

    def stop(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def _listen(self, inbox: "SimpleQueue[tuple[_Worker, Any]]") -> None:
        assert self._process.stdout
        for frame in _frames(self._process.stdout):
            inbox.put((self, frame))
        death = EnsembleError(
            f"its process died with status {self._process.wait()}",
            "If memory ran out, use fewer `jobs`, or a smaller model, batch_size or window.",
        )
        inbox.put((self, pickle.dumps(_Reply(None, death))))


class _Pool(contextlib.AbstractContextManager["_Pool"]):
    """The workers of one call, which end with it."""

    def __init__(self) -> None:
        self._workers: list[_Worker] = []
        self._inbox: SimpleQueue[tuple[_Worker, bytes]] = SimpleQueue()

    def start(self, function: Callable[..., Any], environment: dict[str, str]) -> _Worker:
        self._workers.append(worker := _Worker(environment, self._inbox))
        worker.send(function)
        return worker

    def receive(self) -> tuple[_Worker, progress.Step | _Reply]:
        while True:
            worker, frame = self._inbox.get()
            if worker not in self._workers:
                continue
            message = pickle.loads(frame)
            if isinstance(message, EnsembleWarning):
                warn(str(message))
            elif isinstance(message, str):
                progress.note(message)
            else:
                return worker, message

    def stop(self, worker: _Worker) -> None:
        worker.stop()
        self._workers.remove(worker)

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()


def _serve() -> None:
    """A worker's main loop: receives a function, then calls it on each tuple of arguments."""
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Libraries print, and stdout is for results.
    inbox: SimpleQueue[bytes] = SimpleQueue()
    lock = threading.Lock()

    def listen() -> None:
        for frame in _frames(from_parent):
            inbox.put(frame)
        os._exit(1)  # The parent is gone.

    def send(message: object, *_: object, **__: object) -> None:
        with lock, contextlib.suppress(BrokenPipeError):
            _write(message, to_parent)

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send(record.getMessage())

    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(200_000)  # The work makes millions of objects, with no cycles to find.
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", EnsembleWarning)
    warnings.showwarning = send
    progress.logger.setLevel(logging.INFO)
    progress.logger.addHandler(Notes())
    progress.logger.propagate = False
    pickled, function = inbox.get(), None
    while arguments := inbox.get():
        try:
            function = function or pickle.loads(pickled)
            with progress.listening(send):
                send(_Reply(function(*pickle.loads(arguments))))
        except EnsembleError as error:
            send(_Reply(None, error))
        except Exception as error:
            crash = CrashError(f"{type(error).__name__}: {error}")
            crash.traceback = traceback.format_exc()
            send(_Reply(None, crash))


def _write(message: object, pipe: IO[bytes]) -> None:
    # Pickled twice, so that the thread that listens only ever builds bytes, and imports nothing.
    pickle.dump(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _frames(pipe: IO[bytes]) -> Iterator[bytes]:
    with pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
