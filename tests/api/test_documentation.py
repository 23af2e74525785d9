"""The public names load, their examples hold, and the example notebook runs."""

import doctest
import inspect
import sys
from importlib import import_module

import pytest
from support import ROOT, quietly

import ensemble

MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("ensemble", "taggers")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def test_every_exported_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs/python.md").read_text("utf-8")
    assert all(getattr(ensemble, name) for name in ensemble.__all__)
    assert [name for name in ensemble.__all__ if f"`{name}" not in reference] == []


@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(name, project):
    module = import_module(name)
    with quietly():
        result = doctest.testmod(module)
    assert result.failed == 0
    # doctest says nothing of a docstring that it cannot reach.
    source = inspect.getsource(module)
    assert result.attempted == source.count(">>> ") - source.count("doctest: +SKIP")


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
