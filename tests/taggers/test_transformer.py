import json
import shutil

import numpy as np
import pytest
from small_models import untrained
from support import TOY

from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.runs.models import load_tagger, save_tagger

pytestmark = pytest.mark.xdist_group("torch")


@pytest.fixture
def fitted(bert, tmp_path):
    def fit(**settings):
        usual = {"model": bert, "epochs": 6, "batch_size": 4, "precision": "fp32"}
        tagger = untrained("transformer", **usual | settings)
        tagger.fit(TOY, None, tmp_path)
        return tagger

    return fit


def test_context_reaches_across_sentences_but_not_documents(fitted):
    tagger = fitted(context=True, epochs=1)
    first, second = (Corpus.from_sentences([s]) for s in TOY.corpus.sentences()[:2])
    alone = tagger.predict(first).probabilities
    together = Corpus.from_sentences([first.tokens, second.tokens])
    for corpus, same in ((Corpus.concatenate([first, second]), True), (together, False)):
        beside = tagger.predict(corpus).probabilities[: len(first)]
        assert np.allclose(beside, alone, atol=1e-5) == same


def test_learns_in_bf16_with_its_word_embeddings_frozen(fitted, bert, tmp_path):
    from safetensors.torch import load_file
    from transformers import AutoModel

    tagger = fitted(precision="bf16", freeze_embeddings=True)
    assert tagger.predict(TOY.corpus).spans() == TOY.spans()
    tagger.save(tmp_path / "saved")
    saved = load_file(tmp_path / "saved/model.safetensors")
    original = AutoModel.from_pretrained(bert).get_input_embeddings().weight
    assert saved["bert.embeddings.word_embeddings.weight"].equal(original)


@pytest.mark.parametrize("too_large_for_one_file", [False, True])
def test_a_quantised_copy_is_close_whatever_its_neighbours_and_survives_saving(
    fitted, too_large_for_one_file, monkeypatch, tmp_path
):
    if too_large_for_one_file:
        monkeypatch.setattr("taggers.transformer.int8._MAX_GRAPH_BYTES", 0)
    tagger = fitted()
    exact = tagger.predict(TOY.corpus).probabilities
    tagger.quantise()
    save_tagger(tagger, "transformer", "", tmp_path / "copy")
    assert not (tmp_path / "copy/model.safetensors").exists()
    assert len(list(tmp_path.glob("copy/model.onnx*"))) == 1 + too_large_for_one_file
    copy = load_tagger(tmp_path / "copy")
    rough = copy.predict(TOY.corpus)
    assert rough.spans() == TOY.spans()
    assert 0 < np.abs(rough.probabilities - exact).max() < 0.05
    alone = copy.predict(Corpus.from_sentences(TOY.corpus.sentences()[:1])).probabilities
    assert np.array_equal(alone, rough.probabilities[: len(alone)])


def shrunk(name, folder):
    """A published model's architecture and tokeniser, with two narrow layers of random weights."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer, PretrainedConfig

    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 2}
    config = AutoConfig.for_model(**PretrainedConfig.get_config_dict(name)[0] | sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    "name",
    ["distilbert/distilbert-base-cased", "FacebookAI/roberta-base", "answerdotai/ModernBERT-base"],
)
def test_other_architectures_quantise_for_windows_of_any_length(name, fitted, tmp_path):
    model = shrunk(name, tmp_path / "model")
    tagger = fitted(model=model, epochs=1, window=256)
    corpus = Corpus.from_sentences([TOY.corpus.tokens, ["Lima"]])
    exact = tagger.predict(corpus).probabilities
    tagger.quantise()
    assert tagger.predict(corpus).probabilities == pytest.approx(exact, abs=0.02)


def test_a_long_context_encoder_reads_a_long_sentence_in_one_window(fitted, tmp_path):
    model = shrunk("answerdotai/ModernBERT-base", tmp_path / "model")
    tagger = fitted(model=model, window=4096, epochs=15, learning_rate=0.003)
    assert tagger.predict(TOY.corpus).spans() == TOY.spans()
    long = Corpus.from_sentences([["word"] * 2000])
    assert len(tagger._network.prepare(long, reused=False)[1]) == 1
    assert len(tagger.predict(long).probabilities) == 2000


@pytest.mark.parametrize(
    ("vocabulary", "stated", "lower_cased"),
    [
        ("The In A the", {}, False),  # SciBERT and BioBERT have only a vocabulary.
        ("The In A the", {"do_lower_case": True}, True),
        ("the", {}, True),
        ("the", {"do_lower_case": False}, False),
    ],
)
def test_case_is_as_a_model_states_or_else_as_its_vocabulary_shows(
    vocabulary, stated, lower_cased, bert, tmp_path
):
    from transformers import AutoModel

    from taggers.neural.encoder import Encoder

    model = shutil.copytree(bert, tmp_path / "model")
    (model / "vocab.txt").write_text(
        "\n".join(f"[PAD] [UNK] [CLS] [SEP] [MASK] {vocabulary}".split())
    )
    (model / "tokenizer_config.json").write_text(json.dumps(stated))
    encoder = Encoder(str(model), AutoModel, "fp32")
    encoder.save(tmp_path / "saved")
    for each in (encoder, Encoder(tmp_path / "saved", AutoModel, "fp32")):
        upper, lower = each.subwords(["The", "the"])
        assert (upper == lower) == lower_cased


def test_a_model_as_transformers_5_saves_it_is_read_in_fp32(bert, tmp_path):
    import torch
    from transformers import AutoModel

    from taggers.neural.encoder import Encoder

    original = Encoder(bert, AutoModel, "fp32")
    original.model.bfloat16()
    original.save(tmp_path)
    config = tmp_path / "tokenizer_config.json"
    newer = {"tokenizer_class": "TokenizersBackend", "extra_special_tokens": ["[MASK]"]}
    config.write_text(json.dumps(json.loads(config.read_text()) | newer))
    encoder = Encoder(tmp_path, AutoModel, "fp32")
    assert encoder.subwords(TOY.corpus.tokens) == original.subwords(TOY.corpus.tokens)
    assert encoder.model.dtype == torch.float32


@pytest.mark.parametrize(
    "planted", ["pytorch_model.bin", "_attn_implementation_internal", "experts_implementation"]
)
def test_a_saved_transformer_that_could_run_code_is_refused(fitted, planted, tmp_path):
    fitted(epochs=1).save(tmp_path)
    config = tmp_path / "config.json"
    if planted.endswith(".bin"):
        (tmp_path / planted).touch()
    else:
        config.write_text(json.dumps(json.loads(config.read_text()) | {planted: "eager"}))
    with pytest.raises(EnsembleError, match="could run code"):
        untrained("transformer").load(tmp_path)


def test_a_subword_tokeniser_that_marks_spaces_sees_each_word_as_mid_sentence(tmp_path):
    from transformers import AutoModel

    from taggers.neural.encoder import Encoder

    encoder = Encoder(shrunk("FacebookAI/roberta-base", tmp_path), AutoModel, "fp32")
    (pieces,) = encoder.subwords(["Paris"])
    assert encoder.tokenizer.convert_ids_to_tokens(pieces) == ["ĠParis"]
    full = [[pieces] * encoder.longest_window]
    assert encoder.first_subword_outputs(full)[0].shape == (510, 48)
