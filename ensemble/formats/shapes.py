"""The shapes of record that tools write: one table says how each is known and read."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ensemble.common.errors import EnsembleError
from ensemble.core.tags import is_tag
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.jsonl import holds_tokens, read_tokens
from ensemble.formats.label_studio import holds_regions, read_label_studio, read_label_studio_min
from ensemble.formats.shared.labels import label_names_beside
from ensemble.formats.shared.mentions import span_fields, type_field
from ensemble.formats.shared.records import LabelledRecords
from ensemble.formats.spans import read_extracted, read_spans
from ensemble.storage.json_stream import json_values
from ensemble.storage.text import TextStream

_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*\{\s*"|\s*(\[\s*)+"[^"]*"\s*,|\s*\[\s*\["')


class Shape(NamedTuple):
    name: str
    matches: Callable[[LabelledRecords], bool]
    read: Callable[[LabelledRecords], Reading] | str
    """The reader; or, for a shape that is not read, how to export it."""


def _has(*fields: str) -> Callable[[LabelledRecords], bool]:
    return lambda records: all(f in records.first for f in fields) and "text" not in records.first


def _is_extracted(records: LabelledRecords) -> bool:
    found_nothing = not records.first and records.options.text is not None
    return found_nothing or {"doc", "start", "end", "type"} <= records.first.keys()


def _is_task(records: LabelledRecords) -> bool:
    return (
        isinstance(records.first.get("data"), dict)
        and "text" not in records.first
        and "tokens" not in records.first
    )


def _is_word(records: LabelledRecords) -> bool:
    return (
        "text" in records.first and isinstance(tag := records.first.get("ner"), str) and is_tag(tag)
    )


def _is_span(records: LabelledRecords) -> bool:
    first = {} if span_fields(records.sample) else records.first
    return {"start", "end"} <= first.keys() and isinstance(first.get(type_field(first) or ""), str)


SHAPES = (  # The first that matches is taken.
    Shape("the output of extract", _is_extracted, read_extracted),
    Shape("Label Studio's JSON", _is_task, read_label_studio),
    Shape("tokens with tags", holds_tokens, read_tokens),
    Shape("Label Studio's JSON-MIN", holds_regions, read_label_studio_min),
    Shape(
        "Stanza's words, one by one",
        _is_word,
        "Save doc.to_dict() whole, as one list of sentences.",
    ),
    Shape(
        "spaCy 2's training data",
        _has("id", "paragraphs"),
        "Turn it into a DocBin with 'python -m spacy convert'.",
    ),
    Shape("a BioC collection", _has("documents", "infons"), "Export it as PubTator or BRAT."),
    Shape("a BioC document", _has("passages", "infons"), "Export it as PubTator or BRAT."),
    Shape("UIMA's CAS JSON", _has("%FEATURE_STRUCTURES"), "Export it as WebAnno TSV 3 or CoNLL."),
    Shape("UIMA's older JSON", _has("_views"), "Export it as WebAnno TSV 3 or CoNLL."),
    Shape(
        "Argilla 2's records",
        _has("fields", "responses"),
        "Export each record as its 'text' and a list of 'spans'.",
    ),
    Shape(
        "DyGIE's documents",
        _has("doc_key", "sentences", "ner"),
        "Write a record for each sentence, with its 'tokens' and 'ner' counted from its own start.",
    ),
    Shape(
        "a list of spans without their text",
        _is_span,
        'Give each text a record, as in {"text": text, "entities": spans}.',
    ),
    Shape("a text with spans", lambda _: True, read_spans),
)


def is_json(text: str) -> bool:
    head = text[:100_000]
    if not _STARTS_AS_JSON.match(head):
        return False
    # A first token may look like JSON, but no line of JSON ends in a tag.
    last_cell = re.split(r"[\r\n]", head.lstrip(), maxsplit=1)[0].rpartition("\t")[2]
    return not (is_tag(last_cell) and last_cell[-1].isalnum())


def read_json(text: str, name: str, options: ReadOptions) -> Reading:
    values = json_values(TextStream.of(text, name))
    return read_records(LabelledRecords(values, name, options, label_names_beside(Path(name))))


def read_records(records: LabelledRecords) -> Reading:
    """Reads records of any shape, which the first of them shows."""
    shape = next(shape for shape in SHAPES if shape.matches(records))
    if isinstance(shape.read, str):
        raise EnsembleError(f"{records.name}: this is {shape.name}, which is not read", shape.read)
    return replace(shape.read(records), skipped=tuple(sorted(records.skipped)))
