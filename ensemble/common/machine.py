"""The available cores and GPUs, and how parallel processes share them.

The user's choice of device is a context variable, so that each thread has its own and it is no
part of any tagger's settings. Nothing here asks torch, which takes seconds to import.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ensemble.common.errors import EnsembleError

DEVICE = "ENSEMBLE_DEVICE"
_MAX_WORKERS_ON_WINDOWS = 61
_device: ContextVar[str | None] = ContextVar("device", default=None)


def chosen_device() -> str:
    """Returns the device that the user chose: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`."""
    return _device.get() or _checked(os.environ.get(DEVICE) or "auto", DEVICE)


@contextmanager
def using_device(device: str | None) -> Iterator[None]:
    """Chooses the device for taggers that are fitted or loaded within, in workers too.

    None leaves the choice as it is.
    """
    token = _device.set(_device.get() if device is None else _checked(str(device), "`device`"))
    try:
        yield
    finally:
        _device.reset(token)


def _checked(device: str, source: str) -> str:
    if re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]*))?", name := device.strip().lower()):
        return name
    raise EnsembleError(
        f"{source}: unknown device {device!r}",
        "Choose from: auto, cpu, mps, cuda, or one GPU by its number, such as cuda:1.",
    )


def cores() -> int:
    """Counts the cores that this process may use, within its affinity and its CPU quota."""
    from joblib import cpu_count

    return cpu_count()


def threads() -> int:
    """Counts the threads that a whole job may run: `OMP_NUM_THREADS`, or one for each core."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(outermost) if outermost.isdecimal() else 0) or cores()


def thread_limits(count: int) -> dict[str, str]:
    """Returns the environment variables that limit a process to `count` threads."""
    # MKL and OpenBLAS heed their own variables before OpenMP's.
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count))


def gpus() -> list[dict[str, str]]:
    """Returns, for each usable GPU, the environment variables that limit a process to it."""
    device = chosen_device()
    if device == "cpu":
        return []
    on_apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    if device not in ("auto", "cuda") or on_apple_silicon:
        return [{}]
    return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _nvidia_gpus()]


def _nvidia_gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in map(str.strip, visible.split(",")) if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listing.returncode else listing.stdout.split()


def workers(wanted: int) -> int:
    """Returns as many of the wanted processes as this system can wait on at once."""
    return min(wanted, _MAX_WORKERS_ON_WINDOWS) if sys.platform == "win32" else wanted


def worker_environments(processes: int) -> list[dict[str, str]]:
    """Returns, for each of `workers(processes)`, environment variables with its threads and GPU."""
    processes = workers(processes)
    if processes == 1:
        return [{}]
    limits, devices = thread_limits(max(1, threads() // processes)), gpus() or [{}]
    return [limits | devices[n % len(devices)] for n in range(processes)]
