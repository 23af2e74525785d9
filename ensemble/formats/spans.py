"""Records that hold a text and its spans, as annotation tools and most models write them."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from ensemble.common.errors import counted, excerpt
from ensemble.core.annotation import Annotation
from ensemble.formats.base import (
    Patched,
    Reading,
    ReadOptions,
    Relabelling,
    Tagging,
)
from ensemble.formats.shared.json_editing import JsonEditor, patch_spans
from ensemble.formats.shared.mentions import (
    NO_OFFSET,
    SPAN_FIELDS,
    edges_of,
    listed_spans,
    parsed_answer,
    read_mentions,
    score_fields,
    span_fields,
)
from ensemble.formats.shared.offsets import (
    CHARACTERS,
    INCLUSIVE_TOKENS,
    TEXT_UNITS,
    TOKENS,
    Mention,
    MentionedText,
    Offsets,
    Unit,
    choose_unit,
    find_quotes,
    placed,
)
from ensemble.formats.shared.records import (
    AUTHOR_FIELDS,
    JSON_SUFFIXES,
    TEXT_FIELDS,
    TOKEN_FIELDS,
    BadRecordError,
    LabelledRecords,
    RecordFormat,
    abstention_note,
    author_name,
    first_of,
    has_failed,
    has_null_labels,
    has_role,
    is_accepted,
    other_fields,
    rank_fields,
    unread_note,
)
from ensemble.formats.shared.standoff import MarkedText, as_marked, read_marked
from ensemble.storage.paths import stem_of
from ensemble.storage.records import Record

_ANSWERS = ("output", "response", "completion")


class SpanRecords(RecordFormat):
    name = "spans"
    suffixes = JSON_SUFFIXES
    holds_tags = False
    holds_overlaps = True
    holds_abstentions = True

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
        field = change.reading.label_field or str(change.options.tag_column or "spans")
        usual = [0, 0, ""] if field in ("ner", "label") else {"start": 0, "end": 0, "label": ""}
        patch_spans(file, change, lambda record: (record, field), usual)
        return file.edited(), change.options


def _filled_records(annotation: Annotation) -> Iterator[Record]:
    scores = iter(score_fields(annotation))
    for marked in as_marked(annotation):
        spans = [{"start": s, "end": e, "label": t} | next(scores) for s, e, t, *_ in marked.spans]
        record = {"id": marked.id, **marked.fields, "text": marked.text}
        record["spans"] = spans if marked.authors else None
        if not annotation.corpus.has_guessed_tokens:
            record["tokens"] = [{"start": start, "end": end} for start, end in marked.tokens or ()]
            record["sents"] = [{"start": s, "end": e} for s, e in marked.sentences or ()]
        yield record


class _Entry(NamedTuple):
    """A record, parsed but for the unit of its offsets."""

    record: Record
    source: MentionedText
    sentences: Offsets | None
    strings: list[Mention]
    """The spans that have a quote and no offsets."""
    field: str | None
    rejected: int


def read_spans(records: LabelledRecords) -> Reading:
    """Reads records of a text, or of tokens, with spans."""
    given = list(records.parse(dict))
    accepted = [(line, record) for line, record in given if is_accepted(record)]
    rows = [record for _, record in accepted]
    filled = span_fields(rows)
    fields = _fields_to_read(rows, filled, records.options)
    abstaining = {id(row): line for line, row in accepted if _abstains(row, fields, filled)}
    for row in rows:
        if id(row) in abstaining:
            row.update(dict.fromkeys(row.keys() & fields))
    # A call that failed may not even repeat its text.
    numbered = [
        (line, row)
        for line, row in accepted
        if id(row) not in abstaining or _text_and_tokens(row, records.options) != (None, None)
    ]
    entries = list(records.each(numbered, lambda record: _entry(record, fields, records)))
    units = _units(records.first, fields, records.options)
    unit, notes = choose_unit([entry.source for _, entry in entries], units)
    missing: list[str] = []
    consumed = {*fields, *filled, *SPAN_FIELDS, *TOKEN_FIELDS, "sents"}

    def place(entry: _Entry) -> MarkedText:
        text, _, tokens = entry.source
        spans = placed_spans(entry.source, unit)
        found, absent = find_quotes(text, entry.strings)
        missing.extend(absent)
        record, author = entry.record, author_name(first_of(entry.record, *AUTHOR_FIELDS))
        own_id = first_of(record, "doc", "id")
        kept = other_fields(record, consumed)
        marked = MarkedText(
            "" if own_id is None else str(own_id),
            text,
            spans + found,
            tokens,
            entry.sentences,
            has_id=own_id is not None,
            fields={name: value for name, value in kept.items() if value is not text},
            authors=() if id(record) in abstaining else ("",),
            truth=author if record.get("ground_truth") is True else None,
        )
        return marked.by(author) if author else marked

    stem = stem_of(Path(records.name))
    texts = [
        marked._replace(id=marked.id or f"{stem}-{number}", line=line)
        for number, (line, marked) in enumerate(records.each(entries, place), start=1)
    ]
    read = list(dict.fromkeys(entry.field for _, entry in entries if entry.field))
    unread = (f for f in filled if any(r.get(f) and f != _field_of(r, fields) for r in rows))
    notes += unread_note(read, unread, SPAN_FIELDS, records.options)
    notes += abstention_note(list(abstaining.values()))
    rejected = {"record": len(given) - len(rows), "span": sum(e.rejected for _, e in entries)}
    notes += (
        f"left out {counted(count, what)} whose answer is not 'accept'"
        for what, count in rejected.items()
        if count
    )
    if strings := sum(len(entry.strings) for _, entry in entries):
        lost = f"; {len(missing):,} not found, such as {excerpt(missing[0])}" if missing else ""
        notes.append(f"looked in the text for {counted(strings, 'string')} with no offsets{lost}")
    reading = read_marked(texts, records.name, "spans", records.options).with_notes(notes)
    if not abstaining and not any(field in record for record in rows for field in fields):
        return replace(reading, annotation=None, annotators={}, unit=unit.name)
    return replace(reading, label_field=next(iter(read), ""), unit=unit.name)


def _abstains(record: Record, fields: Sequence[str], filled: Sequence[str]) -> bool:
    """Tells whether a record gives no answer, which is not the answer that there is no entity.

    Many tools leave out a list that would be empty, so a missing field alone is no abstention.
    """
    field = _field_of(record, fields)
    if field is None:
        if "annotation_id" in record:  # Label Studio's JSON-MIN lists unlabelled tasks too.
            return record["annotation_id"] in (None, "")
        is_null = any(name in record for name in fields) or (not filled and has_null_labels(record))
        is_prose = not filled and isinstance(first_of(record, *_ANSWERS), str)
        return record.get("answer") != "accept" and (is_null or is_prose or has_failed(record))
    if isinstance(record[field], str) and field in filled:
        record[field] = parsed_answer(record[field])
        if isinstance(record[field], str):
            return True
    return not record[field] and has_failed(record)


def _fields_to_read(rows: Sequence[Record], filled: list[str], options: ReadOptions) -> list[str]:
    """Returns the fields of which each record gives the first that it has, even if empty."""
    if options.tag_column:
        return [str(options.tag_column)]
    # Tools write every field that they know, so an empty one counts only where it is predicted
    # or gold: a model that found nothing must not be given the labels beside it.
    empty = {name: None for row in rows for name, value in row.items() if value in ([], {})}
    known = [name for name in filled if name in SPAN_FIELDS or has_role(name)]
    ranked = rank_fields({*known, *filter(has_role, empty)}, SPAN_FIELDS, options)
    if ranked and has_role(ranked[0]):
        return ranked[:1]
    return (
        [name for name in ranked if not has_role(name)]
        or [name for name in SPAN_FIELDS if name in empty]
        or filled[:1]
        or [name for name in SPAN_FIELDS if name != "ner"]
    )


def _field_of(record: Record, fields: Sequence[str]) -> str | None:
    return next((field for field in fields if record.get(field) is not None), None)


def _entry(record: Record, fields: Sequence[str], records: LabelledRecords) -> _Entry:
    text, tokens = _text_and_tokens(record, records.options)
    places = _token_places(text, tokens) if text is not None else None
    sentences = None if text is None else _pieces(record.get("sents"), text)
    if text is None:
        if not _are_strings(tokens):
            raise BadRecordError(
                "expected 'tokens' and their tags, or 'text' and its spans",
                "Name their field with `token_column`, fix the record, or set `skip_bad_rows`.",
            )
        text = " ".join(tokens)
        places, sentences = _token_places(text, tokens), [(0, len(text))]
    field = _field_of(record, fields)
    values = listed_spans(record[field], text) if field else []
    labels = records.names_in(field or "", SPAN_FIELDS)
    mentions = read_mentions(list(filter(is_accepted, values)), text, labels)
    return _Entry(
        record,
        MentionedText(
            text, [mention for mention in mentions if mention.start != NO_OFFSET], places
        ),
        sentences,
        [mention for mention in mentions if mention.start == NO_OFFSET],
        field,
        sum(not is_accepted(value) for value in values),
    )


def _text_and_tokens(record: Record, options: ReadOptions) -> tuple[str | None, Any]:
    named = [str(options.token_column)]
    texts = (record.get(field) for field in (*named, *TEXT_FIELDS))
    lists = (record.get(field) for field in (*named, *TOKEN_FIELDS))
    return (
        next((text for text in texts if isinstance(text, str)), None),
        next((tokens for tokens in lists if isinstance(tokens, list)), None),
    )


def _are_strings(tokens: Any) -> bool:
    return isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)


def _token_places(text: str, tokens: Any) -> Offsets | None:
    """Returns where a record's own tokens stand, unless they do not spell its text."""
    if not _are_strings(tokens):
        return _pieces(tokens, text)
    places, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(token)
        places.append((start, end))
    return None if text[end:].strip() else places


