"""A record's spans, however a tool groups them and spells their offsets, type, quote and score."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ensemble.common.errors import excerpt
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE
from ensemble.formats.shared.layout import normalised
from ensemble.formats.shared.offsets import Mention, quoted_starts
from ensemble.formats.shared.quotes import is_quote
from ensemble.formats.shared.records import TEXT_FIELDS, TOKEN_FIELDS, BadRecordError, first_of
from ensemble.storage.records import Record

_WRAPPERS = ("entities", "Entities", "named_entities", "extractions")
SPAN_FIELDS = ("ents", "spans", *_WRAPPERS, "label", "labels", "annotations", "annotation", "ner")
NO_OFFSET = -1

# A span's fields, in order of preference. Case and underscores do not count.
_EDGES = (
    ("start", "end"),
    ("start_offset", "end_offset"),  # doccano
    ("start_pos", "end_pos"),  # Flair, LangExtract
    ("start_char", "end_char"),  # Stanza
    ("char_start_index", "char_end_index"),  # SpanMarker
    ("word_start_index", "word_end_index"),
    ("start_position", "end_position"),  # Presidio's datasets
    ("start_index", "end_index"),
    ("begin", "end"),
    ("BeginOffset", "EndOffset"),  # Amazon Comprehend
    ("offset", "length"),  # Azure
)
_TYPES = (
    "label entity_group entity_type entity_label entity_class entity_category type category "
    "extraction_class class entity tag ner_tag labels"
)
_QUOTES = "text span"
_STRINGS = (
    "word token mention entity_mention entity_text entity_name entity_value extraction_text "
    "span_text text_span surface_form surface phrase term name value entity"
)
_SCORES = "score confidence confidence_score probability"

_COMMENTARY = re.compile(
    r"(?i)(.*_)?(text|id|reason(ing)?|explanation|thoughts?|notes?|count|confidence)"
)
_ECHO = re.compile(r"(?i)(.*_)?(original|passage|document|query|source|sentence|input)")
_NO_TYPE = ("none", "null", "n/a")
_TAG_LISTS = ("labels", "tags", "ner_tags")
_NOT_IN_A_NAME = re.compile("[\0\t\r\n\ud800-\udfff]")


class Shape(NamedTuple):
    """The fields of a span that may hold each of its parts. The first that is filled does."""

    edges: tuple[tuple[str, str], ...]
    types: tuple[str, ...]
    quotes: tuple[str, ...]
    strings: tuple[str, ...]
    """Those that give the string of a span with no offsets. Beside offsets they may be names."""
    scores: tuple[str, ...]
    wrappers: tuple[str, ...]
    """Those that may hold a list of spans, if this is a whole answer and not a span."""
    is_subword: bool
    """Whether a Hugging Face pipeline wrote it, so that it may be a piece of a word."""

    @property
    def fields(self) -> set[str]:
        return {*sum(self.edges, ()), *self.types, *self.quotes, *self.scores}


def shape_of(span: Record) -> Shape:
    return _shape(tuple(span))


@lru_cache(maxsize=256)
def _shape(fields: tuple[str, ...]) -> Shape:
    spelt = {normalised(field): field for field in reversed(fields)}

    def present(names: str) -> tuple[str, ...]:
        return tuple(spelt[name] for name in map(normalised, names.split()) if name in spelt)

    edges = ((*present(start), *(present(end) or [end])) for start, end in _EDGES if present(start))
    return Shape(
        tuple((start, end) for start, end in edges),
        present(_TYPES),
        present(_QUOTES),
        present(_STRINGS),
        present(_SCORES),
        tuple(name for name in SPAN_FIELDS if name in fields and name not in ("label", "labels")),
        is_subword="entity_group" in fields or {"entity", "index"} <= set(fields),
    )


def listed_spans(value: Any, text: str) -> list[Any]:
    """Returns a field's spans as one list, however the field groups them."""
    if value and not isinstance(value, (list, dict)):
        raise BadRecordError(f"expected a list of spans, found {excerpt(str(value))}")
    spans: list[Any] = []
    for item in value if isinstance(value, list) else [value or None]:
        if isinstance(item, dict) and not is_span(item):
            spans += _ungrouped(item, text)
        elif isinstance(item, list) and (not item or isinstance(item[0], dict)):
            spans += listed_spans(item, text)
        elif isinstance(item, dict) and "mentions" in item:
            spans += _placed_mentions(item, text) or [item]
        elif item is not None:
            spans.append(item)
    return spans


def _placed_mentions(entity: Record, text: str) -> list[Record]:
    """Returns a span for each mention of an entity that lists them, as Google's services do."""
    listed, shape = entity["mentions"], shape_of(entity)
    if shape.edges or not (isinstance(listed, list) and all(isinstance(m, dict) for m in listed)):
        return []
    label = {"label": first_of(entity, *shape.types)}
    if all(isinstance(mention.get("text"), dict) for mention in listed):
        return [span | label for span in _google_spans(listed, text)]
    return [mention | label for mention in listed if shape_of(mention).edges]


