"""Records that hold a sentence's tokens, with a tag or a row of probabilities for each."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ensemble.common.arrays import Floats, bounds_of, factorise, ints
from ensemble.common.errors import EnsembleError, counted
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus, Document
from ensemble.core.coverage import Coverage
from ensemble.core.schemes import OUTSIDE
from ensemble.formats.base import Patched, Reading, ReadOptions, Relabelling, Tagging
from ensemble.formats.shared.answers import span_fields
from ensemble.formats.shared.editing import (
    is_rewritten,
    new_tags,
)
from ensemble.formats.shared.json_editing import JsonEditor
from ensemble.formats.shared.labels import with_tags
from ensemble.formats.shared.mentions import SPAN_FIELDS, score_fields
from ensemble.formats.shared.records import (
    JSON_SUFFIXES,
    PREDICTED,
    TOKEN_FIELDS,
    BadRecordError,
    LabelledRecords,
    RecordFormat,
    abstention_note,
    first_of,
    has_failed,
    has_null_labels,
    has_role,
    id_text,
    is_null,
    other_fields,
    rank_fields,
    unread_note,
)
from ensemble.formats.shared.rows import DOCSTART
from ensemble.formats.shared.tables import name_documents
from ensemble.storage.paths import stem_of
from ensemble.storage.records import Record

TAG_FIELDS = {
    "entities": ("ner_tags", "ner", "tags", "labels", "label"),
    "tokens": ("tags", "labels", "label", "upos", "pos_tags", "pos", "xpos", "ner_tags", "ner"),
}
NAME_FIELDS = ("label_names", "tag_names")
_NO_TAG = "\0"
_MATRIX_FIELDS = ("probabilities", "probs", "logits")
_READ_FIELDS = (*TOKEN_FIELDS, *NAME_FIELDS, *_MATRIX_FIELDS, "doc", "doc_id", "spans")
_SOUNDS_LIKE_TAGS = re.compile(r"(?!.*(pos|chunk|lang))(.*(^|_)(ner|iob|bio)|.*(tag|label|entit))")


class TokenRecords(RecordFormat):
    name = "jsonl"
    suffixes = JSON_SUFFIXES
    holds_abstentions = True

    def holds_fields(self, record: Document) -> bool:
        return not record.text

    def matches(self, records: LabelledRecords) -> bool:
        """Tells whether the labels, if there are any, come one for each token and not as spans."""
        first, options = records.first, records.options
        tokens = first_of(first, str(options.token_column), *TOKEN_FIELDS)
        if options.input_format in ("jsonl", "spans") or _strings(tokens) is None:
            return options.input_format == "jsonl"
        by_token, spans = _tag_fields(first, options), span_fields(records.sample)
        if options.tag_column and (named := str(options.tag_column)) in first:
            return named not in spans and first[named] != []
        if by_token or _matrix_field(first):
            return not (
                by_token and rank_fields([by_token[0], *spans], by_token, options)[0] in spans
            )
        return not spans and not any(first.get(field) == [] for field in SPAN_FIELDS)

    def read_records(self, records: LabelledRecords) -> Reading:
        """Reads a sentence from each record. The first shows which fields hold what."""
        name, options, first = records.name, records.options, records.first
        usual, candidates = TAG_FIELDS[options.task], _tag_fields(first, options)
        field = str(options.tag_column or next(iter(candidates), ""))
        own_names = (_strings(first_of(record, *NAME_FIELDS)) for record in records.sample)
        labels: Sequence[str] = options.labels or next((names for names in own_names if names), [])

        matrix_field = _matrix_field(first)
        if matrix_field and isinstance(row := first[matrix_field][0], dict):
            labels = list(row)
        elif matrix_field and not labels and _are_names(first.get("labels"), len(row)):
            labels, candidates = first["labels"], [c for c in candidates if c != "labels"]
        columns = labels or records.names_in("predictions", usual)
        unread = [matrix_field] if matrix_field and not columns and field else []
        if unread or (options.as_gold and field):
            matrix_field = None
        # Beside a model's probabilities, tags that are not called predicted are likely the gold.
        if matrix_field and (
            field == matrix_field or not (options.tag_column or PREDICTED.search(field))
        ):
            field = ""

        tokens: list[str] = []
        tags: list[str] = []
        matrices: list[Floats] = []
        listed: list[Document] = []
        is_labelled: list[bool] = []
        consumed = {field, str(options.token_column), *candidates, *_READ_FIELDS}
        lengths, lines, spans, document_ids, doc = [], [], [], {0: ""}, ""
        for line, sentence in records.parse(
            lambda r: _sentence(r, field, matrix_field, columns, records)
        ):
            if sentence.doc != doc or sentence.tokens == [DOCSTART]:
                doc = document_ids[len(tokens)] = sentence.doc
            if sentence.tokens != [DOCSTART]:
                listed.append(_listed(sentence, len(tokens), name, line, consumed))
            if sentence.tokens not in ([], [DOCSTART]):
                abstains = _abstains(sentence.record, field or matrix_field or "")
                own_tags = sentence.tags or []
                if _NO_TAG in own_tags:
                    is_labelled += (tag != _NO_TAG for tag in own_tags)
                    own_tags = [tag for tag in own_tags if tag != _NO_TAG]
                else:
                    is_labelled += [not abstains] * len(sentence.tokens)
                spans += _scored_spans(sentence.spans, len(tags))
                tokens += sentence.tokens
                tags += own_tags
                lengths.append(len(sentence.tokens))
                lines.append(line)
                matrices += [] if sentence.matrix is None else [sentence.matrix]
        document_ids.pop(len(tokens), None)
        documents = name_documents(name, document_ids)
        token_lines = np.repeat(ints(lines), lengths)
        corpus = Corpus(tokens, bounds_of(lengths), documents, lines=token_lines)
        whole = replace(corpus, records=tuple(listed))
        labelled = np.flatnonzero(is_labelled)
        corpus = whole if all(is_labelled) else whole.take(labelled)

        reading = Reading(name, "jsonl", corpus)
        if tags:
            names = labels or records.names_in(field, usual)
            reading = with_tags(reading, *factorise(tags), names, options.task)
            scored = _with_scores(reading.tagged(), spans)
            reading = replace(reading, annotation=scored, label_field=field)
        if matrix_field and matrices:
            if not columns:
                raise EnsembleError(
                    f"{name}: the columns of {matrix_field!r} have no names",
                    "List the tags in a 'label_names' field, or in `labels`.",
                )
            likeliest = Annotation.from_probabilities(
                corpus, matrices, columns, logits=matrix_field == "logits", task=options.task
            )
            reading = replace(
                reading, annotation=_with_probabilities(reading.annotation, likeliest)
            )

        if not all(is_labelled):
            own = reading.annotation or Annotation.from_spans(corpus, [])
            seen = Coverage.of(labelled, labelled + 1)
            reading = replace(
                reading,
                corpus=whole,
                annotation=replace(own.placed_in(whole, labelled), task=options.task).covering(
                    seen
                ),
                repairs=labelled[reading.repairs],
            ).with_notes(abstention_note(np.unique(token_lines[~np.array(is_labelled)]).tolist()))
        unread += (other for other in candidates if other != field and options.task == "entities")
        unread += (
            other for other in span_fields(records.sample) if not (other == "spans" and spans)
        )
        read = [field] if tags else [matrix_field] if matrix_field else []
        return reading.with_notes(unread_note(read, unread, (*usual, *_MATRIX_FIELDS), options))

    def to_records(self, annotation: Annotation, tagging: Tagging) -> Iterator[Record]:
        """Writes a record for each sentence, listing its spans as well if they have scores."""
        corpus, tags = annotation.corpus, list[str | None](annotation.token_tags(tagging.scheme))
        field, bounds = TAG_FIELDS[annotation.task][0], corpus.sentence_bounds
        scores = score_fields(annotation)
        spans = annotation.spans() if any(scores) else []
        firsts = np.searchsorted(annotation.starts, bounds).tolist()
        if annotation.covered:
            for position in np.flatnonzero(~annotation.covered.mask(len(corpus))).tolist():
                tags[position] = None
        records_at: defaultdict[int, list[Document]] = defaultdict(list)
        for own in corpus.records:
            records_at[own.start].append(own)
        for number, (start, end) in enumerate(corpus.sentence_ranges()):
            *empty, own = records_at[start] or [Document("", start)]
            yield from (dict(each.fields) | {"tokens": [], field: []} for each in empty)
            document = corpus.document_at(start)
            record: Record = (
                {"doc": document.id} if len(corpus.documents) > 1 or document.has_id else {}
            )
            # A raw text's fields are of all its sentences, and a cut token has no item of its own.
            for name, value in own.fields.items():
                if not own.text and not (isinstance(value, tuple) and len(value) != end - start):
                    record[name] = value
            record["tokens"] = corpus.tokens[start:end]
            record[field] = tags[start:end] if any(tags[start:end]) else None
            if spans:
                record["spans"] = [
                    {
                        "start": spans[n].start - start,
                        "end": spans[n].end - start,
                        "label": spans[n].type,
                    }
                    | scores[n]
                    for n in range(firsts[number], firsts[number + 1])
                ]
            yield record
        yield from (dict(r.fields) | {"tokens": [], field: []} for r in records_at[len(corpus)])

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text with its tags changed, or added."""
        reading, wanted, options = change.reading, change.wanted, change.options
        usual, corpus = TAG_FIELDS[wanted.task], reading.corpus
        field = reading.label_field or str(options.tag_column or usual[0])
        if reading.label_field:
            changes = new_tags(change, text)
        else:
            changes = dict(enumerate(tag for tags in wanted.tags() for tag in tags))
        file = JsonEditor(text, reading.name, options)
        labels = options.labels or _strings(first_of(file.records.first, *NAME_FIELDS))
        numbers = {tag: n for n, tag in enumerate(labels or file.records.names_in(field, usual))}
        for start, end in corpus.sentence_ranges():
            record = file.next_holding(partial(_spells, corpus.tokens[start:end]))
            new = {at - start: changes[at] for at in range(start, end) if at in changes}
            if is_rewritten(reading):  # The scores are those of the tags that go.
                for stale in (*_MATRIX_FIELDS, "spans"):
                    if record.get(stale) and stale != field:
                        file.set_field(record, stale, None)
            if not reading.label_field or record.get(field) is None:
                if new:
                    file.set_field(record, field, list(new.values()))
            elif new:
                old = record[field]
                numbered = {
                    n: type(old[n])(numbers[tag])
                    for n, tag in new.items()
                    if str(old[n]).isdecimal() and tag in numbers
                }
                file.set_items(old, new | numbered)
        return file.edited(), options


