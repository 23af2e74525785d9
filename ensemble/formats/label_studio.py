"""Label Studio's exports, JSON and JSON-MIN, put in the form of texts with spans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ensemble.common.errors import counted
from ensemble.formats.base import Patched, Reading, Relabelling
from ensemble.formats.shared.editing import (
    OUR_NAME,
    is_rewritten,
    span_changes,
)
from ensemble.formats.shared.json_editing import JsonEditor, changed_spans, patch_spans
from ensemble.formats.shared.mentions import is_region
from ensemble.formats.shared.records import (
    JSON_SUFFIXES,
    TEXT_FIELDS,
    TOKEN_FIELDS,
    LabelledRecords,
    RecordFormat,
    author_name,
    first_of,
    has_role,
    unread_note,
)
from ensemble.formats.spans import SpanRecords, read_spans
from ensemble.storage.records import Record

WORK_FIELDS = ("annotations", "completions", "predictions")
_LISTS = ("spans", "sents", *TOKEN_FIELDS)
"""A task's own data must not pass for these."""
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
    holds_overlaps = True

    def matches(self, records: LabelledRecords) -> bool:
        return (
            isinstance(records.first.get("data"), dict)
            and "text" not in records.first
            and "tokens" not in records.first
        )

    def read_records(self, records: LabelledRecords) -> Reading:
        """Reads every annotation, or in an export with none every prediction, by its author."""
        options, tasks = records.options, list(records.parse(dict))
        present = [field for field in WORK_FIELDS if any(work_in(task, field) for _, task in tasks)]
        field = str(options.tag_column or next(iter(present), ""))
        read = [field] if field in present else []
        notes = unread_note(
            read, (name for name in present if name != field), ["annotations"], options
        )

        flat, kinds = [], Counter[str]()
        for line, task in tasks:
            data = task["data"] if isinstance(task.get("data"), dict) else {}
            record = {"id": task.get("id")} | {k: v for k, v in data.items() if k not in _LISTS}
            authors = Counter[str]()
            for work in work_in(task, field):
                results = [result for result in work["result"] if isinstance(result, dict)]
                kinds.update(str(r.get("type")) for r in results if not is_region(r.get("value")))
                author = author_name(first_of(work, "completed_by", "model_version")) or field[:-1]
                authors[author] += 1
                own = {
                    "spans": [result for result in results if is_region(result.get("value"))],
                    "_annotator_id": f"{author}-{authors[author]}"
                    if authors[author] > 1
                    else author,
                    "ground_truth": work.get("ground_truth"),
                }
                flat.append((line, record | own))
            if not authors:
                flat.append((line, record | {"spans": None} if read else record))
        notes += (
            f"left {counted(n, 'result')} of the kind {kind!r} unread" for kind, n in kinds.items()
        )
        reading = _read_flat(
            flat, "spans", replace(records, options=replace(options, tag_column="spans"))
        )
        return replace(reading.with_notes(notes), label_field=field)

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Corrects a person's annotation, but adds a whole result as a prediction of its own."""
        file = JsonEditor(text, change.reading.name, change.options)
        if not is_rewritten(change.reading):
            field = change.reading.label_field
            patch_spans(
                file, change, lambda task: ([*work_in(task, field), {}][0], "result"), _REGION
            )
            return file.edited(), change.options
        changes = list(span_changes(change))
        tasks = [file.record_with_text(own.text) for own in changes]
        works = (work for task in tasks for field in WORK_FIELDS for work in work_in(task, field))
        results = (
            result for work in works for result in work["result"] if isinstance(result, dict)
        )
        example = next((result for result in results if is_region(result.get("value"))), _REGION)
        for task, own in zip(tasks, changes, strict=True):
            ours = {"model_version": OUR_NAME, "result": changed_spans([], own, (), example)}
            others = [
                prediction
                for prediction in _listed(task.get("predictions"))
                if not (
                    isinstance(prediction, dict) and prediction.get("model_version") == OUR_NAME
                )
            ]
            file.set_list(task, "predictions", [*others, ours])
        return file.edited(), replace(change.options, tag_column="predictions")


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
            regions = [region for field in sets for region in _listed(task.pop(field, None))]
            is_unlabelled = task.get("annotation_id", 0) in (None, "") and not regions
            task["label"] = None if is_unlabelled else regions
        reading = _read_flat(tasks, "label", records)
        return replace(reading, label_field=sets[0]) if reading.label_field == "label" else reading


def work_in(task: Record, field: str) -> list[Record]:
    """Returns a task's annotations or predictions, but for skipped ones; ground truth first."""
    work = [
        w
        for w in _listed(task.get(field))
        if isinstance(w, dict) and isinstance(w.get("result"), list) and not w.get("was_cancelled")
    ]
    return sorted(work, key=lambda w: not w.get("ground_truth"))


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
