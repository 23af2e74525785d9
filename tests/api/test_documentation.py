"""The public names load, their examples hold, and the example notebook runs."""

import doctest
import pkgutil
import sys
from importlib import import_module

import pytest
from support import ROOT, quietly

import ensemble
from ensemble import api

MODULES = [f"ensemble.api.{module.name}" for module in pkgutil.iter_modules(api.__path__)]


def test_every_exported_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs/python.md").read_text("utf-8")
    assert all(getattr(ensemble, name) for name in ensemble.__all__)
    assert [name for name in ensemble.__all__ if f"`{name}" not in reference] == []


def test_the_examples_in_docstrings_hold(project):
    modules = [name for name in MODULES if "spacy" not in name] + ["ensemble.core.annotation"]
    with quietly():
        results = [doctest.testmod(import_module(name)) for name in modules]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0


@pytest.mark.xdist_group("docs")
def test_the_notebook_runs_and_shows_tables_and_progress(here, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    notebook = nbformat.read(ROOT / "docs/example.ipynb", as_version=4)
    messages = []
    client = nbclient.NotebookClient(notebook, kernel_name="python3", timeout=300)
    process = client.process_message
    client.process_message = lambda message, *rest: (
        messages.append(message) or process(message, *rest)
    )
    client.execute()
    shown = str([message["content"] for message in messages])
    assert shown.count("<table") >= 4 and "<iframe" in shown
    assert "wide: trained" in shown and ": training" in shown and "━" in shown
