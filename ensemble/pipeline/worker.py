"""Runs a job in a process of its own.

A tagger that crashes or exhausts memory then takes nothing else with it, each starts from the
same random state, and Ctrl-C works even inside C code that would swallow it.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from ensemble.core import progress
from ensemble.core.errors import EnsembleError, EnsembleWarning, warn

Result = TypeVar("Result")


def run_apart(job: Callable[[], Result]) -> Result:
    """The job's result. Its progress and warnings are passed on; any failure is our error."""
    context = multiprocessing.get_context("spawn")
    child, far_end = context.Pipe()
    process = context.Process(target=_serve, args=(far_end,))
    # The child inherits this, so Ctrl-C reaches only us, and we end it.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        process.start()
    finally:
        signal.signal(signal.SIGINT, handler)
    far_end.close()
    try:
        child.send(job)
        while True:
            message = child.recv()
            if isinstance(message, progress.Step):
                progress.report(*message)
            elif isinstance(message, EnsembleWarning):
                warn(str(message))
            elif isinstance(message, EnsembleError):
                raise message
            else:
                return message
    except (EOFError, ConnectionError):
        process.join()
        raise EnsembleError(
            f"its process died with status {process.exitcode}",
            "If memory ran out, try a smaller model, batch_size or window.",
        ) from None
    finally:
        process.kill()
        process.join()
        child.close()


def _serve(parent: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print; stdout is for results.
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", EnsembleWarning)
    warnings.showwarning = lambda message, *_, **__: parent.send(message)
    try:
        with progress.listening(parent.send):
            parent.send(parent.recv()())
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
