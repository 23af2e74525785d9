"""What holds for every registered kind of tagger, on the real libraries with small models."""

import functools
import os
import shutil
import stat
import sys
from dataclasses import replace
from importlib.metadata import entry_points

import numpy as np
import pytest
from chat_server import ChatServer
from small_models import fine_tuned_bert, interrupted_at, ruler_pipeline, small_gliner, untrained
from support import TOY, TOY_NAMES

from ensemble.common import progress
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, SCHEMES
from ensemble.core.tags import decode_tags
from ensemble.formats import write
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import load_tagger, save_tagger
from ensemble.runs.nested import fit_levels
from ensemble.storage.files import files_in
from taggers.neural import NeuralTagger

pytestmark = pytest.mark.xdist_group("torch")

KINDS = sorted(entry_points(group="ensemble.taggers").names)
LEARNERS = [kind for kind in KINDS if tagger_class(kind).learns]
NETWORKS = [kind for kind in KINDS if issubclass(tagger_class(kind), NeuralTagger)]
CHARACTERS = {"kind": "char-lm", "hidden_size": 32, "characters": 250_000}
FLAIR = {"hidden_size": 32, "epochs": 12, "batch_size": 4, "learning_rate": 0.02, "dropout": 0.1}
NOTHING = Annotation.from_spans(Corpus.from_sentences([]), [])
# `O` and `#` are labels like any other here, and neighbours may share one.
LABELS = ["#" if t == "." else "O" if t.istitle() else "B-X" for t in TOY.corpus.tokens]
PARTS_OF_SPEECH = decode_tags(TOY.corpus, LABELS, "tokens").annotation


@pytest.fixture(scope="module")
def server():
    with ChatServer() as running:
        yield running


@pytest.fixture(scope="module")
def example(bert, server, tmp_path_factory):
    """Makes an unfitted tagger that can get the toy set right. A new kind must be added here."""

    @functools.cache
    def settings(name, scheme):
        folder = tmp_path_factory.mktemp(name)
        match name:
            case "crf":
                return {}
            case "crf embeddings":
                return {"embeddings": fine_tuned_bert(folder, bert)}
            case "files":
                write(gold_in(scheme), folder / "dev.conll", BIO)
                return {"dev": str(folder / "dev.conll")}
            case "flair":
                return FLAIR | {"embeddings": [CHARACTERS]}
            case "flair stacked":
                layers = [CHARACTERS | {"pooled": True}, {"kind": "transformer", "model": bert}]
                return FLAIR | {"embeddings": layers, "precision": "fp32"}
            case "gazetteer":
                names = [(" ".join(TOY.corpus.tokens[a:b]), type) for a, b, type in TOY.spans()]
                return {"words": {t: [n for n, type in names if type == t] for t in TOY.types}}
            case "gliner":
                small_gliner(bert, steps=60).save_pretrained(folder)
                return {"model": str(folder), "labels": {"PER": "person", "LOC": "location"}}
            case "llm":
                return {"model": "toy", "base_url": server.url, "labels": TOY.types}
            case "pipeline":
                return {"model": settings("pretrained", "BIO")["model"]}
            case "spacy":
                ruler_pipeline(TOY_NAMES).to_disk(folder)
                return {"model": str(folder)}
            case "pretrained":
                tuned = make("transformer", scheme)
                tuned.fit(gold_in(scheme), None, tmp_path_factory.mktemp("checkpoints"))
                tuned.save(folder)
                return {"model": str(folder), "precision": "fp32"}
            case "transformer":
                return {
                    "model": bert,
                    "epochs": 6,
                    "batch_size": 4,
                    "patience": 6,
                    "precision": "fp32",
                }
        pytest.fail(f"the kind {name!r} needs an example")

    def make(name, scheme="BIOES", **changes):
        return untrained(name.split()[0], scheme=scheme, **settings(name, scheme) | changes)

    return make


def gold_in(scheme):
    return PARTS_OF_SPEECH if scheme == "TOKENS" else TOY