def _spells(tokens: Sequence[str], value: Any) -> bool:
    return isinstance(value, list) and len(value) == len(tokens) and list(map(str, value)) == tokens


class _Sentence(NamedTuple):
    tokens: list[str]
    tags: list[str] | None
    doc: str
    matrix: Floats | None
    spans: Any
    record: Record


def _tag_fields(record: Record, options: ReadOptions) -> list[str]:
    """Returns the fields that may hold a tag for each token, the likeliest first."""
    usual = TAG_FIELDS[options.task]
    tokens = _strings(first_of(record, str(options.token_column), *TOKEN_FIELDS)) or ()
    fields = [
        field
        for field, value in record.items()
        if (tags := _tags(value))
        and field not in NAME_FIELDS
        and (
            field in (*usual, "predictions")
            or (len(tags) == len(tokens) and (has_role(field) or _SOUNDS_LIKE_TAGS.match(field)))
        )
    ]
    return rank_fields(fields, usual, options)


def _matrix_field(record: Record) -> str | None:
    for field in _MATRIX_FIELDS:
        match record.get(field):
            case [list() | dict(), *_]:
                return field
    return None


def _listed(sentence: _Sentence, start: int, file: str, line: int, read: set[str]) -> Document:
    """Returns a sentence as a record. A list with an item for each token is kept as a tuple."""
    own_id, size = sentence.record.get("id"), len(sentence.tokens)
    fields = {
        name: tuple(value) if isinstance(value, list) and len(value) == size else value
        for name, value in other_fields(sentence.record, read).items()
    }
    id = f"{stem_of(Path(file))}-{line}" if own_id is None else id_text(own_id)
    return Document(id, start, file, has_id=own_id is not None, fields=fields)


