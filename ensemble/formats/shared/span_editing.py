"""Writes other spans into JSON records, in the shapes that their own spans have."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ensemble.core.annotation import Span
from ensemble.formats.base import Relabelling
from ensemble.formats.shared.answers import read_answer
from ensemble.formats.shared.editing import (
    OUR_NAME,
    SpanChange,
    is_rewritten,
    span_changes,
    warn_of_removed,
)
from ensemble.formats.shared.json_editing import JsonEditor, is_text
from ensemble.formats.shared.mentions import (
    NO_OFFSET,
    SPAN_FIELDS,
    has_tagged_tokens,
    is_columnar,
    is_commentary,
    is_length,
    is_region,
    is_span,
    listed_spans,
    parts_of,
    read_mentions,
    shape_of,
    type_field,
    wrapper_in,
)
from ensemble.formats.shared.offsets import Mention
from ensemble.formats.shared.quotes import find_quotes
from ensemble.formats.shared.records import (
    AUTHOR_FIELDS,
    BadRecordError,
    first_of,
    is_accepted,
    other_fields,
)
from ensemble.storage.records import Record

_WITH_OFFSETS = {"text": "", "label": "", "start": 0, "end": 0}


def patch_spans(
    file: JsonEditor,
    change: Relabelling,
    holder: Callable[[Record], tuple[Record, str]],
    usual: Any,
) -> None:
    """Changes each record's spans. New ones take the shape of the file's first.

    Args:
        file: The text to edit.
        change: The spans that it has, and those that it should have.
        holder: Returns the object that holds a record's spans, and their field.
        usual: A span in the shape to use if the file has none.
    """
    changes = list(span_changes(change))
    values = [record.get(name) for record, name in map(holder, file.accepted)]
    answers = (read_answer(value, "") for value in values)
    first = next((a for a in answers if _examples(a.value)), None)
    example = _examples(first.value)[0] if first else usual
    part = type_field(example) if isinstance(example, dict) else None
    labels = file.records.names_in(change.reading.label_field, SPAN_FIELDS, part)
    editor = SpanEditor(example, labels, _unused_ids(values))
    if is_rewritten(change.reading) and any(first_of(r, *AUTHOR_FIELDS) for r in file.accepted):
        _add_as_an_annotator(file, changes, holder(file.accepted[0])[1], editor)
        return
    for own in changes:
        record, name = holder(file.record_with_text(own.text))
        if own.old == own.new and own.scores is None:
            continue
        answer = read_answer(record.get(name), own.text)
        if first and not _examples(answer.value):
            value, as_text = editor.regrouped(first.value, own, is_own=False), first.is_generated
        else:
            value, as_text = editor.regrouped(answer.value or [], own), answer.is_generated
        if as_text and name != "choices":
            file.set_field(record, name, file.dumps(value))
        elif value != record.get(name):
            (file.set_list if isinstance(value, list) else file.set_field)(record, name, value)
        if record.get("covered") and own.scores is not None:
            file.set_field(record, "covered", None)
        if isinstance(relations := record.get("relations"), list) and relations:
            file.set_list(
                record, "relations", editor.relations(relations, answer.value, value, own)
            )
    warn_of_removed(change.reading.name, editor.removed_relations)


def _add_as_an_annotator(
    file: JsonEditor, changes: Sequence[SpanChange], name: str, editor: "SpanEditor"
) -> None:
    """Gives each text one more record, so that nobody's name stands under labels not their own."""
    author_field = next(f for f in AUTHOR_FIELDS if any(r.get(f) for r in file.accepted))
    versions: dict[object, list[Record]] = {}
    repeats: Counter[object] = Counter()
    texts = {own.text for own in changes}
    for record in file.accepted:
        held = (" ".join(map(str, v)) if isinstance(v, list) else v for v in record.values())
        text = max((t for t in held if isinstance(t, str) and t in texts), key=len, default=None)
        if text is not None:
            document = str(first_of(record, "doc", "id")), text
            key = document, str(first_of(record, *AUTHOR_FIELDS))
            repeats[key] += 1
            versions.setdefault((document, repeats[key]), []).append(record)
    for own, records in zip(changes, versions.values(), strict=True):
        if not any(is_text(own.text, value) for value in records[0].values()):
            raise LookupError
        kept = {
            key: value
            for key, value in other_fields(records[0], [name]).items()
            if not (isinstance(value, list) and any(map(is_region, value)))
        }
        ours = kept | {name: editor.changed([], own), author_field: OUR_NAME}
        if earlier := [record for record in records if record.get(author_field) == OUR_NAME]:
            file.replace(earlier[0], ours)
        else:
            file.add_after(records[-1], ours)


