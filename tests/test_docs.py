"""The examples in the docs run, and the docs name all that a user can type."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT

from ensemble.runs.config import read_config
from ensemble.runs.presets import preset_files

PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


@pytest.fixture
def desk(project):
    """The files that the examples speak of, beside a trained run."""
    for split in ("dev", "test"):
        shutil.copytree(f"runs/crf/predictions/{split}", split)
        shutil.copy(f"data/{split}.conll", ".")
    text = Path("data/new-text.txt").read_text("utf-8")
    page = (
        '<html><meta name="citation_patent_number" content="US:1">'
        '<meta name="citation_reference" content="Ito, Gene 1:2 (1999)">'
        f'<section itemprop="description">{text}</section></html>'
    )
    records = "id,authors,year,journal,volume,pages\n7,Ito,1999,Gene,1,2-3\n"
    for name, content in {
        "texts/a.txt": text * 9,
        "pages/US1": page,
        "records/a.csv": records,
    }.items():
        Path(name).parent.mkdir()
        Path(name).write_text(content, "utf-8")


@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "sh") or examples(p, "python")])
def test_the_examples_run(page, desk, cli):
    for line in "".join(examples(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        assert program == "ensemble"
        words += ["elsewhere"] * (words[0] == "init")  # The desk's own config trains faster.
        expanded = (path for word in words for path in sorted(glob.glob(word)) or [word])  # noqa: PTH207
        cli(*expanded, stdin="a\nq\n")
    for code in examples(page, "python"):
        exec(code, {})


def test_the_config_examples_are_valid(here):
    (here / "ensemble.toml").write_text("".join(examples("config", "toml")))
    kinds = [member.kind for member in read_config(here / "ensemble.toml").members]
    assert kinds == ["crf", "transformer", "flair", "pretrained", "gazetteer", "files"]


def test_the_example_kind_joins_a_run_from_a_package_of_its_own(project, cli, plugin):
    (code,), (registration,) = (examples("contributing", kind) for kind in ("python", "ini"))
    plugin(code, registration.replace("project.entry-points.", "").replace('"', ""))
    with Path("ensemble.toml").open("a") as config:
        config.write('\n[taggers.known]\nkind = "memoriser"\nlongest = 4\n')
    cli("train-all")
    assert '"text": "Paris"' in cli("extract", "--tagger", "known", stdin="in Paris").stdout


@pytest.mark.parametrize("preset", preset_files())
def test_every_preset_is_valid_and_named_in_the_help(preset, cli, here):
    cli("init", "--preset", preset)
    assert len(read_config(here / "ensemble.toml").members) >= 1
    assert preset in cli("init", "--help").stdout


def test_every_flag_and_config_key_is_documented():
    manual = "".join(path.read_text("utf-8") for path in PAGES.values())
    surface = (ROOT / "tests/release/surface.txt").read_text()
    lines = re.findall(r"(?m)^(?:command|config) .* = (.*)", surface)
    names = {name for line in lines for name in line.split()}
    assert not [name for name in names if not re.search(rf"(?<!\w){name}(?![\w-])", manual)]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
