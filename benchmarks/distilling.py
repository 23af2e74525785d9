"""A student of the Spanish preset's ensemble beside its teachers, on raw text.

`presets.py spanish` trains the teachers. They label the first half of the test set, which is all
the raw Spanish that the public data can spare, and both are scored on the second half. Speed is in
CPU time on one thread, once the models are loaded.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from common import cpu_timed, preset, public_data, write_rows

import ensemble
from ensemble.core.tokenisers import rejoin


def halves_of_test():
    labels = ensemble.read(public_data() / "conll2002-es/esp.testb")
    bounds = labels.corpus.sentence_bounds
    return map(labels.take, np.split(np.arange(bounds[-1]), [bounds[len(bounds) // 2]]))


def raw_text(labels):
    """Returns the text, with a sentence to a paragraph, and its entities by characters."""
    paragraphs, starts, at = [], [], 0
    for tokens in labels.corpus.sentences():
        text, offsets = rejoin(tokens)
        paragraphs.append(text)
        starts += (at + offsets).tolist()
        at += len(text) + 2
    ends = [start + len(token) for start, token in zip(starts, labels.corpus.tokens, strict=True)]
    entities = {(starts[first], ends[last - 1], kind) for first, last, kind in labels.spans()}
    return "\n\n".join(paragraphs), entities, len(starts)


def f1(found, wanted):
    return 200 * len(found & wanted) / (len(found) + len(wanted))


def compare(run, labels):
    text, gold, words = raw_text(labels)
    print("| | Test F1 | F1 against the teachers | Words a second | Times the teachers |")
    print("|---|--:|--:|--:|--:|")
    results = []
    for name, members in {"The teachers": (), "The student": ["distilled"]}.items():
        extractor = ensemble.load(run, taggers=members)
        extractor.extract("Carga los modelos en Madrid.")
        entities, seconds = cpu_timed(extractor.extract, text)
        results.append((found := {(e.start, e.end, e.type) for e in entities}, seconds))
        teachers, their_seconds = results[0]
        print(
            f"| {name} | {f1(found, gold):.2f} | {f1(found, teachers):.2f} "
            f"| {words / seconds:,.0f} | {their_seconds / seconds:,.0f} |",
            flush=True,
        )


def main():
    trained = ensemble.Run.of_config(preset("spanish"))
    taught, scored = halves_of_test()
    # A student joins its run, where the other benchmarks would take it for a member. The copy
    # lies beside the original, since the paths to its data are relative.
    with tempfile.TemporaryDirectory(dir=trained.path.parent) as scratch:
        run = ensemble.Run.open(shutil.copytree(trained.path, scratch, dirs_exist_ok=True))
        texts = write_rows(Path(scratch, "raw.jsonl"), [{"text": raw_text(taught)[0]}])
        print(run.distill(texts), flush=True)
        compare(run, scored)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    torch.set_num_threads(1)
    main()
