"""Every job on a run can be done from Python, and gives what its command prints."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import TOY, quietly

import ensemble
from ensemble.common import progress

TEXT = "Darwin went to Lima . " * 3 + "We met Marie Curie in La Rioja today ."
SMALL_CRF = {"kind": "crf", "iterations": 30}


@pytest.fixture
def run(project):
    return ensemble.Run.open("ensemble.toml")


@pytest.mark.parametrize(
    ("command", "job"),
    [
        ("check", lambda run: ensemble.check()),
        ("train-all", lambda run: ensemble.train()),
        ("project --k 2", lambda run: run.project(k=2)),
        ("evaluate", lambda run: run.compare()),
        ("fit --method weighted -o c.json", lambda run: run.fit(method="weighted")),
        ("search-combos --method vote -o c.json", lambda run: run.search_combos(method="vote")),
        ("audit --top 3", lambda run: run.audit(top=3)),
    ],
)
def test_a_result_has_the_json_that_its_command_prints(run, cli, command, job):
    with quietly():
        result = job(run)
    assert result.to_json().keys() and "<table" in result._repr_html_()
    printed = json.loads(cli(*command.split(), "--json").stdout)
    assert json.loads(json.dumps(result.to_json())) == printed


def test_only_save_combiner_writes(run):
    best = run.search_combos(method="vote", size=1).best
    assert not (run.path / "combiner.json").exists()
    run.save_combiner(best.combiner)
    assert {e.taggers for e in ensemble.load(run).extract("She moved to Paris.")} == {best.taggers}


@pytest.mark.parametrize(("job", "method"), [("search_combos", "vote"), ("fit", "weighted")])
def test_saving_gives_what_the_command_saves(run, cli, job, method):
    record = json.loads((run.path / "run.json").read_text())
    for name in ("wide", "narrow"):
        record["taggers"][name]["reads_raw_text"] = False
    (run.path / "run.json").write_text(json.dumps(record))
    saved = run.path / "combiner.json"
    assert "best of those" in cli(job.replace("_", "-"), "--method", method).stderr
    by_command = ensemble.Combiner.load(saved)
    saved.unlink()
    with quietly():
        getattr(run, job)(method=method, save=True)
    assert ensemble.Combiner.load(saved) == by_command
    assert set(by_command.taggers) <= set(run.text_readers)


def test_an_ending_that_is_not_json_is_refused_before_any_search(run, cli):
    result = cli("search-combos", "-o", "best.csv", status=1)
    assert "End its name in .json" in result.stderr and not result.stdout


def test_a_dict_with_data_in_memory_trains_from_any_thread_and_opens_by_its_folder(here):
    config = {"data": {"train": TOY, "dev": TOY}, "taggers": {"crf": SMALL_CRF}}
    with quietly(), ThreadPoolExecutor() as thread:
        run = thread.submit(ensemble.train, config).result()
        reopened = ensemble.Run.open(run.path)
        assert reopened.to_json()["taggers"][0]["dev"]["f1"] == 1
        assert len(reopened.cross_validate(2).folds["crf"]) == 2
    assert reopened.predict(TOY.corpus).spans() == TOY.spans()


def test_a_run_with_no_data_extracts_learns_from_raw_text_and_is_distilled(here, cli):
    Path("raw.txt").write_text(TEXT)
    Path("ensemble.toml").write_text(
        '[taggers.people]\nkind = "gazetteer"\nwords = { PER = ["Darwin", "Marie Curie"] }\n'
        '[taggers.places]\nkind = "gazetteer"\nwords = { LOC = ["Lima", "La Rioja"] }\n'
    )

    def extracted(*flags):
        rows = cli("extract", *flags, stdin="Darwin went to Lima .").stdout.splitlines()
        return [(row["text"], row["probability"]) for row in map(json.loads, rows)]

    cli("train-all")
    assert extracted("--k", 1) == [("Darwin", None), ("Lima", None)]
    assert "--text" in cli("fit", "--method", "unsupervised", status=1).stderr
    assert "dev data" in cli("extract", "--min-probability", 0.5, stdin="", status=1).stderr
    cli("fit", "--method", "unsupervised", "--text", "raw.txt")
    assert extracted() == extracted("--k", 1)
    cli("distill", "raw.txt")
    assert extracted("--tagger", "distilled") == extracted()


def test_a_lone_crfs_probability_trades_recall_for_precision(run):
    text = " ".join(ensemble.read("data/test.conll").corpus.tokens)
    found = ensemble.load(run, taggers="wide").extract(text)
    assert {entity.confidence for entity in found} == {1}
    likely = [entity for entity in found if entity.probability >= 0.8]
    assert 0 < len(likely) < len(found)
    assert ensemble.load(run, taggers="wide", min_probability=0.8).extract(text) == likely
    plain, careful = (run.project(min_probability=p).summaries["test"] for p in (None, 0.8))
    assert careful["precision"] > plain["precision"] and careful["recall"] < plain["recall"]


def test_old_models_serve_until_new_ones_replace_them(run, cli):
    before = cli("extract", "data/new-text.txt").stdout.count("\n")
    dev = Path("data/dev.conll")
    dev.write_text(dev.read_text().replace("\tO\n", "\tB-LOC\n", 1))

    def interrupt(step):
        raise KeyboardInterrupt

    with quietly(), pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        ensemble.train()
    result = cli("extract", "data/new-text.txt")
    assert result.stdout.count("\n") == before > 0
    assert "old model of wide, narrow, spelling" in result.stderr
    assert "old model" in cli("evaluate", "--split", "dev").stderr


def test_a_crash_in_a_plugin_leaves_its_traceback_in_the_run(here, plugin):
    plugin(
        "from taggers.crf import CrfTagger\n"
        "class Broken(CrfTagger):\n"
        "    def fit(self, *data):\n"
        "        return {}['lost']\n",
        "[ensemble.taggers]\nbroken = my_package:Broken",
    )
    config = {"data": {"train": TOY, "dev": TOY}, "taggers": {"mine": {"kind": "broken"}}}
    with quietly(), pytest.raises(ensemble.IncompleteError, match=r"mine\.log") as raised:
        ensemble.train(config)
    assert (
        'my_package.py", line 4, in fit' in (raised.value.result.path / "logs/mine.log").read_text()
    )


def test_a_label_for_each_token_is_trained_combined_and_scored_by_accuracy(here, cli):
    rows = "The\tDET\ncat\tNOUN\nsat\tVERB\n#\t#\n\nA\tDET\ndog\tNOUN\nran\tVERB\noh\tO\n\n"
    Path("pos.conll").write_text(rows * 5)
    Path("ensemble.toml").write_text(
        '[data]\ntrain = "pos.conll"\ndev = "pos.conll"\ntask = "tokens"\n'
        '[taggers.crf]\nkind = "crf"\niterations = 30\nseed = [1, 2]\n'
    )
    assert "accuracy" in cli("train-all", "--jobs", 2).stdout
    cli("search-combos", "--method", "vote")
    assert json.loads(cli("evaluate", "--json").stdout)["accuracy"] == 1
    Path("new.txt").write_text("A\ncat\nsat\n#\n")
    assert cli("predict", "new.txt").stdout == "A\tDET\ncat\tNOUN\nsat\tVERB\n#\t#\n\n"


def test_a_run_is_a_spacy_component(project):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("ensemble", config={"run": "runs/crf"})
    texts = ["no one", "She moved to Paris."]
    for docs in (map(nlp, texts), nlp.pipe(texts)):
        nothing, (paris,) = (doc.ents for doc in docs)
        assert (nothing, paris.text, paris.label_) == ((), "Paris", "LOC")
        assert 0 < paris._.probability < 1


def test_a_file_in_which_nothing_is_found_is_still_written_the_same(run):
    Path("in.conll").write_text("# none\nit  S-LOC\nwas  O\n")
    with quietly():
        ensemble.write(run.predict("in.conll"), "out.conll", format="same")
    assert Path("out.conll").read_text() == "# none\nit  O\nwas  O\n"
