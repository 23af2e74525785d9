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
    corpus, bounds = tokeniser.tokenise_all([p.text for p in batch], [p.doc for p in batch])
    found: list[list[Entity]] = [[] for _ in batch]
    if not len(corpus):
        return found, 0
    assert corpus.offsets is not None
    counts = (bounds[1:] - bounds[:-1]).tolist()
    words = len(corpus)
    for number, passage in enumerate(batch):
        if passage.has_context:
            offsets = corpus.offsets[bounds[number] : bounds[number + 1]]
            words -= int(((offsets < passage.own_start) | (offsets >= passage.own_end)).sum())

    combined, votes = cascade.decide_in_text(corpus)
    corpus = combined.corpus  # A word list may have cut tokens.
    assert corpus.offsets is not None
    filled = [number for number, count in enumerate(counts) if count]
    described = zip(
        (corpus.document_bounds.searchsorted(combined.starts, "right") - 1).tolist(),
        corpus.offsets[combined.starts].tolist(),
        (combined.ends - 1).tolist(),
        corpus.offsets[combined.ends - 1].tolist(),
        combined.type_ids.tolist(),
        _rounded(combined.scores, len(combined)),
        votes.tolist(),
        _rounded(combined.span_probabilities, len(combined)),
        strict=True,
    )
    for document, start, last, last_start, type_id, confidence, voted, probability in described:
        passage = batch[filled[document]]
        if passage.own_start <= start < passage.own_end:
            end = last_start + len(corpus.tokens[last])
            place = (passage.doc, passage.offset + start, passage.offset + end)
            kind, text = combined.types[type_id], passage.text[start:end]
            taggers = tuple(itertools.compress(cascade.combiner.taggers, voted))
            entity = Entity(*place, kind, text, confidence, taggers, probability)
            pieces = _references_in(entity) if cascade.split_references else [entity]
            found[filled[document]] += pieces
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
        corpus = tokeniser.tokenise_all([p.own_text for p in batch], [p.doc for p in batch]).corpus
        corpus = corpus.take(np.arange(min(len(corpus), most_words - words)))
        if len(corpus):
            yield corpus
        words += len(corpus)
        progress.report("labelling", sources.bytes_read, sources.size(), f"{words:,} words")
        if words >= most_words:
            break
    progress.report("labelling", 1, 1)
