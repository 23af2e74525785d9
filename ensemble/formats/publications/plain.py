"""Plain records, whose fields have our names or common ones: a JSON object, or a table's row."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ensemble.core.errors import EnsembleError, counted, excerpt
from ensemble.formats import limits
from ensemble.formats.publications.publication import Citation, Publication, text_of
from ensemble.formats.streams import TextStream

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
        if cells[: len(header)] != header:
            yield plain_record(dict(zip(header, cells, strict=False)), f"{stream.name}:{line}")


def csv_rows(stream: TextStream, delimiter: str, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line."""
    csv.field_size_limit(limits.LINE_CHARACTERS)
    lines = itertools.islice(stream.lines(), above, None)
    if delimiter == "\t":
        rows: Iterator[tuple[int, list[str]]] = enumerate(map(_tabbed_cells, lines), above + 1)
    else:
        rows = _quoted_rows(lines, delimiter, above, stream.name)
    for line, cells in rows:
        if any(stripped := [cell.strip(" \t\n\xa0\ufeff\x1a") for cell in cells]):
            yield line, stripped


def _tabbed_cells(line: str) -> list[str]:
    """Most writers of tab-separated text quote nothing, so a lone quote is part of its cell."""
    return [
        cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell
        for cell in line.removesuffix("\n").split("\t")
    ]


def _quoted_rows(
    lines: Iterator[str], delimiter: str, above: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    trimmed = (line.rstrip(" \t\n\x1a") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise EnsembleError(
            f"{name}:{line}: a quote is out of place in this row ({error})",
            'Inside a quoted cell, " is written "".',
        ) from None


@functools.lru_cache(1024)
def _field_named(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return _FIELD_NAMED.get("_".join(re.findall(r"[a-z]+", spaced.lower())))
