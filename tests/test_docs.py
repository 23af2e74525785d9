import re

import pytest
from support import ROOT

from ensemble.pipeline.config import read_config


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_python_example_runs():
    names = {}
    exec(example("docs/combining.md", "python"), names)
    assert len(names["result"]) == 2


def test_the_config_example_is_valid(here):
    (here / "ensemble.toml").write_text(example("docs/training.md", "toml"))
    kinds = [member.kind for member in read_config(here / "ensemble.toml").members]
    assert kinds == ["crf", "transformer", "flair"]


@pytest.mark.parametrize("preset", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.stem)
def test_every_preset_is_valid_and_named_in_the_help(preset, cli, here):
    cli("init", "--preset", preset.stem)
    assert len(read_config(here / "ensemble.toml").members) >= 3
    assert preset.stem in cli("init", "--help").stdout
