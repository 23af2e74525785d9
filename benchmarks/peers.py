"""Other libraries' ways of merging taggers with no labels, each at its own defaults."""

import contextlib
import io
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec

import numpy as np

from ensemble import Annotation, read

Members = Mapping[str, Annotation]
Merge = Callable[[Members], Annotation]


def crowd_kit(method: str, members: Members) -> Annotation:
    """Takes each token for a task."""
    import pandas as pd
    from crowdkit import aggregation

    corpus = next(iter(members.values())).corpus
    votes = pd.concat(
        (
            pd.DataFrame(
                {"task": range(len(corpus)), "worker": name, "label": own.flattened().token_tags()}
            ).iloc[own.coverage.positions()]
            for name, own in members.items()
        ),
        ignore_index=True,
    )
    tags = getattr(aggregation, method)().fit_predict(votes).sort_index().tolist()
    merged = read([tags[start:end] for start, end in corpus.sentence_ranges()])
    return Annotation.from_spans(corpus, merged.spans())


def skweak(method: str, members: Members) -> Annotation:
    from skweak import generative, voting

    types = sorted({kind for own in members.values() for kind in own.types})
    if method == "HMM":
        model = generative.HMM("merged", types)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model.fit(_docs(members))
    else:
        model = getattr(voting, method)("merged", types)
    corpus = next(iter(members.values())).corpus
    docs = model.pipe(_docs(members))
    spans = [
        (start + span.start, start + span.end, span.label_)
        for (start, _), doc in zip(corpus.sentence_ranges(), docs, strict=True)
        for span in doc.spans["merged"]
    ]
    return Annotation.from_spans(corpus, spans)


def _docs(members: Members) -> list:
    from spacy.tokens import Doc, Span
    from spacy.vocab import Vocab

    corpus, vocabulary = next(iter(members.values())).corpus, Vocab()
    docs = [Doc(vocabulary, words=list(words)) for words in corpus.sentences()]
    starts = corpus.sentence_bounds.tolist()
    for name, member in members.items():  # skweak cannot tell an absent member from a silent one.
        spans, firsts = member.spans(), np.searchsorted(member.starts, starts)
        for doc, start, first, last in zip(docs, starts, firsts, firsts[1:], strict=False):
            doc.spans[name] = [Span(doc, s - start, e - start, t) for s, e, t in spans[first:last]]
    return docs


def installed() -> dict[str, Merge]:
    peers: dict[str, Merge] = {}
    if find_spec("crowdkit"):
        peers["crowd-kit-majority"] = partial(crowd_kit, "MajorityVote")
        peers["crowd-kit-dawid-skene"] = partial(crowd_kit, "DawidSkene")
    if find_spec("skweak"):
        peers["skweak-majority"] = partial(skweak, "SequentialMajorityVoter")
        peers["skweak-hmm"] = partial(skweak, "HMM")
    return peers
