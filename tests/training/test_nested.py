"""Runs whose data is nested, partly unlabelled, or in records with ids."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import TOY, quietly

import ensemble
from ensemble.combiners.methods.vote import Vote
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.documents import RawDocument
from ensemble.extraction.entities import find_entities
from ensemble.extraction.members import Member
from ensemble.extraction.passages import cut
from ensemble.formats import data_files
from ensemble.runs.models import level_settings, save_tagger
from ensemble.runs.nested import fit_levels
from ensemble.storage.files import files_in
from taggers.crf import CrfTagger

RUN = Path("runs/ensemble")
CONFIG = """
[data]
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"

[taggers.crf]
kind = "crf"
iterations = 30
"""
TOWNS = ["Lima", "Soria", "Paris", "Oslo"]
BANK = "The Bank of Lima is shut ."
IN_BANK = [("Bank of Lima", "ORG"), ("Lima", "LOC")]


def record(id, text, *spans):
    found = [(text.index(name), name, type) for name, type in spans]
    spans = [{"start": s, "end": s + len(name), "label": type} for s, name, type in found]
    return {"id": id, "source": "wire", "text": text, "spans": spans}


def records(split):
    """Each split ends with a record that has no labels, and would teach that towns are nothing."""
    rows = []
    for n, town in enumerate(TOWNS * 2):
        bank, day = f"Bank of {town}", f"{split}{n}"
        rows += [
            record(f"{day}a", f"The  {bank} is shut on {day} .", (bank, "ORG"), (town, "LOC")),
            record(f"{day}b", f"We went to {town} on {day} .", (town, "LOC")),
        ]
    return [*rows, record(split, f"We went to Oslo on {split} . " * 20) | {"spans": None}]


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(scope="module")
def trained_nested(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nested")
    for split in ("train", "dev", "test"):
        write_rows(folder / f"{split}.jsonl", records(split))
    (folder / "ensemble.toml").write_text(CONFIG)
    cli("train-all", "-c", folder / "ensemble.toml")
    return folder


@pytest.fixture
def run(trained_nested, here):
    shutil.copytree(trained_nested, here, dirs_exist_ok=True)
    with quietly():
        yield ensemble.Run.open("ensemble.toml")


def named(entities):
    return [(entity.text, entity.type) for entity in entities]


def test_both_levels_are_learned_and_scored_only_where_there_are_labels(run):
    (tagger,) = run.to_json()["taggers"]
    assert (tagger["dev"]["f1"], tagger["dev"]["gold"]) == (1, 24)
    assert named(ensemble.load(run).extract("We went to Oslo on dev .")) == [("Oslo", "LOC")]
    assert named(ensemble.load(run).extract(BANK)) == IN_BANK
    assert named(ensemble.load(run, overlaps="flat").extract(BANK)) == IN_BANK[:1]
    assert ensemble.train().to_json()["taggers"][0]["status"] == "unchanged"


def test_project_keeps_the_records_and_joins_a_later_gold_by_id(run, cli):
    cli("project", "-o", "out.jsonl")
    written = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    for now, then in zip(written[:-1], records("test")[:-1], strict=True):
        edges = [{key: span[key] for key in ("start", "end", "label")} for span in now["spans"]]
        assert now | {"spans": edges} == then
    write_rows("some.jsonl", records("test")[5::-1])
    scores = json.loads(cli("evaluate", "--gold", "some.jsonl", "--json").stdout)
    assert (scores["f1"], scores["gold"]) == (1, 9)


def test_new_ids_train_nothing_and_reach_the_output(run):
    write_rows("test.jsonl", [row | {"id": f"new-{row['id']}"} for row in records("test")])
    assert ensemble.train().to_json()["taggers"][0]["status"] == "unchanged"
    assert run.project().corpus.documents[0].id == "new-test0a"


def test_the_later_stages_learn_both_levels(run):
    (folds,) = run.cross_validate(2).taggers
    assert (folds.scores.f1, folds.scores.gold) == (1, 48)
    ensemble.train(final=True)
    assert len(level_settings(RUN / "final/crf")) == 2
    assert run.project(split="final-test").to_json()["splits"]["final-test"]["f1"] == 1
    Path("raw.txt").write_text(BANK)
    assert run.distill("raw.txt").entities == 2
    assert named(ensemble.load(run, taggers=["distilled"]).extract(BANK)) == IN_BANK


def test_data_in_memory_keeps_its_overlaps_gaps_and_ids(here):
    data = {split: records(split) for split in ("train", "dev")}
    with quietly():
        run = ensemble.train({"data": data, "taggers": {"crf": {"kind": "crf", "iterations": 30}}})
    scores = run.to_json()["taggers"][0]["dev"]
    assert (scores["f1"], scores["gold"]) == (1, 24)
    assert run.project().corpus.documents[0].id == "dev0a"


def test_a_files_member_abstains_on_the_documents_that_it_lacks(run):
    Path("ensemble.toml").write_text(
        CONFIG + '[taggers.theirs]\nkind = "files"\ndev = "a.jsonl"\ntest = "b.jsonl"\n'
    )
    write_rows("a.jsonl", records("dev")[3::-1])
    write_rows("b.jsonl", records("test")[:2])
    theirs = ensemble.train()._trained().predictions("dev").predictions.members["theirs"]
    seen = theirs.only_covered()
    assert (len(seen), [d.id for d in seen.corpus.documents]) == (
        6,
        ["dev0a", "dev0b", "dev1a", "dev1b"],
    )
    write_rows("b.jsonl", records("other")[:6] + records("test")[:1])
    with pytest.raises(ensemble.EnsembleError, match="no predictions for this text"):
        ensemble.train()


def test_predict_writes_a_column_for_each_level(run, cli):
    Path("new.conll").write_text("\n".join(BANK.split()))
    rows = cli("predict", "new.conll").stdout.splitlines()
    assert rows[1:4] == ["Bank\tB-ORG\tO", "of\tI-ORG\tO", "Lima\tI-ORG\tB-LOC"]
    assert cli("predict", "new.conll", "--overlaps", "flat").stdout.split("\n")[3] == "Lima\tI-ORG"


def test_nested_entities_are_found_once_wherever_passages_are_cut(run):
    extractor, text = ensemble.load(run), f"{BANK} " * 12
    for size in range(60, 60 + len(BANK), 3):
        passages = list(cut(RawDocument("", [text]), size, context=30))
        found, _ = find_entities(extractor._cascade, extractor._tokeniser, passages)
        assert named(entity for own in found for entity in own) == IN_BANK * 12


@pytest.mark.parametrize("k", [1, 3])
def test_lazy_members_skip_only_text_with_no_entity(run, monkeypatch, k):
    """The first two members know only the outer level, and the last adds the inner one."""
    Path("outer").mkdir()
    gold = run._trained().gold("dev").tagged().only_covered()
    save_tagger(fitted(gold.flattened(), None, Path("outer")), "crf", "", Path("flat"))
    models = {"a": Path("flat"), "b": Path("flat"), "c": RUN / "taggers/crf"}
    monkeypatch.setattr(CrfTagger, "cheap", False)
    corpus = Corpus.from_sentences([BANK.split(), ["We", "went", "."]])
    exact = Cascade(Vote(tuple(models), k), {name: Member(path) for name, path in models.items()})
    lazy = replace(exact, lazy=True)
    assert lazy.decide(corpus).combined.spans() == exact.decide(corpus).combined.spans()
    assert len(exact.decide(corpus).combined) == (2 if k == 1 else 1)
    _, read = lazy._run(corpus, lazy._predict_at)
    assert read["c"].tolist() == [True] * 7 + [k == 1] * 3


def test_the_spacy_component_has_a_span_group_scores_and_moves_without_its_run(run, here):
    import spacy
    from spacy.training import Example

    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("entity_ruler")
    ruler.add_patterns([{"label": "X", "pattern": "The Bank"}, {"label": "Y", "pattern": "shut"}])
    nlp.add_pipe("ensemble", config={"run": str(RUN)})
    nlp.to_disk("saved")
    shutil.rmtree(RUN)
    moved = Path("saved").rename("moved")
    assert {file.suffix for file in files_in(moved / "ensemble")} == {".json", ".safetensors"}

    nlp = spacy.load(moved)
    doc = nlp(BANK)
    assert [(span.text, span.label_) for span in doc.spans["ensemble"]] == IN_BANK
    assert [span.label_ for span in doc.ents] == ["ORG", "Y"]
    nlp.remove_pipe("entity_ruler")
    assert [token.ent_iob_ for token in nlp(BANK)] == list("OBIIOOO")
    gold = {"entities": [(4, 16, "ORG")], "spans": {"ensemble": [(4, 16, "ORG")]}}
    scores = nlp.evaluate([Example.from_dict(nlp.make_doc(BANK), gold)])
    assert (scores["ents_f"], scores["spans_ensemble_p"]) == (1, 0.5)


def fitted(train, dev, folder):
    return fit_levels(CrfTagger, [CrfTagger.Settings(iterations=30)], train, dev, folder)


@pytest.mark.parametrize(
    "spans",
    [
        [(0, 3, "A"), (0, 3, "B")],
        [(0, 3, "A"), (2, 4, "B")],
        [(0, 4, "A"), (1, 4, "B"), (2, 3, "A")],
    ],
    ids=["same", "crossing", "three levels"],
)
def test_every_kind_of_overlap_is_learned_though_dev_has_none(spans, tmp_path):
    one = Annotation.from_spans(Corpus.from_sentences([list("abcde")]), spans)
    tagger = fitted(Annotation.concatenate([one] * 5), one.flattened(), tmp_path)
    assert tagger.predict(one.corpus).spans() == spans


def test_a_stray_overlap_costs_no_second_model(tmp_path):
    flat = Annotation.concatenate([TOY] * 4)
    train = Annotation.from_spans(flat.corpus, [*flat.spans(), (1, 2, "LOC")])
    with pytest.warns(ensemble.EnsembleWarning, match="left 1 overlapping span of 217 out"):
        assert isinstance(fitted(train, train, tmp_path), CrfTagger)


def test_a_run_s_folder_of_predictions_holds_only_its_taggers(run):
    folder = RUN / "predictions/dev"
    assert (folder / "crf.lossless").exists()
    assert data_files(folder) == [folder / "crf.conll"]