def _examples(value: Any) -> list[Any]:
    if not isinstance(value, list | dict):
        return []
    return [item for item in listed_spans(value, "") if parts_of(item)[2] is not None]


def _unused_ids(values: Iterable[Any]) -> Iterator[int]:
    items = (item for value in values if isinstance(value, list) for item in value)
    ids = (item.get("id") for item in items if isinstance(item, dict))
    return itertools.count(1 + max((id for id in ids if type(id) is int), default=0))


@dataclass
class SpanEditor:
    """Makes each record's new spans like an example."""

    example: Any
    labels: Sequence[str] = ()
    ids: Iterator[int] = field(default_factory=itertools.count)
    removed_relations: int = 0

    def regrouped(self, value: Any, change: SpanChange, *, is_own: bool = True) -> Any:
        """Returns the new spans, grouped as `value` groups the record's own or another's."""
        if isinstance(value, list):
            if value and isinstance(value[0], dict) and not is_span(value[0]):
                return [self.regrouped(value[0], change, is_own=is_own and not value[1:])]
            return self.changed(value if is_own else [], change)
        if not isinstance(value, dict):
            raise LookupError
        if wrapper := wrapper_in(value):
            inner = self.regrouped(value[wrapper], change, is_own=is_own)
            return (value if is_own else {}) | {wrapper: inner}
        if is_span(value) or has_tagged_tokens(value):
            return self.changed([], change)
        if is_columnar(value) and isinstance(self.example, dict):
            rows = self.changed(listed_spans(value, "") if is_own else [], change)
            return {part: [row.get(part) for row in rows] for part in value}
        groups = {
            key: own for key, own in value.items() if not is_commentary(key, own, change.text)
        }
        listed = [own[0] for own in groups.values() if own and isinstance(own, list)]
        if listed and isinstance(listed[0], dict) and type_field(listed[0]):  # spaCy's groups.
            return {next(iter(groups)): self.changed([], change)}
        by_type: dict[str, list[Any]] = {k: [] for k, v in groups.items() if isinstance(v, list)}
        for span, item in zip(sorted(change.new), self.changed([], change), strict=True):
            untyped = item[0] if isinstance(item, list) else item
            if isinstance(item, dict):
                untyped = {key: part for key, part in item.items() if key != "label"}
            by_type.setdefault(span.type, []).append(untyped)
        return {k: v for k, v in value.items() if is_own and k not in groups} | by_type

    def changed(self, items: Sequence[Any], change: SpanChange) -> list[Any]:
        """Returns a list of the new spans. An old one that stays keeps its other fields."""
        kept: list[tuple[int, Any]] = []
        added, example = set(change.new), self.example
        for item in items:
            if isinstance(item, dict) and not (_is_labelled_span(item) and is_accepted(item)):
                kept.append((len(change.text), item))
                continue
            with suppress(BadRecordError):
                mentions = read_mentions(item, self.labels)
                spans = {change.read(*mention[:3]) for mention in mentions}
                if mentions[0].start != NO_OFFSET and spans <= change.new:
                    kept.append((min(spans).start, _rescored(item, change, min(spans))))
                    added -= spans
        if parts_of(example)[0] is None and not _strings_suffice(change):
            example = (
                example | {"start": 0, "end": 0} if isinstance(example, dict) else _WITH_OFFSETS
            )
        for span in sorted(added):
            earlier = sum(
                start < span.start or start == span.start != len(change.text) for start, _ in kept
            )
            item = _rescored(self._shaped_like(example, span, change), change, span, is_new=True)
            kept.insert(earlier, (span.start, item))
        new = [item for _, item in kept]
        return self.relations(new, items, new, change)  # Label Studio lists them among its spans.

    def relations(self, relations: list[Any], old: Any, new: Any, change: SpanChange) -> list[Any]:
        """Returns the relations between spans that are still there."""
        if not (isinstance(old, list) and isinstance(new, list)):
            return relations
        before, after = (
            {str(i.get("id")) for i in own if isinstance(i, dict)} for own in (old, new)
        )
        kept = []
        for relation in relations:
            match relation:
                case {"from_id": head, "to_id": tail} if {str(head), str(tail)} & (before - after):
                    continue
                case {"head_span": dict(head), "child_span": dict(tail)}:  # Prodigy's.
                    ends = (end for end in (head, tail) if end.get("label"))
                    if any(change.read(*read_mentions(e)[0][:3]) not in change.new for e in ends):
                        continue
                case {"head": int(head), "tail": int(tail)}:  # SpERT's count the spans.
                    places = [parts_of(item)[:3] for item in new]
                    linked = (parts_of(old[number])[:3] for number in (head, tail))
                    found = [places.index(end) for end in linked if end in places]
                    if len(found) < 2:
                        continue
                    if found != [head, tail]:
                        relation = relation | {"head": found[0], "tail": found[1]}
            kept.append(relation)
        self.removed_relations += len(relations) - len(kept)
        return kept

    def _shaped_like(self, example: Any, span: Span, change: SpanChange) -> Any:
        start, end = change.ruler.offsets(span.start, span.end)
        quote = change.text[span.start : span.end]

        def label(old: Any) -> Any:
            match old:
                case int():
                    return self.labels.index(span.type)
                case [dict(), *_]:  # Flair's.
                    return [{"value": span.type}]
            return [span.type] if isinstance(old, list) else span.type

        match example:
            case {"value": dict(value)}:
                names = {k: example[k] for k in ("from_name", "to_name", "type") if k in example}
                return {"value": self._shaped_like(value, span, change)} | names
            case [_, str()] | [str(), str(), float()]:
                return [quote, span.type]
            case [str(first), int(), int(), *_] if not first.isdecimal():
                return [span.type, start, end]
            case [str(), str(), int(), int()]:
                return [quote, span.type, start, end]
            case [_, _, old, *_]:
                return [start, end, label(old)]
        shape = shape_of(example)
        values: Record = dict.fromkeys((*shape.quotes, *shape.strings), quote)
        values |= {key: label(example[key]) for key in [type_field(example)] if key}
        values |= dict.fromkeys(shape.scores)
        values["char_interval"] = {"start_pos": start, "end_pos": end}
        for start_field, end_field in shape.edges:
            values |= {start_field: start, end_field: end - start if is_length(end_field) else end}
        if type(example.get("id")) is int:
            values["id"] = next(self.ids)
        return {key: values[key] for key in example if key in values}