def _google_spans(mentions: Sequence[Record], text: str) -> Iterator[Record]:
    """Google gives only a start, in the request's encoding: -1 if it named none, and 0 unsaid."""
    quotes = [str(mention["text"].get("content", "")) for mention in mentions]
    offsets = [_whole(first_of(m["text"], "beginOffset", "begin_offset") or 0) for m in mentions]
    offsets = [offset if type(offset) is int else NO_OFFSET for offset in offsets]
    starts = quoted_starts(text, offsets, quotes)
    for mention, quote, start in zip(mentions, quotes, starts, strict=True):
        edges = {} if start == NO_OFFSET else {"start": start, "end": start + len(quote)}
        yield {"text": quote, **edges, "score": mention.get("probability")}


def is_span(item: Record) -> bool:
    """Tells one span, even a faulty one, from a group of spans."""
    shape = shape_of(item)
    if shape.edges and not isinstance(item[shape.edges[0][0]], list):
        return True
    if isinstance(item.get("value"), dict) or "from_id" in item:  # Label Studio's.
        return True
    if shape.wrappers and wrapper_in(item):
        return False
    label = first_of(item, *shape.types)
    if type(label) in (str, int):
        return type(first_of(item, *shape.quotes, *shape.strings, "mentions")) is not list
    is_grouped = any(isinstance(value, list | dict) for value in item.values())
    return not is_grouped and bool(shape.quotes or shape.strings) and len(item) <= 2


def wrapper_in(group: Record) -> str | None:
    """Returns the field that holds all the spans, of an answer that has others beside it."""
    return next((n for n in shape_of(group).wrappers if isinstance(group[n], list | dict)), None)


def is_columnar(group: Record) -> bool:
    """Tells whether there is a list for each part of the spans, as a dataset keeps them."""
    return any(isinstance(group[start], list) for start, _ in shape_of(group).edges)


def has_tagged_tokens(group: Record) -> bool:
    """Tells whether an answer is a list of words beside a list of their tags."""
    lists = first_of(group, *TOKEN_FIELDS), first_of(group, *_TAG_LISTS)
    return all(isinstance(own, list) and own and isinstance(own[0], str) for own in lists)


def _tagged_tokens(group: Record) -> list[Any]:
    """Pairs the words with their tags. If the model miscounted, the answer is one faulty item."""
    words, tags = first_of(group, *TOKEN_FIELDS), list(map(str, first_of(group, *_TAG_LISTS)))
    if len(words) != len(tags):
        return [f"{len(words)} words with {len(tags)} tags"]
    is_io = not any("-" in tag for tag in tags)
    return [
        (word, f"I-{tag}" if is_io and tag != OUTSIDE else tag)
        for word, tag in zip(words, tags, strict=True)
    ]


def _ungrouped(group: Record, text: str) -> Iterator[Any]:
    if is_columnar(group):
        parts = {key: part for key, part in group.items() if isinstance(part, list)}
        for span in zip(*parts.values(), strict=False):
            yield dict(zip(parts, span, strict=True))
    elif isinstance(label := first_of(group, *shape_of(group).types), str):
        lists = (value for value in group.values() if isinstance(value, list))
        yield from (_typed(item, label) for item in next(lists, ()) if item is not None)
    elif wrapper := wrapper_in(group):
        yield from listed_spans(group[wrapper], text)
    elif has_tagged_tokens(group):
        yield from _tagged_tokens(group)
    else:
        has_lists = any(isinstance(value, list | dict) for value in group.values())
        for key, value in group.items():
            if is_commentary(key, value, text):
                continue
            if isinstance(value, str) and text and not is_quote(value, text):
                if str(key) in text:
                    yield key, value
                    continue
                if has_lists:  # Such as a language, or "None" for a type with no entities.
                    continue
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict) and _is_group(item, is_listed=item is not value):
                    yield from _ungrouped(item, text)
                elif item not in (None, "", {}):
                    yield _typed(item, key)


def _is_group(item: Record, is_listed: bool) -> bool:
    """Tells more spans, under a key that only wraps them, from one span under its type."""
    has_lists = not is_listed and any(isinstance(value, list) for value in item.values())
    return not is_span(item) and (has_lists or bool(wrapper_in(item)))


def is_commentary(key: str, value: Any, text: str) -> bool:
    """Tells what a model says beside its answer, such as the text again, from a type's strings."""
    if isinstance(value, list | dict):
        return key in TOKEN_FIELDS
    is_sentence = value == text and (len(text.split()) > 3 or text.endswith(tuple("。！？")))
    is_echo = is_sentence or (value == text and bool(_ECHO.fullmatch(str(key))))
    return is_echo or str(key).lower() in TEXT_FIELDS or bool(_COMMENTARY.fullmatch(str(key)))


def _typed(item: Any, label: str) -> Any:
    if isinstance(item, dict):  # A group of spaCy's has a name that is not a type.
        has_type = type_field(item) not in (None, "entity")
        return item if has_type else item | {"label": label}
    if isinstance(item, list):
        return [*item, label] if len(item) == 2 and type(item[0]) is int else item
    return item, label


