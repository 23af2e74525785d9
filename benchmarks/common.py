"""What the benchmarks share: where the data is, and how things are timed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
RUNS = Path(__file__).parents[1] / "runs"
ENSEMBLE = [sys.executable, str(Path(__file__).parents[1] / "cli.py")]


def public_data() -> Path:
    if "ENSEMBLE_DATA" not in os.environ:
        sys.exit("Set ENSEMBLE_DATA to the folder of public data: see docs/benchmarks.md.")
    return Path(os.environ["ENSEMBLE_DATA"]).resolve()


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def measure_process(command: Sequence[object]) -> tuple[float, float]:
    """A whole process's seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def ensemble_json(*arguments: object) -> Any:
    command = [*ENSEMBLE, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def train(
    name: str, data: Mapping[str, Sequence[Path]], taggers: Mapping[str, Mapping[str, object]]
) -> Path:
    """Trains `runs/<name>`, unless that is done, and returns it."""
    tables = {"data": {split: list(map(str, paths)) for split, paths in data.items()}}
    lines = [f'run = "{name}"']
    for table, keys in {**tables, **{f"taggers.{n}": keys for n, keys in taggers.items()}}.items():
        lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    RUNS.mkdir(exist_ok=True)
    (RUNS / f"{name}.toml").write_text("\n".join(lines), "utf-8")
    ensemble_json("train-all", "-c", RUNS / f"{name}.toml")
    return RUNS / name
