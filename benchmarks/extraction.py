"""F1 against words a second on Voskuil and Verberne's patents, in CPU time on one thread.

Give a preset's name or a config's path, and then `crf`, `process` or `set-ups` to run only that
part. The copies of `ensemble quantise` and the students of `ensemble distill` are measured too,
if the run has them.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from common import ENSEMBLE, cpu_timed, measure_process, public_data
from patent_references import DEV, TEST, as_text, labelled, trained
from sklearn_crfsuite import CRF

import ensemble
from taggers.crf.features import DEFAULT_FEATURES, Features

CORPUS_WORDS = 940e6
SPLIT = "import re, sys; re.findall(r'\\w+|[^\\w\\s]', open(sys.argv[1], encoding='utf-8').read())"


def usual_features(tokens):
    """Our default attributes, in the dict for each token that sklearn-crfsuite's users build."""
    features = Features(DEFAULT_FEATURES, 4)
    described = [list(features.attributes(token)) for token in tokens]
    return [
        {
            f"{offset}:{name}": 1.0
            for offset in features.offsets
            if 0 <= position + offset < len(tokens)
            for name, reach in described[position + offset]
            if reach >= abs(offset)
        }
        for position in range(len(tokens))
    ]


def compiled_crf(run):
    dev, test = labelled(DEV[:1]), labelled(TEST).corpus
    peer = CRF(max_iterations=20, c1=0.05, c2=0.05)
    peer.fit(map(usual_features, dev.corpus.sentences()), dev.tags("BIOES"))
    _, theirs = cpu_timed(
        lambda: [peer.predict_single(usual_features(s)) for s in test.sentences()]
    )
    print(f"sklearn-crfsuite, tags alone: {len(test) / theirs:,.0f} words a second")
    extractor = ensemble.load(run, taggers=["crf"])
    extractor.extract("Loads the model and the compiled code.")
    for state in ("no word type known", "word types known"):
        _, ours = cpu_timed(extractor.predict, test)
        print(f"ours, {state}: {len(test) / ours:,.0f}, {theirs / ours:.1f} times")


def whole_process(run):
    """The labelled patents, repeated. Only word types are remembered from one to the next."""
    patents = [ensemble.read(path) for path in sorted(public_data().glob("patents/labelled/*"))]
    text = "".join(as_text(patent)[0] + "\n\n" for patent in patents)
    words = sum(len(patent.corpus) for patent in patents)
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "patents.txt"), Path(scratch, "out.jsonl")
        extract = [*ENSEMBLE, "extract", source, "-o", output, "--run", run.path, "--tagger", "crf"]
        source.write_text(text * 13, "utf-8")
        print(f"re.findall: {measure_process([sys.executable, '-c', SPLIT, source])[0]:.2f} s")
        for copies in (13, 130):
            source.write_text(text * copies, "utf-8")
            for jobs in (1, 2):
                seconds, peak = measure_process([*extract, "--jobs", jobs])
                print(f"{words * copies:,} words, --jobs {jobs}: {seconds:.2f} s, {peak:.0f} MB")


def papers_rate(corpus):
    """BERT-base on every token. It has learned next to nothing, which does not change its speed."""
    recipe = {"kind": "transformer", "window": 64, "overlap": 0, "precision": "fp32", "epochs": 1}
    lesson = [[("See", "O"), ("Ito", "B")]]
    # With no gate every stretch costs the same, so a sample gives the rate.
    sample = corpus.take(np.flatnonzero(np.arange(len(corpus)) % 30_000 < 1000))
    with tempfile.TemporaryDirectory() as scratch:
        data = {"train": lesson, "dev": lesson}
        run = ensemble.train({"run": scratch, "data": data, "taggers": {"bert": recipe}})
        extractor = ensemble.load(run, exact=True)
        extractor.extract("Loads the model.")
        return len(sample) / cpu_timed(extractor.predict, sample)[1]


def set_ups(run):
    dev, test = labelled(DEV), labelled(TEST)
    paper = papers_rate(test.corpus)
    print("| Set-up | Dev F1 | Test F1 | Words a second | Times the recipe | Hours on one core |")
    print("|---|--:|--:|--:|--:|--:|")

    def row(name, dev_f1, test_f1, rate):
        speed = f"{rate:,.0f} | {rate / paper:,.0f} | {CORPUS_WORDS / rate / 3600:,.1f}"
        print(f"| {name} | {dev_f1} | {test_f1} | {speed} |", flush=True)

    row("The paper's recipe", "", "", paper)
    others = [{"method": "weighted"}, *({"taggers": [name]} for name in run.text_readers)]
    for choices in [{}, *others] if len(run.text_readers) > 1 else [{}]:
        extractor = ensemble.load(run, **choices)
        on_dev = ensemble.evaluate(extractor.predict(dev.corpus), dev)
        predicted, seconds = cpu_timed(extractor.predict, test.corpus)
        scores = (f"{each.f1 * 100:.2f}" for each in (on_dev, ensemble.evaluate(predicted, test)))
        row(repr(extractor).removeprefix("<Extractor: ")[:-1], *scores, len(test.corpus) / seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    torch.set_num_threads(1)
    parts = {"crf": compiled_crf, "process": whole_process, "set-ups": set_ups}
    trained_run = trained(sys.argv[1] if sys.argv[1:] else "patents")
    for part in sys.argv[2:] or parts:
        parts[part](trained_run)
