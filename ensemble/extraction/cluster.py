"""Distributes the batches over the nodes of a Ray cluster, which need not share a disk."""

import logging
import secrets
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from ensemble.common import machine
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.extraction.members import Member
from ensemble.extraction.task import Batch, BatchResult, BatchResults, BatchTask
from ensemble.storage.files import files_in

_RETRIES = 10
_BATCHES_PER_WORKER = 3
_unpacked: dict[str, tuple[BatchTask, tempfile.TemporaryDirectory[str]]] = {}


@contextmanager
def connected(address: str) -> Iterator[bool]:
    """Connects to a cluster, and yields whether its workers have GPUs that may be used.

    A process has one connection. If it is open already, it is used and left open.
    """
    owns_connection = not ray.is_initialized()
    if owns_connection:
        if address.startswith("ray://"):
            require_extra("ray", "a ray:// address", "grpc")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise EnsembleError(
                f"no Ray cluster answers at {address}: {error}",
                "Start one with 'ray start --head', and give the address that it prints.",
            ) from None
    try:
        # Ray prints news of the cluster, such as a node's death, to stdout, where entities may go.
        with redirect_stdout(sys.stderr) if owns_connection else nullcontext():
            yield machine.chosen_device() != "cpu" and ray.cluster_resources().get("GPU", 0) >= 1
    finally:
        if owns_connection:
            ray.shutdown()


def run_on_ray(task: BatchTask, batches: Iterator[Batch], address: str) -> BatchResults:
    """Runs each batch as a Ray task, which moves to another worker if its own dies."""
    with connected(address) as has_gpus:
        on_gpus = has_gpus and task.cascade.is_costly
        workers = max(1, int(ray.cluster_resources().get("GPU" if on_gpus else "CPU", 1)))
        # Ray shows each worker its own GPU alone, so a GPU's number means nothing there.
        device = machine.chosen_device().partition(":")[0]
        work = ray.remote(
            num_gpus=int(on_gpus),
            max_retries=_RETRIES,
            max_calls=0,  # Left to itself, Ray would end a GPU's worker after every batch.
            runtime_env={"env_vars": machine.thread_limits(1)},  # A node's own may be a job's.
        )(_work)
        # Within a list the package is fetched only by a worker that asks for it.
        job, package = secrets.token_hex(8), [ray.put(_pack(task))]
        pending: deque[Any] = deque()
        for batch in batches:
            pending.append(work.remote(job, package, batch, device))
            if len(pending) >= _BATCHES_PER_WORKER * workers:  # This keeps memory constant.
                yield _finish(pending.popleft())
        yield from map(_finish, pending)


def _finish(pending: Any) -> BatchResult:
    try:
        return ray.get(pending)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", error), EnsembleError):
            raise cause from None
        raise EnsembleError(
            f"the cluster failed: {str(cause).strip().splitlines()[-1]}",
            "Each node needs the same release and extras. With `output`, a rerun resumes.",
        ) from None


def _pack(task: BatchTask) -> tuple[BatchTask, dict[tuple[str, str], bytes]]:
    return task, {
        (name, file.relative_to(model).as_posix()): file.read_bytes()
        for name, model in task.cascade.models.items()
        for file in files_in(model)
    }


def _work(job: str, package: list[Any], batch: Batch, device: str) -> BatchResult:
    if job not in _unpacked:
        task, files = ray.get(package[0])
        folder = tempfile.TemporaryDirectory(prefix="ensemble-")
        for parts, content in files.items():
            Path(folder.name, *parts).parent.mkdir(parents=True, exist_ok=True)
            Path(folder.name, *parts).write_bytes(content)
        members = {name: Member(Path(folder.name, name)) for name in task.cascade.models}
        _unpacked.clear()
        _unpacked[job] = replace(task, cascade=replace(task.cascade, members=members)), folder
    with machine.using_device(device):
        return _unpacked[job][0](batch)