def _is_labelled_span(item: Record) -> bool:
    """Label Studio lists relations and choices among its spans."""
    return not ("from_id" in item or "from_name" in item) or is_region(item.get("value"))


def _strings_suffice(change: SpanChange) -> bool:
    """Tells whether looking for the spans' strings finds them all, and no other occurrence."""
    text, spans = change.text, sorted(change.new)
    strings = [Mention(NO_OFFSET, NO_OFFSET, type, text[start:end]) for start, end, type in spans]
    return {Span(*found[:3]) for found in find_quotes(text, strings)[0]} == change.new


def _rescored(item: Any, change: SpanChange, span: Span, *, is_new: bool = False) -> Any:
    """Returns an item with the result's own score, or with none, in place of another system's."""
    if change.scores is None and not is_new:
        return item
    own = (change.scores or {}).get(span, {})
    score = own.get("score") if own.get("score") is not None else own.get("probability")
    match item:
        case [_, _, _, float(), *rest]:
            return item[:3] if score is None else [*item[:3], score, *rest]
        case {"labels": [dict(), *_] as labels}:  # Flair's.
            return item | {"labels": [_rescored(label, change, span) for label in labels]}
        case dict() if fields := shape_of(item).scores:
            scores = {name: own.get(name, score) for name in fields}
            return {k: v for k, v in (item | scores).items() if v is not None or k not in fields}
    return item
