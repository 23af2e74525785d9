"""A record's text, and the tokens and sentences that it gives with it."""

import itertools
from collections.abc import Sequence
from typing import Any

from ensemble.common.errors import counted
from ensemble.formats.base import (
    ReadOptions,
)
from ensemble.formats.shared.mentions import (
    edges_of,
)
from ensemble.formats.shared.offsets import (
    CHARACTERS,
    INCLUSIVE_TOKENS,
    TEXT_UNITS,
    TOKENS,
    CheckedOffsets,
    Offsets,
    Unit,
)
from ensemble.formats.shared.records import (
    TEXT_FIELDS,
    TOKEN_FIELDS,
    BadRecordError,
)
from ensemble.storage.records import Record


def text_of(record: Record, options: ReadOptions) -> tuple[str, Offsets | None, Offsets | None]:
    """Returns a record's text, and its own tokens and sentences if it has any."""
    text, tokens = text_and_tokens(record, options)
    if text is not None:
        return (
            text,
            _token_places(text, tokens) if tokens else None,
            given_offsets(record.get("sents"), text),
        )
    if not _are_strings(tokens):
        raise BadRecordError(
            "expected 'tokens' and their tags, or 'text' and its spans",
            "Name their field with `token_column`, or fix the record.",
        )
    text = " ".join(tokens)
    return text, _token_places(text, tokens), [(0, len(text))]


def text_and_tokens(record: Record, options: ReadOptions) -> tuple[str | None, Any]:
    """Returns the values of those two fields, unchecked, and None for one that it lacks."""
    named = (str(options.token_column),) if options.token_column else ()
    return _first(str, record, named + TEXT_FIELDS), _first(list, record, named + TOKEN_FIELDS)


def _first(kind: type, record: Record, fields: Sequence[str]) -> Any:
    for field in fields:
        if isinstance(value := record.get(field), kind):
            return value
    return None


def _are_strings(tokens: Any) -> bool:
    return isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)


def _token_places(text: str, tokens: Any) -> Offsets | None:
    """Returns where a record's own tokens stand, unless they do not spell its text."""
    if not _are_strings(tokens):
        return given_offsets(tokens, text)
    places, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(token)
        places.append((start, end))
    return None if text[end:].strip() else places


def given_offsets(value: Any, text: str) -> Offsets | None:
    """Returns a record's own tokens or sentences, where it gives their offsets."""
    if isinstance(value, CheckedOffsets):
        return value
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


def likely_units(record: Record, fields: Sequence[str], options: ReadOptions) -> Sequence[Unit]:
    """Returns what the offsets in records like this one may count, the likeliest first."""
    text, tokens = text_and_tokens(record, options)
    if not tokens:
        return TEXT_UNITS
    if not _are_strings(tokens):  # Tokens with offsets of their own show the unit.
        return [CHARACTERS]
    is_gliner = "tokenized_text" in record or "ner" in fields
    by_tokens = [INCLUSIVE_TOKENS, TOKENS] if is_gliner else [TOKENS, INCLUSIVE_TOKENS]
    return [*by_tokens, CHARACTERS] if text is None or is_gliner else [*TEXT_UNITS, *by_tokens]
