"""Reads records of a text and its spans, whether they are offsets, strings or subwords."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from ensemble.common.errors import counted, excerpt
from ensemble.core.schemes import OUTSIDE
from ensemble.formats.base import (
    Reading,
    ReadOptions,
    abridged,
)
from ensemble.formats.shared.answers import Answer, is_answer_field, read_answer, span_fields
from ensemble.formats.shared.mentions import (
    NO_OFFSET,
    SPAN_FIELDS,
    listed_spans,
    parts_of,
    read_mentions,
    shape_of,
    type_field,
    wrapper_in,
)
from ensemble.formats.shared.offsets import (
    CHARACTERS,
    Mention,
    MentionedText,
    Offsets,
    Unit,
    choose_unit,
    placed,
    trimmed_span,
)
from ensemble.formats.shared.pairs import PairOrder
from ensemble.formats.shared.quotes import MOVED, find_quotes, moved_to_quote
from ensemble.formats.shared.record_text import (
    given_offsets,
    likely_units,
    text_and_tokens,
    text_of,
)
from ensemble.formats.shared.records import (
    AUTHOR_FIELDS,
    STATUS_FIELDS,
    TOKEN_FIELDS,
    BadRecordError,
    LabelledRecords,
    MissingTextError,
    abstention_note,
    author_name,
    first_of,
    has_bad_status,
    has_failed,
    has_null_labels,
    has_role,
    id_fields,
    id_text,
    is_accepted,
    is_null,
    other_fields,
    rank_fields,
    retried,
    unread_note,
)
from ensemble.formats.shared.standoff import MarkedText, read_marked
from ensemble.formats.shared.subwords import (
    Tags,
    find_subwords,
    joined_strings,
    joined_subwords,
    joined_words,
    tags_among,
)
from ensemble.storage.paths import stem_of
from ensemble.storage.records import Record

_REPLIES = ("output", "response", "completion", "choices")
_BOOKKEEPING = re.compile(r"(from|to)_name|origin|answer|token_(start|end)|char_interval")
_FINDINGS = {
    "missing": "did not find {} in the text",
    "unreadable": "left out {} with no string or no type",
    "moved": MOVED,
    "layers": "read every label of {} with several; in Flair, to_dict('ner') gives one layer",
    "cut off": "kept the whole items of {} that broke off, with no vote on the rest",
    "no text": "left out {} with an answer and no text, which `text` can supply by id",
}
_COUNTED = {"missing": "string", "unreadable": "item", "cut off": "answer", "no text": "record"}


class _Listed(NamedTuple):
    """A record's text, and the items of its answer as they are written."""

    record: Record
    text: str
    tokens: Offsets | None
    sentences: Offsets | None
    field: str | None
    answer: Answer
    items: list[Any]


class _Entry(NamedTuple):
    """A record, parsed but for the unit of its offsets."""

    record: Record
    source: MentionedText
    sentences: Offsets | None
    field: str | None
    answer: Answer
    items: list[Any]
    strings: list[Mention]
    """The spans that have a quote and no offsets."""
    faults: list[tuple[Any, BadRecordError]]
    """The items that are no spans."""

    @property
    def has_subwords(self) -> bool:
        first = self.items[0] if self.items else None
        return isinstance(first, dict) and shape_of(first).is_subword


def read_spans(records: LabelledRecords) -> Reading:
    """Reads records of a text, or of tokens, with spans."""
    return _SpanReader(records).read()


