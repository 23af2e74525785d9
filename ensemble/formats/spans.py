"""Records that hold a text and its spans, as annotation tools and most models write them."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Document
from ensemble.formats.base import (
    Patched,
    Reading,
    Relabelling,
    Tagging,
)
from ensemble.formats.shared.json_editing import JsonEditor
from ensemble.formats.shared.mentions import (
    score_fields,
)
from ensemble.formats.shared.records import (
    JSON_SUFFIXES,
    LabelledRecords,
    RecordFormat,
    retried,
)
from ensemble.formats.shared.span_editing import patch_spans
from ensemble.formats.shared.span_reading import read_spans
from ensemble.formats.shared.standoff import as_marked
from ensemble.storage.records import Record


class SpanRecords(RecordFormat):
    name = "spans"
    suffixes = JSON_SUFFIXES
    holds_tags = False
    holds_overlaps = True
    holds_abstentions = True

    def holds_fields(self, record: Document) -> bool:
        return True

    def matches(self, records: LabelledRecords) -> bool:
        return True

    def read_records(self, records: LabelledRecords) -> Reading:
        return read_spans(records)

    def to_records(self, annotation: Annotation, tagging: Tagging) -> Iterator[Record]:
        """Yields a record for each of the input's, or else for each document."""
        corpus = annotation.corpus
        ends = [*(record.start for record in corpus.records[1:]), len(corpus)]
        empty = [r for r, end in zip(corpus.records, ends, strict=False) if r.start == end]
        if corpus.records and corpus.offsets is None:  # Each record is a sentence.
            filled = tuple({record.start: record for record in corpus.records}.values())
            corpus = replace(corpus, documents=tuple(r for r in filled if r.start < len(corpus)))
            annotation = replace(annotation, corpus=corpus)
        starts = (document.start for document in corpus.documents)
        placed = heapq.merge(
            ((r.start, {"id": r.id, **r.fields, "text": r.text, "spans": []}) for r in empty),
            zip(starts, _filled_records(annotation), strict=True),
            key=itemgetter(0),
        )
        return (record for _, record in placed)

    def patch(self, text: str, change: Relabelling) -> Patched:
        file = JsonEditor(text, change.reading.name, change.options)
        file.pass_over(retried(file.accepted))
        field = change.reading.label_field or str(change.options.tag_column or "spans")
        usual = [0, 0, ""] if field in ("ner", "label") else {"start": 0, "end": 0, "label": ""}
        patch_spans(file, change, lambda record: (record, field), usual)
        return file.edited(), change.options


def _filled_records(annotation: Annotation) -> Iterator[Record]:
    scores = iter(score_fields(annotation))
    for marked in as_marked(annotation):
        record = {"id": marked.id, **marked.fields, "text": marked.text}
        own_fields = record.pop("spans", {})
        spans = [
            {"start": s, "end": e, "label": t} | next(scores) | own_fields.get((s, e, t), {})
            for s, e, t, *_ in marked.spans
        ]
        record["spans"] = spans if marked.authors else None
        if marked.covered:
            record["covered"] = [{"start": s, "end": e} for s, e in marked.covered[""]]
        if not annotation.corpus.has_guessed_tokens:
            record["tokens"] = [{"start": start, "end": end} for start, end in marked.tokens or ()]
            record["sents"] = [{"start": s, "end": e} for s, e in marked.sentences or ()]
        yield record
