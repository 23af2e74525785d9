import gzip
import re
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, SAMPLE, TOY

from ensemble.common import progress
from ensemble.common.errors import EnsembleError
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import load_tagger, save_tagger
from ensemble.storage.files import files_in

pytestmark = pytest.mark.xdist_group("torch")

TEXT = "The quick brown fox met Ada in Perú.\n" * 200
SMALL = ("--hidden-size", 16, "--sequence-length", 20, "--batch-size", 4)
VECTORS = {"paris": [1.0, 2.0], "Ada": [3.0, 4.0], "####": [5.0, -6.0]}


@pytest.fixture(scope="module")
def models(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    (folder / "text.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    result = cli("train-lm", folder / "text.txt.gz", "-o", folder / "lm", *SMALL)
    return folder / "lm", result.stderr


def test_language_models_learn_and_every_checkpoint_is_an_embedding(models):
    from taggers.flair.character_model import CharacterModel

    folder, said = models
    perplexities = list(map(float, re.findall(r"backward: perplexity (\S+)", said)))
    assert perplexities == sorted(perplexities, reverse=True)
    assert perplexities[-1] < perplexities[0] / 3
    assert {file.suffix for file in files_in(folder)} == {".json", ".safetensors"}
    for name, forward in {"": [1, 0], "checkpoint-2": [1, 0], "checkpoint-1/backward": [0]}.items():
        assert [m.model.is_forward_lm for m in CharacterModel.named(str(folder / name))] == forward


def test_stopped_training_resumes_without_its_text_to_the_same_models(tmp_path):
    from taggers.flair.language_models import Plan, train_language_models

    def interrupt(step):
        if step.done > 0.7 * step.total:
            raise KeyboardInterrupt

    plan = Plan(16, 20, 4, 1.0, 4, 0, "")
    list(train_language_models([TEXT], plan, tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        list(train_language_models([TEXT[:99], TEXT[99:]], plan, tmp_path / "broken"))
    with pytest.raises(EnsembleError, match="other settings"):
        list(train_language_models([], replace(plan, seed=1), tmp_path / "broken"))
    assert len(list(train_language_models([], plan, tmp_path / "broken"))) == 3
    whole, broken = ([f.read_bytes() for f in files_in(tmp_path / n)] for n in ("whole", "broken"))
    assert whole == broken


def test_train_lm_leaves_a_folder_of_other_files_alone(cli, here):
    Path("text.txt").write_text(TEXT, "utf-8")
    shutil.copytree(SAMPLE, "data")
    assert "holds other files" in cli("train-lm", "text.txt", "-o", "data", status=1).stderr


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


@pytest.mark.parametrize("pooling", ["min", "max", "mean"])
def test_a_pool_is_over_the_training_text_and_then_frozen(models, pooling):
    import torch

    from taggers.flair.character_model import CharacterModel
    from taggers.flair.embeddings import Pooled

    model = CharacterModel.named(str(models[0]))[0]
    pooled = Pooled.over(model, TOY.corpus, pooling)
    with torch.no_grad():
        seen = torch.cat(model.embed(TOY.corpus.sentences())).numpy()
        pooled.embed([["never", "Lima"]])
        lima, new = pooled.embed([["Lima", "Quito"]])[0].numpy()
    expected = getattr(seen[np.array(TOY.corpus.tokens) == "Lima"], pooling)(axis=0)
    assert lima[model.width :] == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(new[: model.width], new[model.width :])


def vector_file(form):
    lines = "".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items())
    packed = b"".join(w.encode() + b" " + np.float32(v).tobytes() for w, v in VECTORS.items())
    return {
        "word2vec.txt": f"3 2\n{lines}".encode(),
        "glove.txt": lines.encode(),
        "windows.vec": f"\ufeff3 2\n{lines}".replace("\n", " \r\n").encode(),
        "word2vec.bin": b"3 2\n" + packed,
        "fasttext.vec.gz": gzip.compress(f"3 2\n{lines}".encode()),
    }[form]


@pytest.mark.parametrize(
    "form", ["word2vec.txt", "glove.txt", "windows.vec", "word2vec.bin", "fasttext.vec.gz"]
)
def test_vectors_are_read_in_each_form(form, tmp_path):
    from taggers.flair.vectors import Vectors

    (tmp_path / form).write_bytes(vector_file(form))
    embedded = Vectors.read(str(tmp_path / form), 10).embed([["Paris", "Ada", "1999", "ada"]])
    assert embedded[0].tolist() == [*VECTORS.values(), [0, 0]]


def test_fasttexts_own_binary_is_read(tmp_path):
    from gensim.models.fasttext import FastText, save_facebook_model

    from taggers.flair.vectors import Vectors

    model = FastText(TOY.corpus.sentences(), vector_size=4, min_count=1, bucket=50, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    (row,) = Vectors.read(str(tmp_path / "model.bin"), 100).embed([["Lima"]])[0]
    assert row.tolist() == pytest.approx(model.wv["Lima"].tolist())


@pytest.mark.parametrize("preset", ["agerri-rigau", "voskuil-verberne"])
def test_each_papers_taggers_train_with_small_models_in_the_place_of_theirs(
    preset, models, bert, tmp_path
):
    (tmp_path / "vectors").write_bytes(vector_file("glove.txt"))
    stand_ins = {"flair": str(models[0]), "vectors": str(tmp_path / "vectors")}
    train = replace(TOY, corpus=replace(TOY.corpus, columns=(["NN"] * len(TOY.corpus),)))
    tables = tomllib.loads((ROOT / f"configs/{preset}.toml").read_text("utf-8"))["taggers"]
    for name, table in tables.items():
        kind = table.pop("kind")
        for layer in table.get("embeddings", ()):
            layer["model"] = stand_ins[layer["kind"]]
        table |= {"transformer": {"model": bert, "epochs": 1}, "flair": {"epochs": 1}}.get(kind, {})
        table["scheme"] = np.ravel(table.get("scheme", "BIO"))[0]
        tagger = tagger_class(kind)(tagger_class(kind).Settings(**table))
        (tmp_path / name).mkdir()
        tagger.fit(train, None, tmp_path / name)
        save_tagger(tagger, kind, "", tmp_path / "saved")
        before, after = (t.predict(train.corpus) for t in (tagger, load_tagger(tmp_path / "saved")))
        assert np.array_equal(before.probabilities, after.probabilities)
