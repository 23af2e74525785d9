"""Shares the batches among the nodes of a Ray cluster, which need not share a disk."""

import logging
import secrets
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from ensemble.core.errors import EnsembleError
from ensemble.extraction.task import Batch, BatchResult, BatchResults, Task, in_order
from ensemble.storage.files import files_in

_RETRIES = 10
_AHEAD_A_WORKER = 3
_unpacked: dict[str, tuple[Task, tempfile.TemporaryDirectory[str]]] = {}


def run_on_ray(task: Task, batches: Iterator[Batch], address: str) -> BatchResults:
    """Plain tasks and not actors: Ray then moves a dead worker's batch to whichever is free."""
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise EnsembleError(
            f"no Ray cluster answers at {address}: {error}",
            "Start one with 'ray start --head', and give the address that it prints.",
        ) from None
    try:
        resources = ray.cluster_resources()
        on_gpus = task.cascade.is_costly and resources.get("GPU", 0) >= 1
        workers = max(1, int(resources.get("GPU" if on_gpus else "CPU", 1)))
        # Left to itself, Ray would end a GPU's worker after every batch.
        work = ray.remote(num_gpus=int(on_gpus), max_retries=_RETRIES, max_calls=0)(_work)
        # Within a list the parcel is fetched only by a worker that asks for it.
        job, parcel = secrets.token_hex(8), [ray.put(_pack(task))]
        yield from in_order(
            batches,
            lambda batch: work.remote(job, parcel, batch),
            _finish,
            _AHEAD_A_WORKER * workers,
        )
    finally:
        ray.shutdown()


def _finish(pending: Any) -> BatchResult:
    try:
        return ray.get(pending)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", error), EnsembleError):
            raise cause from None
        raise EnsembleError(
            f"the cluster failed: {str(cause).strip().splitlines()[-1]}",
            "Each node needs the same release and extras. With -o, the same command resumes.",
        ) from None


def _pack(task: Task) -> tuple[Task, dict[tuple[str, str], bytes]]:
    return task, {
        (name, file.relative_to(model).as_posix()): file.read_bytes()
        for name, model in task.cascade.models.items()
        for file in files_in(model)
    }


def _work(job: str, parcel: list[Any], batch: Batch) -> BatchResult:
    if job not in _unpacked:
        task, files = ray.get(parcel[0])
        folder = tempfile.TemporaryDirectory(prefix="ensemble-")
        for parts, content in files.items():
            Path(folder.name, *parts).parent.mkdir(parents=True, exist_ok=True)
            Path(folder.name, *parts).write_bytes(content)
        models = {name: Path(folder.name, name) for name in task.cascade.models}
        _unpacked.clear()
        _unpacked[job] = replace(task, cascade=replace(task.cascade, models=models)), folder
    return _unpacked[job][0](batch)
