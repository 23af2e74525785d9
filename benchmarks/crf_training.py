"""The CRF's default trainer against CRFsuite's 150 iterations: `train-all`, as a whole process.

Name any of the corpora to run only those. Times are CPU seconds, the workers' included.
"""

import os
import shutil
import sys

import numpy as np
from common import RUNS, ensemble_json, preset, public_data, train

import ensemble
from ensemble.runs.config import read_config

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


def main(names):
    trained("crf-warm-up", small())  # Fills numba's cache.
    print("| Corpus | Seconds | Dev F1 | Test F1 | CRFsuite: seconds | Dev F1 | Test F1 | Ratio |")
    for corpus in (spanish, wnut17, patents, small):
        if corpus.__name__ in names or not names:
            name, files = f"crf-{corpus.__name__}", corpus()
            ours, seconds = trained(name, files)
            theirs, peer_seconds = trained(f"{name}-lbfgs", files, algorithm="lbfgs")
            cells = f"{seconds:.1f} | {f1s(ours)} | {peer_seconds:.1f} | {f1s(theirs)}"
            print(f"| {corpus.__name__} | {cells} | {peer_seconds / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    main(sys.argv[1:])
