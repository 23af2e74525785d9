"""What the benchmarks share: where the data is, and how things are timed."""

import gc
import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
RUNS = Path(__file__).parents[1] / "runs"
ENSEMBLE = [sys.executable, str(Path(__file__).parents[1] / "cli.py")]
# A process's peak memory starts at its parent's, so a small parent has to stand between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def public_data() -> Path:
    if "ENSEMBLE_DATA" not in os.environ:
        sys.exit("Set ENSEMBLE_DATA to the folder of public data: see docs/benchmarks.md.")
    return Path(os.environ["ENSEMBLE_DATA"]).resolve()


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def cpu_timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    gc.collect()
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def measure_process(command: Sequence[object]) -> tuple[float, float]:
    """A whole process's seconds, and the peak megabytes of it or of its largest worker."""
    launch = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    seconds, kilobytes = subprocess.run(launch, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), int(kilobytes) / 1024


def run(*arguments: object) -> str:
    command = [*ENSEMBLE, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def json_rows(path: Path) -> list[Any]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def write_rows(path: Path, rows: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def ensemble_json(*arguments: object) -> Any:
    return json.loads(run(*arguments, "--json"))


def preset(name: str) -> Path:
    """The config of a preset in `runs/<name>`, with its public data beside it."""
    run("init", RUNS / name, "--preset", name)
    link, data = {"patents": ("patents", "patents/labelled"), "spanish": ("conll2002-es",) * 2}[
        name
    ]
    if not (RUNS / name / link).exists():
        (RUNS / name / link).symlink_to(public_data() / data)
    return RUNS / name / "ensemble.toml"


def train(
    name: str,
    data: Mapping[str, Sequence[Path]],
    taggers: Mapping[str, Mapping[str, object]],
    **reading: object,
) -> Path:
    """Trains `runs/<name>`, unless that is done, and returns it."""
    tables = {"data": {split: list(map(str, paths)) for split, paths in data.items()} | reading}
    lines = [f'run = "{name}"']
    for table, keys in {**tables, **{f"taggers.{n}": keys for n, keys in taggers.items()}}.items():
        lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    RUNS.mkdir(exist_ok=True)
    (RUNS / f"{name}.toml").write_text("\n".join(lines), "utf-8")
    ensemble_json("train-all", "-c", RUNS / f"{name}.toml")
    return RUNS / name
