"""The CRF's default trainer against CRFsuite's 150 iterations: `train-all`, as a whole process.

Name any of the corpora, or `embeddings`, to run only those. Times are CPU seconds.
"""

import os
import shutil
import sys
import time

import numpy as np
from common import RUNS, ensemble_json, preset, public_data, train

import ensemble
from ensemble.runs.config import read_config

BERT, MBERT = "google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased"
WNUT = {
    "train": "wnut17train.conll",
    "dev": "emerging.dev.conll",
    "test": "emerging.test.annotated",
}


def spanish():
    return read_config(preset("spanish")).files()


def wnut17():
    return {split: [public_data() / "wnut17" / name] for split, name in WNUT.items()}


def patents():
    return read_config(preset("patents")).files()


def small():
    """The first 500 sentences of the Spanish training set."""
    files, path = spanish(), RUNS / "spanish-500.conll"
    labels = ensemble.read(files["train"][0])
    ensemble.write(labels.take(np.arange(labels.corpus.sentence_bounds[500])), path)
    return files | {"train": [path]}


def trained(name, files, **keys):
    """Returns a new run of one CRF, and the CPU seconds that it took."""
    shutil.rmtree(RUNS / name, ignore_errors=True)
    before = os.times()
    folder = train(name, files, {"crf": {"kind": "crf", "scheme": "BIOES", **keys}})
    after = os.times()
    return folder, sum(after[2:4]) - sum(before[2:4])


def f1s(folder):
    scored = (ensemble_json("evaluate", "--run", folder, "--split", s) for s in ("dev", "test"))
    return " | ".join(f"{each['f1'] * 100:.2f}" for each in scored)


def words_a_second(folder, corpus):
    """On a model just loaded, which knows no word type, and then again."""
    extractor = ensemble.load(folder, taggers=["crf"])
    extractor.predict(corpus.take(np.arange(2)))
    for _ in range(2):
        started = time.process_time()
        extractor.predict(corpus)
        yield len(corpus) / (time.process_time() - started)


def with_embeddings():
    print("| Corpus | Embeddings | Seconds | Dev F1 | Test F1 | Words a second | Types known |")
    for corpus, model in ((spanish, MBERT), (small, MBERT), (wnut17, BERT), (patents, BERT)):
        name, files = f"crf-{corpus.__name__}", corpus()
        test = ensemble.Corpus.concatenate([ensemble.read(path).corpus for path in files["test"]])
        for run_name, keys in ((name, {}), (f"{name}-embeddings", {"embeddings": model})):
            folder, seconds = trained(run_name, files, **keys)
            speeds = " | ".join(f"{speed:,.0f}" for speed in words_a_second(folder, test))
            cells = f"{keys.get('embeddings', '')} | {seconds:.1f} | {f1s(folder)} | {speeds}"
            print(f"| {corpus.__name__} | {cells} |", flush=True)


def against_crfsuite(corpora):
    print("| Corpus | Seconds | Dev F1 | Test F1 | CRFsuite: seconds | Dev F1 | Test F1 | Ratio |")
    for corpus in corpora:
        name, files = f"crf-{corpus.__name__}", corpus()
        ours, seconds = trained(name, files)
        theirs, peer_seconds = trained(f"{name}-lbfgs", files, algorithm="lbfgs")
        cells = f"{seconds:.1f} | {f1s(ours)} | {peer_seconds:.1f} | {f1s(theirs)}"
        print(f"| {corpus.__name__} | {cells} | {peer_seconds / seconds:.1f} |", flush=True)


def main(names):
    trained("crf-warm-up", small())  # Fills numba's cache.
    corpora = (spanish, wnut17, patents, small)
    against_crfsuite([corpus for corpus in corpora if corpus.__name__ in names or not names])
    if "embeddings" in names or not names:
        with_embeddings()


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    main(sys.argv[1:])
