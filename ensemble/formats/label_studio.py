"""Label Studio's exports, JSON and JSON-MIN, put in the form of texts with spans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ensemble.common.errors import counted
from ensemble.formats.base import Patched, Reading, Relabelling
from ensemble.formats.shared.editing import (
    span_changes,
)
from ensemble.formats.shared.json_editing import JsonEditor, changed_spans, patch_spans
from ensemble.formats.shared.mentions import is_region
from ensemble.formats.shared.records import (
    JSON_SUFFIXES,
    TEXT_FIELDS,
    LabelledRecords,
    RecordFormat,
    has_role,
    unread_note,
)
from ensemble.formats.spans import SpanRecords, read_spans
from ensemble.storage.records import Record

WORK_FIELDS = ("annotations", "completions", "predictions")
_REGION = {
    "value": {"start": 0, "end": 0, "text": "", "labels": [""]},
    "from_name": "label",
    "to_name": "text",
    "type": "labels",
}
"""A span under the names in Label Studio's own template for entities."""


class LabelStudio(RecordFormat):
    name = SpanRecords.name
    other_suffixes = JSON_SUFFIXES

    def matches(self, records: LabelledRecords) -> bool:
        return (
            isinstance(records.first.get("data"), dict)
            and "text" not in records.first
            and "tokens" not in records.first
        )

    def read_records(self, records: LabelledRecords) -> Reading:
        """Reads each task's first annotation, or in an export with none its first prediction."""
        options, tasks = records.options, list(records.parse(dict))
        present = [field for field in WORK_FIELDS if any(work_in(task, field) for _, task in tasks)]
        field = str(options.tag_column or next(iter(present), ""))
        read = [field] if field in present else []
        notes = unread_note(
            read, (name for name in present if name != field), ["annotations"], options
        )

        flat, others, kinds = [], 0, Counter[str]()
        for line, task in tasks:
            record = {"id": task.get("id")} | (
                task["data"] if isinstance(task.get("data"), dict) else {}
            )
            record = {
                key: value for key, value in record.items() if key == "id" or isinstance(value, str)
            }
            if work := work_in(task, field):
                results = [result for result in work[0]["result"] if isinstance(result, dict)]
                record["spans"] = [result for result in results if is_region(result.get("value"))]
                kinds.update(str(r.get("type")) for r in results if not is_region(r.get("value")))
                others += len(work) - 1
            if work or not read:
                flat.append((line, record))
        if left := len(tasks) - len(flat):
            notes.append(f"left out {counted(left, 'task')} with no {field}")
        if others:
            notes.append(f"read one of each task's {field}, and left {others:,} more unread")
        notes += (
            f"left {counted(n, 'result')} of the kind {kind!r} unread" for kind, n in kinds.items()
        )
        reading = _read_flat(
            flat, "spans", replace(records, options=replace(options, tag_column="spans"))
        )
        return replace(reading.with_notes(notes), label_field=field)

    def patch(self, text: str, change: Relabelling) -> Patched:
        file, field = (
            JsonEditor(text, change.reading.name, change.options),
            change.reading.label_field,
        )
        if change.reading.annotation is None:  # Label Studio imports these as suggestions.
            for own in span_changes(change):
                prediction = {"result": changed_spans([], own, (), _REGION)}
                file.set_list(file.record_with_text(own.text), "predictions", [prediction])
        else:
            patch_spans(file, change, lambda task: (work_in(task, field)[0], "result"), _REGION)
        return file.edited(), change.options


class LabelStudioMin(SpanRecords):
    def matches(self, records: LabelledRecords) -> bool:
        return any(map(_label_sets, records.sample))

    def read_records(self, records: LabelledRecords) -> Reading:
        """JSON-MIN names its fields as the project did, with one for each set of labels."""
        tasks = list(records.parse(dict))
        sets = list(dict.fromkeys(field for _, task in tasks for field in _label_sets(task)))
        if records.options.tag_column:
            return _read_flat(tasks, str(records.options.tag_column), records)
        for _, task in tasks:
            task["label"] = [region for field in sets for region in _listed(task.pop(field, None))]
        reading = _read_flat(tasks, "label", records)
        return replace(reading, label_field=sets[0]) if reading.label_field == "label" else reading


def work_in(task: Record, field: str) -> list[Record]:
    """Returns a task's annotations or predictions, but for skipped ones; ground truth first."""
    work = [
        w
        for w in _listed(task.get(field))
        if isinstance(w, dict) and isinstance(w.get("result"), list)
    ]
    kept = (w for w in work if not w.get("was_cancelled"))
    return sorted(kept, key=lambda w: not w.get("ground_truth"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _label_sets(record: Record) -> list[str]:
    lists = ((field, value) for field, value in record.items() if value and isinstance(value, list))
    return [field for field, value in lists if is_region(value[0]) and not has_role(field)]


def _read_flat(
    tasks: Sequence[tuple[int, Record]], field: str, records: LabelledRecords
) -> Reading:
    """Takes as the text the field that holds the most quotes; else a usual one, or the longest."""
    quoted, lengths = Counter[str](), Counter[str]()
    for _, task in tasks:
        regions = (r.get("value", r) for r in _listed(task.get(field)) if isinstance(r, dict))
        quotes = [
            r["text"] for r in regions if isinstance(r, dict) and isinstance(r.get("text"), str)
        ]
        for key, text in task.items():
            if isinstance(text, str):
                quoted[key] += sum(quote in text for quote in quotes)
                lengths[key] += len(text)
    best = max(
        lengths, key=lambda key: (quoted[key], key in TEXT_FIELDS, lengths[key]), default=None
    )
    options = replace(records.options, token_column=records.options.token_column or best)
    return read_spans(replace(records, values=iter(tasks), options=options))
