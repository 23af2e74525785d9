"""Finds the entities in passages of raw text, with their character offsets in the document."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensemble.common import progress
from ensemble.common.arrays import Floats
from ensemble.core.corpus import Corpus
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.passages import Passage, batches
from ensemble.extraction.sources import TextInputs


@dataclass(frozen=True)
class Entity:
    """A span of a document: `text` is its characters from `start` up to `end`."""

    doc: str
    start: int
    end: int
    type: str
    text: str
    confidence: float
    taggers: tuple[str, ...]
    """The members that gave exactly this span."""
    probability: float | None = None
    """The calibrated probability that it is exactly right, if the run has enough dev data."""


def find_entities(
    cascade: Cascade, tokeniser: Tokeniser, batch: Sequence[Passage]
) -> tuple[list[list[Entity]], int]:
    """Returns each passage's entities, and the number of words, not counting overlaps."""
    tokenised = [tokeniser(passage.text, passage.doc) for passage in batch]
    words = sum(
        int(np.diff(np.searchsorted(text.starts, [passage.own_start, passage.own_end]))[0])
        for text, passage in zip(tokenised, batch, strict=True)
    )
    found: list[list[Entity]] = [[] for _ in batch]
    filled = [number for number, text in enumerate(tokenised) if len(text.corpus)]
    if not filled:
        return found, 0
    combined, votes = cascade.decide_in_text(Corpus.concatenate([t.corpus for t in tokenised]))
    corpus = combined.corpus
    assert corpus.offsets is not None
    starts, owners = corpus.offsets, np.repeat(filled, np.diff(corpus.document_bounds))
    confidences = _rounded(combined.scores, len(combined))
    probabilities = _rounded(combined.span_probabilities, len(combined))
    described = zip(combined.spans(), confidences, votes.tolist(), probabilities, strict=True)
    for (first, last, kind), confidence, voted, probability in described:
        passage, start = batch[owners[first]], int(starts[first])
        if passage.own_start <= start < passage.own_end:
            end = int(starts[last - 1]) + len(corpus.tokens[last - 1])
            place = (passage.doc, passage.offset + start, passage.offset + end)
            taggers = tuple(itertools.compress(cascade.combiner.taggers, voted))
            entity = Entity(*place, kind, passage.text[start:end], confidence, taggers, probability)
            found[owners[first]] += _references_in(entity) if cascade.split_references else [entity]
    return found, words


def _references_in(entity: Entity) -> list[Entity]:
    """Splits an entity into its references. No member gave such a piece, so none is named."""
    from ensemble.references.parsing.lists import split_references

    ranges = split_references(entity.text)
    if len(ranges) == 1:
        return [entity]
    piece = replace(entity, taggers=(), probability=None)
    return [
        replace(piece, start=entity.start + a, end=entity.start + b, text=entity.text[a:b])
        for a, b in ranges
    ]


def _rounded(values: Floats | None, count: int) -> list[Any]:
    return [None] * count if values is None else values.astype(float).round(4).tolist()


def sample_text(tokeniser: Tokeniser, sources: TextInputs, most_words: int) -> Iterator[Corpus]:
    """Yields the first words of the sources as tokens, a batch at a time."""
    words = 0
    for batch in batches(sources.passages()):
        corpus = Corpus.concatenate([tokeniser(p.own_text, p.doc).corpus for p in batch])
        corpus = corpus.take(np.arange(min(len(corpus), most_words - words)))
        if len(corpus):
            yield corpus
        words += len(corpus)
        progress.report("labelling", sources.bytes_read, sources.size(), f"{words:,} words")
        if words >= most_words:
            break
    progress.report("labelling", 1, 1)
