import json
import random
import shutil
from pathlib import Path

import pytest

from ensemble import references
from ensemble.common.errors import EnsembleError
from ensemble.references import linking
from ensemble.references.parsing.labelled import read_labelled

pytestmark = pytest.mark.usefixtures("here")
# In this house style the journal comes first, which the rules do not know.
CITED = "Cell ~ Quist ~ Newts at rest ~ 71:345-50 (2003) doi:10.1000/7"


def in_house_style(rng):
    fields = {
        "journal": rng.choice(["Gene", "Cell", "Blood", "Brain Research"]),
        "author": rng.choice(["Ito", "Roe", "Müller", "Sato", "Abe"]),
        "title": " ".join(rng.sample(["Toads", "in", "ponds", "at", "night", "Frogs"], 3)),
        "volume": str(rng.randint(1, 99)),
        "pages": f"{rng.randint(100, 499)}–{rng.randint(500, 999)}",
        "date": str(rng.randint(1950, 2020)),
    }
    text, spans = "[1] ", []
    for (label, value), after in zip(fields.items(), [*[" ~ "] * 3, ":", " (", ")"], strict=True):
        spans.append([len(text), len(text) + len(value), label])
        text += value + after
    return {"text": text, "spans": spans}


LABELLED = [in_house_style(random.Random(seed)) for seed in range(40)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return references.train_parser(LABELLED, tmp_path_factory.mktemp("parser")).path


def test_a_model_learns_a_style_that_the_rules_misread(model):
    assert references.parse(CITED).journal != "Cell"
    found = references.parse(CITED, model=model)
    assert (found.authors, found.journal, found.title) == (("Quist",), "Cell", "Newts at rest")
    assert (found.year, found.volume, found.last_page, found.doi) == (
        2003,
        "71",
        "350",
        "10.1000/7",
    )


def test_the_rules_still_decide_what_is_a_publication_and_read_the_delimited_styles(model):
    texts = ["U.S. Pat. No. 5,223,409", "the cells", "", "Id.", "doi:10.1000/7"]
    texts += ["Ito, arXiv:2103.04567", "Okada N, 1999, J BIOL CHEM, V12, P34"]
    assert list(references.parse(texts, model=model)) == list(references.parse(texts))


@pytest.mark.parametrize("jobs", [1, 2])
def test_linking_parses_with_the_model(model, jobs, monkeypatch):
    monkeypatch.setattr(linking, "_MIN_BATCH_SIZE", 1)
    work = {"id": "newts", "authors": "Quist", "year": 2003, "journal": "Cell", "volume": 71}
    references.build_index([work], "index")
    assert references.link([CITED], "index")[0]["match"] is None
    linked = references.link([CITED] * 2, "index", model=model, jobs=jobs)
    assert [row["match"] for row in linked] == ["newts"] * 2


def test_one_command_trains_it_and_may_train_it_again(cli):
    noted = {"text": "In press", "spans": [{"start": 0, "end": 8, "label": "note"}]}
    Path("labelled.jsonl").write_text("\n".join(map(json.dumps, [*LABELLED, noted])))
    Path("cited.txt").write_text(CITED)
    assert "not learned: note" in cli("refs", "train", "labelled.jsonl", "-o", "parser").stdout
    counts = json.loads(cli("refs", "train", "labelled.jsonl", "-o", "parser", "--json").stdout)
    assert (counts["references"], counts["spans"]["journal"]) == (41, 40)
    parsed = json.loads(cli("refs", "parse", "cited.txt", "--model", "parser").stdout)
    assert parsed["journal"] == "Cell"


@pytest.mark.parametrize("namespace", ["", ' xmlns="http://www.tei-c.org/ns/1.0"'])
def test_tei_gives_its_fields(namespace):
    Path("cited.xml").write_text(
        f"""<listBibl{namespace}><bibl><author>Ito &amp; Roe</author>, <!-- checked -->
        <title level="j">Brain <lb/>Research</title> <biblScope unit="volume">7</biblScope>,
        <biblScope type="pp">12</biblScope></bibl></listBibl>"""
    )
    fields = {"author": "Ito & Roe", "journal": "Brain Research", "volume": "7", "pages": "12"}
    expected = ("Ito & Roe, Brain Research 7, 12", list(fields.items()))
    assert list(read_labelled("cited.xml", None)) == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ito, Gene 1:2 (1999)", "labelled:1: this is neither TEI XML nor JSON"),
        ('{"text": "Gene"}', "labelled:1: expected 'text' and 'spans'"),
        ('{"text": "Gene", "spans": [[0, 9, "journal"]]}', "is not a span of this text"),
        ('{"text": "Gene", "spans": [[0, 4, "venue"]]}', "no reference has a span labelled"),
        ("<listBibl/>", "no reference has a span labelled"),
        ("<listBibl>", "not sound XML"),
    ],
)
def test_bad_labels_are_refused_and_nothing_is_saved(content, message):
    Path("labelled").write_text(content)
    with pytest.raises(EnsembleError, match=message):
        references.train_parser("labelled", "parser")
    assert not Path("parser").exists()


def test_a_model_never_replaces_other_files(model):
    shutil.copytree(model, "parser")
    Path("parser/notes.txt").write_text("mine")
    for output in ("parser", "parser/notes.txt", "."):
        with pytest.raises(EnsembleError, match="would replace other files"):
            references.train_parser(LABELLED, output)


def test_a_folder_with_no_model_or_a_damaged_one_is_refused(model):
    shutil.copytree(model, "parser")
    Path("parser/weights.safetensors").write_text("")
    for folder, message in {"absent": "not a model for parsing", "parser": "damaged"}.items():
        with pytest.raises(EnsembleError, match=message) as raised:
            references.parse(CITED, model=folder)
        assert "refs train" in raised.value.remedy


def test_a_series_letter_goes_with_the_journal_however_the_labels_put_it():
    spans = [[0, 3, "author"], [5, 15, "journal"], [16, 19, "volume"], [21, 24, "pages"]]
    labelled = [
        {"text": f"Ito, Phys. Rev. D{n}, 345 (1999)", "spans": spans} for n in range(10, 40)
    ]
    model = references.train_parser(labelled, "parser").path
    found = references.parse("Ito, Phys. Rev. D72, 345 (1999)", model=model)
    assert (found.journal, found.volume) == ("Phys. Rev. D", "72")
