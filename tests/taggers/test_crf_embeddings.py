"""The CRF's word vectors and hidden layer, on a model made here with no torch."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import annotated

from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO
from ensemble.runs.models import load_tagger, save_tagger
from taggers.crf import CrfTagger
from taggers.crf.adagrad import HiddenLearner
from taggers.crf.embeddings import Embeddings
from taggers.crf.examples import Examples
from taggers.crf.features import Features
from taggers.crf.word_table import WordTable

tokenizers = pytest.importorskip("tokenizers")

FRUIT, METALS = ["fig", "plum", "pear", "lime", "date"], ["tin", "zinc", "iron", "lead", "gold"]
VOCABULARY = ["[UNK]", "we", "like", "##s", *FRUIT, *METALS]
# Only their vectors tell the last two of each list apart.
TRAIN = annotated(
    *(f"we like {word}/B-FRUIT" for word in FRUIT[:3]), *(f"we like {word}" for word in METALS[:3])
)
NEW = annotated("we like lime/B-FRUIT", "we like date/B-FRUIT", "we like lead", "we like gold")
MATRIX = np.random.default_rng(0).normal(0, 0.1, (len(VOCABULARY), 8)).astype(np.float32)
MATRIX[4:9, 0] += 1
MATRIX[9:, 1] += 1


@pytest.fixture
def model(tmp_path):
    (folder := tmp_path / "model").mkdir()
    numbers = {piece: number for number, piece in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(numbers))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({"bert.embeddings.word_embeddings.weight": MATRIX}, folder / "model.safetensors")
    return folder


def fitted(train=TRAIN, **settings):
    tagger = CrfTagger(CrfTagger.Settings(features=["words"], **settings))
    tagger.fit(train, None, None)
    return tagger


def test_it_tags_unseen_words_by_their_vectors_with_neither_the_model_nor_torch(model, tmp_path):
    assert fitted().predict(NEW.corpus).spans() != NEW.spans()
    tagger = fitted(embeddings=str(model))
    assert tagger.predict(NEW.corpus).spans() == NEW.spans()
    save_tagger(tagger, "crf", "", tmp_path / "saved")
    shutil.rmtree(model)
    loaded = load_tagger(tmp_path / "saved").predict(NEW.corpus)
    assert np.array_equal(loaded.probabilities, tagger.predict(NEW.corpus).probabilities)
    script = (
        "import sys, pathlib, ensemble; from ensemble.runs.models import load_tagger\n"
        "sys.modules['torch'] = sys.modules['transformers'] = None\n"
        "corpus = ensemble.Corpus.from_sentences([['we', 'like', 'lime']])\n"
        "assert len(load_tagger(pathlib.Path(sys.argv[1])).predict(corpus)) == 1"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "saved"], check=True)


@pytest.fixture
def learner(model):
    examples = Examples.of(TRAIN, TRAIN.codes() >= 0, BIO, Features(("words",), 4))
    embeddings = Embeddings.of_model(str(model), examples.matrix.words)
    learner = HiddenLearner(examples, embeddings, np.random.default_rng(0))
    learner._masks[:] = 1  # No dropout.
    return learner


def test_the_hidden_layers_gradient_is_the_slope_of_its_scores(learner):
    random, tokens = np.random.default_rng(0), np.arange(len(TRAIN.corpus))
    of_scores = random.normal(size=learner.forward(tokens).shape)
    gradients = learner.gradients(of_scores, tokens >= 0)
    for parameter, gradient in zip((learner.inputs, learner.outputs), gradients, strict=True):
        start, direction = parameter.values, random.normal(size=gradient.shape)
        ends = []
        for step in (1e-8, -1e-8, 0):
            parameter.values = start + step * direction
            ends.append((learner.forward(tokens) * of_scores).sum())
        assert (ends[0] - ends[1]) / 2e-8 == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_summing_once_for_each_word_type_gives_the_scores_of_training(learner):
    for parameter in (learner.inputs, learner.outputs):
        parameter.average = parameter.values
    no_features = np.zeros((1, 9, 3), dtype=np.float32)
    table = WordTable(Features(("words",), 4), [], no_features, hidden=learner.averaged())
    expected = learner.forward(np.arange(len(TRAIN.corpus)))
    many_blocks = Corpus.concatenate([TRAIN.corpus] * 300)
    assert np.allclose(table.scores(many_blocks), np.tile(expected, (300, 1)), atol=1e-4)


def test_any_word_has_a_vector_and_one_word_is_enough_to_train_on(model):
    tagger = fitted(annotated("fig/B-FRUIT"), embeddings=str(model), window=1)
    odd = Corpus.from_sentences([["\u200b", " ", "\ud800", "[UNK]", "figs", "fig," * 10**4]])
    assert np.isfinite(tagger.predict(odd).probabilities).all()


def test_bf16_is_read(model):
    expected = Embeddings.of_model(str(model), VOCABULARY).vectors(FRUIT)
    data = (MATRIX.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": MATRIX.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"model.embed_tokens.weight": entry}).encode()
    (model / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    found = Embeddings.of_model(str(model), VOCABULARY).vectors(FRUIT)
    assert found @ found.T == pytest.approx(expected @ expected.T, rel=0.02)


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("content", [None, "nonsense"])
def test_a_missing_or_damaged_file_is_a_clear_error(model, name, content):
    (model / name).unlink()
    if content:
        (model / name).write_text(content)
    with pytest.raises(EnsembleError, match=r"embeddings of .* could not be read"):
        fitted(embeddings=str(model))
