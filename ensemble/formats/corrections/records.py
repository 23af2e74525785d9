"""Mends JSON records, and BRAT's list of spans."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.core.annotation import Annotation, Span
from ensemble.core.arrays import bounds_of
from ensemble.core.errors import warn
from ensemble.formats.brat import ENTITY, entity_line
from ensemble.formats.corrections.rows import LINE, new_tags, speller
from ensemble.formats.json_spans import SPAN_FIELDS, TYPE_FIELDS, read_span
from ensemble.formats.json_tokens import TAG_FIELDS
from ensemble.formats.labels import labels_beside
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.standoff import as_marked

Edit = Callable[[list[Any]], list[Any]]
_DECODER = json.JSONDecoder()


def correct_json_tokens(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Iterator[str]:
    labels = options.labels or labels_beside(Path(reading.name), options.tag_column)
    changes = new_tags(reading, wanted, speller(text, reading, ()))
    bounds = reading.corpus.sentence_bounds

    def edit(start: int) -> Edit:
        def tag(new: str, old: Any) -> Any:
            return type(old)(labels.index(new)) if str(old).isdecimal() and new in labels else new

        return lambda tags: [
            tag(changes[at], old) if at in changes else old for at, old in enumerate(tags, start)
        ]

    changed = np.unique(np.searchsorted(bounds, list(changes), "right") - 1).tolist()
    edits = {number: edit(int(bounds[number])) for number in changed}
    for field in [str(options.tag_column)] if options.tag_column else TAG_FIELDS:
        yield _with_lists_edited(text, field, _lines_at(reading, bounds[:-1].tolist()), edits)


def correct_json_spans(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Iterator[str]:
    pairs = list(zip(as_marked(reading.tagged()), as_marked(wanted), strict=True))
    lines = _lines_at(reading, [document.start for document in reading.corpus.documents])
    for field in [str(options.tag_column)] if options.tag_column else SPAN_FIELDS:
        lists = (
            _DECODER.raw_decode(text, found.end())[0] for found in _opening(field).finditer(text)
        )
        if example := next((spans[0] for spans in lists if spans), None):
            edits = {
                number: _span_edit(old.text, old.spans, new.spans, example)
                for number, (old, new) in enumerate(pairs)
                if old.spans != new.spans
            }
            yield _with_lists_edited(text, field, lines, edits)


def correct_brat(text: str, reading: Reading, wanted: Annotation) -> Iterator[str]:
    """A span that only moves or changes type keeps its id, and so its relations."""
    ((old,), (new,)) = as_marked(reading.tagged()), as_marked(wanted)
    gone, added = set(old.spans) - set(new.spans), [s for s in new.spans if s not in old.spans]
    newline, lines = "\r\n" if "\r\n" in text else "\n", []
    for line in LINE.findall(text):
        entity = ENTITY.fullmatch(line.strip("\ufeff \t\r\n"))
        edges = list(map(int, re.findall(r"\d+", entity[2]))) if entity else [0, 0]
        if not any(_is_of(span, edges[0], edges[-1], old.text) for span in gone):
            lines.append(line)
            continue
        id = line.split()[0]
        if heir := next((s for s in added if s.start < edges[-1] and edges[0] < s.end), None):
            added.remove(heir)
            lines.append(f"{id}\t{entity_line(heir, old.text)}{newline}")
        elif len(re.findall(rf"\b{re.escape(id)}\b", text)) > 1:
            warn(f"{reading.name}: the span {id} is removed, and other lines still name it")
    if added and lines and not lines[-1].endswith(("\r", "\n")):
        lines[-1] += newline
    last = max(map(int, re.findall(r"\bT(\d+)\s", text)), default=0)
    lines += (f"T{n}\t{entity_line(s, old.text)}{newline}" for n, s in enumerate(added, last + 1))
    yield "".join(lines)


def _is_of(span: Span, start: int, end: int, text: str) -> bool:
    """Whether a span over tokens was read from these characters."""
    return start <= span.start < end and text[start:end].strip() == text[span.start : span.end]


def _span_edit(text: str, old: Sequence[Span], new: Sequence[Span], example: Any) -> Edit:
    def edit(items: list[Any]) -> list[Any]:
        gone = set(old) - set(new)
        kept = [i for i in items if not any(_is_of(s, *read_span(i, text)[:2], text) for s in gone)]
        for span in (span for span in new if span not in old):
            earlier = sum(read_span(item, text).start < span.start for item in kept)
            kept.insert(earlier, _shaped_like(example, span, text))
        return kept

    return edit


def _shaped_like(example: Any, span: Span, text: str) -> Any:
    if not isinstance(example, dict):
        return list(span)
    values = {
        **dict.fromkeys(("start", "start_offset"), span.start),
        **dict.fromkeys(("end", "end_offset"), span.end),
        **{
            key: [span.type] if isinstance(example.get(key), list) else span.type
            for key in TYPE_FIELDS
        },
        "text": text[span.start : span.end],
    }
    return {key: values[key] for key in example if key in values}


def _lines_at(reading: Reading, positions: list[int]) -> list[int]:
    assert reading.corpus.lines is not None
    return reading.corpus.lines[positions].tolist()


def _opening(field: str) -> re.Pattern[str]:
    return re.compile(rf'(?<!\\)"{re.escape(field)}"\s*:\s*(?=\[)')


def _with_lists_edited(
    text: str, field: str, lines: Sequence[int], edits: Mapping[int, Edit]
) -> str:
    """Record `n` starts on `lines[n]`, perhaps after others, and `edits[n]` changes its list."""
    line_starts = bounds_of(map(len, LINE.findall(text)))
    pieces: list[str] = []
    done, seen = 0, Counter[int]()
    for number, line in enumerate(lines):
        seen[line] += 1
        if number not in edits:
            continue
        openings = _opening(field).finditer(text, int(line_starts[line - 1]))
        if found := next((m for n, m in enumerate(openings, 1) if n == seen[line]), None):
            old, end = _DECODER.raw_decode(text, found.end())
            separators = (", ", ": ") if found[0].endswith(" ") else (",", ":")
            new = json.dumps(edits[number](old), ensure_ascii=text.isascii(), separators=separators)
            pieces += text[done : found.end()], new
            done = end
    return "".join([*pieces, text[done:]])