def _sentence(
    record: Record,
    field: str,
    matrix_field: str | None,
    labels: Sequence[str],
    records: LabelledRecords,
) -> _Sentence:
    token_column = records.options.token_column
    token_fields = (str(token_column),) if token_column else TOKEN_FIELDS
    if (tokens := _strings(first_of(record, *token_fields))) is None:
        raise BadRecordError(f"expected a list of strings in {token_fields[0]!r}")
    tags = matrix = None
    abstains = _abstains(record, field or matrix_field or "")
    if abstains:
        matrix_field = None
    elif tokens and records.first.get(field) is not None:
        if record.get(field) is None:
            raise BadRecordError(f"this record has no tags in {field!r}, unlike the first")
        if (tags := _tags(record[field])) is None or (matrix_field and _NO_TAG in tags):
            raise BadRecordError("expected the tags to be a list of strings or of integers")
        if len(tags) != len(tokens):
            raise BadRecordError(
                f"{counted(len(tokens), 'token')}, but {counted(len(tags), 'tag')}"
            )
    elif not matrix_field and (late := _late_tags(record, field, records.options)):
        raise BadRecordError(f"this record has tags in {late!r}, unlike the first")
    if tokens and matrix_field:
        matrix = _matrix(record.get(matrix_field), labels)
        if matrix is None or len(matrix) != len(tokens):
            raise BadRecordError(f"expected a row of numbers for each token in {matrix_field!r}")
    doc = first_of(record, "doc", "doc_id")
    return _Sentence(
        tokens, tags, "" if doc is None else str(doc), matrix, record.get("spans"), record
    )


