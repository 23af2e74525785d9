import json
import re
import tomllib
from pathlib import Path

import pytest

import ensemble
from ensemble.runs.corpora import public_corpus
from ensemble.runs.presets import preset_files

FIRST, SECOND = "Ito et al., Gene 1:2 (1999)", "Roe et al., Cell 3:4 (2000)"
TEXT = f"🙂 See\r\n{FIRST}; and {SECOND}. Also {FIRST}."


def run_that_joins_lists(**data):
    taggers = {"lists": {"kind": "gazetteer", "patterns": {"REF": [r"Ito[^.]*\.,.*?\)(?=\.)"]}}}
    return ensemble.train({"data": data, "taggers": taggers})


def test_a_span_of_several_references_is_split_only_on_request(here):
    whole = ensemble.load(run_that_joins_lists()).extract(TEXT)
    assert [entity.text for entity in whole] == [f"{FIRST}; and {SECOND}", FIRST]

    found = ensemble.load(run_that_joins_lists(split_references=True)).extract(TEXT)
    assert [(e.text, e.taggers) for e in found] == [(FIRST, ()), (SECOND, ()), (FIRST, ("lists",))]
    assert all(TEXT[entity.start : entity.end] == entity.text for entity in found)


@pytest.mark.parametrize("preset", ["references", "references-ensemble"])
def test_a_preset_names_fetched_files_once_and_leaves_the_test_patents_out(preset):
    data = tomllib.loads(preset_files()[preset].read_text("utf-8"))["data"]
    named = data["train"] + data["dev"]
    assert len(set(named)) == len(named)
    for corpus, held_out in {"patents": 5, "grobid-patents": 34}.items():
        fetched = {f"{corpus}/{name}" for name in public_corpus(corpus).files}
        assert len(fetched.difference(named)) == held_out
        named = [name for name in named if name not in fetched]
    assert not named


def test_the_references_preset_keeps_a_list_apart_and_leaves_patents_out(here, cli):
    """It is trained on a few invented lines, in the files that it names."""
    cli("init", "--preset", "references")
    data = tomllib.loads(Path("ensemble.toml").read_text("utf-8"))["data"]
    names = ["Abe", "Cole", "Diaz", "Funk", "Gray", "Hill", "Ito"]
    for number, name in enumerate(data["train"] + data["dev"]):
        cited = [
            f"{names[(number + n) % 7]} et al., Gene {number}:{n} ({1980 + n})" for n in (1, 2)
        ]
        Path(name).parent.mkdir(exist_ok=True)
        if name.endswith(".xml"):
            listed = "".join(f"<p><bibl>{reference}</bibl></p>" for reference in cited)
            Path(name).write_text(
                f"<patent-document><description><p>Lid {number} is known from "
                f'<bibl type="patent">US {number}</bibl> and these</p>{listed}'
                "</description></patent-document>"
            )
        else:
            first, *rest = re.findall(r"[(),]|[^ (),]+", cited[0])
            rows = ["See\tO", f"{first}\tB", *(f"{token}\tI" for token in rest), ".\tO"]
            Path(name).write_text("\n".join(rows))
    cli("train-all")
    result = cli("extract", stdin=f"A lid is known from US 7 and these\n\n{FIRST}\n\n{SECOND}")
    assert [json.loads(line)["text"] for line in result.stdout.splitlines()] == [FIRST, SECOND]
