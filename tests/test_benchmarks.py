"""The scripts are too slow to run here, but a module that moves must not leave one broken."""

import ast
import importlib

import pytest
from interface import commands
from support import ROOT

SCRIPTS = sorted([*ROOT.glob("benchmarks/*.py"), *ROOT.glob("scripts/*.py")])
COMMANDS = dict(commands())


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_what_a_script_imports_from_the_project_exists(script):
    for node in ast.walk(ast.parse(script.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("ensemble", "taggers")):
            exec(ast.unparse(node), {})


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_timed_with_flags_that_it_has(name, monkeypatch):
    pytest.importorskip("resource")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    lines = [job.command for job in importlib.import_module("width").JOBS.values()]
    own = [line.removeprefix(name) for line in lines if line.startswith(f"{name} ")]
    assert own, "add it to JOBS in benchmarks/width.py"
    for line in own:
        COMMANDS[name].make_context(
            name, line.format(mirror="url", corpus="wnut17", port=0).split()
        )
