"""Every neural kind on a simulated GPU, and under Windows' rule for mapped files."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import fine_tuned_bert, flair_tagger, interrupted_at, untrained
from support import TOY

from ensemble.common import machine
from ensemble.common.errors import EnsembleError
from ensemble.runs.models import load_tagger, save_tagger

pytestmark = pytest.mark.xdist_group("torch")

FEW = TOY.take(np.arange(TOY.corpus.sentence_bounds[6]))
CHARACTERS = {"kind": "char-lm", "hidden_size": 8, "characters": 5000}
TEXT = "The quick brown fox met Ada in Perú.\n" * 30


@pytest.fixture(scope="module")
def taggers(bert, tmp_path_factory):
    """The kind and settings of each way to make a network."""
    from taggers.flair.library import LanguageModel, dictionary_of

    folder = tmp_path_factory.mktemp("models")
    (folder / "vectors").write_text("lima 1 2\nwent 3 4\n")
    LanguageModel(dictionary_of(["<unk>", *"Adasw \n"]), True, 8, 1, 4).save(folder / "lm.pt")
    for form in ("characters", "transformer"):
        flair_tagger(form, bert).save(folder / f"{form}.pt")
    embeddings = [
        CHARACTERS | {"pooled": True},
        {"kind": "flair", "model": str(folder / "lm.pt")},
        {"kind": "vectors", "model": str(folder / "vectors")},
        {"kind": "transformer", "model": bert},
    ]
    return {
        "flair": ("flair", {"embeddings": embeddings, "hidden_size": 8, "epochs": 2}),
        "transformer": ("transformer", {"model": bert, "epochs": 2}),
        "pretrained": ("pretrained", {"model": fine_tuned_bert(folder / "tuned", bert)}),
        **{
            f"flair's {form}": ("pretrained", {"model": f"{folder / form}.pt", "library": "flair"})
            for form in ("characters", "transformer")
        },
    }


def fit_stop_and_resume(kind, settings, folder):
    tagger = untrained(kind, **settings, precision="fp32")
    if tagger.learns:
        with interrupted_at("epoch 2"):
            untrained(kind, **settings, precision="fp32").fit(FEW, FEW, folder)
    tagger.fit(FEW, FEW, folder)
    return tagger


@pytest.mark.parametrize(
    ("hardware", "chosen", "expected"), [("cuda", "cuda:1", "cuda:1"), ("mps", None, "mps")]
)
@pytest.mark.parametrize(
    "name", ["flair", "transformer", "pretrained", "flair's characters", "flair's transformer"]
)
def test_fits_resumes_predicts_saves_and_loads(taggers, name, hardware, chosen, expected, tmp_path):
    import flair
    from simulated_device import simulated

    with simulated(hardware) as device:
        with machine.using_device(chosen):
            fitted = fit_stop_and_resume(*taggers[name], tmp_path)
            save_tagger(fitted, taggers[name][0], "", tmp_path / "saved")
            loaded = load_tagger(tmp_path / "saved")
        results = [tagger.predict(FEW.corpus).probabilities for tagger in (fitted, loaded)]
    assert list(map(str, device.used)) == [expected]
    assert flair.device.type == "cpu"
    on_cpu = load_tagger(tmp_path / "saved").predict(FEW.corpus).probabilities
    assert np.allclose(results, on_cpu, atol=1e-5)


def test_a_tagger_that_was_quantised_on_a_gpu_runs_beside_one(taggers, tmp_path):
    from simulated_device import simulated

    with simulated("cuda"):
        tagger = fit_stop_and_resume(*taggers["transformer"], tmp_path)
        exact = tagger.predict(FEW.corpus).probabilities
        tagger.quantise()
        assert tagger.predict(FEW.corpus).probabilities == pytest.approx(exact, abs=0.02)


def train_language_models_with_a_stop(folder):
    from taggers.flair.language_models import Plan, train_language_models

    plan = Plan(8, 20, 8, 1.0, 3, 0, "")
    stages = train_language_models([TEXT], plan, folder)
    next(stages), next(stages)
    stages.close()
    assert len(list(train_language_models([], plan, folder))) == 4


def test_language_models_train_and_resume_on_a_gpu(tmp_path):
    from simulated_device import simulated

    with simulated("cuda") as device:
        train_language_models_with_a_stop(tmp_path)
    assert list(map(str, device.used)) == ["cuda:0"]


@pytest.mark.parametrize("fault", ["inputs left on the CPU", "weights saved as they lie"])
def test_the_simulation_catches_a_planted_fault(taggers, fault, monkeypatch, tmp_path):
    import torch
    from safetensors.torch import save_model
    from simulated_device import simulated

    kind, settings = taggers["flair"]
    with simulated("cuda"):
        tagger = untrained(kind, **settings | {"embeddings": [CHARACTERS], "epochs": 1})
        tagger.fit(FEW, None, tmp_path)
        if fault == "inputs left on the CPU":
            tagger._network._device = torch.device("cpu")
            with pytest.raises(RuntimeError, match="on the same device"):
                tagger.predict(FEW.corpus)
        else:
            with pytest.raises(RuntimeError, match="covering the entire storage"):
                save_model(tagger._network.module, str(tmp_path / "weights"))


@pytest.mark.parametrize(("hardware", "chosen"), [("cuda", "cuda:2"), ("mps", "cuda")])
def test_the_cpu_can_be_chosen_and_a_missing_device_is_refused(hardware, chosen):
    from simulated_device import simulated

    from taggers.neural.hardware import choose_device

    with simulated(hardware):
        with machine.using_device("cpu"):
            assert choose_device().type == "cpu"
        with machine.using_device(chosen), pytest.raises(EnsembleError, match="finds no device"):
            choose_device()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's mappings from /proc")
def test_resuming_replaces_no_file_that_is_mapped(taggers, monkeypatch, tmp_path):
    def as_on_windows(act):
        def refusing(*paths, **options):
            lines = Path("/proc/self/maps").read_text().splitlines()
            if any(f"{line}/".count(f" {tmp_path / paths[-1]}/") for line in lines):
                pytest.fail(f"{paths[-1]} is mapped")
            return act(*paths, **options)

        return refusing

    monkeypatch.setattr(os, "replace", as_on_windows(os.replace))
    monkeypatch.setattr(shutil, "rmtree", as_on_windows(shutil.rmtree))
    fit_stop_and_resume(*taggers["transformer"], tmp_path)
    train_language_models_with_a_stop(tmp_path / "lm")
