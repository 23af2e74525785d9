"""The formats that are shapes of record, and how to read records that come from no JSON file."""

from dataclasses import replace

from ensemble.formats.base import Reading
from ensemble.formats.extracted import Extracted
from ensemble.formats.jsonl import TokenRecords
from ensemble.formats.label_studio import LabelStudio, LabelStudioMin
from ensemble.formats.shared.records import LabelledRecords
from ensemble.formats.spans import SpanRecords
from ensemble.formats.unsupported import UNSUPPORTED_RECORDS

SHAPES = (
    Extracted(),
    LabelStudio(),
    TokenRecords(),
    LabelStudioMin(),
    *UNSUPPORTED_RECORDS,
    SpanRecords(),
)


def read_records(records: LabelledRecords) -> Reading:
    """Reads records in the first shape that they match."""
    shape = next(shape for shape in SHAPES if shape.matches(records))
    return replace(shape.read_records(records), skipped=records.skipped_lines)
