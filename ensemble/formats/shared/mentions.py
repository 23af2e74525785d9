"""One span of a record, however a tool spells its offsets, type, quote and score."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from ensemble.common.errors import excerpt
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import split_tag
from ensemble.formats.shared.offsets import Mention
from ensemble.formats.shared.records import TOKEN_FIELDS, BadRecordError, first_of, has_role
from ensemble.storage.records import Record

SPAN_FIELDS = ("ents", "spans", "entities", "label", "labels", "annotations", "annotation", "ner")
_ANSWER_FIELDS = ("output", "response", "completion", "answer", "result")
_JSON_ANSWER = re.compile(r"\s*(?:```\w*\s*)?(?=[\[{])")
NO_OFFSET = -1

EDGE_FIELDS = {
    "start": "end",
    "start_offset": "end_offset",  # doccano
    "start_pos": "end_pos",  # Flair
    "start_char": "end_char",  # Stanza
    "char_start_index": "char_end_index",  # SpanMarker
    "word_start_index": "word_end_index",
    "start_position": "end_position",  # Presidio's datasets
    "begin": "end",
}
_TYPE_FIELDS = (
    "label",
    "type",
    "entity_group",
    "entity_type",
    "category",
    "extraction_class",  # LangExtract
    "entity",
    "tag",
    "labels",
)
_QUOTE_FIELDS = ("text", "span")
STRING_FIELDS = (
    *_QUOTE_FIELDS,
    "word",
    "mention",
    "entity_text",
    "extraction_text",
    "name",
    "value",
    "entity",
)
"""Where a span has no offsets, its string is in the first of these that is not its type."""
_SCORE_FIELDS = ("score", "confidence", "probability")


def span_fields(records: Iterable[Record]) -> list[str]:
    """Returns the fields that hold spans in any of these records."""
    found: dict[str, None] = {}
    for record in records:
        for name, value in record.items():
            if value and name not in found and _holds_spans(name, value):
                found[name] = None
    return list(found)


def _holds_spans(name: str, value: Any) -> bool:
    if not isinstance(name, str):  # A frame's columns may be numbered.
        return False
    is_expected = name in SPAN_FIELDS or has_role(name)
    if name in (*TOKEN_FIELDS, "text", "sents"):
        return False
    with suppress(BadRecordError):
        for item in listed_spans(value, "")[:1]:
            start, _, label, quote, *_ = _parts(item)
            if start is None:
                is_likely = is_expected or name in _ANSWER_FIELDS or isinstance(item, dict)
                return is_likely and label is not None and isinstance(quote, str)
            return is_expected or (type(start) is int and isinstance(label, str | list))
    return False


def parsed_answer(value: Any) -> Any:
    """Returns what a string of JSON holds, as a model's answer may be kept; else the value."""
    if isinstance(value, str) and (opening := _JSON_ANSWER.match(value)):
        with suppress(ValueError, RecursionError):
            return json.loads(value[opening.end() :].rstrip().removesuffix("```"))
    return value


def listed_spans(value: Any, text: str) -> list[Any]:
    """Returns a field's spans as one list, however the field groups them."""
    if not (value := parsed_answer(value)) or isinstance(value, list):
        return value or []
    if not isinstance(value, dict):
        raise BadRecordError(f"expected a list of spans, found {excerpt(str(value))}")
    if isinstance(first_of(value, *EDGE_FIELDS), list):  # A dataset keeps a list for each part.
        parts = {key: part for key, part in value.items() if isinstance(part, list)}
        return [dict(zip(parts, span, strict=True)) for span in zip(*parts.values(), strict=False)]
    spans: list[Any] = []
    for key, group in value.items():
        if key in SPAN_FIELDS and isinstance(group, dict):
            spans += listed_spans(group, text)
            continue
        if isinstance(group, str) and key in text and group not in text:
            spans.append([key, group])
            continue
        for item in group if isinstance(group, list) else filter(None, [group]):
            if isinstance(item, dict):  # A group of spaCy's has a name that is not a type.
                spans.append(
                    item if first_of(item, *_TYPE_FIELDS) is not None else item | {"label": key}
                )
            else:
                spans.append([item, key] if isinstance(item, str) else item)
    return spans


def read_mentions(values: Sequence[Any], text: str, labels: Sequence[str] = ()) -> list[Mention]:
    """Reads a list of spans, joining the subwords that a Hugging Face pipeline lists one by one."""
    mentions: list[Mention] = []
    for value in values:
        mention = read_mention(value, labels)
        is_subword = isinstance(value, dict) and {"entity", "index"} <= value.keys()
        if is_subword and (split := split_tag(mention.type)):
            mention = mention._replace(type=split[1])
            if split[0] in "IELM" and mentions and _goes_on(mentions[-1], mention, text):
                before = mentions.pop()
                scores = [score for score in (before.score, mention.score) if score is not None]
                mention = mention._replace(start=before.start, score=min(scores, default=None))
        mentions.append(mention)
    return mentions


