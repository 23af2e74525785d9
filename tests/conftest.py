import os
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
