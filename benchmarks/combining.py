"""Every method on WNUT-17's seven systems, beside crowd-kit and skweak."""

import contextlib
import sys
import warnings
from collections.abc import Callable

import numpy as np
from common import public_data

from ensemble.combiners.aligning import LabelledPredictions, name_files
from ensemble.combiners.predictions import Predictions
from ensemble.combiners.registry import learner, make_combiner
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools
from ensemble.core.tags import decode_tags
from ensemble.formats.reading import ReadOptions
from ensemble.scoring.scores import counts_by_part, f1_of, score


def pooled_f1(fit: Callable[[Bools], Annotation], gold: Annotation, half: Bools) -> float:
    """Fitted on the sentences of one half and scored on the other's, both ways."""
    bounds = gold.corpus.sentence_bounds
    totals = np.zeros(3)
    for seen in (half, ~half):
        combined = fit(np.repeat(seen, np.diff(bounds)))
        totals += counts_by_part(combined, gold, bounds)[:, ~seen].sum(axis=1)
    return float(f1_of(*totals))


def fitter(
    method: str, predictions: Predictions, gold: Annotation
) -> Callable[[Bools], Annotation]:
    if learner(method):
        return lambda visible: learner(method).fit(predictions, gold, visible).combine(predictions)
    outputs = [
        make_combiner(method, predictions.names, k).combine(predictions)
        for k in range(1, len(predictions) + 1)
    ]
    bounds = gold.corpus.sentence_bounds

    def best_k(visible: Bools) -> Annotation:
        seen = visible[bounds[:-1]]
        return max(outputs, key=lambda o: f1_of(*counts_by_part(o, gold, bounds)[:, seen].sum(1)))

    return best_k


def crowd_kit(predictions: Predictions, name: str) -> Annotation:
    import pandas as pd
    from crowdkit import aggregation

    votes = pd.concat(
        pd.DataFrame(
            {"task": range(len(predictions.corpus)), "worker": tagger, "label": p.token_tags()}
        )
        for tagger, p in predictions.members.items()
    )
    labels = getattr(aggregation, name)().fit_predict(votes.reset_index(drop=True)).sort_index()
    return decode_tags(predictions.corpus, labels.tolist()).annotation


def skweak_hmm(predictions: Predictions) -> Annotation:
    import spacy
    from skweak.generative import HMM
    from spacy.tokens import Doc, Span

    vocabulary = spacy.blank("en").vocab
    docs = []
    for start, end in predictions.corpus.sentence_ranges():
        doc = Doc(vocabulary, words=list(predictions.corpus.tokens[start:end]))
        for tagger, prediction in predictions.members.items():
            first, last = np.searchsorted(prediction.starts, [start, end])
            own = prediction.spans()[first:last]
            doc.spans[tagger] = [Span(doc, s - start, e - start, kind) for s, e, kind in own]
        docs.append(doc)
    hmm = HMM("hmm", list(predictions.types))
    with contextlib.redirect_stdout(sys.stderr):
        hmm.fit(docs)
    starts = predictions.corpus.sentence_bounds[:-1].tolist()
    spans = [
        (start + span.start, start + span.end, span.label_)
        for start, doc in zip(starts, hmm.pipe(docs), strict=True)
        for span in doc.spans["hmm"]
    ]
    return Annotation.from_spans(predictions.corpus, spans)


def main() -> None:
    warnings.simplefilter("ignore")
    folder = public_data() / "wnut17"
    files = name_files(sorted((folder / "submissions").iterdir()))
    read = LabelledPredictions.read(files, folder / "emerging.test.annotated", ReadOptions())
    predictions, gold = read.predictions, read.require_gold()

    unfitted = {
        "best member": max(predictions.members.values(), key=lambda p: score(p, gold).f1),
        "crowd-kit MajorityVote": crowd_kit(predictions, "MajorityVote"),
        "crowd-kit DawidSkene": crowd_kit(predictions, "DawidSkene"),
        "skweak HMM": skweak_hmm(predictions),
        **{
            m: make_combiner(m, predictions.names).combine(predictions)
            for m in ("vote", "span", "soft")
        },
    }
    for name, combined in unfitted.items():
        print(f"{name:24} {score(combined, gold).f1 * 100:.2f}")

    sentences = np.arange(gold.corpus.sentence_count)
    halves = (sentences % 2 == 0, sentences < len(sentences) // 2)
    print(f"{'fitted':24} even/odd  halves  mean")
    for method in ("vote", "span", "weighted", "stack"):
        f1 = [pooled_f1(fitter(method, predictions, gold), gold, half) * 100 for half in halves]
        print(f"{method:24} {f1[0]:8.2f} {f1[1]:7.2f} {np.mean(f1):5.2f}")


if __name__ == "__main__":
    main()