@pytest.fixture(scope="module")
def language_models(tmp_path_factory):
    return tmp_path_factory.mktemp("language-models")


@pytest.fixture(scope="module")
def trained(example, language_models, tmp_path_factory):
    """A kind that does not learn is given no data. Flair's language models are trained once."""

    @functools.cache
    def train(name, scheme):
        tagger, checkpoints = example(name, scheme), tmp_path_factory.mktemp("checkpoints")
        shutil.copytree(language_models, checkpoints / "0")
        gold = gold_in(scheme)
        tagger.fit(*((gold, gold) if tagger.learns else (NOTHING, None)), checkpoints)
        shutil.copytree(checkpoints / "0", language_models, dirs_exist_ok=True)
        return tagger

    return lambda name, scheme="BIOES": train(name, scheme)


@pytest.fixture(params=[*KINDS, "flair stacked", "crf embeddings"])
def name(request):
    return request.param


def tag_new_text(tagger, *sentences):
    """A kind that cannot read new text must say so, and nothing more is asked of it."""
    corpus = Corpus.from_sentences(sentences)
    if tagger.reads_raw_text:
        return tagger.predict(corpus)
    with pytest.raises(EnsembleError):
        tagger.predict(corpus)
    return None


def assert_has_distributions_or_none(predicted):
    if (probabilities := predicted.probabilities) is not None:
        assert probabilities.shape == (len(predicted.corpus), 1 + 2 * len(predicted.types))
        assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("scheme", [*SCHEMES, "TOKENS"])
@pytest.mark.parametrize("name", LEARNERS)
def test_learns_a_toy_set_in_every_scheme_and_task(trained, name, scheme):
    predicted, gold = trained(name, scheme).predict(TOY.corpus), gold_in(scheme)
    assert (predicted.spans(), predicted.task) == (gold.spans(), gold.task)
    assert (predicted.probabilities.argmax(axis=1) == gold.codes()).all()


@pytest.mark.parametrize(
    ("name", "scheme"),
    [(name, "BIOES") for name in (*KINDS, "flair stacked")]
    + [(name, "TOKENS") for name in (*LEARNERS, "pretrained")],
)
def test_gives_the_same_after_save_and_load_with_no_pickle(trained, name, scheme, tmp_path):
    tagger = trained(name, scheme)
    save_tagger(tagger, name.split()[0], "", tmp_path / "tagger")
    suffixes = {file.suffix for file in files_in(tmp_path)}
    spacys_own = {"", ".cfg", ".jsonl", ".bin"} if name == "spacy" else set()  # msgpack and NumPy.
    assert suffixes <= {".conll", ".json", ".safetensors", ".txt"} | spacys_own
    before, after = (t.predict(TOY.corpus) for t in (tagger, load_tagger(tmp_path / "tagger")))
    assert after.tags() == before.tags() == gold_in(scheme).tags()
    assert np.array_equal(after.probabilities, before.probabilities)
    assert_has_distributions_or_none(after)


@pytest.mark.parametrize("name", LEARNERS)
def test_learns_nested_spans_and_gives_the_same_after_save_and_load(
    example, language_models, name, tmp_path
):
    surnames = [
        (a + 1, a + 2, "NAME") for a, _, _ in TOY.spans() if TOY.corpus.tokens[a] == "Marie"
    ]
    gold = Annotation.from_spans(TOY.corpus, TOY.spans() + surnames)
    for level in ("level-1", "level-2"):
        shutil.copytree(language_models, tmp_path / level / "0")
    tagger = fit_levels(tagger_class(name), [example(name).settings], gold, gold, tmp_path)
    save_tagger(tagger, name, "", tmp_path / "tagger")
    before, after = (t.predict(TOY.corpus) for t in (tagger, load_tagger(tmp_path / "tagger")))
    assert after.spans() == before.spans() == gold.spans()
    assert np.array_equal(after.scores, before.scores)
    assert after.scores.shape == (len(gold),)
    assert tagger.predict(NOTHING.corpus).spans() == []
    tagger.quantise()
    save_tagger(tagger, name, "", tmp_path / "quantised")
    assert load_tagger(tmp_path / "quantised").predict(TOY.corpus).spans() == gold.spans()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_saved_files_follow_the_umask(trained, name, tmp_path):
    tagger, before = trained(name), os.umask(0o027)
    try:
        save_tagger(tagger, name.split()[0], "", tmp_path / "tagger")
    finally:
        os.umask(before)
    assert {stat.S_IMODE(file.stat().st_mode) for file in files_in(tmp_path)} == {0o640}


