"""The cores and GPUs at hand, and how processes that run side by side share them."""

import os
import shutil
import subprocess


def cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them. Asking torch would take seconds."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in map(str.strip, visible.split(",")) if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listing.returncode else listing.stdout.split()


def shares(processes: int) -> list[dict[str, str]]:
    """For each process, the environment variables that keep it to its part of the machine."""
    if processes == 1:
        return [{}]
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cores() // processes))
    devices = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus()] or [{}]
    return [{"OMP_NUM_THREADS": threads} | devices[n % len(devices)] for n in range(processes)]
