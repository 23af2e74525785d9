import os
import shutil
import signal
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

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