def _goes_on(before: Mention, after: Mention, text: str) -> bool:
    follows = 0 <= before.end <= after.start and not text[before.end : after.start].strip()
    return follows and before.type == after.type


def read_mention(value: Any, labels: Sequence[str] = ()) -> Mention:
    """Reads one span. One that has only a string starts and ends at `NO_OFFSET`."""
    start, end, label, quote, score, probability = _parts(value)
    if start is None and end is None and isinstance(quote, str):
        start = end = NO_OFFSET
    elif not (type(start) is type(end) is int and start >= 0):
        raise BadRecordError(f"expected a span's start, end and label: {excerpt(str(value))}")
    if isinstance(quote, list):
        quote = " ".join(map(str, quote)) if all(isinstance(word, str) for word in quote) else None
    return Mention(
        start,
        end,
        _type_name(label, labels, value),
        quote if isinstance(quote, str) else None,
        _number(score),
        _number(probability),
    )


def _parts(value: Any) -> tuple[Any, ...]:
    """Returns a span's values in the order of `Mention`, unchecked."""
    match value:
        case {"value": dict(span)}:  # Label Studio's.
            span = {"score": value.get("score")} | span
        case {"labels": [{"value": label} as first, *_]}:  # Flair's.
            span = value | {"label": label, "score": first.get("confidence")}
        case dict():
            span = value
        case [str(quote), str(label)]:
            return None, None, label, quote, None, None
        case [str(label), int(start), int(end), *rest] if not label.isdecimal():  # Argilla's.
            return start, end, label, None, next(iter(rest), None), None
        case [start, end, label, *rest]:
            # A fourth value may be an id, such as a whole number or a string.
            score = next((item for item in rest[:1] if isinstance(item, float)), None)
            return _whole(start), _whole(end), label, None, score, None
        case _:
            return None, None, None, None, None, None
    start, end = edges_of(span)
    label, quote = first_of(span, *_TYPE_FIELDS), first_of(span, *_QUOTE_FIELDS)
    if start is None and quote is None:
        quote = first_of(span, *(key for key in STRING_FIELDS if key != type_field(span)))
    return start, end, label, quote, first_of(span, *_SCORE_FIELDS), span.get("probability")


def type_field(span: Record) -> str | None:
    return next((key for key in _TYPE_FIELDS if span.get(key) is not None), None)


def edges_of(span: Record) -> tuple[Any, Any]:
    """Returns the start and the end of a span, a token or a sentence, unchecked."""
    for start, end in EDGE_FIELDS.items():
        if span.get(start) is not None:
            return _whole(span[start]), _whole(span.get(end))
    return None, span.get("end")


def _type_name(name: Any, labels: Sequence[str], span: Any) -> str:
    if isinstance(name, list) and len(name) == 1:  # As Label Studio writes it.
        name = name[0]
    if type(name) is int:
        if not 0 <= name < len(labels):
            raise BadRecordError(
                f"this span's label is the number {name}, not a name",
                "List the names from 0 up in `labels`, as in PER,LOC.",
            )
        name = labels[name]
    if not isinstance(name, str) or re.search(r"[\t\r\n]", name):
        raise BadRecordError(f"this span's label is not a name: {excerpt(str(span))}")
    return name.strip()


def _whole(number: Any) -> Any:
    """A table library may have turned 8 into 8.0 or "8"."""
    match = isinstance(number, float | str) and re.fullmatch(r"(\d{1,12})(\.0)?", str(number))
    return int(match[1]) if match else number


def _number(value: Any) -> float | None:
    """JSON cannot hold numpy's floats, so many scripts write them as strings."""
    if value is not None and not isinstance(value, bool):
        with suppress(TypeError, ValueError, OverflowError):
            return None if math.isnan(number := float(value)) else number
    return None


def score_fields(annotation: Annotation) -> list[Record]:
    """Returns what a writer adds to each span: nothing, or its score and its probability."""
    if annotation.scores is None and annotation.span_probabilities is None:
        return [{}] * len(annotation)
    columns = (
        [None] * len(annotation) if values is None else values.astype(float).round(6).tolist()
        for values in (annotation.scores, annotation.span_probabilities)
    )
    return [{"score": s, "probability": p} for s, p in zip(*columns, strict=True)]


def is_region(value: Any) -> bool:
    """Tells whether this is the value of one of Label Studio's spans."""
    match value:
        case {"start": _, "labels": [str(), *_]}:
            return True
    return False
