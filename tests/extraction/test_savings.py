"""The gate, lazy voting, quantising and distilling, on a corpus in which entities are rare."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import TINY, TOY, from_tags, quietly

import ensemble
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.extraction.gate import Gate
from ensemble.extraction.planning import ExtractionOptions, build_cascade
from ensemble.runs.models import learned_settings
from ensemble.runs.run import TrainedRun
from taggers.crf import CrfTagger

pytestmark = pytest.mark.xdist_group("torch")

CONFIG = f"""
[data]
train = "train.conll"
dev = "dev.conll"

[taggers.bert]
kind = "transformer"
model = "{TINY}"
epochs = 2
batch_size = 4
precision = "fp32"

[taggers.crf]
kind = "crf"
iterations = 40
scheme = ["BIO", "BIOES"]
"""


def sparse(seed):
    chance = random.Random(seed)
    words = ["the", "cells", "were", "washed", "and", "then", "dried", "twice"]
    filler = [
        [(word, "O") for word in chance.choices(words, k=9)] + [(".", "O")] for _ in range(400)
    ]
    pairs = zip(TOY.corpus.sentences(), TOY.tags(), strict=True)
    sentences = filler + [list(zip(*pair, strict=True)) for pair in pairs] * 3
    chance.shuffle(sentences)
    return sentences


@pytest.fixture(scope="module")
def trained_sparse(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    for seed, split in enumerate(("train", "dev")):
        rows = ("".join(f"{word}\t{tag}\n" for word, tag in s) for s in sparse(seed))
        (folder / f"{split}.conll").write_text("\n".join(rows))
    (folder / "new.txt").write_text("\n\n".join(" ".join(w for w, _ in s) for s in sparse(2)))
    (folder / "ensemble.toml").write_text(CONFIG)
    cli("train-all", "-c", folder / "ensemble.toml")
    return folder


@pytest.fixture
def run(trained_sparse, here):
    shutil.copytree(trained_sparse, here, dirs_exist_ok=True)
    return TrainedRun.open(Path("runs/ensemble"))


def extracted(cli, *arguments):
    return list(map(json.loads, cli("extract", "new.txt", *arguments).stdout.splitlines()))


def places(rows):
    return [(row["start"], row["end"], row["type"]) for row in rows]


def test_the_costly_tagger_reads_only_what_the_gate_lets_through(run, cli):
    corpus = Corpus.from_sentences([[word for word, _ in sentence] for sentence in sparse(2)])
    shares = {}
    for name, options in {
        "gated": ExtractionOptions(k=3),
        "lazy": ExtractionOptions(k=2),
        "exact": ExtractionOptions(exact=True),
    }.items():
        cascade = build_cascade(run, options)
        read = cascade._run(corpus, cascade._predict_at)[1]
        shares[name] = read["bert"].mean()
    assert shares["lazy"] == 0
    assert 0.1 < shares["gated"] < 0.2
    assert shares["exact"] == 1
    assert places(extracted(cli, "--k", 3)) == places(extracted(cli, "--k", 3, "--exact")) != []


def test_a_member_that_was_skipped_does_not_lower_a_probability(project, cli, monkeypatch):
    monkeypatch.setattr(CrfTagger, "cheap", False)  # So that the last member reads lazily.
    text = " ".join(ensemble.read("data/test.conll").corpus.tokens)
    lazy, exact = (
        ensemble.load("runs/crf", k=2, exact=exact).extract(text) for exact in (False, True)
    )
    assert sum(len(e.taggers) for e in lazy) < sum(len(e.taggers) for e in exact)
    means = [np.mean([entity.probability for entity in found]) for found in (lazy, exact)]
    assert means[0] == pytest.approx(means[1], abs=0.03)


def test_confidence_is_a_share_of_the_members_that_ran(run, cli):
    lazy, exact = extracted(cli, "--k", 2)[0], extracted(cli, "--k", 2, "--exact")[0]
    assert (lazy["taggers"], lazy["confidence"]) == (["crf-BIO", "crf-BIOES"], 1)
    assert (exact["taggers"], exact["confidence"]) == (["bert", "crf-BIO", "crf-BIOES"], 1)


@pytest.mark.parametrize("method", ["stack", "weighted", "soft"])
def test_the_costly_tagger_defers_to_an_agreement_that_dev_vouches_for(run, cli, method):
    with quietly():
        assert (
            build_cascade(run, ExtractionOptions(method)).early_exit is None
        )  # Dev has only 162 entities.
        assert build_cascade(run, ExtractionOptions(method, gate_recall=0.95)).early_exit == 2
    quick = extracted(cli, "--method", method, "--gate-recall", 0.95)
    assert places(quick) == places(extracted(cli, "--method", method, "--exact")) != []
    assert {tuple(row["taggers"]) for row in quick} == {("crf-BIO", "crf-BIOES")}


def test_a_tagger_with_no_vote_can_still_be_the_gate(run, cli):
    assert build_cascade(run, ExtractionOptions(taggers=("bert",))).gate.tagger.startswith("crf")
    assert {tuple(row["taggers"]) for row in extracted(cli, "--tagger", "bert")} == {("bert",)}
    assert "Did you mean 'bert'" in cli("extract", "new.txt", "--tagger", "bret", status=1).stderr


def test_a_run_without_its_predictions_extracts_with_no_gate(run, cli):
    shutil.rmtree(run.folder.path / "predictions")
    result = cli("extract", stdin="Darwin went to Lima.")
    assert "without a gate" in result.stderr
    assert "Lima" in result.stdout


def with_chances(gold, chances):
    return replace(gold, probabilities=np.column_stack([1 - chances, chances, 0 * chances]))


def test_the_threshold_is_the_highest_that_keeps_the_stated_recall():
    corpus = Corpus.from_sentences([["w"] * 9900])
    gold = Annotation.from_spans(corpus, [(n, n + 1, "X") for n in range(50, 9900, 100)])
    chances = np.zeros(9900)
    chances[gold.starts] = np.arange(1, 100) / 1000
    predicted = with_chances(gold, chances)
    gate = Gate.calibrated("crf", predicted, gold, 0.895)
    assert gate.threshold == 0.01
    assert gate.passes(predicted)[gold.starts].sum() == 90
    assert gate.passes(predicted).sum() == 90 * (8 + 1 + 8)
    assert Gate.calibrated("crf", predicted, gold, 0.999).threshold == 0.0005


def test_there_is_no_gate_where_entities_are_dense():
    gold = from_tags("B-X O O", "O B-X O", "O O O")
    assert Gate.calibrated("crf", with_chances(gold, gold.codes() * 0.9), gold, 0.99) is None


def test_a_quantised_copy_is_used_only_while_it_is_good_and_current(run, cli, monkeypatch):
    from ensemble.training.quantisation import quantise_run

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    before = extracted(cli, "--k", 3)
    assert not next(quantise_run(run, tolerance=-1, min_agreement=0)).kept
    assert not run.quantised("bert")
    (trial,) = json.loads(cli("quantise", "--json").stdout)["taggers"]
    assert (trial["name"], trial["kept"]) == ("bert", True)
    assert build_cascade(run, ExtractionOptions()).models["bert"] == run.folder.quantised("bert")
    assert build_cascade(run, ExtractionOptions(exact=True)).models["bert"] == run.folder.tagger(
        "bert"
    )
    assert places(extracted(cli, "--k", 3)) == places(before)

    manifest = run.folder.tagger("bert") / "tagger.json"
    manifest.write_text(manifest.read_text().replace('"seed": 0', '"seed": 1'))
    assert not run.quantised("bert")


def test_a_pretrained_member_is_judged_by_its_original_where_no_labels_can(run, cli):
    from ensemble.training.quantisation import quantise_run

    model = json.dumps(str(run.model("bert").resolve()))
    member = f'run = "other"\n[taggers.tuned]\nkind = "pretrained"\nmodel = {model}\n'
    Path("ensemble.toml").write_text(member)
    cli("train-all")
    before = extracted(cli)
    assert "quantise texts/" in cli("quantise", status=1).stderr
    assert "passed over" in cli("quantise", "new.txt", "--words", 20).stderr
    other = TrainedRun.open(Path("other"))
    assert not other.quantised("tuned")
    (trial,) = json.loads(cli("quantise", "new.txt", "--json").stdout)["taggers"]
    assert (trial["dev_f1"], trial["agreement"], trial["kept"]) == (None, 1, True)
    assert (other.quantised("tuned") / "model.onnx").exists()
    assert places(extracted(cli)) == places(before)

    # Its dev F1 is 0 whatever the copy does, so that alone cannot pass it.
    Path("dev.conll").write_text(
        Path("dev.conll").read_text().replace("-PER", "-A").replace("-LOC", "-B")
    )
    Path("ensemble.toml").write_text(member + '[data]\ndev = "dev.conll"\n')
    cli("train-all")
    other = TrainedRun.open(Path("other"))
    with quietly():
        assert not next(quantise_run(other, tolerance=1, min_agreement=1.01)).kept
    assert not other.quantised("tuned")


def test_a_student_learns_new_words_from_the_ensemble_and_stays_in_the_run(run, cli):
    Path("raw.txt").write_text("Darwin went to Quito .\n\n" * 20)
    taught = json.loads(cli("distill", "raw.txt", "--json").stdout)
    assert (taught["words"], taught["entities"], taught["dev"]["f1"]) == (100, 40, 1)
    teacher = str(run.folder.tagger("bert").resolve())
    assert learned_settings(run.folder.tagger("distilled")).embeddings == teacher
    assert "word=quito" in (run.folder.tagger("distilled") / "crf.json").read_text()
    assert places(extracted(cli, "--tagger", "distilled")) == places(extracted(cli, "--exact"))

    cli("train-all")
    evaluated = cli("evaluate")
    assert "distilled" in evaluated.stdout
    assert "changed" not in evaluated.stderr
    assert "cannot name" in cli("distill", "raw.txt", "--name", "Bert", status=1).stderr
    Path("ensemble.toml").write_text(
        CONFIG.replace("taggers.bert", "taggers.distilled")
        .split("model")[0]
        .replace("transformer", "crf")
    )
    assert "no longer fits" in cli("train-all").stderr


def test_a_student_is_not_taught_the_dev_that_it_is_scored_on(run, cli):
    dev = (" ".join(word for word, _ in sentence) for sentence in sparse(1))
    Path("dev.txt").write_text("\n\n".join(dev).replace(" .", "."))
    Path("raw.txt").write_text("Darwin went to Quito .\n\n" * 20)
    assert "Give new text" in cli("distill", "dev.txt", status=1).stderr
    result = cli("distill", "dev.txt", "raw.txt", "--json")
    assert f"left out {len(sparse(1))} sentences" in result.stderr
    assert json.loads(result.stdout)["words"] == 100
