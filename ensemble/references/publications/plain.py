"""Plain records, whose fields have our names or common ones: a JSON object, or a table's row."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ensemble.core.errors import EnsembleError, counted, excerpt
from ensemble.references.publications.publication import Citation, Publication, text_of
from ensemble.storage.csv_stream import csv_rows
from ensemble.storage.streams import TextStream

_OTHER_NAMES = {
    "id": ("ut", "ut_unique_wos_id", "eid"),
    "pmid": ("pubmed_id",),
    "authors": ("author", "first_author"),
    "year": ("publication_year",),
    "journal": ("source_title", "journal_book", "publication_title"),
    "journal_abbreviation": ("journal_iso_abbreviation",),
    "volume": ("vol",),
    "first_page": ("start_page", "page_start"),
    "last_page": ("end_page", "page_end"),
    "pages": ("page", "article_number"),
    "title": ("article_title",),
}
_FIELD_NAMED = {other: field for field, others in _OTHER_NAMES.items() for other in others}
_FIELD_NAMED |= {field: field for field in (*_OTHER_NAMES, *Citation._fields)}
_MOST_TITLE_ROWS = 20


def plain_record(record: Mapping[str, Any], place: str) -> Publication:
    fields: dict[str, Any] = {}
    for name, value in record.items():
        field = _field_named(name)
        if field and value not in (None, "") and (name == field or field not in fields):
            fields[field] = value
    citation, pmid = Citation.of(fields), text_of(fields.get("pmid"))
    if not (id := str(fields.get("id", "")).strip() or text_of(fields.get("doi")) or pmid):
        raise EnsembleError(
            f"{place}: this record has no id: {excerpt(str(dict(record)))}",
            "Give each record an 'id', a 'doi' or a 'pmid'.",
        )
    return Publication(id, citation, text_of(fields.get("journal_abbreviation")), pmid)


def find_header(stream: TextStream) -> tuple[int, str] | None:
    """How many lines stand above a table's header, and its delimiter."""
    for above, line in enumerate(stream.head.split("\n", _MOST_TITLE_ROWS)[:-1]):
        for delimiter in ",\t;|":
            if len(set(map(_field_named, line.split(delimiter)[:200])) - {None}) >= 2:
                return above, delimiter
    return None


def read_table(stream: TextStream, above: int, delimiter: str) -> Iterator[Publication]:
    rows = csv_rows(stream, delimiter, above)
    header = next(rows)[1]
    while not header[-1]:
        header.pop()
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise EnsembleError(
                f"{stream.name}:{line}: expected {counted(len(header), 'cell')}, "
                f"found {len(cells)}",
                f"Put quotes around each cell that holds {delimiter!r}.",
            )
        if cells[: len(header)] != header and sum(map(bool, cells)) > 1:  # Not a note or a fence.
            yield plain_record(dict(zip(header, cells, strict=False)), f"{stream.name}:{line}")


@functools.lru_cache(1024)
def _field_named(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return _FIELD_NAMED.get("_".join(re.findall(r"[a-z]+", spaced.lower())))
