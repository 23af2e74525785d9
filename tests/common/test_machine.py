import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from ensemble.common import machine
from ensemble.common.errors import EnsembleError


@pytest.fixture(autouse=True)
def linux_with_two_gpus(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.delenv("ENSEMBLE_DEVICE", raising=False)


@pytest.mark.parametrize(
    ("preset", "workers", "each"),
    [("32", 32, "1"), ("32", 3, "10"), ("2", 4, "1"), ("8,2", 2, "4")],
)
def test_a_preset_number_of_threads_is_divided_among_workers(monkeypatch, preset, workers, each):
    monkeypatch.setenv("OMP_NUM_THREADS", preset)
    assert [share["OMP_NUM_THREADS"] for share in machine.worker_environments(workers)] == [
        each
    ] * workers


def test_a_containers_cpu_quota_counts(monkeypatch, tmp_path):
    from joblib.externals.loky.backend import context

    (tmp_path / "cpu.max").write_text("400000 100000\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path.endswith("cpu.max"))
    monkeypatch.setattr(context, "open", lambda _: (tmp_path / "cpu.max").open(), raising=False)
    assert machine.cores() == 4
    assert machine.worker_environments(2)[0]["OMP_NUM_THREADS"] == "2"


def test_windows_gets_no_more_workers_than_its_pools_take(monkeypatch):
    from concurrent.futures import ProcessPoolExecutor

    monkeypatch.setenv("OMP_NUM_THREADS", "128")
    assert len(machine.worker_environments(128)) == 128
    monkeypatch.setattr(sys, "platform", "win32")
    assert len(machine.worker_environments(128)) == machine.workers(128) == 61
    with pytest.raises(ValueError, match="<= 61"):
        ProcessPoolExecutor(62)


@pytest.mark.parametrize(
    ("device", "count", "visible"),
    [
        (None, 2, ["3", "5", "3"]),
        ("CUDA", 2, ["3", "5", "3"]),
        ("cuda:1", 1, [None] * 3),
        ("mps", 1, [None] * 3),
        ("cpu", 0, [None] * 3),
    ],
)
def test_workers_take_turns_at_the_gpus_that_the_user_allows(device, count, visible):
    with machine.using_device(device):
        assert len(machine.gpus()) == count
        assert [
            share.get("CUDA_VISIBLE_DEVICES") for share in machine.worker_environments(3)
        ] == visible
    assert "ENSEMBLE_DEVICE" not in os.environ


def test_an_unknown_device_is_refused_by_the_name_it_came_under(monkeypatch):
    with pytest.raises(EnsembleError, match="`device`: unknown"), machine.using_device("gpu"):
        pass
    monkeypatch.setenv("ENSEMBLE_DEVICE", "cuda:one")
    with pytest.raises(EnsembleError, match="ENSEMBLE_DEVICE: unknown"):
        machine.gpus()


def test_commands_work_where_neither_the_install_nor_the_home_can_be_written(project, cli):
    """Root ignores permissions, so a file lies where each of the cache's folders would be made."""
    site, blocked = project / "site", project / "blocked"
    blocked.touch()
    for package in ("ensemble", "taggers"):
        shutil.copytree(ROOT / package, site / package, ignore=lambda *_: ["__pycache__"])
    for folder in list(site.glob("**/")):
        (folder / "__pycache__").touch()
    commands = [["extract", "data/new-text.txt"], ["search-combos", "--method", "vote"]]
    script = f"""if True:
        import numba, pytest
        from ensemble.commands import main
        from ensemble.core import decoding as lattice
        pytest.raises(RuntimeError, numba.njit, lattice._contiguous, cache=True)
        for command in {commands}:
            main(command, standalone_mode=False)
    """
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    extracted = cli(*commands[0]).stdout_bytes
    ran = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | places | {"PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert ran.stdout.startswith(extracted)
    assert Path("runs/crf/combiner.json").exists()
