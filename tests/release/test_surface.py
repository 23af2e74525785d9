"""A program that follows the released docs keeps working: nothing in `surface.txt` may go.

That file lists the names that those docs show, and no others. It grows when a release's docs do.
"""

import inspect
import json
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from interface import config_tables, options_by_command

import ensemble
from ensemble.commands import main
from ensemble.formats.base import READ_OPTIONS
from ensemble.runs.presets import preset_files

PINNED = Path(__file__).with_name("surface.txt")
KEYED_BY_USERS = {"by_type", "by_tag", "contributions", "disagreements", "trust", "methods"}
PRINTING_JSON = (
    "check dev.conll --json",
    "train-all --final --json",
    "cross-validate --folds 2 --json",
    "project --json",
    "search-combos --json",
    "fit --method weighted --json",
    "fit --method unsupervised -o other.json --json",
    "evaluate --json",
    "audit dev.conll --gold slips.conll --json",
    "extract text.txt --front-page",
    "distill text.txt --json",
    "refs index works.jsonl -o index.duckdb --json",
    "refs parse cited.txt",
    "refs link cited.txt --index index.duckdb --years 2003",
    "refs summary linked.jsonl other.jsonl --json",
    "refs summary linked.jsonl -o table.jsonl",
    "refs summary linked.jsonl --by patent -o table.jsonl",
)


def flags():
    for name, options in options_by_command().items():
        yield f"command {name}", [flag for option in options for flag in option.opts]
        for option in options:
            yield f"choices {option.opts[-1]} of {name}", getattr(option.type, "choices", ())
    yield "presets", preset_files()


def config_keys():
    return ((f"config {table}", keys) for table, keys in config_tables().items())


def public_functions():
    run = ensemble.Run.open("run")
    names = ((run, vars(ensemble.Run)), *((m, m.__all__) for m in (ensemble, ensemble.references)))
    values = (getattr(owner, name) for owner, all_ in names for name in all_ if name[0] != "_")
    return filter(inspect.isroutine, values)


def python_names():
    yield "python ensemble", ensemble.__all__
    yield "python ensemble.references", ensemble.references.__all__
    extractor = ensemble.load("run")
    found = ensemble.search_combos(["dev.conll"], "dev.conll", method="vote")
    for function in (
        *public_functions(),
        *(extractor.extract, extractor.extract_all, extractor.extract_files, extractor.predict),
        *(ensemble.Combiner.load, ensemble.Combiner.save, ensemble.Annotation.from_probabilities),
        *(ensemble.Annotation.from_spans, ensemble.Annotation.tags, ensemble.Corpus.from_sentences),
        *(getattr(ensemble.Tagger, name) for name in ("fit", "predict", "save", "load")),
    ):
        parameters = inspect.signature(function).parameters.values()
        names = [
            f"{n}:{p.name}" if p.kind != p.KEYWORD_ONLY else p.name
            for n, p in enumerate(parameters)
            if p.kind != p.VAR_KEYWORD
        ]
        yield f"python {function.__qualname__}", names
    yield "python read options", READ_OPTIONS
    documented = {
        "Corpus": (ensemble.Corpus.from_sentences([]), "tokens sentences sentence_ranges"),
        "Annotation": (
            ensemble.project(["dev.conll"]),
            "corpus types spans tags probabilities scores span_probabilities",
        ),
        "Tagger": (ensemble.Tagger, "Settings learns cheap reads_raw_text reads_across_sentences"),
        "EnsembleError": (ensemble.EnsembleError(""), "cause remedy"),
        "scores": (
            ensemble.evaluate("dev.conll", "dev.conll"),
            "precision recall f1 by_type by_tag overlap",
        ),
        "search": (found, "best combinations evaluated held_out_f1"),
        "combination": (found.best, "taggers method k f1 no_agreements disagreements combiner"),
        "entity": (
            extractor.extract("Lima")[0],
            "doc start end type text confidence taggers probability",
        ),
        "Combiner": (found.best.combiner, "method taggers label_map explain to_json"),
        "Run": (ensemble.Run.open("run"), "path taggers text_readers to_json"),
    }
    for name, (value, attributes) in documented.items():
        yield f"python {name}", [a for a in attributes.split() if hasattr(value, a)]


def fields_in(value, path, keyed_by_users=False):
    if isinstance(value, list):
        for item in value:
            yield from fields_in(item, path)
    elif isinstance(value, dict):
        yield path, () if keyed_by_users else value.keys() - {"LOC", "PER"}
        for key, inner in value.items():
            yield from fields_in(
                inner, f"{path}.{'*' if keyed_by_users else key}", key in KEYED_BY_USERS
            )


def output_fields(cli):
    Path("text.txt").write_text("Eve met La Paz")
    Path("slips.conll").write_text(
        Path("dev.conll").read_text().replace("saw\tO", "Ada\tO").replace("B-LOC", "O", 1)
    )
    Path("works.jsonl").write_text('{"id": "x"}')
    Path("cited.txt").write_text("Zuker, NAR 31:3406 (2003)")
    for name in ("linked.jsonl", "other.jsonl"):
        cli("refs", "link", "cited.txt", "--index", "index.duckdb", "-o", name)
    for line in PRINTING_JSON:
        printed = cli(*line.split()).stdout
        name = " ".join(line.split()[: 1 + line.startswith("refs")]) + " patent" * ("--by" in line)
        if line.endswith("table.jsonl"):
            name, printed = f"{name} table", Path("table.jsonl").read_text()
        yield from fields_in(json.JSONDecoder().raw_decode(printed)[0], f"output {name} ")


def test_the_surface_is_what_was_promised(stored, cli):
    now = {}
    for owner, names in (*flags(), *config_keys(), *python_names(), *output_fields(cli)):
        now.setdefault(owner.strip(), set()).update(names)
    pairs = {(owner, name) for owner, names in now.items() for name in names}
    lines = (line.split(" = ") for line in PINNED.read_text().splitlines())
    promised = {(owner, name) for owner, names in lines for name in names.split()}
    assert not promised - pairs, "these have gone, which breaks users' programs"


@pytest.mark.parametrize("name", options_by_command())
def test_every_help_has_an_example(cli, name):
    assert f"ensemble {name}" in cli(*name.split(), "--help").stdout.partition("\n")[2]


@pytest.mark.parametrize(
    ("typed", "begun", "offered"),
    [
        ([], "train", ["train-all", "train-lm"]),
        (["refs", "link"], "--in", ["--index"]),
        (["project", "--method"], "s", ["span", "soft", "stack"]),
        (["init", "--preset"], "sp", ["spanish"]),
    ],
)
def test_the_shell_completes(typed, begun, offered):
    completions = ShellComplete(main, {}, "ensemble", "").get_completions(typed, begun)
    assert [item.value for item in completions] == offered
