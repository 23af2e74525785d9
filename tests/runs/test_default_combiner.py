import shutil
from functools import partial
from pathlib import Path

import pytest
from support import quietly

import ensemble
from ensemble.combiners.methods.stack import Stack
from ensemble.runs.default_combiner import default_combiner

PHONES = "\n[taggers.rules]\nkind = 'gazetteer'\npatterns.PHONE = ['\\d{3}-\\d{4}']\n"
MODEL = """
from ensemble import Annotation, Tagger

class Model(Tagger):
    class Settings(Tagger.Settings):
        knows: dict[str, str]

    learns = False

    def predict(self, corpus):
        knows = self.settings.knows
        spans = [(n, n + 1, knows[word]) for n, word in enumerate(corpus.tokens) if word in knows]
        return Annotation.from_spans(corpus, spans).with_types(tuple(sorted({*knows.values()})))

    def fit(self, train, dev, checkpoints): ...
    def save(self, folder): ...
    def load(self, folder): ...
"""


def found(extractor, text):
    return [f"{entity.text}/{entity.type}" for entity in extractor.extract(text)]


def add_to_config(text):
    with Path("ensemble.toml").open("a") as config:
        config.write(text)


@pytest.fixture
def unlabelled(plugin):
    plugin(MODEL, "[ensemble.taggers]\nmodel = my_package:Model\n")
    knows = {
        "a": {"Ada": "PER", "Lisbon": "LOC", "Tuesday": "LOC"},
        "b": {"Ada": "PERSON", "Lisbon": "LOC", "aspirin": "DRUG"},
        "c": {"Ada": "PER", "Oslo": "LOC"},
    }
    taggers = {name: {"kind": "model", "knows": words} for name, words in knows.items()}
    taggers["list"] = {"kind": "gazetteer", "words": {"LOC": ["Tolvik"], "PER": ["Bo"]}}
    return ensemble.train({"run": "run", "taggers": taggers})


def test_with_no_data_a_member_votes_only_on_what_it_can_give(unlabelled):
    text = "Ada took aspirin in Lisbon and Tolvik on Tuesday"
    expected = ["Ada/PER", "aspirin/DRUG", "Lisbon/LOC", "Tolvik/LOC"]
    assert found(ensemble.load(unlabelled), text) == expected
    assert found(ensemble.load(unlabelled, types=["LOC"]), text) == expected[2:]
    assert found(ensemble.load(unlabelled, k=3), text) == ["Ada/PER"]
    assert found(ensemble.load(unlabelled, prefer="a"), text)[-1] == "Tuesday/LOC"
    assert len(found(ensemble.load(unlabelled, method="union"), text)) == 5


def test_a_pattern_for_a_type_that_dev_lacks_is_kept(project):
    add_to_config(PHONES)
    run = ensemble.train()
    text = "She moved to Paris. Call 555-1234."
    assert found(ensemble.load(run), text) == ["Paris/LOC", "555-1234/PHONE"]
    assert found(ensemble.load(run, types=["LOC"]), text) == ["Paris/LOC"]
    assert found(ensemble.load(run, method="weighted"), text)[-1] == "555-1234/PHONE"
    for choose in (run.fit, run.search_combos, partial(run.fit, text="data/new-text.txt")):
        choose(save=True)
        assert found(ensemble.load(run), text) == ["Paris/LOC", "555-1234/PHONE"]
    with pytest.warns(ensemble.EnsembleWarning, match="no word list for PHONE"):
        run.search_combos(method="vote")


def test_a_search_does_not_choose_a_vote_that_would_lose_a_list_s_type(here):
    words = [f"Name{n}" for n in range(60)]
    Path("dev.conll").write_text("".join(f"{word} B-PER\nof O\nx O\n\n" for word in words))
    knows = {"right": words, "a": ["x", "Name0"], "b": ["x", "Name1"]}
    taggers = {name: {"kind": "gazetteer", "words": {"PER": own}} for name, own in knows.items()}
    taggers["list"] = {"kind": "gazetteer", "patterns": {"PHONE": [r"\d{3}"]}}
    run = ensemble.train({"run": "other", "data": {"dev": "dev.conll"}, "taggers": taggers})
    run.search_combos(save=True)
    assert found(ensemble.load(run), "Name1 has 555") == ["Name1/PER", "555/PHONE"]


def test_extraction_fits_nothing_and_does_not_depend_on_its_batches(project, monkeypatch):
    monkeypatch.setattr(Stack, "_fit", None)
    extractor = ensemble.load("runs/crf")
    assert repr(extractor).startswith("<Extractor: stack of")
    texts = Path("data/new-text.txt").read_text("utf-8").split(". ")
    alone = [e for n, text in enumerate(texts) for e in extractor.extract(text, str(n))]
    assert list(extractor.extract_all(texts)) == alone != []


def test_a_run_with_no_stored_default_gives_the_same_and_is_not_written_to(project):
    text = Path("data/new-text.txt").read_text("utf-8")
    stored = ensemble.load("runs/crf").extract(text)
    shutil.rmtree("runs/crf/defaults")
    assert ensemble.load("runs/crf").extract(text) == stored
    assert not Path("runs/crf/defaults").exists()


def test_a_changed_tagger_renews_the_default_but_not_a_saved_choice(project):
    def default():
        run = ensemble.Run.open("runs/crf")._trained()
        return default_combiner(run, run.taggers)

    before = default()
    ensemble.Run.open("runs/crf").fit(method="span", save=True)
    config = Path("ensemble.toml")
    config.write_text(config.read_text().replace("window = 1", "window = 2"))
    ensemble.train()
    assert default() != before
    assert len(list(Path("runs/crf/defaults").iterdir())) == 1
    with quietly():
        assert repr(ensemble.load("runs/crf")).startswith("<Extractor: span of")


@pytest.mark.parametrize("k", [None, 2])
def test_with_no_data_gpe_reaches_another_members_loc(here, k):
    lists = {name: {"kind": "gazetteer", "words": {name: ["Lima"]}} for name in ("GPE", "LOC")}
    (entity,) = ensemble.load(ensemble.train({"taggers": lists}), k=k).extract("to Lima")
    assert (entity.type, entity.taggers) == ("LOC", ("GPE", "LOC"))
