"""JSON Lines with a sentence's tokens and tags in each record, as Hugging Face datasets have."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import bounds_of, factorise
from ensemble.core.corpus import Corpus
from ensemble.core.errors import counted
from ensemble.core.schemes import Scheme
from ensemble.core.tags import decode_distinct_tags
from ensemble.formats.json_records import BadRecordError, JsonRecords, Record, first_of
from ensemble.formats.json_spans import SPAN_FIELDS
from ensemble.formats.labels import labels_beside, name_labels
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.rows import DOCSTART
from ensemble.formats.tables import name_documents

_TOKEN_FIELDS = ("tokens", "words")
TAG_FIELDS = ("predictions", "ner_tags", "ner", "tags", "labels", "label")


class _Sentence(NamedTuple):
    tokens: list[str]
    tags: list[str] | None
    doc: str
    labels: tuple[str, ...]


def holds_tokens(record: Record, options: ReadOptions) -> bool:
    tokens = first_of(record, str(options.token_column), *_TOKEN_FIELDS)
    if not isinstance(tokens, list) or any(isinstance(token, dict) for token in tokens):
        return False
    tags = _strings(first_of(record, str(options.tag_column), *TAG_FIELDS))
    has_spans = "text" in record and any(key in record for key in SPAN_FIELDS)
    return bool(tags) or not has_spans


def read_json_tokens(text: str, name: str, options: ReadOptions) -> Reading:
    records = JsonRecords(text, name, options.skip_bad_rows)
    is_tagged: list[bool] = []

    def parse(record: Record) -> _Sentence:
        sentence = _sentence(record, options)
        if not is_tagged:
            is_tagged.append(sentence.tags is not None)
        if is_tagged[0] != (sentence.tags is not None):
            raise BadRecordError(f"this record has {'no ' * is_tagged[0]}tags, unlike the first")
        return sentence

    tokens: list[str] = []
    tags: list[str] = []
    lengths, lines, document_ids, doc, labels = [], [], {0: ""}, "", options.labels
    for line, sentence in records.parse(parse):
        labels = labels or sentence.labels
        if sentence.doc != doc or sentence.tokens == [DOCSTART]:
            doc = document_ids[len(tokens)] = sentence.doc
        if sentence.tokens not in ([], [DOCSTART]):
            tokens += sentence.tokens
            tags += sentence.tags or ()
            lengths.append(len(sentence.tokens))
            lines.append(line)
    document_ids.pop(len(tokens), None)

    documents = name_documents(name, document_ids)
    corpus = Corpus(tokens, bounds_of(lengths), documents, lines=np.repeat(lines, lengths))
    if not tags:
        return Reading(name, "jsonl", corpus, skipped=tuple(records.skipped))
    distinct, ids = factorise(tags)
    distinct = name_labels(
        distinct, ids, corpus, labels or labels_beside(Path(name), options.tag_column)
    )
    decoded = decode_distinct_tags(corpus, distinct, ids)
    return Reading.of_tags(name, "jsonl", decoded, tuple(records.skipped))


def _sentence(record: Record, options: ReadOptions) -> _Sentence:
    token_fields = (str(options.token_column),) if options.token_column else _TOKEN_FIELDS
    tag_fields = (str(options.tag_column),) if options.tag_column else TAG_FIELDS
    tokens, tags = _strings(first_of(record, *token_fields)), first_of(record, *tag_fields)
    if tokens is None:
        raise BadRecordError(f"expected a list of strings in {token_fields[0]!r}")
    if tags is not None and (tags := _strings(tags)) is None:
        raise BadRecordError("expected the tags to be a list of strings or of integers")
    if tags is not None and len(tags) != len(tokens):
        raise BadRecordError(f"{counted(len(tokens), 'token')}, but {counted(len(tags), 'tag')}")
    labels = _strings(first_of(record, "label_names", "tag_names")) or ()
    doc = first_of(record, "doc", "doc_id")
    return _Sentence(tokens, tags, "" if doc is None else str(doc), tuple(labels))


def _strings(value: object) -> list[str] | None:
    if not isinstance(value, list) or not set(map(type, value)) <= {str, int}:
        return None
    return list(map(sys.intern, map(str, value)))


def write_json_tokens(annotation: Annotation, scheme: Scheme) -> Iterator[str]:
    corpus, tags = annotation.corpus, annotation.token_tags(scheme)
    for start, end in corpus.sentence_ranges():
        record = {"doc": corpus.document_at(start).id} if len(corpus.documents) > 1 else {}
        sentence = {"tokens": corpus.tokens[start:end], "ner_tags": tags[start:end]}
        yield json.dumps({**record, **sentence}, ensure_ascii=False) + "\n"
