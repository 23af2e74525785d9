"""What users stored with a release opens whole in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import quietly

import ensemble
from ensemble.runs.config import read_config
from ensemble.runs.models import load_tagger
from ensemble.runs.run import TrainedRun

pytestmark = pytest.mark.usefixtures("stored")


def test_a_run_extracts_with_its_saved_combination():
    found = ensemble.load("run").extract("Eve met La Paz")
    assert [(e.text, e.type, len(e.taggers)) for e in found] == [
        ("Eve", "PER", 2),
        ("La Paz", "LOC", 2),
    ]


@pytest.mark.parametrize(
    ("split", "f1"), [("dev", 6 / 7), ("test", 2 / 3), ("out-of-fold", 18 / 31), ("final-test", 1)]
)
def test_a_runs_predictions_are_scored(cli, split, f1):
    result = cli("evaluate", "--split", split, "--json")
    assert (json.loads(result.stdout)["f1"], result.stderr) == (f1, "")


def test_the_first_releases_run_is_migrated_and_stays_readable_when_added_to(cli):
    with pytest.raises(ensemble.EnsembleError, match="does not record where its data lies"):
        ensemble.Run.open("run").cross_validate(2)
    Path("raw.txt").write_text("Eve met La Paz")
    cli("distill", "raw.txt")
    record = json.loads(Path("run/run.json").read_text())
    assert (record["format_version"], record["config"]["folder"]) == (2, None)
    assert ensemble.Run.open("run").taggers == ("crf-BIO", "crf-BIOES", "distilled")


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_the_second_releases_run_opens_whole(stored, cli):
    config = TrainedRun.open(Path("run")).config
    assert config.data == read_config(Path("ensemble.toml")).data
    assert config.files()["dev"] == [Path("dev.conll").resolve()]
    found = ensemble.load("run").extract("Eve met La Paz")
    assert [(e.text, e.type) for e in found] == [("Eve", "LOC"), ("La Paz", "LOC")]
    result = cli("evaluate", "--json")
    assert (json.loads(result.stdout)["f1"], result.stderr) == (1, "")
    trained = json.loads(cli("train-all", "--json").stdout)["taggers"]
    assert [tagger["status"] for tagger in trained] == ["unchanged"] * 2


def test_nothing_in_a_run_is_trained_again(cli):
    trained = json.loads(cli("train-all", "--final", "--json").stdout)
    assert [tagger["status"] for tagger in trained["taggers"] + trained["final"]] == [
        "unchanged"
    ] * 4


@pytest.mark.parametrize(
    ("key", "status"),
    [
        ("iterations = 150", "unchanged"),
        ('algorithm = "lbfgs"', "unchanged"),
        ('algorithm = "adagrad"', "trained"),
    ],
)
def test_a_crf_of_crfsuites_stays_until_the_other_trainer_is_asked_for(cli, key, status):
    config = Path("ensemble.toml")
    config.write_text(config.read_text().replace('kind = "crf"', f'kind = "crf"\n{key}'))
    trained = json.loads(cli("train-all", "--json").stdout)["taggers"]
    assert {tagger["status"] for tagger in trained} == {status}
    assert load_tagger(Path("run/taggers/crf-BIO")).settings.uses_lbfgs == (status == "unchanged")


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_its_final_model_is_crfsuites_too(stored, cli):
    cli("train-all", "--final")
    assert load_tagger(Path("run/final/crf-BIO")).settings.uses_lbfgs


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_the_config_that_a_run_recorded_names_its_crfs_as_they_are(stored):
    run = TrainedRun.open(Path("run"))
    for member in run.config.members:
        assert run.record.member_fingerprint(member) == run.record.taggers[member.name].fingerprint


@pytest.mark.parametrize("method", ["vote", "span", "soft", "weighted", "stack"])
def test_a_combiner_combines(method):
    taggers = {"crf-BIO": [["B-PER", "O", "B-LOC"]], "crf-BIOES": [["S-PER", "O", "S-LOC"]]}
    combined = ensemble.project(taggers, method=method, combiner=f"combiners/{method}.json")
    assert combined.tags() == taggers["crf-BIO"]


@pytest.mark.parametrize("stored", [2], indirect=True)
@pytest.mark.parametrize("method", ["vote", "span", "soft", "weighted", "stack", "unsupervised"])
def test_a_combiner_renames_types_reads_scores_and_calibrates_as_it_did(stored, method):
    then = json.loads(Path("expected.json").read_text())[method]
    now = ensemble.project(["a.conll", "b.conll", "c.conll"], combiner=f"combiners/{method}.json")
    assert now.spans() == [(start, start + 1, "LOC") for start in then["starts"]]
    assert now.span_probabilities == pytest.approx(then["probabilities"], abs=1e-4)


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_min_probability_is_refused_where_the_calibrations_scores_are_gone(stored):
    Path("a.probabilities").unlink()
    with quietly(), pytest.raises(ensemble.EnsembleError, match="only tags"):
        ensemble.project(
            Path().glob("?.conll"), combiner="combiners/vote.json", min_probability=0.5
        )


@pytest.mark.xdist_group("torch")
@pytest.mark.parametrize("kind", ["flair", "transformer"])
def test_a_neural_tagger_gives_what_it_gave(kind):
    """These are networks of a few random weights, so their tags mean nothing."""
    then = json.loads(Path("neural/expected.json").read_text())[kind]
    corpus = ensemble.Corpus.from_sentences([["Eve", "met", "La", "Paz"]])
    now = load_tagger(Path("neural", kind)).predict(corpus)
    assert now.tags() == then["tags"]
    assert now.probabilities == pytest.approx(np.array(then["probabilities"]), abs=1e-4)


@pytest.mark.parametrize("stored", [1, 2], indirect=True)
def test_an_index_links_by_every_key_and_can_be_added_to(stored, cli):
    Path("more.jsonl").write_text('{"id": "later", "doi": "10.1093/nar/gkg595"}')
    assert (
        json.loads(cli("refs", "index", "more.jsonl", "-o", "index.duckdb", "--json").stdout)[
            "works"
        ]
        == 1
    )
    cited = [
        "doi:10.1093/nar/gkg595",
        'Zuker, "Mfold web server" (2003)',
        "Zuker, NAR 31:e9",
        "Zuker, NAR, 2003, p. 3406",
        "Res. on Acids 31:3406 (2003)",
        "Zuker, Nucleic Acids Res. vol. 31 (2003)",
    ]
    Path("cited.txt").write_text("\n".join(cited))
    rows = cli("refs", "link", "cited.txt", "--index", "index.duckdb").stdout.splitlines()
    assert [json.loads(row)["match"] for row in rows] == ["mfold"] * len(cited)
