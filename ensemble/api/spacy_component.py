"""A run as a spaCy component: `nlp.add_pipe("ensemble", config={"run": "runs/mine"})`.

spaCy imports this module whenever it builds a pipeline, so it loads nothing of ours until asked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import filter_spans, minibatch

import ensemble

if TYPE_CHECKING:
    from ensemble.extraction.entities import Entity

_EXTENSIONS = ("confidence", "probability", "taggers")
_UNNAMED_TYPE = "ENTITY"


class EnsembleComponent:
    """Adds what `extract` finds in `doc.text`, widened to spaCy's tokens.

    All the spans go in the span group `spans_key`, and the outermost in `doc.ents` too.
    """

    def __init__(self, run: str, options: dict[str, Any], spans_key: str) -> None:
        self._run, self._options, self._spans_key = Path(run).absolute(), options, spans_key
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)

    @cached_property
    def _extractor(self) -> "ensemble.Extractor":
        """Opens the run on first use, since a saved pipeline has its own copy and needs none."""
        return ensemble.load(self._run, **self._options)

    def __call__(self, doc: Doc) -> Doc:
        return self._with_entities(doc, self._extractor.extract(doc.text))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = defaultdict(list)
            for entity in self._extractor.extract_all(doc.text for doc in batch):
                found[int(entity.doc)].append(entity)
            yield from (self._with_entities(doc, found[n]) for n, doc in enumerate(batch))

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """Scores `doc.ents`, and the span group of the references that have it."""
        examples, key = list(examples), self._spans_key
        return get_ner_prf(examples) | Scorer.score_spans(
            examples,
            f"spans_{key}",
            getter=lambda doc, _: doc.spans.get(key, []),
            has_annotation=lambda doc: key in doc.spans,
            allow_overlap=True,
        )

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self._extractor._save(Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Takes the models that `to_disk` wrote. Without any, it goes on using its run."""
        if Path(path).exists():
            device = self._options.get("device")
            self._extractor = ensemble.Extractor._restored(Path(path).absolute(), device)
        return self

    def _with_entities(self, doc: Doc, entities: Iterable["Entity"]) -> Doc:
        """Earlier components' entities stay where ours do not overlap them."""
        spans = {}
        for entity in entities:
            label = entity.type or _UNNAMED_TYPE
            if span := doc.char_span(entity.start, entity.end, label, alignment_mode="expand"):
                for name in _EXTENSIONS:
                    span._.set(name, getattr(entity, name))
                spans[span.start, span.end, label] = span
        doc.spans[self._spans_key] = list(spans.values())
        outer = filter_spans(spans.values())
        taken = {token.i for span in outer for token in span}
        earlier = [span for span in doc.ents if taken.isdisjoint(range(span.start, span.end))]
        doc.set_ents(outer + earlier, default="outside")
        return doc


@Language.factory(
    "ensemble",
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type"],
    default_config={"options": {}, "spans_key": "ensemble"},
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_component(
    nlp: Language, name: str, run: str, options: dict[str, Any], spans_key: str
) -> EnsembleComponent:
    """Makes the component. `options` are the keyword arguments of `ensemble.load`."""
    return EnsembleComponent(run, options, spans_key)