def _pieces(value: Any, text: str) -> Offsets | None:
    """Returns a record's own tokens or sentences, where it gives their offsets."""
    if not isinstance(value, list) or not all(isinstance(piece, dict) for piece in value):
        return None
    offsets = list(map(edges_of, value))
    if any(start is None for start, _ in offsets):
        return None
    for start, end in offsets:
        if not (type(start) is type(end) is int and 0 <= start <= end <= len(text)):
            size = counted(len(text), "character")
            raise BadRecordError(f"a token or a sentence is not within the text's {size}")
    if any(before[1] > after[0] for before, after in itertools.pairwise(offsets)):
        raise BadRecordError("its tokens or sentences overlap, or are out of order")
    return [(start, end) for start, end in offsets if text[start:end].strip(" \t\r\n")]


def _units(record: Record, fields: Sequence[str], options: ReadOptions) -> Sequence[Unit]:
    """Returns what the offsets in records like this one may count, the likeliest first."""
    text, tokens = _text_and_tokens(record, options)
    if not tokens:
        return TEXT_UNITS
    if not _are_strings(tokens):  # Tokens with offsets of their own show the unit.
        return [CHARACTERS]
    is_gliner = "tokenized_text" in record or "ner" in fields
    by_tokens = [INCLUSIVE_TOKENS, TOKENS] if is_gliner else [TOKENS, INCLUSIVE_TOKENS]
    return [*by_tokens, CHARACTERS] if text is None or is_gliner else [*TEXT_UNITS, *by_tokens]


def placed_spans(source: MentionedText, unit: Unit) -> list[Mention]:
    mentions = []
    for result in placed(source, unit):
        if isinstance(result, str):
            raise BadRecordError(
                result,
                "Fix the record, or set `skip_bad_rows`. A span with a quote and no offsets is "
                "looked for in the text.",
            )
        mentions.append(result)
    return mentions
