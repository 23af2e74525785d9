"""JSON Lines with character spans: spaCy's, Prodigy's, doccano's and our own `extract`'s."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.core.annotation import Annotation, Span
from ensemble.core.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.tags import split_tag
from ensemble.formats.json_records import BadRecordError, JsonRecords, Record, first_of
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.standoff import MarkedText, Offsets, as_marked, read_marked
from ensemble.storage.paths import expand, stem_of
from ensemble.storage.text import read_text

SPAN_FIELDS = ("ents", "spans", "entities", "label", "labels", "annotations")
TYPE_FIELDS = ("label", "type", "entity_group", "entity", "tag", "labels")


def is_extracted(record: Record) -> bool:
    return {"doc", "start", "end", "type"} <= record.keys()


def read_json_spans(text: str, name: str, options: ReadOptions) -> Reading:
    records = JsonRecords(text, name, options.skip_bad_rows)
    fields = (str(options.tag_column),) if options.tag_column else SPAN_FIELDS
    texts: list[MarkedText] = []
    tagged, declined = False, 0
    for line, (record, marked) in records.parse(lambda record: (record, _marked(record, fields))):
        if record.get("answer", "accept") != "accept":
            declined += 1
            continue
        tagged = tagged or any(field in record for field in fields)
        own_id = marked.id or f"{stem_of(Path(name))}-{len(texts) + 1}"
        texts.append(marked._replace(id=own_id, line=line))
    if declined:
        warn(f"{name}: left out {counted(declined, 'record')} whose answer is not 'accept'")
    reading = read_marked(texts, name, "spans", options)
    annotation = reading.annotation if tagged else None
    return replace(reading, annotation=annotation, skipped=tuple(records.skipped))


def read_extracted(text: str, name: str, options: ReadOptions) -> Reading:
    """`extract` writes only the entities, so their texts are read from where they came from."""
    sources = {stem_of(path): path for path in expand(options.text)} if options.text else {}
    texts = {doc: read_text(path, options.encoding).content for doc, path in sources.items()}
    spans: dict[str, list[Span]] = {}

    def parse(record: Record) -> tuple[str, Span]:
        doc = str(record.get("doc"))
        if doc not in texts:
            beside = Path(name).parent / f"{Path(doc).name[:200]}.txt"
            if options.text or len(doc.encode()) > 200 or not beside.is_file():
                raise EnsembleError(
                    f"{name}: holds entities, but not the text of the document {excerpt(doc)}",
                    "Say where the texts are with --text PATH.",
                )
            texts[doc] = read_text(beside, options.encoding).content
        return doc, read_span(record, texts[doc])

    records = JsonRecords(text, name, options.skip_bad_rows)
    for _, (doc, span) in records.parse(parse):
        spans.setdefault(doc, []).append(span)
    marked = [MarkedText(doc, content, spans.get(doc, [])) for doc, content in texts.items()]
    return replace(read_marked(marked, name, "spans", options), skipped=tuple(records.skipped))


def _marked(record: Record, span_fields: tuple[str, ...]) -> MarkedText:
    text = first_of(record, "text", "data")
    # Tools write every field that they know, and leave the unused ones empty.
    spans: Any = next((record[field] for field in span_fields if record.get(field)), [])
    if isinstance(spans, dict) and all(isinstance(group, list) for group in spans.values()):
        spans = list(itertools.chain.from_iterable(spans.values()))  # spaCy's span groups.
    if not isinstance(text, str):
        raise BadRecordError("expected 'tokens' and their tags, or 'text' and its spans")
    if not isinstance(spans, list):
        raise BadRecordError("expected a list of spans")
    own_id = first_of(record, "doc", "id")
    return MarkedText(
        "" if own_id is None else str(own_id),
        text,
        _spans(spans, text),
        _pieces(record.get("tokens"), text),
        _pieces(record.get("sents"), text),
    )


def _spans(values: list[Any], text: str) -> list[Span]:
    spans: list[Span] = []
    for value in values:
        span = read_span(value, text)
        # Unless told to aggregate, a Hugging Face pipeline lists subwords, each with its tag.
        is_subword = isinstance(value, dict) and {"entity", "index"} <= value.keys()
        if is_subword and (split := split_tag(span.type)):
            span = span._replace(type=split[1])
            goes_on = split[0] in "IELM" and spans and spans[-1].type == span.type
            if (
                goes_on
                and spans[-1].end <= span.start
                and not text[spans[-1].end : span.start].strip()
            ):
                span = span._replace(start=spans.pop().start)
        spans.append(span)
    return spans


def read_span(value: Any, text: str) -> Span:
    quoted = None
    match value:
        case [start, end, name, *_]:
            pass
        case dict():
            start, end = (
                first_of(value, "start", "start_offset"),
                first_of(value, "end", "end_offset"),
            )
            name, quoted = first_of(value, *TYPE_FIELDS), value.get("text")
        case _:
            raise BadRecordError(f"expected a span's start, end and label: {excerpt(str(value))}")
    if isinstance(name, list) and len(name) == 1:  # As Label Studio writes it.
        name = name[0]
    start, end = _whole(start), _whole(end)
    if not isinstance(name, str) or any(c in name for c in "\t\r\n"):
        raise BadRecordError(f"this span's label is not a name: {excerpt(str(value))}")
    _check_offsets(start, end, text)
    if isinstance(quoted, str) and quoted.split() != text[start:end].split():
        found = excerpt(text[start:end])
        raise BadRecordError(f"the span {start}-{end} quotes {excerpt(quoted)}, but holds {found}")
    return Span(start, end, name.strip())


def _whole(number: Any) -> Any:
    """A table library may have turned 8 into 8.0 or "8"."""
    match = isinstance(number, float | str) and re.fullmatch(r"(\d{1,12})(\.0)?", str(number))
    return int(match[1]) if match else number


def _pieces(value: Any, text: str) -> Offsets | None:
    """A record's own tokens or sentences, where it gives their offsets."""
    if not isinstance(value, list) or not all(isinstance(p, dict) and "start" in p for p in value):
        return None
    offsets = [(piece["start"], piece.get("end")) for piece in value]
    for start, end in offsets:
        _check_offsets(start, end, text)
    if any(before[1] > after[0] for before, after in itertools.pairwise(offsets)):
        raise BadRecordError("its tokens or sentences overlap, or are out of order")
    return [(start, end) for start, end in offsets if text[start:end].strip(" \t\r\n")]


def _check_offsets(start: Any, end: Any, text: str) -> None:
    if not (type(start) is type(end) is int and 0 <= start <= end <= len(text)):
        place = excerpt(f"{start}-{end}")
        raise BadRecordError(f"{place} is not within the text's {counted(len(text), 'character')}")


def write_json_spans(annotation: Annotation) -> Iterator[str]:
    for marked in as_marked(annotation):
        record = {
            "id": marked.id,
            "text": marked.text,
            "spans": [{"start": s, "end": e, "label": name} for s, e, name in marked.spans],
            "tokens": [{"start": start, "end": end} for start, end in marked.tokens or ()],
            "sents": [{"start": start, "end": end} for start, end in marked.sentences or ()],
        }
        yield json.dumps(record, ensure_ascii=False) + "\n"
