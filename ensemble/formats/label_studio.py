"""Label Studio's exports, JSON and JSON-MIN, put in the form of texts with spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.formats.base import Patched, Reading, Relabelling
from ensemble.formats.shared.editing import (
    OUR_NAME,
    is_rewritten,
    span_changes,
)
from ensemble.formats.shared.json_editing import JsonEditor
from ensemble.formats.shared.mentions import is_region, parts_of
from ensemble.formats.shared.records import (
    AUTHOR_FIELDS,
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
from ensemble.formats.shared.span_editing import SpanEditor, patch_spans
from ensemble.formats.shared.span_reading import read_spans
from ensemble.formats.spans import SpanRecords
from ensemble.storage.records import Record

WORK_FIELDS = ("annotations", "completions", "predictions")
_LISTS = ("spans", "sents", *TOKEN_FIELDS)
"""A task's own data must not pass for these."""
_UPLOAD = re.compile(
    r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://).*|https?://\S+\.txt(\?\S*)?"
)
"""What a task has in place of its text, if that was uploaded as a file."""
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
        regions = [
            (task["data"], result)
            for task in file.accepted
            for field in WORK_FIELDS
            for work in work_in(task, field)
            for result in work["result"]
            if isinstance(result, dict) and is_region(result.get("value"))
        ]
        text_fields = _text_fields(regions)
        examples = {text_fields.get(_target(region)): region for _, region in reversed(regions)}
        results: dict[int, tuple[Record, list[Any]]] = {}
        task: Record = {}
        unused: list[str] = []
        for own in span_changes(change):
            if not any(task["data"].get(key) == own.text for key in unused):
                task, unused = file.record_with_text(own.text), list(filter(None, examples))
            key = next((key for key in unused if task["data"].get(key) == own.text), None)
            unused = [other for other in unused if other != key]
            new = SpanEditor(examples.get(key, _REGION)).changed([], own)
            results.setdefault(id(task), (task, []))[1].extend(new)
        for task, result in results.values():
            ours = {"model_version": OUR_NAME, "result": result}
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
            regions = [
                region | {"to_name": field} if isinstance(region, dict) else region
                for field in sets
                for region in _listed(task.pop(field, None))
            ]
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


def _target(region: Any) -> str:
    return str(region.get("to_name")) if isinstance(region, dict) else ""


def _text_fields(regions: Iterable[tuple[Record, Any]]) -> dict[str, str]:
    """Returns the field of the tasks that each `to_name` stands for, which need not be its name.

    It is the field that holds the most quotes; else a file's path, a usual field or the longest.
    """
    quoted, lengths = defaultdict[str, Counter[str]](Counter), Counter[str]()
    uploads = set()
    for task, region in regions:
        target, quote = _target(region), parts_of(region)[3]
        for key, text in task.items():
            if isinstance(text, str) and key not in AUTHOR_FIELDS:
                quoted[target][key] += isinstance(quote, str) and quote.split("\\n")[0] in text
                lengths[key] += len(text)
                if _UPLOAD.fullmatch(text):
                    uploads.add(key)

    def best(target: str, counts: Counter[str]) -> str:
        return max(
            counts,
            key=lambda k: (counts[k], k == target, k in TEXT_FIELDS, k in uploads, lengths[k]),
        )

    return {target: best(target, counts) for target, counts in quoted.items()}


def _read_flat(
    tasks: Sequence[tuple[int, Record]], field: str, records: LabelledRecords
) -> Reading:
    """Reads a document for each field of a task that regions point into."""
    options = records.options
    regions = [(task, region) for _, task in tasks for region in _listed(task.get(field))]
    targets = _text_fields(regions or ((task, None) for _, task in tasks))
    keys = list(dict.fromkeys(targets.values()))
    if options.token_column:
        keys = [str(options.token_column)]
        if keys[0] not in targets.values():
            targets = {}
    documents = options.documents()

    def split(line: int, task: Record) -> Iterator[Record]:
        for key in keys:
            own = {k: v for k, v in task.items() if k not in keys}
            own["text"] = text = task.get(key)
            if isinstance(text, str) and _UPLOAD.fullmatch(text):
                own["text"] = _uploaded(text, documents, f"{records.name}:{line}")
            if keys[1:] and task.get("id") is not None:
                own["id"] = f"{task['id']}-{key}"
            if isinstance(task.get(field), list):
                own[field] = [r for r in task[field] if targets.get(_target(r), key) == key]
            if text is not None or own.get(field) or not keys[1:]:
                yield own

    flat = [(line, own) for line, task in tasks for own in split(line, task)] if keys else tasks
    return read_spans(
        replace(records, values=iter(flat), options=replace(options, token_column=None))
    )


def _uploaded(path: str, documents: dict[str, str], place: str) -> str:
    """Returns the text of an uploaded file, whose name may have been given a random prefix."""
    stem = PurePosixPath(unquote(path)).stem
    for name in (stem, stem.partition("-")[2]):
        if name in documents:
            return documents[name]
    raise EnsembleError(
        f"{place}: this task has the path of an upload, and not its text: {excerpt(path)}",
        "Name the folder of the uploaded files with `text`.",
    )