def read_mentions(
    value: Any, labels: Sequence[str] = (), *, is_answer: bool = False
) -> list[Mention]:
    """Reads one span, as a mention for each of its labels. A mere string is at `NO_OFFSET`.

    Args:
        value: The span.
        labels: The names of numbered types.
        is_answer: Whether a language model wrote it, so that any string in it is its quote.
    """
    start, end, label, quote, score, probability = parts_of(value, is_answer)
    if type(quote) is not str and quote is not None:
        quote = _as_quote(quote)
    if start is None and end is None and quote is not None:
        start = end = NO_OFFSET
    elif not (type(start) is type(end) is int and start >= 0):
        raise BadRecordError(f"expected a span's start, end and label: {excerpt(str(value))}")
    if score is not None:
        score, probability = _number(score), _number(probability)
    if is_answer and type(label) is str and label.lower() in _NO_TYPE:
        label = OUTSIDE
    if type(label) is str and label.isprintable():
        return [Mention(start, end, label.strip(), quote, score, probability)]
    mentions = []
    names: list[Any] = label if isinstance(label, list) and label else [label]
    for name in names:
        if isinstance(name, dict):  # Flair's.
            score = _number(name.get("confidence"))
        name = _type_name(name.get("value") if isinstance(name, dict) else name, labels, value)
        mentions.append(Mention(start, end, name, quote, score, probability))
    return mentions


def parts_of(value: Any, is_answer: bool = False) -> tuple[Any, ...]:
    """Returns a span's values in the order of `Mention`, unchecked."""
    if not isinstance(value, dict):
        return _listed_parts(value)
    span = value
    if isinstance(value.get("value"), dict):  # Label Studio's.
        span = {"score": value.get("score")} | value["value"]
    elif isinstance(value.get("char_interval"), dict):  # LangExtract's, whose match may be fuzzy.
        is_exact = value.get("alignment_status") == "match_exact"
        span = value | value["char_interval"] | {"text": is_exact and value.get("extraction_text")}
    shape = shape_of(span)
    start, end = edges_of(span, shape)
    label, quote = first_of(span, *shape.types), first_of(span, *shape.quotes) or None
    if quote is None and (start is None or (is_answer and not shape.is_subword)):
        typed = type_field(span)
        quote = first_of(span, *(field for field in shape.strings if field != typed))
    return start, end, label, quote, first_of(span, *shape.scores), span.get("probability")


def _listed_parts(value: Any) -> tuple[Any, ...]:
    match value:
        case [int(start), int(end), label]:
            return start, end, label, None, None, None
        case [quote, str(label)]:
            return None, None, label, quote, None, None
        case [str(label), int(start), int(end), *rest] if not label.isdecimal():  # Argilla's.
            return start, end, label, None, next(iter(rest), None), None
        case [str(quote), str(label), int(start), int(end)]:
            return start, end, label, quote, None, None
        case [str(quote), str(label), float(score)]:
            return None, None, label, quote, score, None
        case [start, end, label, *rest]:
            # A fourth value may be an id, such as a whole number or a string.
            has_score = rest and isinstance(rest[0], float)
            return _whole(start), _whole(end), label, None, rest[0] if has_score else None, None
    return None, None, None, None, None, None


def type_field(span: Record) -> str | None:
    for field in shape_of(span).types:
        if span[field] is not None:
            return field
    return None


def edges_of(span: Record, shape: Shape | None = None) -> tuple[Any, Any]:
    """Returns the start and the end of a span, a token or a sentence, unchecked."""
    for start_field, end_field in (shape or shape_of(span)).edges:
        if span[start_field] is not None:
            start, end = span[start_field], span.get(end_field)
            if not (type(start) is type(end) is int):
                start, end = _whole(start), _whole(end)
            if is_length(end_field) and type(start) is type(end) is int:
                end += start
            return start, end
    return None, span.get("end")


def is_length(field: str) -> bool:
    return field in ("length", "Length")


def _as_quote(quote: Any) -> str | None:
    """A model writes a year as a number, and SpanMarker gives a list of words."""
    if isinstance(quote, list) and all(isinstance(word, str) for word in quote):
        return " ".join(quote)
    return str(quote).removesuffix(".0") if type(quote) in (int, float) else None


def _type_name(name: Any, labels: Sequence[str], span: Any) -> str:
    if type(name) is int:
        if not 0 <= name < len(labels):
            raise BadRecordError(
                f"this span's label is the number {name}, not a name",
                "List the names from 0 up in `labels`, as in PER,LOC.",
            )
        name = labels[name]
    if not isinstance(name, str) or _NOT_IN_A_NAME.search(name):
        raise BadRecordError(f"this span's label is not a name: {excerpt(str(span))}")
    return name.strip()


def _whole(number: Any) -> Any:
    """A table library may have turned 8 into 8.0 or "8"."""
    if type(number) is int:
        return number
    match = isinstance(number, float | str) and re.fullmatch(r"(\d{1,12})(\.0)?", str(number))
    return int(match[1]) if match else number


def _number(value: Any) -> float | None:
    """JSON cannot hold numpy's floats, so many scripts write them as strings."""
    if type(value) is float:
        return None if math.isnan(value) else value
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
