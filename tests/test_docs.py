"""The examples in the docs run, and the docs name all that a user can type."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
from interface import config_tables, options_by_command
from support import ROOT

from ensemble.runs.config import read_config
from ensemble.runs.presets import preset_files

PAGES = {path.stem: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def section(page, heading):
    """The text under the heading that matches this pattern, down to the next heading."""
    parts = re.split(r"(?m)^#+ (.*)\n", PAGES[page].read_text("utf-8"))
    sections = zip(parts[1::2], parts[2::2], strict=True)
    return "".join(text for title, text in sections if re.search(heading, title))


def code_names(text):
    """The name that each piece of inline code begins with, as `words` in `words.TYPE`."""
    prose = re.sub(r"(?s)```.*?```", "", text)
    return {re.match(r"[\w-]*", code)[0] for code in re.findall(r"`([^`]+)`", prose)}


def table_rows(text):
    return [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]


def names_in_column(text, heading):
    """The code in the column of the text's table whose heading begins like this."""
    header, *rows = table_rows(text)
    (column,) = (n for n, cell in enumerate(header) if cell.strip().startswith(heading))
    return code_names("".join(row[column] for row in rows))


def documented_keys(table):
    """The keys that config.md describes in the place where a reader looks for this table's."""
    if table == "file":
        return set(tomllib.loads(examples("config", "toml")[0]))
    read_options = names_in_column(section("formats", "Read options"), "Key")
    if table == "file data":
        return names_in_column(section("config", r"`\[data\]`"), "Key") | read_options
    if table.startswith("flair "):
        return code_names(section("config", "Flair's embeddings"))
    every_kind = code_names(section("config", "The config")) & {"scheme", "seed"}
    if table == "files":  # Its keys are in prose, and in its example.
        text = section("config", "`files`")
        return {*re.findall(r"(?m)^(\w+) = ", text), *read_options, *every_kind}
    return names_in_column(section("config", f"`{table}`"), "Key") | every_kind


def replay(session):
    """Runs a session's commands in a shell, and returns them with what they print."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    replayed = ""
    for command in re.findall(r"(?m)^\$ (.*)", session):
        done = subprocess.run(
            command,
            shell=True,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        replayed += f"$ {command}\n{done.stdout}"
    return replayed


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "sh-session")])
def test_sessions_print_what_the_page_shows(page, here, cli):
    """With UPDATE_DOCS=1, the page is first rewritten to show what they print."""
    cli("init")
    shown = examples(page, "sh-session")
    printed = [replay(session) for session in shown]
    if os.environ.get("UPDATE_DOCS"):
        for old, new in zip(shown, printed, strict=True):
            PAGES[page].write_text(PAGES[page].read_text("utf-8").replace(old, new), "utf-8")
    assert examples(page, "sh-session") == printed


def test_the_first_example_in_the_readme_is_such_a_session():
    assert re.search(r"```(.*)", PAGES["README"].read_text("utf-8"))[1] == "sh-session"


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
    learners = ["crf", "transformer", "flair"]
    assert kinds == [*learners, "pretrained", "spacy", "gliner", "llm", "gazetteer", "files"]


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


@pytest.mark.parametrize("command", options_by_command())
def test_every_flag_is_in_its_commands_row_or_a_table_of_shared_flags(command):
    rows = table_rows(section("commands", "^Commands$"))
    (own,) = (code_names(row[-1]) for row in rows if re.match(rf" `{command}[ `]", row[0]))
    shared = names_in_column(section("commands", "Shared flags"), "Flag")
    read_options = names_in_column(section("formats", "Read options"), "Flag")
    flags = {flag for option in options_by_command()[command] for flag in option.opts}
    assert sorted(flags - own - shared - read_options) == []
    assert sorted(own - flags) == [], "the command has no such flag"


@pytest.mark.parametrize("table", config_tables())
def test_every_config_key_is_in_the_section_on_its_table(table):
    assert sorted(set(config_tables()[table]) - documented_keys(table)) == []


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