def test_gives_the_same_batched_and_alone(trained, name):
    alone = [tag_new_text(trained(name), sentence) for sentence in TOY.corpus.sentences()]
    if trained(name).reads_raw_text:
        joined, batched = Annotation.concatenate(alone), trained(name).predict(TOY.corpus)
        assert joined.spans() == batched.spans()
        assert joined.probabilities == pytest.approx(batched.probabilities, abs=1e-4)
        assert joined.scores == pytest.approx(batched.scores, abs=1e-4)


def test_awkward_tokens_shift_no_label(trained, name):
    awkward = ["\u200b", "\u00ad", "\u00a0", "\ufffd", "", "[SEP]", "a b", "ACGT" * 500, "🙂"]
    predicted = tag_new_text(
        trained(name), awkward, ["Darwin", "went", "to", "Lima", "."], ["\u200b"]
    )
    if predicted is not None:
        assert predicted.tags()[1] == ["B-PER", "O", "O", "B-LOC", "O"]
        assert_has_distributions_or_none(predicted)


def test_takes_a_sentence_of_100_000_tokens(trained, name):
    predicted = tag_new_text(trained(name), ["Darwin", "went", "to", "Lima", "."] * 20_000)
    if predicted is not None:
        assert predicted.ends[-1] > 99_000
        assert_has_distributions_or_none(predicted)


def test_takes_an_empty_corpus(trained, name):
    if (predicted := tag_new_text(trained(name))) is not None:
        assert predicted.tags() == []


@pytest.mark.parametrize("name", NETWORKS)
def test_interrupted_training_resumes_from_its_last_epoch_to_the_same_result(
    example, trained, name, tmp_path
):
    with interrupted_at("epoch 3"):
        example(name).fit(TOY, TOY, tmp_path)
    steps, resumed = [], example(name)
    with progress.listening(steps.append):
        resumed.fit(TOY, TOY, tmp_path)
    assert next(step.note for step in steps if step.note).startswith("epoch 3")
    assert not any("language model" in step.task for step in steps)
    unbroken = trained(name).predict(TOY.corpus).probabilities
    assert np.array_equal(resumed.predict(TOY.corpus).probabilities, unbroken)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_seed_alone_decides_the_model(example, name, tmp_path_factory):
    brief = {"embeddings": [CHARACTERS | {"characters": 5000}]} if name == "flair" else {}
    results = []
    for seed in (0, 1, 0):
        tagger = example(name, seed=seed, epochs=1, **brief)
        tagger.fit(TOY, None, tmp_path_factory.mktemp("seed"))
        results.append(tagger.predict(TOY.corpus).probabilities)
    assert [np.array_equal(results[0], other) for other in results[1:]] == [False, True]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_can_learn_from_line_breaks(example, name, tmp_path):
    """The same words have other tags where a line ends between them."""
    corpus = Corpus.from_sentences([["we", "met", "Darwin", "Lima"]] * 16)
    corpus = replace(corpus, breaks=np.tile([0, 0, 0, 1, 0, 0, 0, 0], 8))
    gold = decode_tags(corpus, ["O", "O", "B-X", "B-X", "O", "O", "B-X", "I-X"] * 8).annotation
    brief = (
        {"embeddings": [CHARACTERS | {"characters": 50_000}], "epochs": 30}
        if name == "flair"
        else {}
    )
    tagger = example(name, breaks=True, **brief)
    tagger.fit(gold, None, tmp_path)
    predicted = tagger.predict(corpus)
    assert (predicted.spans(), predicted.corpus.tokens) == (gold.spans(), corpus.tokens)
