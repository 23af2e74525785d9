"""Web of Science exports, tab-delimited and plain text. Both name fields by two-letter tags."""

import re
from collections.abc import Iterator, Mapping

from ensemble.common.errors import EnsembleError
from ensemble.references.publications.plain import SpreadsheetErrors
from ensemble.references.publications.publication import Citation, Publication, surname_of
from ensemble.storage.csv_stream import csv_rows
from ensemble.storage.text import TextStream

_TAGS = {
    "year": "PY",
    "journal": "SO",
    "volume": "VL",
    "issue": "IS",
    "first_page": "BP",
    "last_page": "EP",
    "pages": "AR",
    "doi": "DI",
    "title": "TI",
}
_HEADER = re.compile(r'\s*(?:"?[A-Z][A-Z\d]"?\t){3}')
_OPENING = re.compile(r"\s*(?:FN .*\n+VR |PT [A-Z] *\n)")
_REMEDY = "Export the records again."


def is_web_of_science(stream: TextStream) -> bool:
    return bool(_HEADER.match(stream.head) or _OPENING.match(stream.head))


def read_web_of_science(stream: TextStream) -> Iterator[Publication]:
    errors = SpreadsheetErrors(stream.name)
    for line, cells in _tabbed(stream) if _HEADER.match(stream.head) else _tagged(stream):
        record = errors.removed(cells, line)
        if not (id := record.get("UT") or record.get("DI")):
            raise EnsembleError(
                f"{stream.name}:{line}: this record has no accession number (UT)", _REMEDY
            )
        yield _publication(id, record)
    errors.report()


def _publication(id: str, record: Mapping[str, str]) -> Publication:
    names = record.get("AU") or record.get("AF") or ""
    surnames = [surname_of(name) for name in names.split(";") if "[Anon" not in name]
    fields = {field: record.get(tag) for field, tag in _TAGS.items()}
    abbreviation = record.get("JI") or record.get("J9") or None
    return Publication(id, Citation.of(fields, surnames), abbreviation, record.get("PM") or None)


def _tabbed(stream: TextStream) -> Iterator[tuple[int, dict[str, str]]]:
    rows = csv_rows(stream, "\t")
    header = next(rows)[1]
    for line, cells in rows:
        if cells != header:  # Exports are small, so people join them.
            yield line, dict(zip(header, cells, strict=False))


def _tagged(stream: TextStream) -> Iterator[tuple[int, dict[str, str]]]:
    record: dict[str, str] = {}
    start, tag = 0, ""
    for number, line in enumerate(stream.lines(), start=1):
        line = line.strip("\ufeff\x1a\n")
        if line.startswith((" ", "\t")) and tag in record:
            record[tag] += ("; " if tag in ("AU", "AF") else " ") + line.strip()
        elif line.startswith("ER"):
            yield start, record
            record = {}
        elif line.strip() and not line.startswith(("FN", "VR", "EF")):
            start, tag = start if record else number, line[:2]
            record[tag] = line[2:].strip()
    if record:
        raise EnsembleError(f"{stream.name}:{start}: this record is cut short", _REMEDY)
