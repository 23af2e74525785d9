"""A run's taggers and their combiner, applied to new text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ensemble.combiners.panel import Panel, seat
from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError, warn
from ensemble.core.tagger import Tagger
from ensemble.core.tokenisers import TokenisedText
from ensemble.pipeline.models import load_tagger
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
    def __init__(
        self, run: Run, method: str | None = None, k: int | None = None, *, raw_text: bool = True
    ) -> None:
        taggers = run.text_readers if raw_text else run.taggers
        if not taggers:
            raise EnsembleError(
                f"{run.folder.path}: none of its taggers can read raw text",
                "Use 'ensemble predict' on a file with the columns that they need.",
            )
        if left_out := [name for name in run.taggers if name not in taggers]:
            warn(f"left out, as unable to read raw text: {', '.join(left_out)}")
        self._run = run
        self._combiner = run.combiner(taggers, method, k)

    def __repr__(self) -> str:
        return f"<Extractor: {self._combiner}>"

    def predict(self, corpus: Corpus) -> Annotation:
        """Tags text that is already tokenised."""
        return self._combiner.combine(self._consult(corpus))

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

    @cached_property
    def _taggers(self) -> dict[str, Tagger]:
        return {name: load_tagger(self._run.model(name)) for name in self._combiner.taggers}

    def _consult(self, corpus: Corpus) -> Panel:
        predictions = {}
        for name, tagger in self._taggers.items():
            with progress.within(name):
                predictions[name] = tagger.predict(corpus)
        return seat(predictions)[0]

    def _entities(self, batch: Sequence[tuple[str, TokenisedText]]) -> Iterator[Entity]:
        corpus = Corpus.concatenate([tokenised.corpus for _, tokenised in batch])
        panel = self._consult(corpus)
        combined = self._combiner.combine(panel)
        given = {name: set(member.spans()) for name, member in panel.predictions.items()}
        by_document = dict(zip(corpus.documents, batch, strict=True))
        for number, span in enumerate(combined.spans()):
            document = corpus.document_at(span.start)
            text, tokenised = by_document[document]
            start = int(tokenised.starts[span.start - document.start])
            end = int(tokenised.ends[span.end - 1 - document.start])
            taggers = tuple(name for name, spans in given.items() if span in spans)
            confidence = len(taggers) / len(panel)
            if combined.confidences is not None:
                confidence = float(combined.confidences[number])
            yield Entity(
                document.id, start, end, span.type, text[start:end], round(confidence, 4), taggers
            )
