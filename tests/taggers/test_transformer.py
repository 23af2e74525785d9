import json

import numpy as np
import pytest
from support import TINY, TOY

from ensemble.core.corpus import Corpus
from ensemble.runs.models import load_tagger, save_tagger
from taggers.transformer import TransformerTagger

pytestmark = pytest.mark.xdist_group("torch")


def fitted(folder, **settings):
    settings = {"model": TINY, "epochs": 6, "batch_size": 4, "precision": "fp32"} | settings
    tagger = TransformerTagger(TransformerTagger.Settings(**settings))
    tagger.fit(TOY, None, folder)
    return tagger


def test_context_reaches_across_sentences_but_not_documents(tmp_path):
    tagger = fitted(tmp_path, context=True, epochs=1)
    first, second = (Corpus.from_sentences([s]) for s in TOY.corpus.sentences()[:2])
    alone = tagger.predict(first).probabilities
    together = Corpus.from_sentences([first.tokens, second.tokens])
    for corpus, same in ((Corpus.concatenate([first, second]), True), (together, False)):
        beside = tagger.predict(corpus).probabilities[: len(first)]
        assert np.allclose(beside, alone, atol=1e-5) == same


def test_learns_in_bf16_with_its_word_embeddings_frozen(tmp_path):
    from safetensors.torch import load_file
    from transformers import AutoModel

    tagger = fitted(tmp_path, precision="bf16", freeze_embeddings=True)
    assert tagger.predict(TOY.corpus).spans() == TOY.spans()
    tagger.save(tmp_path / "saved")
    saved = load_file(tmp_path / "saved/model.safetensors")
    original = AutoModel.from_pretrained(TINY).get_input_embeddings().weight
    assert saved["bert.embeddings.word_embeddings.weight"].equal(original)


def test_a_quantised_copy_is_close_whatever_its_neighbours_and_survives_saving(tmp_path):
    tagger = fitted(tmp_path)
    exact = tagger.predict(TOY.corpus).probabilities
    tagger.quantise()
    save_tagger(tagger, "transformer", "", tmp_path / "copy")
    assert not (tmp_path / "copy/model.safetensors").exists()
    copy = load_tagger(tmp_path / "copy")
    rough = copy.predict(TOY.corpus)
    assert rough.spans() == TOY.spans()
    assert 0 < np.abs(rough.probabilities - exact).max() < 0.05
    alone = copy.predict(Corpus.from_sentences(TOY.corpus.sentences()[:1])).probabilities
    assert np.array_equal(alone, rough.probabilities[: len(alone)])


def shrunk(name, folder, **sizes):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    config = AutoConfig.from_pretrained(name, hidden_size=48, intermediate_size=48, **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    "name",
    ["distilbert/distilbert-base-cased", "FacebookAI/roberta-base", "answerdotai/ModernBERT-base"],
)
def test_other_architectures_quantise_for_windows_of_any_length(name, tmp_path):
    model = shrunk(name, tmp_path / "model", num_hidden_layers=2)
    tagger = fitted(tmp_path, model=model, epochs=1, window=256)
    corpus = Corpus.from_sentences([TOY.corpus.tokens, ["Lima"]])
    exact = tagger.predict(corpus).probabilities
    tagger.quantise()
    assert tagger.predict(corpus).probabilities == pytest.approx(exact, abs=0.02)


def test_a_long_context_encoder_reads_a_long_sentence_in_one_window(tmp_path):
    model = shrunk("answerdotai/ModernBERT-base", tmp_path / "model", num_hidden_layers=2)
    tagger = fitted(tmp_path, model=model, window=4096, epochs=15, learning_rate=0.003)
    assert tagger.predict(TOY.corpus).spans() == TOY.spans()
    long = Corpus.from_sentences([["word"] * 2000])
    assert len(tagger._network.prepare(long, reused=False)[1]) == 1
    assert len(tagger.predict(long).probabilities) == 2000


def test_a_cased_model_that_does_not_say_so_is_not_lower_cased(tmp_path):
    from transformers import AutoModel

    from taggers.neural.encoder import Encoder

    model = shrunk("google-bert/bert-base-cased", tmp_path, num_hidden_layers=1)
    (tmp_path / "tokenizer.json").unlink()  # SciBERT and BioBERT have only a vocabulary.
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({}))
    for name, cased in ((model, True), (TINY, False)):
        upper, lower = Encoder(name, AutoModel, "fp32").subwords(["The", "the"])
        assert (upper != lower) == cased
