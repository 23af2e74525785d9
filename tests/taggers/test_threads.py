"""An extractor that many threads share, and the device that each keeps."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from small_models import fine_tuned_bert, untrained
from support import TOY

import ensemble
from ensemble.common import machine
from ensemble.common.errors import collecting_warnings, warn
from ensemble.common.workers import map_in_order
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction import members
from ensemble.extraction.cascade import Cascade
from ensemble.runs.models import load_tagger, save_tagger

pytestmark = pytest.mark.xdist_group("torch")

TEXTS = [" ".join(sentence) for sentence in TOY.corpus.sentences()]


@pytest.fixture(scope="module")
def cold(bert, tmp_path_factory):
    """Opens an extractor of one transformer, and loads nothing."""
    folder = tmp_path_factory.mktemp("threads")
    tagger = untrained("pretrained", model=fine_tuned_bert(folder / "model", bert))
    tagger.fit(TOY, None, folder)
    save_tagger(tagger, "pretrained", "", folder / "bert")
    vote = ensemble.project({"bert": TOY}).combiner
    return lambda device=None: ensemble.Extractor(
        Cascade(vote, {"bert": members.Member(folder / "bert")}), Tokeniser(), device
    )


def at_once(function, arguments):
    start = threading.Barrier(len(arguments))

    def call(argument):
        start.wait()
        return function(argument)

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(call, arguments))


def test_first_calls_at_once_load_each_model_once_and_on_its_own_device(cold, monkeypatch):
    expected, devices = list(map(cold().extract, TEXTS)), []
    assert any(expected)

    def load(folder):
        devices.append(machine.chosen_device())
        return load_tagger(folder)

    monkeypatch.setattr(members, "load_tagger", load)
    extractors = [cold("cpu"), cold("auto")]
    monkeypatch.setenv("ENSEMBLE_DEVICE", "cuda:7")
    results = at_once(lambda extractor: list(map(extractor.extract, TEXTS)), extractors * 4)
    assert results == [expected] * 8
    assert sorted(devices) == ["auto", "cpu"]


def test_a_thread_sees_only_its_own_device_and_warnings():
    inside = threading.Barrier(2)

    def work(device):
        with machine.using_device(device), collecting_warnings() as said:
            inside.wait()
            warn(machine.chosen_device())
            inside.wait()
        return said

    assert at_once(work, ["cpu", "mps"]) == [["cpu"], ["mps"]]


def test_workers_get_the_device():
    code = "__import__('os').environ['ENSEMBLE_DEVICE']"
    with machine.using_device("mps"):
        assert list(map_in_order(eval, [code] * 2, jobs=2)) == ["mps", "mps"]
