"""A run's taggers and their combiner, applied to new text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tokenisers import TokenisedText
from ensemble.extraction.committee import Committee
from ensemble.pipeline.trained import Run

_TOKENS_AT_ONCE = 20_000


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
    def __init__(self, run: Run, method: str | None = None, k: int | None = None) -> None:
        self._run = run
        self._committee = Committee(run, method, k)

    def __repr__(self) -> str:
        return f"<Extractor: {self._committee}>"

    def predict(self, corpus: Corpus) -> Annotation:
        """Tags text that is already tokenised."""
        return self._committee.decide(corpus).combined

    def extract(self, text: str, doc: str = "") -> list[Entity]:
        """The entities of one text, in order. `text[entity.start:entity.end]` is `entity.text`."""
        return list(self.extract_all([(doc, text)]))

    def extract_all(self, documents: Iterable[tuple[str, str]]) -> Iterator[Entity]:
        """The entities of many `(doc, text)` pairs, in order. Short texts are tagged together."""
        batch: list[tuple[str, TokenisedText]] = []
        tokens = 0
        for doc, text in documents:
            tokenised = self._run.record.tokeniser(text, doc)
            if len(tokenised.corpus):
                batch.append((text, tokenised))
                tokens += len(tokenised.corpus)
            if tokens >= _TOKENS_AT_ONCE:
                yield from self._entities(batch)
                batch, tokens = [], 0
        if batch:
            yield from self._entities(batch)

    def _entities(self, batch: Sequence[tuple[str, TokenisedText]]) -> Iterator[Entity]:
        corpus = Corpus.concatenate([tokenised.corpus for _, tokenised in batch])
        decision = self._committee.decide(corpus)
        combined = decision.combined
        assert combined.confidences is not None
        given = {name: set(member.spans()) for name, member in decision.given.items()}
        by_document = dict(zip(corpus.documents, batch, strict=True))
        for number, span in enumerate(combined.spans()):
            document = corpus.document_at(span.start)
            text, tokenised = by_document[document]
            start = int(tokenised.starts[span.start - document.start])
            end = int(tokenised.ends[span.end - 1 - document.start])
            taggers = tuple(name for name, spans in given.items() if span in spans)
            confidence = float(combined.confidences[number])
            yield Entity(
                document.id, start, end, span.type, text[start:end], round(confidence, 4), taggers
            )
