"""Finds the spans in a record: in which fields, and inside whatever a language model put around."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ensemble.formats.shared.mentions import (
    SPAN_FIELDS,
    is_span,
    listed_spans,
    parts_of,
    wrapper_in,
)
from ensemble.formats.shared.pairs import PairOrder
from ensemble.formats.shared.quotes import occurrences
from ensemble.formats.shared.records import TOKEN_FIELDS, BadRecordError, has_role
from ensemble.storage.records import Record

_ANSWER_NAME = re.compile(
    r"(?i)(.*_)?(output|response|completion|answer|result|reply)s?(_(text|json|raw))?"
    r"|generated_text|generation|raw|choices|candidates|message"
)
_OPENS_AS_ANSWER = re.compile(r"\s*(?:[\[{]|```|<think|<\|channel\|>)")
# gpt-oss reasons in a channel, whose marks are left as `assistantfinal` if special tokens are cut.
_END_OF_THOUGHT = re.compile(
    r"(?is).*(?:(?:</|\[/)(?:think|thinking|reasoning)[>\]]|(?:<\|channel\|>|assistant)final)"
)
_THOUGHT = re.compile(r"(?i)\s*(?:[<\[](?:think|thinking|reasoning)[>\]]|<\|channel\|>analysis)")
_OPENING = re.compile(r"""\[\s*+[\[({\]"'“/]|\{\s*+(?:["'“}/]|\w+\s*:)""")
_TOKEN = re.compile(
    r"""(?s)"(?:[^"\\]|\\.)*+(?P<closed>"?)|(?<!\w)'(?:[^'\\]|\\.)*+(?P<single>'?)|[\[\]{}(),]"""
)
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_DECODER = json.JSONDecoder(strict=False)


class Answer(NamedTuple):
    """What a field holds, as parsed JSON."""

    value: Any
    """None if it holds no answer, as a refusal or an error does."""
    is_generated: bool = False
    """Whether it was kept as a model wrote it: as text, or in the envelope of its API."""
    is_cut_off: bool = False


def span_fields(records: Iterable[Record]) -> list[str]:
    """Returns the fields that hold spans in any of these records."""
    found: dict[str, None] = {}
    for record in records:
        for name, value in record.items():
            if value and name not in found and _holds_spans(name, value):
                found[name] = None
    return list(found)


@lru_cache(maxsize=256)
def is_answer_field(name: str) -> bool:
    return bool(_ANSWER_NAME.fullmatch(name))


@lru_cache(maxsize=256)
def _is_expected(name: str) -> bool:
    return name in SPAN_FIELDS or has_role(name)


def _holds_spans(name: str, value: Any) -> bool:
    if not isinstance(name, str) or name in (*TOKEN_FIELDS, "text", "sents", "covered"):
        return False  # A frame's columns may be numbered.
    is_likely = _is_expected(name) or is_answer_field(name)
    # Under another name, prose around JSON may be the prompt with its example.
    if not (is_likely or isinstance(value, list | dict) or _OPENS_AS_ANSWER.match(str(value))):
        return False
    answer = read_answer(value, "")
    if not isinstance(answer.value, list | dict):
        return False
    with suppress(BadRecordError):
        items = listed_spans(answer.value, "")
        for item in items if is_likely else items[:1]:
            start, _, label, quote, *_ = parts_of(item)
            if start is not None:
                is_whole = type(start) is int and isinstance(label, str | list)
                return is_whole or _is_expected(name)
            is_listed = isinstance(item, dict) and item is not answer.value
            if label is not None and quote is not None and (is_likely or is_listed):
                return True
        return not items and is_likely and (answer.is_generated or is_answer_field(name))
    return False


def read_answer(value: Any, text: str) -> Answer:
    """Returns the JSON in a field, from inside any envelope, reasoning and prose.

    Of several pieces of JSON it takes the last of those that quote the text most.
    """
    content = _content(value)
    if not isinstance(content, str):
        return Answer(content, content is not value)
    if content[:1] in ("[", "{", '"'):
        with suppress(ValueError, RecursionError):
            return read_answer(_DECODER.decode(content), text)._replace(is_generated=True)
    if thought := _END_OF_THOUGHT.match(content):
        content = content[thought.end() :]
    pieces = [] if _THOUGHT.match(content) else list(_pieces(content))
    if pieces[1:] and all(
        isinstance(p.value, dict) and is_span(p.value) for p in pieces if p.value
    ):
        return Answer([piece.value for piece in pieces], True, pieces[-1].is_cut_off)
    ranked = [(_support(piece, text), number) for number, piece in enumerate(pieces)]
    support, best = max(ranked, default=(-1, 0))
    return pieces[best] if support >= 0 else Answer(None, True)


def _content(value: Any) -> Any:
    """Returns what an API's envelope holds. Any other value is returned as it is."""
    match value:
        case [] | [{"start": _} | list(), *_]:  # Most values are spans, and can skip the rest.
            return value
        case (
            # OpenAI's batches, chats, tool calls and responses, and servers that imitate them
            {"status_code": _, "body": inner}
            | {"body": {"choices": _} as inner}
            | {"choices": [{"message": inner} | {"text": inner}, *_]}
            | [{"message": inner} | {"finish_reason": _, "text": inner}, *_]
            | {"role": _, "tool_calls": [{"function": {"arguments": inner}}, *_]}
            | {"object": "response", "output": inner}
            | [*_, {"role": "assistant"} as inner]
            | [*_, {"type": "function_call", "arguments": inner}]
            # Anthropic's messages and batches, and Amazon Bedrock's
            | {"role": _, "content": [*_, {"text": inner} | {"input": inner} | {"refusal": inner}]}
            | {"role": _, "content": inner}
            | {"message": {"role": _} as inner}
            | {"output": {"message": {"role": _} as inner}}
            # Gemini, Ollama, and Hugging Face's text generation
            | {"candidates": [{"content": {"parts": [*_, {"text": inner}]}}, *_]}
            | [{"content": {"parts": [*_, {"text": inner}]}}, *_]
            | {"done": _, "response": inner}
            | [{"generated_text": inner}, *_]
        ):
            return _content(inner)
        case {"content": str(inner)} if value.keys() <= {"content", "refusal", "reasoning_content"}:
            return inner
        case [*_, {"type": "text", "text": str(inner)}] if _OPENING.search(inner):
            return inner
        case {"error": error} | {"refusal": error} | {"promptFeedback": error} if error:
            return None
        case [{"error": str()} as only] if len(only) == 1:
            return None
        case {"type": "canceled" | "expired"} | {"candidates": _, "usageMetadata": _}:
            return None
        case {"choices": []} | [*_, {"type": "reasoning", "summary": _}]:
            return None
    return value


def _pieces(content: str) -> Iterator[Answer]:
    """Yields each list or object in a text. Of one that never closes, it yields the whole items."""
    position = 0
    while opening := _OPENING.search(content, position):
        start, closers = opening.start(), ""
        whole_until, unclosed = start, ""
        for token in _TOKEN.finditer(content, start):
            mark, position = token[0], token.end()
            if mark in _CLOSERS:
                closers = _CLOSERS[mark] + closers
            elif mark in _CLOSERS.values():
                closers = closers[1:]
                whole_until, unclosed = position, closers
            elif "]" not in closers[1:] and closers != "]":  # Not within an item of a list.
                if mark == ",":
                    whole_until, unclosed = token.start(), closers
                elif closers[0] == "]" and (token["closed"] or token["single"]):
                    whole_until, unclosed = position, closers
            if not closers or len(closers) > 50:
                break
        value = _parsed(content[start:whole_until] + unclosed)
        has_all_spans = unclosed == "}" and isinstance(value, dict) and wrapper_in(value)
        yield Answer(value, True, bool(closers) and not has_all_spans)


def _parsed(source: str) -> Any:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(source)
    import json_repair

    with suppress(ValueError, RecursionError):
        return json_repair.loads(source, skip_json_loads=True)
    return None


def _support(piece: Answer, text: str) -> float:
    """Counts a piece's spans, those that the text holds above all. It is -1 if it is no answer."""
    if not isinstance(piece.value, list | dict):
        return -1
    items = PairOrder().strings_first(listed_spans(piece.value, text), text)
    quotes = [quote for _, _, label, quote, *_ in map(parts_of, items) if label is not None]
    if not quotes:
        return -1 if items or piece.is_cut_off else 0.5
    return 0.25 + sum(q is None or bool(occurrences(text, str(q))) for q in quotes)
