"""A run as a spaCy component: `nlp.add_pipe("ensemble", config={"run": "runs/mine"})`.

spaCy imports this module whenever it builds a pipeline, so it loads nothing of ours until asked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

import ensemble

if TYPE_CHECKING:
    from ensemble.extraction.entities import Entity

_EXTENSIONS = ("confidence", "probability", "taggers")
_UNNAMED_TYPE = "ENTITY"


class EnsembleComponent:
    """Sets `doc.ents` to what `extract` finds in `doc.text`, widened to spaCy's tokens."""

    def __init__(self, extractor: "ensemble.Extractor") -> None:
        self._extractor = extractor
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)

    def __call__(self, doc: Doc) -> Doc:
        return _with_entities(doc, self._extractor.extract(doc.text))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = defaultdict(list)
            for entity in self._extractor.extract_all(doc.text for doc in batch):
                found[int(entity.doc)].append(entity)
            yield from (_with_entities(doc, found[number]) for number, doc in enumerate(batch))


def _with_entities(doc: Doc, entities: Iterable["Entity"]) -> Doc:
    """Earlier components' entities stay where ours do not overlap them."""
    spans = []
    for entity in entities:
        label = entity.type or _UNNAMED_TYPE
        if span := doc.char_span(entity.start, entity.end, label, alignment_mode="expand"):
            for name in _EXTENSIONS:
                span._.set(name, getattr(entity, name))
            spans.append(span)
    doc.set_ents(filter_spans(spans), default="unmodified")
    return doc


@Language.factory("ensemble", assigns=["doc.ents"], default_config={"options": {}})
def make_component(
    nlp: Language, name: str, run: str, options: dict[str, Any]
) -> EnsembleComponent:
    """Makes the component. `options` are the keyword arguments of `ensemble.load`."""
    return EnsembleComponent(ensemble.load(run, **options))
