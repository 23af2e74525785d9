"""F1 against words a second on the patents, on one core. Run `presets.py patents` first.

Give `crf`, `process`, `set-ups` or `text` to run only that part.
"""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from common import ENSEMBLE, RUNS, measure_process, preset, public_data, run, timed
from sklearn_crfsuite import CRF

import ensemble
from ensemble.core.annotation import Annotation
from ensemble.core.tokenisers import rejoin
from ensemble.formats.files import read, read_all
from ensemble.formats.reading import ReadOptions
from ensemble.runs.config import read_config
from ensemble.runs.models import load_tagger
from ensemble.runs.run import Run
from ensemble.scoring.scores import Counts, score
from taggers.crf.features import DEFAULT_FEATURES, Features
from taggers.transformer import TransformerTagger

warnings.simplefilter("ignore")
CONFIG = read_config(preset("patents"))
FILES = CONFIG.files()
MEMBERS = [member.name for member in CONFIG.members]
DEV, TEST = (read_all(FILES[split], split, ReadOptions()).tagged() for split in ("dev", "test"))
CORPUS_WORDS = 940e6
SPLIT = "import re, sys; re.findall(r'\\w+|[^\\w\\s]', open(sys.argv[1], encoding='utf-8').read())"
# Without a gate, every stretch of text costs the same, so a tenth of it gives the rate.
TENTH = TEST.corpus.take(np.flatnonzero(np.arange(len(TEST.corpus)) % 10_000 < 1000))
SET_UPS = {
    "chosen on dev, --exact": {"exact": True},
    "chosen on dev": {},
    "all five, vote": {"taggers": MEMBERS},
    "all five, span": {"taggers": MEMBERS, "method": "span"},
    "distilbert, --exact": {"taggers": ["distilbert"], "exact": True},
    "distilbert": {"taggers": ["distilbert"]},
    "crf, flair, minilm, span": {"taggers": ["crf", "flair", "minilm"], "method": "span"},
    "crf, flair, minilm, stack": {"taggers": ["crf", "flair", "minilm"], "method": "stack"},
    "flair": {"taggers": ["flair"]},
    "distilled": {"taggers": ["distilled"]},
    "crf": {"taggers": ["crf"]},
}


def usual_features(tokens):
    """Our own attributes, in the dict for each token that sklearn-crfsuite's users build."""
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


def compiled_crf():
    peer = CRF(max_iterations=20, c1=0.05, c2=0.05)
    peer.fit(map(usual_features, DEV.corpus.sentences()), DEV.tags("BIOES"))
    sentences, model = TEST.corpus.sentences(), Run.open(CONFIG.run).model("crf")
    theirs = min(
        timed(lambda: [peer.predict_single(usual_features(s)) for s in sentences])[1]
        for _ in range(3)
    )
    load_tagger(model).predict(DEV.corpus)  # Loads the compiled code, as the peer's is loaded.
    taggers = [load_tagger(model) for _ in range(3)]
    print(f"sklearn-crfsuite, tags alone: {len(TEST.corpus) / theirs:,.0f} words a second")
    for state in ("cold", "word types known"):
        ours = min(
            timed(lambda tagger=tagger: tagger.predict(TEST.corpus))[1] for tagger in taggers
        )
        print(f"ours, {state}: {len(TEST.corpus) / ours:,.0f}, {theirs / ours:.1f} times")


def whole_process():
    """The labelled patents, repeated. Only word types are remembered from one to the next."""
    patents = [read(path, ReadOptions()).corpus for paths in FILES.values() for path in paths]
    text, words = "\n\n".join(rejoin(p.tokens)[0] for p in patents) + "\n\n", sum(map(len, patents))
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "patents.txt"), Path(scratch, "out.jsonl")
        extract = [
            *ENSEMBLE,
            "extract",
            source,
            "-o",
            output,
            "--run",
            CONFIG.run,
            "--tagger",
            "crf",
        ]
        for copies in (13, 130):
            with source.open("w", encoding="utf-8") as file:
                file.writelines([text] * copies)
            if copies == 13:
                print(
                    f"re.findall: {measure_process([sys.executable, '-c', SPLIT, source])[0]:.2f} s"
                )
            for jobs in (1, 2):
                seconds, megabytes = measure_process([*extract, "--jobs", jobs])
                print(
                    f"{words * copies:,} words, --jobs {jobs}: {seconds:.2f} s, {megabytes:.0f} MB"
                )


def papers_rate():
    """Its head is untrained, which changes nothing in its speed."""
    settings = TransformerTagger.Settings(window=64, overlap=0, precision="fp32")
    network = TransformerTagger(settings)._untrained(TEST, Path())
    return len(TENTH) / timed(lambda: network.predict(TENTH))[1]


def as_text(labels: Annotation):
    text, starts = rejoin(labels.corpus.tokens)
    ends = starts + list(map(len, labels.corpus.tokens))
    return text, {(starts[start], ends[end - 1]) for start, end, _ in labels.spans()}


def prepared():
    """A copy of the run, quantised, with a student that has read the USPTO samples."""
    folder = RUNS / "patents-fast"
    if not folder.exists():
        shutil.copytree(CONFIG.path.parent, folder)
        config = ("-c", folder / "ensemble.toml")
        print(run("quantise", *config), run("distill", public_data() / "uspto", *config))
    return folder / "runs/patents"


def measured(folder, terms):
    """Dev F1, test F1 and words a second, once the models are loaded."""
    extractor = ensemble.load(folder, **terms)
    if not terms.get("exact"):
        on_dev = extractor.predict(DEV.corpus)
        on_test, seconds = timed(lambda: extractor.predict(TEST.corpus))
        return score(on_dev, DEV).f1, score(on_test, TEST).f1, len(TEST.corpus) / seconds
    combiner = extractor._cascade.combiner
    on_dev, on_test = (
        combiner.combine(Run.open(folder).predictions(split, only=combiner.taggers).predictions)
        for split in ("dev", "test")
    )
    extractor.extract("Loads the models.")
    seconds = timed(lambda: extractor.predict(TENTH))[1]
    return score(on_dev, DEV).f1, score(on_test, TEST).f1, len(TENTH) / seconds


def set_ups():
    torch.set_num_threads(1)
    folder, paper = prepared(), papers_rate()
    print(f"the paper's recipe: {paper:,.0f} words a second, {CORPUS_WORDS / paper / 3600:,.0f} h")
    for name, terms in SET_UPS.items():
        dev, test, rate = measured(folder, terms)
        print(
            f"{name:26} dev {dev:.2%}  test {test:.2%}  {rate:10,.0f} words a second"
            f"  {rate / paper:7.1f} times  {CORPUS_WORDS / rate / 3600:7.1f} h",
            flush=True,
        )


def own_tokens():
    """What it costs to tokenise for ourselves, where the labels' tokens are not to be had."""
    extractor = ensemble.load(prepared())
    patents = [as_text(read(path, ReadOptions()).tagged()) for path in FILES["test"]]
    gold = {(str(n), *span) for n, (_, spans) in enumerate(patents) for span in spans}
    entities = extractor.extract_all((str(n), text) for n, (text, _) in enumerate(patents))
    found = {(entity.doc, entity.start, entity.end) for entity in entities}
    print(f"{extractor}, on text: test {Counts(len(found & gold), len(found), len(gold)).f1:.2%}")


if __name__ == "__main__":
    parts = {"crf": compiled_crf, "process": whole_process, "set-ups": set_ups, "text": own_tokens}
    for part in sys.argv[1:] or parts:
        parts[part]()
