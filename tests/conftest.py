import os
import shutil
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from support import from_tags, predictions_of

from ensemble.commands import main

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A script's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps consents and cached answers out of the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENSEMBLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    if "ENSEMBLE_DATA" not in os.environ:
        pytest.skip("ENSEMBLE_DATA is not set")
    return (Path(__file__).parents[1] / os.environ["ENSEMBLE_DATA"]).resolve()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def cli():
    """Runs a command, and checks its exit status. Any other exception fails the test."""

    def run(*arguments, status=0, stdin=None):
        with warnings.catch_warnings():
            result = CliRunner().invoke(
                main, list(map(str, arguments)), input=stdin, catch_exceptions=False
            )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def plugin(here, monkeypatch):
    """Installs a package `my_package` with this code and these entry points."""

    def install(code, entry_points):
        Path("site/mine-1.dist-info").mkdir(parents=True)
        Path("site/my_package.py").write_text(code)
        Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
        Path("site/mine-1.dist-info/entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(Path("site").resolve())

    yield install
    sys.modules.pop("my_package", None)


@pytest.fixture(scope="session")
def trained_project(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    cli("init", folder, "--preset", "crf")
    cli("train-all", "-c", folder / "ensemble.toml")
    return folder


@pytest.fixture
def project(trained_project, here):
    """A working folder with the `crf` preset trained in it, as `runs/crf`."""
    return shutil.copytree(trained_project, here, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def simulated():
    """Taggers with known skills: for each, the chance of being right on an X and on a Y."""

    def simulate(skills, sentences=600, seed=0):
        rng = np.random.default_rng(seed)
        kinds = rng.choice(["X", "Y"], sentences)

        def guess(kind, skill):
            if rng.random() < skill["XY".index(kind)]:
                return f"O B-{kind} I-{kind} O O"
            return rng.choice([f"O B-{kind} O O O", f"O O O O B-{kind}", "O O O O O"])

        gold = from_tags(*(f"O B-{kind} I-{kind} O O" for kind in kinds))
        members = [from_tags(*(guess(kind, skill) for kind in kinds)) for skill in skills]
        return predictions_of(*members, gold=gold)

    return simulate
