"""Label Studio's exports, JSON and JSON-MIN, put in the form of texts with spans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ensemble.common.errors import counted
from ensemble.formats.base import Reading
from ensemble.formats.shared.records import TEXT_FIELDS, LabelledRecords, has_role, unread_note
from ensemble.formats.spans import read_spans
from ensemble.storage.records import Record

WORK_FIELDS = ("annotations", "completions", "predictions")


def read_label_studio(records: LabelledRecords) -> Reading:
    """Reads each task's first annotation; or its first prediction, in an export that has none."""
    options, tasks = records.options, list(records.parse(dict))
    present = [field for field in WORK_FIELDS if any(work_in(task, field) for _, task in tasks)]
    field = str(options.tag_column or next(iter(present), ""))
    read = [field] if field in present else []
    notes = unread_note(read, (name for name in present if name != field), ["annotations"], options)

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
    return replace(reading.noting(notes), label_field=field)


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


def is_region(value: Any) -> bool:
    match value:
        case {"start": _, "labels": [str(), *_]}:
            return True
    return False


def _label_sets(record: Record) -> list[str]:
    lists = ((field, value) for field, value in record.items() if value and isinstance(value, list))
    return [field for field, value in lists if is_region(value[0]) and not has_role(field)]


def holds_regions(records: LabelledRecords) -> bool:
    return any(map(_label_sets, records.sample))


def read_label_studio_min(records: LabelledRecords) -> Reading:
    """JSON-MIN names its fields as the project did, with one for each set of labels."""
    tasks = list(records.parse(dict))
    sets = list(dict.fromkeys(field for _, task in tasks for field in _label_sets(task)))
    if records.options.tag_column:
        return _read_flat(tasks, str(records.options.tag_column), records)
    for _, task in tasks:
        task["label"] = [region for field in sets for region in _listed(task.pop(field, None))]
    reading = _read_flat(tasks, "label", records)
    return replace(reading, label_field=sets[0]) if reading.label_field == "label" else reading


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
