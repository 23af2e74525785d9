"""The report, in real headless Chromium. `CHROMIUM` names it if it is not on the path."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import ensemble

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "</script><img/src=x/onerror=alert(1)><!--"
NAME = "<b>$x_1$&amp;"
SENTENCES = [
    # A token, then its gold tag and each of three taggers'.
    ["Ada B-PER B-PER B-PER O", "ran O O O O"],
    [f"{MARKUP} O O B-LOC O"],
    ["La B-LOC B-LOC B-LOC B-LOC", "Rioja I-LOC I-LOC B-LOC I-LOC"],
    ["Lima B-LOC B-PER B-LOC B-LOC"],
    ["Ayr B-LOC B-LOC B-LOC B-LOC"],
]


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        assert not os.environ.get("CI"), (
            "Chromium is not installed, and CI may not skip these tests"
        )
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def files(here):
    names = ["gold.conll", "one.conll", "two.conll", f"{NAME}.conll"]
    for column, name in enumerate(names, start=1):
        rows = ("".join(f"{r.split()[0]}\t{r.split()[column]}\n" for r in s) for s in SENTENCES)
        Path(name).write_text("\n".join(rows))
    return names[1:]


@pytest.fixture
def opened(browser, cli):
    """Fails the test on any console message, dialog or request."""
    page, complaints = browser.new_page(viewport={"width": 360, "height": 700}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on(
        "request",
        lambda r: r.is_navigation_request() or r.url.startswith("data:") or complaints.append(r),
    )

    def open_report(*arguments):
        cli("report", *arguments)
        page.goto(Path("report.html").resolve().as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        return page

    yield open_report
    page.close()
    assert not complaints


def disputed(page):
    return [
        "".join(a.locator(".disputed").all_inner_texts()) for a in page.locator("article").all()
    ]


def test_filters_narrow_the_disagreements_and_markup_stays_text(opened, files):
    page = opened(*files, "--gold", "gold.conll")
    assert set(disputed(page)) == {"Ada", MARKUP, "LaRioja", "Lima"}
    page.select_option("#tagger", label="two")
    assert set(disputed(page)) == {MARKUP, "LaRioja"}
    page.select_option("#kind", label="split")
    assert disputed(page) == ["LaRioja"]
    page.select_option("#tagger", label=NAME)
    assert disputed(page) == []
    for select in ("#tagger", "#kind"):
        page.select_option(select, label="any")
    page.select_option("#type", label="PER")
    assert set(disputed(page)) == {"Ada", "Lima"}
    page.fill("#search", "ada RAN")
    assert (disputed(page), page.inner_text("#count")) == (["Ada"], "1 of 4")
    assert not page.locator("b").count()


def test_plots_and_tables_can_be_saved(opened, files):
    page = opened(*files, "--gold", "gold.conll")

    def saved(name):
        with page.expect_download() as download:
            page.click(f"a[download='{name}']")
        return Path(download.value.path()).read_text("utf-8")

    assert NAME in ElementTree.fromstring(saved("f1-with-intervals.svg")).itertext()
    assert "two,0,1,0,0,1,0,2\n" in saved("errors-by-kind.csv")
    assert r"\textless{}b\textgreater{}\$x\_1\$\&amp; & 100.00 & 75.00" in saved(
        "entity-scores.tex"
    )


def test_without_gold_the_taggers_are_set_against_their_ensemble(opened, files):
    page = opened(*files)
    assert page.locator("h2").all_inner_texts() == ["Agreement", "Disagreements"]
    assert page.locator("article").first.locator("th").nth(1).inner_text() == "ensemble"
    audited = [suspect.text.replace(" ", "") for suspect in ensemble.audit(files).suspects]
    assert disputed(page) == [text for text in audited if text != "Ayr"]
    assert "this is agreement: F1" in page.inner_text(".verdict")


def test_nested_spans_get_lanes_and_an_absent_tagger_is_said_to_be(opened, here):
    bank = {"id": "bank", "text": "Bank of Lima fell"}
    other = {"id": "other", "text": "Ada ran", "spans": [[0, 3, "PER"]]}
    nested, flat = (bank | {"spans": [[0, 12, "ORG"], [8, 12, "LOC"]][:n]} for n in (2, 1))
    files = {
        "gold": [nested],
        "a": [nested, other],
        "b": [flat, other | {"spans": []}],
        "c": [other],
    }
    for name, records in files.items():
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    page = opened("a.jsonl", "b.jsonl", "c.jsonl", "--gold", "gold.jsonl", "--k", 1)

    def rows(text):
        drawn = page.locator("article", has_text=text).locator("tr").all_inner_texts()
        return [" ".join(row.split()) for row in drawn[1:]]

    both = ["gold ORG", "LOC", "ensemble ORG", "LOC", "a ORG", "LOC"]
    assert rows("Lima") == [*both, "bmissed ORG", "c absent"]
    assert rows("Ada") == ["ensemble PER", "a PER", "bmissed", "c PER", "gold absent"]
    outer, inner = (page.locator(".span", has_text=t).first.bounding_box() for t in ("ORG", "LOC"))
    assert outer["x"] < inner["x"] < outer["x"] + outer["width"]
    assert "1 of 3 taggers saw only part of the text. The gold covers" in page.inner_text("header")


def test_a_run_is_scored_on_test_and_ranked_on_dev(opened, project):
    page = opened()
    assert page.inner_text("h1") == "crf: test"
    assert "votes on dev" in page.inner_text("#combinations")
    page.click("#more")
    assert 30 < page.locator("article").count() <= 60
    hidden = "(boxes) => boxes.map((box) => box.scrollWidth - box.clientWidth)"
    for width in (920, 1140, 1600):  # No column is cut off on a wide screen.
        page.set_viewport_size({"width": width, "height": 700})
        assert set(page.locator("figure .scrolls").evaluate_all(hidden)) == {0}
