"""What holds for every kind of tagger, on the real libraries with small models."""

import functools
import json

import numpy as np
import pytest
from support import TINY, TOY

from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import SCHEMES
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import load_tagger, save_tagger
from ensemble.storage.files import files_in

pytestmark = pytest.mark.xdist_group("torch")

CHARACTERS = {"kind": "char-lm", "hidden_size": 32, "characters": 250_000}
POOLED = CHARACTERS | {"pooled": True}
FLAIR = {"hidden_size": 32, "epochs": 12, "batch_size": 4, "learning_rate": 0.02, "dropout": 0.1}
SETTINGS = {
    "crf": ("crf", {}),
    "flair": ("flair", FLAIR | {"embeddings": [CHARACTERS]}),
    "stacked": (
        "flair",
        FLAIR
        | {"embeddings": [POOLED, {"kind": "transformer", "model": TINY}], "precision": "fp32"},
    ),
    "transformer": (
        "transformer",
        {"model": TINY, "epochs": 6, "batch_size": 4, "patience": 6, "precision": "fp32"},
    ),
}


def untrained(name, **changes):
    kind, settings = SETTINGS[name]
    return tagger_class(kind)(tagger_class(kind).Settings(**settings | changes))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @functools.cache
    def train(name, scheme="BIOES"):
        tagger = untrained(name, scheme=scheme)
        tagger.fit(TOY, TOY, tmp_path_factory.mktemp(name))
        return tagger

    return train


@pytest.fixture(params=SETTINGS)
def name(request):
    return request.param


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", ["crf", "flair", "transformer"])
def test_learns_a_toy_set_in_every_scheme(trained, name, scheme):
    predicted = trained(name, scheme).predict(TOY.corpus)
    assert predicted.spans() == TOY.spans()
    assert (predicted.probabilities.argmax(axis=1) == TOY.codes()).all()


def test_gives_the_same_after_save_and_load_with_no_pickle(trained, name, tmp_path):
    save_tagger(trained(name), SETTINGS[name][0], "", tmp_path / "tagger")
    assert {file.suffix for file in files_in(tmp_path)} <= {".json", ".safetensors", ".txt"}
    before, after = (
        t.predict(TOY.corpus) for t in (trained(name), load_tagger(tmp_path / "tagger"))
    )
    assert after.spans() == before.spans() == TOY.spans()
    assert np.array_equal(after.probabilities, before.probabilities)


def test_gives_the_same_batched_and_alone(trained, name):
    tagger = trained(name)
    alone = [tagger.predict(Corpus.from_sentences([s])) for s in TOY.corpus.sentences()]
    batched = tagger.predict(TOY.corpus).probabilities
    assert Annotation.concatenate(alone).probabilities == pytest.approx(batched, abs=1e-4)


def test_awkward_tokens_shift_no_label(trained, name):
    awkward = ["\u200b", "\u00ad", "\u00a0", "\ufffd", "", "[SEP]", "a b", "ACGT" * 500, "🙂"]
    corpus = Corpus.from_sentences([awkward, ["Darwin", "went", "to", "Lima", "."], ["\u200b"]])
    predicted = trained(name).predict(corpus)
    assert predicted.tags()[1] == ["B-PER", "O", "O", "B-LOC", "O"]
    assert predicted.probabilities.sum(axis=1) == pytest.approx(np.ones(len(corpus)), abs=1e-4)


def test_takes_a_sentence_of_100_000_tokens(trained, name):
    corpus = Corpus.from_sentences([["Darwin", "went", "to", "Lima", "."] * 20_000])
    predicted = trained(name).predict(corpus)
    assert predicted.probabilities.shape == (100_000, 5)
    assert np.allclose(predicted.probabilities.sum(axis=1), 1, atol=1e-4)
    assert predicted.ends[-1] > 99_000


def test_takes_an_empty_corpus(trained, name):
    assert trained(name).predict(Corpus.from_sentences([])).tags() == []


@pytest.mark.parametrize("name", ["flair", "transformer"])
def test_interrupted_training_resumes_from_its_last_epoch_to_the_same_result(
    trained, name, tmp_path
):
    def interrupt(step):
        if step.note.startswith("epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        untrained(name, scheme="BIOES").fit(TOY, TOY, tmp_path)
    steps, resumed = [], untrained(name, scheme="BIOES")
    with progress.listening(steps.append):
        resumed.fit(TOY, TOY, tmp_path)
    assert next(step.note for step in steps if step.note).startswith("epoch 3")
    assert not any("language model" in step.task for step in steps)
    unbroken = trained(name).predict(TOY.corpus).probabilities
    assert np.array_equal(resumed.predict(TOY.corpus).probabilities, unbroken)


@pytest.mark.parametrize("name", ["flair", "transformer"])
def test_another_seed_gives_another_model(trained, name, tmp_path):
    other = untrained(name, scheme="BIOES", seed=1)
    other.fit(TOY, TOY, tmp_path)
    assert not np.array_equal(
        *(t.predict(TOY.corpus).probabilities for t in (other, trained(name)))
    )


def test_flair_embeddings_load_from_flairs_own_files_and_match_its_own(tmp_path):
    import torch
    from flair.data import Sentence

    from taggers.flair.character_model import CharacterModel
    from taggers.flair.library import FlairEmbeddings, LanguageModel, dictionary_of

    words = ["Ada", "saw", "Perú", "."]
    for forward in (True, False):
        path = tmp_path / f"{forward}.pt"
        LanguageModel(dictionary_of(["<unk>", *"Adasw \n"]), forward, 8, 1, 4).save(path)
        CharacterModel.named(str(path))[0].save(tmp_path / "ours")
        sentence = Sentence(words)
        FlairEmbeddings(str(path)).embed(sentence)
        ours = CharacterModel.load(tmp_path / "ours").embed([words * 2, words])[1]
        assert torch.allclose(ours, torch.stack([token.embedding for token in sentence]), atol=1e-6)


@pytest.mark.parametrize("planted", ["pytorch_model.bin", "_attn_implementation_internal"])
def test_a_saved_transformer_that_could_run_code_is_refused(trained, planted, tmp_path):
    trained("transformer").save(tmp_path)
    config = tmp_path / "config.json"
    if planted.endswith(".bin"):
        (tmp_path / planted).touch()
    else:
        config.write_text(json.dumps(json.loads(config.read_text()) | {planted: "eager"}))
    with pytest.raises(EnsembleError, match="could run code"):
        untrained("transformer").load(tmp_path)


def test_a_subword_tokeniser_that_marks_spaces_sees_each_word_as_mid_sentence(tmp_path):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    from taggers.neural.encoder import Encoder

    small = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
    config = AutoConfig.from_pretrained("FacebookAI/roberta-base", **small)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained("FacebookAI/roberta-base").save_pretrained(tmp_path)
    encoder = Encoder(str(tmp_path), AutoModel, "fp32")
    (pieces,) = encoder.subwords(["Paris"])
    assert encoder.tokenizer.convert_ids_to_tokens(pieces) == ["ĠParis"]
    full = [[pieces] * encoder.longest_window]
    assert encoder.first_subword_outputs(full)[0].shape == (510, 12)