class _SpanReader:
    """Parses every record, decides what holds for the whole file, and then places the spans."""

    def __init__(self, records: LabelledRecords) -> None:
        self.records, self.options = records, records.options
        given = list(records.parse(dict))
        self.numbered = [(line, record) for line, record in given if is_accepted(record)]
        self.rejected = {"record": len(given) - len(self.numbered), "span": 0}
        replaced = set(map(id, retried([record for _, record in self.numbered])))
        self.numbered = [pair for pair in self.numbered if id(pair[1]) not in replaced]
        self.rows = [record for _, record in self.numbered]
        self.id_fields = id_fields(self.rows)
        self.has_annotation_ids = any("annotation_id" in record for record in self.rows)
        self.filled = span_fields(self.rows)
        self.fields = _fields_to_read(self.rows, self.filled, self.options)
        self.status_is_of_text = any(
            has_bad_status(record) and self._holds_spans(record) for record in self.rows
        )
        """Whether a record has spans despite a bad status, as a log of failed jobs would."""
        self.consumed = {
            *self.fields,
            *self.filled,
            *SPAN_FIELDS,
            *TOKEN_FIELDS,
            "sents",
            "covered",
        }
        self.findings: defaultdict[str, list[str]] = defaultdict(list)
        """An example for each time that one of `_FINDINGS` applied."""
        self.abstaining: list[int] = []
        self.relations = 0

    def read(self) -> Reading:
        records, options = self.records, self.options
        answers = list(records.each(self._with_texts(), self._listed))
        order = PairOrder.of((own.items, own.text) for _, own in answers)
        entries = list(records.each(answers, lambda own: self._entry(own, order)))
        units = likely_units(records.first, self.fields, options)
        if any(entry.has_subwords for _, entry in entries[:100]):
            units = [CHARACTERS]
        unit, notes = choose_unit([entry.source for _, entry in entries], units)
        types = {m.type for _, e in entries for own in (e.source.mentions, e.strings) for m in own}
        tags = tags_among(types) if options.task == "entities" else {}
        has_strings = any(entry.strings for _, entry in entries)

        stem, texts = stem_of(Path(records.name)), list[MarkedText]()
        for line, marked in records.each(
            entries, lambda e: self._marked(e, unit, tags, has_strings)
        ):
            texts.append(marked._replace(id=marked.id or f"{stem}-{len(texts) + 1}", line=line))
            if not marked.authors:
                self.abstaining.append(line)
        read = list(dict.fromkeys(entry.field for _, entry in entries if entry.field))
        reading = read_marked(texts, records.name, "spans", options)
        reading = replace(
            reading.with_notes([*notes, *self._notes(read, entries)]),
            unit=unit.name,
            extras={"relation": self.relations},
        )
        if not self.abstaining and not any(
            f in record for record in self.rows for f in self.fields
        ):
            return replace(reading, annotation=None, annotators={})
        return replace(reading, label_field=next(iter(read), ""))

    def _notes(self, read: list[str], entries: Sequence[tuple[int, _Entry]]) -> Iterator[str]:
        others = [] if read == self.filled[:1] == self.filled else self.filled
        unread = [f for f in others if any(r.get(f) and f != self._field(r) for r in self.rows)]
        usual = (*SPAN_FIELDS, *filter(is_answer_field, read))
        yield from unread_note(read, unread, usual, self.options)
        for entry in itertools.islice((e for _, e in entries if e.items), 1):
            parts = [p for p in self.records.label_names if p.startswith(f"{entry.field}.")]
            if parts[1:] and isinstance(entry.items[0], dict):
                own = f"{entry.field}.{type_field(entry.items[0])}"
                left = abridged([repr(part) for part in parts if part != own])
                yield f"read the types in {own!r}, and left {left} unread"
        yield from abstention_note(sorted(self.abstaining))
        for what, count in self.rejected.items():
            if count:
                yield f"left out {counted(count, what)} whose answer is not 'accept'"
        for kind, examples in self.findings.items():
            things = counted(len(examples), _COUNTED.get(kind, "span"))
            yield f"{_FINDINGS[kind].format(things)}, such as {excerpt(examples[0])}"

    def _with_texts(self) -> Iterator[tuple[int, Record]]:
        """Yields the records that have a text. A call that failed may not even repeat its own."""
        documents, has_any, has_ids = None, False, False
        has_no_texts = all(map(self._lacks_text, self.rows))
        for line, record in self.numbered:
            if self._lacks_text(record):
                documents = self.options.documents() if documents is None else documents
                own_id = self._id(record)
                has_ids |= own_id is not None
                if own_id is not None and own_id in documents:
                    record["text"] = documents[own_id]
                elif self._answer(record, self._field(record), "").value is None:
                    self.abstaining.append(line)
                    continue
                elif own_id is not None and ("custom_id" in record or has_no_texts):
                    self.findings["no text"].append(own_id)
                    continue
            has_any = True
            yield line, record
        if has_ids and not has_any:
            raise MissingTextError(
                f"{self.records.name}: holds answers, but not the texts that they are about",
                "Give each record its 'text', name the field that holds it with `token_column`, "
                "or name the file of ids and texts with `text`.",
            )

    def _lacks_text(self, record: Record) -> bool:
        if isinstance(record.get("text"), str):
            return False
        return text_and_tokens(record, self.options) == (None, None)

    def _id(self, record: Record) -> str | None:
        own_id = first_of(record, *self.id_fields)
        return None if own_id is None else id_text(own_id)

    def _holds_spans(self, record: Record) -> bool:
        field = self._field(record)
        return field in span_fields([record]) and bool(read_answer(record[field], "").value)

    def _has_failed(self, record: Record) -> bool:
        return has_failed(record) or (not self.status_is_of_text and has_bad_status(record))

    def _field(self, record: Record) -> str | None:
        for field in self.fields:
            if not is_null(record.get(field)):
                return field
        return None

    def _answer(self, record: Record, field: str | None, text: str) -> Answer:
        """Returns no value for a record that gives no answer, which is not that there is no entity.

        Many tools leave out a list that would be empty, so a missing field alone is no abstention.
        """
        if field is None:
            return Answer(None if self._is_unanswered(record) else [])
        answer = read_answer(record[field], text)
        if answer.value is None and not (field in self.filled or is_answer_field(field)):
            return Answer(record[field])  # No record has spans there, so this is the wrong field.
        return Answer(None) if not answer.value and self._has_failed(record) else answer

    def _is_unanswered(self, record: Record) -> bool:
        if self.has_annotation_ids:  # Label Studio's JSON-MIN lists unlabelled tasks too.
            return record.get("annotation_id") in (None, "")
        if record.get("answer") == "accept":
            return False
        if self._has_failed(record) or not record.keys().isdisjoint(["custom_id", *self.fields]):
            return True
        return not self.filled and (
            has_null_labels(record) or first_of(record, *_REPLIES) is not None
        )

    def _listed(self, record: Record) -> _Listed:
        text, places, sentences = text_of(record, self.options)
        field = self._field(record)
        answer = self._answer(record, field, text)
        items = listed_spans(answer.value, text)
        return _Listed(record, text, places, sentences, field, answer, items)

    def _entry(self, listed: _Listed, order: PairOrder) -> _Entry:
        record, text, places, sentences, field, answer, items = listed
        items = order.strings_first(items, text)
        labels: Sequence[str] = self.options.labels
        if self.records.label_names and items:
            part = type_field(items[0]) if isinstance(items[0], dict) else None
            labels = self.records.names_in(field or "", SPAN_FIELDS, part)
        mentions: list[Mention] = []
        strings: list[Mention] = []
        faults = []
        for item in items:
            if not is_accepted(item):
                self.rejected["span"] += 1
                continue
            try:
                own = read_mentions(item, labels, is_answer=answer.is_generated)
            except BadRecordError as fault:
                faults.append((item, fault))
                continue
            if len(own) > 1 and isinstance(item, dict) and "start_pos" in item:
                self.findings["layers"].append(str(own[0].quote))
            if self.options.converting and isinstance(item, dict) and not answer.is_generated:
                own[0] = own[0]._replace(fields=_other_fields_of_span(item))
            (strings if own[0].start == NO_OFFSET else mentions).extend(own)
        source = MentionedText(text, mentions, places)
        return _Entry(record, source, sentences, field, answer, items, strings, faults)

    def _marked(self, entry: _Entry, unit: Unit, tags: Tags, has_strings: bool) -> MarkedText:
        record, answer, (text, mentions, tokens) = entry.record, entry.answer, entry.source
        for item, fault in entry.faults:
            if not (answer.is_generated or (has_strings and parts_of(item)[0] is None)):
                raise fault
            if not answer.is_cut_off:
                self.findings["unreadable"].append(str(item))
        spans = self._spans(entry, unit, tags)
        is_understood = mentions or entry.strings or not (entry.faults or answer.is_cut_off)
        covered = given_offsets(record.get("covered"), text)
        if answer.is_cut_off and spans:
            self.findings["cut off"].append(text)
            covered = _covered_before_cut(entry, spans)
        own_id, author = self._id(record), author_name(first_of(record, *AUTHOR_FIELDS))
        is_vote = answer.value is not None and is_understood and (spans or not answer.is_cut_off)
        marked = MarkedText(
            own_id or "",
            text,
            spans,
            tokens,
            entry.sentences,
            has_id=own_id is not None,
            fields=self._other_fields(record, text, spans),
            authors=("",) if is_vote else (),
            truth=author if record.get("ground_truth") is True else None,
            covered={"": covered} if covered else {},
        )
        return marked.by(author) if author else marked

    def _spans(self, entry: _Entry, unit: Unit, tags: Tags) -> list[Mention]:
        """Returns a record's entities, with offsets in characters."""
        text, strings = entry.source.text, entry.strings
        if not (strings or entry.source.mentions):
            return []
        spans: list[Mention] = []
        misquoted, missing = [], []
        may_move = entry.answer.is_generated or self.options.skip_bad_rows
        for mention, result in zip(entry.source.mentions, placed(entry.source, unit), strict=True):
            if not isinstance(result, str):
                spans.append(result)
            elif may_move and mention.quote:
                misquoted.append(mention)
            elif entry.answer.is_generated:
                self.findings["unreadable"].append(str(mention[:3]))
            else:
                raise _misplaced(result, mention)
        for mention in misquoted:
            if moved := moved_to_quote(text, mention, spans):
                self.findings["moved"].append(str(mention.quote))
                spans.append(moved)
            else:
                missing.append(mention)

        if self.options.task == "entities" and entry.has_subwords:
            indices = [
                item.get("index") if isinstance(item, dict) else None for item in entry.items
            ]
            found, absent = find_subwords(text, strings, indices) if strings else ([], [])
            spans = joined_subwords(text, spans + found, tags)
        else:
            if tags:
                spans, strings = (
                    joined_words(text, spans, tags),
                    joined_strings(text, strings, tags),
                )
            found, absent = find_quotes(text, strings) if strings else ([], [])
            spans += found
        for mention in missing + absent:
            if mention.type != OUTSIDE:
                self.findings["missing"].append(str(mention.quote))
        return [span for span in spans if span.type != OUTSIDE or self.options.task == "tokens"]

    def _other_fields(self, record: Record, text: str, spans: Sequence[Mention]) -> Record:
        fields = {k: v for k, v in other_fields(record, self.consumed).items() if v is not text}
        has_labels = "label" in record or "labels" in record
        if has_labels and first_of(record, *TOKEN_FIELDS) is None:  # Or they may be tokens' tags.
            classes = (f for f in ("label", "labels") if f not in (*self.fields, *self.filled))
            fields |= {f: record[f] for f in classes if record.get(f) not in (None, [])}
        if not self.status_is_of_text and has_bad_status(record):
            fields = {name: value for name, value in fields.items() if name not in STATUS_FIELDS}
        if "custom_id" in record:  # Its `id` is the request's.
            fields.pop("id", None)
        if self.options.converting:
            if own := {trimmed_span(text, *s[:3]): s.fields for s in spans if s.fields}:
                fields["spans"] = own
            relations = record.get("relations")
            if relations and isinstance(relations, list):
                if all(
                    isinstance(r, dict) and {"from_id", "head_span"} & r.keys() for r in relations
                ):
                    fields["relations"] = relations
                else:  # They count tokens or spans, which are not written in the same order.
                    self.relations += len(relations)
        return fields


