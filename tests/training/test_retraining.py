import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, annotations, corpora

import ensemble
from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.scoring.folds import cut_folds
from ensemble.storage.files import files_in

RUN = Path("runs/ensemble")
CONFIG = """
[data]
train = "train/*"
dev = "dev.conll"
test = "test.conll"
[taggers.words]
kind = "crf"
features = ["words"]
window = 1
l1 = 0
"""
FILES = '[taggers.theirs]\nkind = "files"\ndev = "theirs-dev.txt"\ntest = "theirs-test.txt"\n'


def document(name):
    """A name has no context to give it away, so only a tagger that has learned it finds it."""
    return f"Lima\tB-LOC\n\n{name}\tB-LOC\n\n" * 3 + "".join(f"{name}{n}\tO\n\n" for n in range(20))


@pytest.fixture
def towns(here):
    Path("train").mkdir()
    for path, name in {"train/a": "Ayr", "train/b": "Bath", "dev": "Cork", "test": "Deal"}.items():
        Path(f"{path}.conll").write_text(document(name))
    Path("ensemble.toml").write_text(CONFIG)


def known(cli):
    names = ["Ayr", "Cork", "Deal"]
    Path("new.conll").write_text("\n\n".join(names) + "\n")
    rows = cli("predict", "new.conll").stdout.split("\n")
    return [row.split("\t")[0] for row in rows if row.endswith("LOC")]


def test_final_models_learn_dev_and_on_request_test_and_leave_dev_predictions_alone(towns, cli):
    cli("train-all")
    assert known(cli) == ["Ayr"]
    before = [file.read_bytes() for file in files_in(RUN / "predictions/dev")]
    assert "--final" in cli("evaluate", "--split", "final-test", status=1).stderr

    assert "final training" in cli("train-all", "--final").stdout
    assert known(cli) == ["Ayr", "Cork"]
    assert json.loads(cli("evaluate", "--split", "final-test", "--json").stdout)["recall"] == 0.5
    again = json.loads(cli("train-all", "--final", "--json").stdout)
    assert again["final"][0]["status"] == "unchanged"

    cli("train-all", "--final", "--with-test")
    assert known(cli) == ["Ayr", "Cork", "Deal"]
    assert "without --with-test" in cli("evaluate", "--split", "final-test", status=1).stderr
    assert [file.read_bytes() for file in files_in(RUN / "predictions/dev")] == before


def test_an_outdated_final_model_is_passed_over(towns, cli):
    cli("train-all", "--final")
    Path("train/a.conll").write_text(document("Deal"))
    cli("train-all")
    assert known(cli) == ["Deal"]
    assert "out of date" in cli("predict", "new.conll").stderr


def test_no_fold_sees_its_own_document(towns, cli):
    (tagger,) = json.loads(cli("cross-validate", "--leave-one-out", "--json").stdout)["taggers"]
    assert [fold["recall"] for fold in tagger["folds"]] == [0.5] * 3
    assert "Deal" not in (RUN / "gold/out-of-fold.conll").read_text()
    scored = json.loads(cli("evaluate", "--split", "out-of-fold", "--json").stdout)
    assert (scored["gold"], scored["predicted"]) == (18, 9)
    assert (RUN / "predictions/out-of-fold/words.probabilities").exists()
    assert "(folds): unchanged" in cli("cross-validate", "--leave-one-out").stderr

    Path("dev.conll").write_text(document("Eger"))
    cli("train-all")
    assert "cross-validate" in cli("evaluate", "--split", "out-of-fold", status=1).stderr


def test_out_of_fold_predictions_fit_a_combiner(towns, cli):
    Path("ensemble.toml").write_text(CONFIG + 'scheme = ["BIO", "BIOES"]')
    cli("cross-validate", "--folds", 2, "--with-test", "--jobs", 2)
    fitted = cli("fit", "--method", "weighted", "--split", "out-of-fold")
    assert "these folds include test" in fitted.stderr
    assert json.loads((RUN / "combiner.json").read_text())["method"] == "weighted"
    assert known(cli) == ["Ayr"]


def test_killed_cross_validation_keeps_its_finished_folds(towns, cli):
    command = [sys.executable, str(ROOT / "cli.py"), "cross-validate", "--leave-one-out"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    while not (done := list(RUN.glob("folds/words/*/0/done.json"))):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    done[0].write_text('{"format_version": 1, "seconds": 1000}')
    (tagger,) = json.loads(cli(*command[2:], "--json").stdout)["taggers"]
    assert tagger["training_seconds"] > 1000
    assert [fold["recall"] for fold in tagger["folds"]] == [0.5] * 3
    assert not files_in(RUN / "folds")


def test_another_systems_files_join_a_run(towns, cli):
    Path("ensemble.toml").write_text(CONFIG + FILES)
    for split in ("dev", "test"):
        theirs = Path(f"{split}.conll").read_text().replace("\tB-", " S-").replace("\t", " ")
        Path(f"theirs-{split}.txt").write_text(theirs)
    cli("train-all", "--final")
    for split in ("dev", "test", "final-test"):
        gold = f"{split.removeprefix('final-')}.conll"
        assert ensemble.evaluate(RUN / f"predictions/{split}/theirs.conll", gold).f1 == 1
    assert "unable to read raw text: theirs" in cli("extract", stdin="Lima").stderr
    assert "unable to tag train: theirs" in cli("cross-validate", "--folds", 2).stderr

    Path("theirs-dev.txt").write_text(Path("theirs-dev.txt").read_text().replace("S-LOC", "O", 1))
    assert "theirs: trained" in cli("train-all").stderr
    Path("theirs-dev.txt").write_text("Other O\ntext O\n")
    assert "no predictions for this text" in cli("train-all", status=1).stderr


@given(st.lists(st.integers(1, 50), min_size=2, max_size=12), st.data())
def test_folds_are_whole_documents_and_none_is_empty(sizes, data):
    corpus = Corpus.concatenate([Corpus.from_sentences([["w"]] * size) for size in sizes])
    count = data.draw(st.integers(2, len(sizes)))
    cuts = cut_folds(corpus, count)
    assert (len(set(cuts)), cuts[0], cuts[-1]) == (count + 1, 0, len(corpus))
    assert list(cuts) == sorted(cuts)
    assert set(cuts) <= set(corpus.document_bounds)


def test_too_few_documents_give_even_folds_of_sentences():
    corpus = Corpus.from_sentences([["w"] * 3] * 10)
    assert cut_folds(corpus, 5) == (0, 6, 12, 18, 24, 30)
    for count in (None, 11):
        with pytest.raises(EnsembleError, match="`folds`"):
            cut_folds(corpus, count)


@given(annotations(), st.data())
def test_taking_tokens_keeps_the_spans_that_lie_whole_on_them(gold, data):
    kept = sorted(data.draw(st.sets(st.integers(0, len(gold.corpus) - 1))))
    positions = np.array(kept, dtype=int)
    whole = [span for span in gold.spans() if set(range(span.start, span.end)) <= set(kept)]
    assert gold.take(positions).placed_in(gold.corpus, positions).spans() == whole


@given(corpora(), st.data())
def test_a_taken_sentence_spans_neither_a_gap_nor_a_break(corpus, data):
    kept = sorted(data.draw(st.sets(st.integers(0, len(corpus) - 1))))
    opening = [n for n, at in enumerate(kept) if at - 1 not in kept or corpus.opens_sentence[at]]
    assert corpus.take(np.array(kept, dtype=int)).sentence_bounds.tolist() == [*opening, len(kept)]