def _abstains(record: Record, field: str) -> bool:
    tags = record.get(field)
    if is_null(tags):
        return (field in record if field else has_null_labels(record)) or has_failed(record)
    return has_failed(record) and isinstance(tags, list) and all(tag == OUTSIDE for tag in tags)


def _are_names(value: Any, count: int) -> bool:
    return _strings(value) == value and len(set(value or ())) == len(value or ()) == count


def _late_tags(record: Record, field: str, options: ReadOptions) -> str | None:
    fields = [field] if field else ["predictions", *TAG_FIELDS[options.task]]
    return next((f for f in fields if record.get(f) and isinstance(record[f], list)), None)


def _strings(value: object) -> list[str] | None:
    if not isinstance(value, list) or not set(map(type, value)) <= {str, int}:
        return None
    return list(map(sys.intern, map(str, value)))


def _tags(value: object) -> list[str] | None:
    """Returns a list of tags, in which a null is a token that has no label."""
    if isinstance(value, list) and None in value:
        value = [_NO_TAG if tag is None else tag for tag in value]
    return _strings(value)


def _matrix(rows: Any, labels: Sequence[str]) -> Floats | None:
    """A row lists a number for each label, or maps labels to numbers as CRFsuite's do."""
    try:
        listed = [[row[n] for n in labels] if isinstance(row, dict) else row for row in rows]
        return np.array(listed, dtype=np.float32)
    except (TypeError, ValueError, KeyError, OverflowError):
        return None


def _scored_spans(spans: Any, shift: int) -> list[tuple[Any, ...]]:
    """Returns the start, end, score and probability of each span, as we write them."""
    found = []
    for span in spans if isinstance(spans, list) else ():
        match span:
            case {"start": int(start), "end": int(end), "score": _}:
                found.append((start + shift, end + shift, span["score"], span.get("probability")))
    return found


def _with_scores(annotation: Annotation, spans: Sequence[tuple[Any, ...]]) -> Annotation:
    """Adds the listed scores and probabilities, if every span of the tags has one from 0 to 1."""
    if not spans:
        return annotation
    listed = {span[:2]: span[2:] for span in spans}
    rows = [listed.get(span[:2], (None, None)) for span in annotation.spans()]
    columns = ([row[column] for row in rows] for column in (0, 1))
    scores, probabilities = (
        np.array(values, dtype=float)
        if all(type(v) in (int, float) and 0 <= v <= 1 for v in values)
        else None
        for values in columns
    )
    return replace(annotation, scores=scores, span_probabilities=probabilities)


def _with_probabilities(tagged: Annotation | None, likeliest: Annotation) -> Annotation:
    """Predicted tags give the spans where there are any, since a CRF's are not the likeliest."""
    if tagged is None:
        return likeliest
    tagged, likeliest = with_shared_types([tagged, likeliest])
    return replace(tagged, probabilities=likeliest.probabilities)