def _other_fields_of_span(span: Record) -> Record:
    shape = shape_of(span)
    if shape.is_subword or "from_name" in span or isinstance(span.get("value"), dict):
        return {}
    read = {*shape.fields}.difference(shape.types) | {type_field(span), "start", "end", "label"}
    if parts_of(span)[0] is None or "char_interval" in span:
        read.update(shape.strings)
    return {
        k: v
        for k, v in span.items()
        if not (k in read or v in (None, "", {}, []) or _BOOKKEEPING.fullmatch(str(k)))
    }


def _covered_before_cut(entry: _Entry, spans: Sequence[Mention]) -> Offsets:
    """Returns what an answer that broke off has judged: its spans, and maybe the text before them.

    A list in the order of the text has passed all that lies before its last item. An answer that
    goes type by type may still have found something anywhere.
    """
    firsts: dict[str | None, Mention] = {}
    for span in sorted(spans, key=itemgetter(0), reverse=True):
        firsts[span.quote] = span
    quotes = dict.fromkeys(string.quote for string in entry.strings)
    listed = [firsts[quote] for quote in quotes if quote in firsts] if quotes else spans
    value = entry.answer.value
    if isinstance(value, dict):
        value = value.get(wrapper_in(value))
    is_one_list = isinstance(value, list) and all(i in value for i in entry.items[:1])
    is_in_order = is_one_list and all(a.start <= b.start for a, b in itertools.pairwise(listed))
    passed = [(0, span.end) for span in listed[-1:] if is_in_order]
    return [*passed, *(span[:2] for span in spans)]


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
        or [name for name in filled if is_answer_field(name)][:1]
        or filled[:1]
        or [name for name in empty if is_answer_field(str(name))][:1]
        or [name for name in SPAN_FIELDS if name != "ner"]
    )


def placed_spans(source: MentionedText, unit: Unit) -> list[Mention]:
    mentions = []
    for result in placed(source, unit):
        if isinstance(result, str):
            raise BadRecordError(result)
        mentions.append(result)
    return mentions


def _misplaced(fault: str, mention: Mention) -> BadRecordError:
    if not mention.quote:
        return BadRecordError(fault)
    return BadRecordError(
        fault,
        "Fix the offsets, or set `skip_bad_rows`, which looks for such spans by their quotes.",
    )
