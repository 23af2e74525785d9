"""A run's taggers and their combiner, applied to new text."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.documents import RawDocument
from ensemble.extraction.passages import Passage, batches, cut


@dataclass(frozen=True)
class Entity:
    doc: str
    start: int
    end: int
    type: str
    text: str
    confidence: float
    taggers: tuple[str, ...]
    """Those that gave exactly this span."""


class Extractor:
    def __init__(self, cascade: Cascade, tokeniser: Tokeniser) -> None:
        self._cascade = cascade
        self._tokeniser = tokeniser

    def __repr__(self) -> str:
        return f"<Extractor: {self._cascade}>"

    def predict(self, corpus: Corpus) -> Annotation:
        """Tags text that is already tokenised."""
        return self._cascade.decide(corpus).combined

    def extract(self, text: str, doc: str = "") -> list[Entity]:
        """The entities of one text, in order. `text[entity.start:entity.end]` is `entity.text`."""
        return list(self.extract_all([(doc, text)]))

    def extract_all(self, documents: Iterable[tuple[str, str]]) -> Iterator[Entity]:
        """The entities of many `(doc, text)` pairs, in order. Short texts are tagged together."""
        passages = (p for doc, text in documents for p in cut(RawDocument(doc, [text])))
        for batch in batches(passages):
            found, _ = find_entities(self._cascade, self._tokeniser, batch)
            yield from itertools.chain.from_iterable(found)


def find_entities(
    cascade: Cascade, tokeniser: Tokeniser, batch: Sequence[Passage]
) -> tuple[list[list[Entity]], int]:
    """Each passage's entities, and how many words were the passages' own."""
    tokenised = [tokeniser(passage.text, passage.doc) for passage in batch]
    starts = np.concatenate([text.starts for text in tokenised])
    ends = np.concatenate([text.ends for text in tokenised])
    owners = np.repeat(np.arange(len(batch)), [len(text.corpus) for text in tokenised])
    own_starts, own_ends = np.array([(p.own_start, p.own_end) for p in batch]).T
    is_own = (own_starts[owners] <= starts) & (starts < own_ends[owners])

    found: list[list[Entity]] = [[] for _ in batch]
    if not len(starts):
        return found, 0
    decision = cascade.decide(Corpus.concatenate([text.corpus for text in tokenised]))
    combined = decision.combined
    assert combined.scores is not None
    scored = zip(combined.scores.tolist(), decision.givers.tolist(), strict=True)
    for (first, last, kind), (confidence, givers) in zip(combined.spans(), scored, strict=True):
        if is_own[first]:
            passage, start, end = batch[owners[first]], int(starts[first]), int(ends[last - 1])
            place = (passage.doc, passage.offset + start, passage.offset + end)
            taggers = tuple(itertools.compress(cascade.combiner.taggers, givers))
            entity = Entity(*place, kind, passage.text[start:end], round(confidence, 4), taggers)
            found[owners[first]].append(entity)
    return found, int(is_own.sum())
