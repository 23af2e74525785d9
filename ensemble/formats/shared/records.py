"""Records, from JSON, a dataset or Python, and the choice of the field that holds their labels."""

import itertools
import math
import re
from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ensemble.common.errors import EnsembleError, counted
from ensemble.core.annotation import Annotation
from ensemble.core.tags import is_tag
from ensemble.formats.base import File, Format, Reading, ReadOptions, Tagging
from ensemble.formats.shared.labels import label_names_beside
from ensemble.storage.json_stream import json_values
from ensemble.storage.output import JSON_LINES_SUFFIXES, json_array, json_lines, write_text
from ensemble.storage.paths import suffix_of
from ensemble.storage.records import Record
from ensemble.storage.text import TextStream

Given = TypeVar("Given")
Parsed = TypeVar("Parsed")

JSON_SUFFIXES = (*JSON_LINES_SUFFIXES, ".json")
TEXT_FIELDS = ("text", "data", "sentence", "content", "full_text", "source_text", "input", "Text")
TOKEN_FIELDS = ("tokens", "words", "tokenized_text")
PREDICTED = re.compile(r"(?:^|_)pred(?:s|icted|ictions?)?(?:_|$)")
_GOLD = re.compile(r"(?:^|_)(?:gold|true|truth)(?:_|$)")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*\{\s*"|\s*(\[\s*)+"[^"]*"\s*,|\s*\[\s*\["')
AUTHOR_FIELDS = ("_annotator_id", "_session_id", "annotator", "model_version")
_NAMED_LIKE_LABELS = re.compile(
    r"tag|label|pred|span|ent(s|it)|^ner|^(output|response|completion)$"
)
ID_FIELDS = ("doc", "custom_id", "id")
_NAMED_LIKE_AN_ID = re.compile(
    r"(?i)_?id|idx|[gu]?uid|pmid|(doc|document|example|text|record|sample|article|note|item)_?id"
)
_FAILURE_FIELDS = frozenset(
    {"error", "error_message", "exception", "parse_error", "refusal", "refused", "skipped"}
)
STATUS_FIELDS = frozenset(
    {"status", "status_code", "success", "ok", "failed", "finish_reason", "stop_reason"}
)
_BAD_STATUS = re.compile(
    r"(?i)error(ed)?|fail(ed|ure)|time[d_]*out|refus(al|ed)|skipped|content_filter|[45]\d\d"
)
_ABOUT_THE_LABELLING = frozenset(
    {*AUTHOR_FIELDS, *_FAILURE_FIELDS, "annotation_id", "ground_truth", "lead_time", "relations"}
)
_RECORDS_SAMPLED = 100
_REMEDY = "Fix the record, or set `skip_bad_rows`."


class BadRecordError(Exception):
    """What is wrong with one record. `LabelledRecords` adds the file and the line."""

    def __init__(self, cause: str, remedy: str = _REMEDY) -> None:
        super().__init__(cause)
        self.remedy = remedy


class MissingTextError(EnsembleError):
    """A file has labels by id, and none of their texts."""


@dataclass
class LabelledRecords:
    """Values with their lines, which can be read once, and the lines that were skipped."""

    values: Iterator[tuple[int, Any]]
    """A line that could not be parsed has an `EnsembleError` as its value."""
    name: str
    options: ReadOptions
    label_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names that a dataset keeps for the integers in each field, or under "" for all."""
    skipped: list[int] = field(default_factory=list)

    @property
    def skipped_lines(self) -> tuple[int, ...]:
        return tuple(sorted(self.skipped))

    @cached_property
    def _opening(self) -> list[tuple[int, Any]]:
        self.values = ((line, item) for line, value in self.values for item in _unwrap(value))
        return list(itertools.islice(self.values, _RECORDS_SAMPLED))

    @property
    def sample(self) -> list[Record]:
        return [value for _, value in self._opening if isinstance(value, dict)]

    @cached_property
    def first(self) -> Record:
        """The first whole record that has any tokens or text, which shows the shape of all."""
        filled = [r for r in self.sample if r.get("tokens") != [] or r.get("text")]
        answered = (r for r in filled if not (has_failed(r) or has_null_labels(r)))
        return next(answered, filled[0] if filled else {})

    def names_in(self, field: str, usual: Sequence[str], part: str | None = None) -> Sequence[str]:
        """Returns the names of the integers in a field, or in this part of each of its spans.

        Predictions borrow those of a usual field.
        """
        if self.options.labels or not self.label_names:
            return self.options.labels
        fields = (field, *(usual if has_role(field) else ()))
        paths = [f"{name}.{part}" if part else name for name in fields]
        return next(filter(None, map(self.label_names.get, [*paths, ""])), ())

    def parse(self, parser: Callable[[Record], Parsed]) -> Iterator[tuple[int, Parsed]]:
        def parse(value: Any) -> Parsed:
            if not isinstance(value, dict):
                raise BadRecordError("expected an object in braces")
            return parser(value)

        return self.each(itertools.chain(self._opening, self.values), parse)

    def each(
        self, items: Iterable[tuple[int, Given]], step: Callable[[Given], Parsed]
    ) -> Iterator[tuple[int, Parsed]]:
        """Applies a step to each record, refusing or skipping one that it finds bad."""
        for line, item in items:
            try:
                if not isinstance(item, EnsembleError):
                    yield line, step(item)
                    continue
                cause, remedy = item.cause, _REMEDY
            except BadRecordError as fault:
                cause, remedy = f"{self.name}:{line}: {fault}", fault.remedy
            if not self.options.skip_bad_rows:
                raise EnsembleError(cause, remedy)
            self.skipped.append(line)


class RecordFormat(Format):
    """A shape of record, which may come from a JSON file, a dataset or Python objects."""

    @abstractmethod
    def matches(self, records: LabelledRecords) -> bool:
        """Tells whether the first records have this shape."""

    @abstractmethod
    def read_records(self, records: LabelledRecords) -> Reading: ...

    def to_records(self, annotation: Annotation, tagging: Tagging) -> Iterator[Record]:
        raise NotImplementedError

    def detect(self, file: File) -> bool:
        is_named = file.options.input_format or file.suffix in JSON_SUFFIXES
        is_json = is_named or file.cached(_looks_like_json)
        return bool(is_json) and self.matches(file.cached(_records_in))

    def read(self, file: File) -> Reading:
        records = file.cached(_records_in)
        reading = self.read_records(records)
        return replace(reading, skipped=records.skipped_lines, encoding=file.decoded.encoding)

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        serialise = json_array if suffix_of(path) == ".json" else json_lines
        write_text(path, serialise(self.to_records(annotation, tagging)))

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterator[str]:
        return json_lines(self.to_records(annotation, tagging))


def _looks_like_json(file: File) -> bool:
    head = file.text[:100_000]
    if not _STARTS_AS_JSON.match(head):
        return False
    # A first token may look like JSON, but no line of JSON ends in a tag.
    last_cell = re.split(r"[\r\n]", head.lstrip(), maxsplit=1)[0].rpartition("\t")[2]
    return not (is_tag(last_cell) and last_cell[-1].isalnum())


def _records_in(file: File) -> LabelledRecords:
    name = str(file.path)
    values = json_values(TextStream.of(file.text, name))
    return LabelledRecords(values, name, file.options, label_names_beside(file.path))


def _unwrap(value: Any) -> Iterator[Any]:
    match value:
        case {"tokens": [list(), *_]}:  # A list for each field, as a dataset's slice has.
            size = len(value["tokens"])
            lists = {k: v for k, v in value.items() if isinstance(v, list) and len(v) == size}
            yield from (value | {k: v[row] for k, v in lists.items()} for row in range(size))
        case {"annotations": list(), "data": dict()} | {"text": _}:
            yield value
        case {"annotations": list(records)} | {"data": list(records)} if "tokens" not in value:
            yield from _unwrap(records)
        case [str(text), dict(annotations)]:  # spaCy's training examples.
            yield annotations | {"text": text}
        case [{"text": str(), "ner": str()}, *_]:  # A sentence of Stanza's.
            words = [word for word in value if isinstance(word, dict) and "ner" in word]
            yield {"tokens": [w.get("text") for w in words], "ner": [w["ner"] for w in words]}
        case [str(), *_] if all(isinstance(tag, str) and is_tag(tag) for tag in value):
            yield {"tokens": [""] * len(value), "tags": value}
        case list():
            for item in value:
                yield from _unwrap(item)
        case _:
            yield value


def first_of(record: Record, *keys: str) -> Any:
    """Returns the value of the first of these fields that the record fills."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def has_role(field: str) -> bool:
    """Tells whether a field's name says that it is predicted, or that it is gold."""
    return bool(PREDICTED.search(field) or _GOLD.search(field))


def rank_fields(fields: Iterable[str], usual: Sequence[str], options: ReadOptions) -> list[str]:
    """Orders the fields that may hold labels. Predicted ones lead, unless the gold is wanted."""

    def rank(name: str) -> tuple[int, int, str]:
        role = bool(_GOLD.search(name)) - bool(PREDICTED.search(name))
        return -role if options.as_gold else role, [*usual, name].index(name), name

    return sorted(fields, key=rank)


def unread_note(
    read: Sequence[str], unread: Iterable[str], usual: Sequence[str], options: ReadOptions
) -> list[str]:
    """Says which fields were read, if that was a guess, and which others hold labels."""
    if read and options.tag_column:
        return []
    left = [name for name in unread if not (read and options.as_gold and PREDICTED.search(name))]
    is_guess = any(
        PREDICTED.search(name) and options.as_gold if has_role(name) else name not in usual
        for name in read
    )
    if not (left or is_guess):
        return []
    said = [f"read the labels in {' and '.join(map(repr, read))}"] if read else []
    if left:
        said.append(f"left {', '.join(map(repr, left))} unread")
    option = "gold_column" if options.as_gold else "tag_column"
    return [f"{', and '.join(said)}; `{option}` names the field to read"]


def is_accepted(value: Any) -> bool:
    """Prodigy keeps the annotator's answer on a record, and may on each span."""
    return not isinstance(value, dict) or value.get("answer") not in ("reject", "ignore")


def has_failed(record: Record) -> bool:
    """Tells whether a record says that its call failed, or that the model refused."""
    return any(record[f] and not is_null(record[f]) for f in _FAILURE_FIELDS.intersection(record))


def has_bad_status(record: Record) -> bool:
    """Tells whether a record has the status of a failure, which may be its call's or its text's."""
    if STATUS_FIELDS.isdisjoint(record):
        return False
    if record.get("success") is False or record.get("ok") is False or record.get("failed") is True:
        return True
    return any(_BAD_STATUS.fullmatch(str(record.get(field))) for field in STATUS_FIELDS)


def is_null(value: Any) -> bool:
    """A table library gives NaN for a missing value."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def id_fields(records: Sequence[Record]) -> tuple[str, ...]:
    """Returns the fields that may hold a record's id: the usual ones, or one such as `doc_id`."""
    if not records or any(first_of(record, *ID_FIELDS) is not None for record in records):
        return ID_FIELDS
    for name in filter(_NAMED_LIKE_AN_ID.fullmatch, map(str, records[0])):
        if all(type(record.get(name)) in (str, int) for record in records):
            named = {(record[name], _content(record)) for record in records}
            if len(named) == len(dict(named)):  # Otherwise it groups the sentences of a document.
                return (name,)
    return ID_FIELDS


def id_text(value: Any) -> str:
    """A table library may have turned the id 8 into 8.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def retried(records: Sequence[Record]) -> list[Record]:
    """Returns the records of failed calls that a later one, with the same id and text, replaces."""
    fields, found = id_fields(records), []
    latest: dict[tuple[str, str], Record] = {}
    for record in reversed(records):
        if (own_id := first_of(record, *fields)) is None:
            continue
        last = latest.setdefault((id_text(own_id), str(first_of(record, *AUTHOR_FIELDS))), record)
        if last is not record and _content(last) == _content(record):
            answers = (k for k in last if _NAMED_LIKE_LABELS.search(str(k)) and last[k] is not None)
            is_null_here = any(is_null(record.get(field, ())) for field in answers)
            if is_null_here or has_failed(record) or has_bad_status(record) > has_bad_status(last):
                found.append(record)
    return found


def _content(record: Record) -> str:
    return str(first_of(record, *TEXT_FIELDS, *TOKEN_FIELDS))


def other_fields(record: Record, read: Container[str]) -> Record:
    """Returns the fields to write back: not those that were read, nor those about the labelling."""
    return {k: v for k, v in record.items() if k not in read and k not in _ABOUT_THE_LABELLING}


def abstention_note(lines: Sequence[int]) -> list[str]:
    """Says which records are no vote."""
    records = counted(len(lines), "record")
    causes = "a null, an error, a refusal or no answer"
    return [f"no vote from {records} with {causes}, the first on line {n}" for n in lines[:1]]


def has_null_labels(record: Record) -> bool:
    return any(value is None and _NAMED_LIKE_LABELS.search(str(k)) for k, value in record.items())


def author_name(author: Any) -> str:
    if isinstance(author, dict):  # Label Studio may describe the user in full.
        author = first_of(author, "email", "id")
    if author is None:
        return ""
    return f"annotator-{author}" if isinstance(author, int) else str(author)
