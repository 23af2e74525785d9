"""Builders and hypothesis strategies that many tests use."""

import itertools
import warnings
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from ensemble.combiners.aligning import align_predictions
from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.tags import decode_tags

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data"
TINY = "google/bert_uncased_L-2_H-128_A-2"


def quietly():
    return warnings.catch_warnings(action="ignore", category=EnsembleWarning)


def annotated(*sentences):
    """From sentences such as `"La/B-LOC Rioja/I-LOC votes"`."""
    pairs = [[word.partition("/")[::2] for word in sentence.split()] for sentence in sentences]
    corpus = Corpus.from_sentences([[token for token, _ in sentence] for sentence in pairs])
    return decode_tags(corpus, [tag or "O" for s in pairs for _, tag in s]).annotation


PEOPLE = ["Marie/B-PER Curie/I-PER", "Darwin/B-PER", "Ada/B-PER Byron/I-PER King/I-PER"]
PLACES = ["Soria/B-LOC", "La/B-LOC Rioja/I-LOC", "Lima/B-LOC"]
FRAMES = ["{} went to {} .", "{} never saw {} again", "we met {} in {} today"]
TOY = annotated(
    *(f.format(p, q) for f, p, q in itertools.product(FRAMES, PEOPLE, PLACES)), "no one"
)
TOY_NAMES = {" ".join(TOY.corpus.tokens[a:b]): type for a, b, type in TOY.spans()}


def from_tags(*sentences):
    """From sentences such as `"B-LOC I-LOC O"`."""
    return annotated(*(" ".join(f"w/{tag}" for tag in s.split()) for s in sentences))


def seeing(annotation, *ranges):
    """As made by someone who saw only these `(start, end)` ranges of tokens."""
    return annotation.covering(Coverage.of(*np.array(ranges, dtype=int).reshape(-1, 2).T))


def predictions_of(*members, gold=None):
    """Each member is an annotation, or one sentence's tags; they are named a, b, c and so on."""
    members = [from_tags(m) if isinstance(m, str) else m for m in members]
    return align_predictions({chr(ord("a") + n): member for n, member in enumerate(members)}, gold)


@st.composite
def corpora(draw, tokens=None, most_sentences=4):
    sentence = st.lists(st.just("w") if tokens is None else tokens, min_size=1, max_size=8)
    return Corpus.from_sentences(draw(st.lists(sentence, min_size=1, max_size=most_sentences)))


@st.composite
def annotations(draw, corpus=None, types=("LOC", "PER")):
    if corpus is None:
        corpus = draw(corpora())
    spans = []
    for position, end in corpus.sentence_ranges():
        while position < end:
            length = draw(st.integers(0, min(5, end - position)))
            if length and draw(st.integers(0, 3)):
                spans.append((position, position + length, draw(st.sampled_from(types))))
            position += max(length, 1)
    return Annotation.from_spans(corpus, spans)


@st.composite
def untidy_annotations(draw, corpus, partial=True, overlapping=True, types=("LOC", "PER")):
    """Spans that may overlap, by an author who may have skipped sentences."""
    own = draw(annotations(corpus, types))
    if overlapping:
        own = Annotation.union([own, draw(annotations(corpus, types))])
    if partial:
        own = seeing(own, *(each for each in corpus.sentence_ranges() if draw(st.integers(0, 2))))
    return own
