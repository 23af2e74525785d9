"""Plain records, whose fields have our names or common ones: a JSON object, or a table's row."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.references.publications.publication import Citation, Publication, text_of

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
    "pages": ("page",),
    "article_number": ("art_no", "article_no"),
    "title": ("article_title",),
}
_FIELD_NAMED = {other: field for field, others in _OTHER_NAMES.items() for other in others}
_FIELD_NAMED |= {field: field for field in (*_OTHER_NAMES, *Citation._fields)}
_ERROR = re.compile(r"#[^\W\d][\w/¡¿ ]*[!?]|#[¡¿][\w/]+[!?]|#N/?[AVD]|#{3,}")  # In any language.


def plain_record(record: Mapping[str, Any], place: str) -> Publication:
    fields: dict[str, Any] = {}
    for name, value in record.items():
        field = _field_named(name)
        if field and value not in (None, "") and (name == field or field not in fields):
            fields[field] = value
    fields.setdefault("pages", fields.get("article_number"))
    citation, pmid = Citation.of(fields), text_of(fields.get("pmid"))
    if not (id := str(fields.get("id", "")).strip() or text_of(fields.get("doi")) or pmid):
        raise EnsembleError(
            f"{place}: this record has no id: {excerpt(str(dict(record)))}",
            "Give each record an 'id', a 'doi' or a 'pmid'.",
        )
    return Publication(id, citation, text_of(fields.get("journal_abbreviation")), pmid)


def is_header(cells: list[str]) -> bool:
    lists_deletions = "merge_into_id" in cells or {"work_id", "deleted_date"} <= set(cells)
    return lists_deletions or len(set(map(_field_named, cells[:200])) - {None}) >= 2


@dataclass
class SpreadsheetErrors:
    """The cells of one file in which a spreadsheet has left an error, such as `#DIV/0!`."""

    name: str
    first: str = ""
    count: int = 0

    def removed(self, record: Mapping[str, Any], line: int) -> Mapping[str, Any]:
        bad = [
            key
            for key, value in record.items()
            if isinstance(value, str) and value.startswith("#") and _ERROR.fullmatch(value)
        ]
        if not bad:
            return record
        self.first = self.first or f"{self.name}:{line}: {bad[0]!r} holds {record[bad[0]]}"
        self.count += len(bad)
        return {key: value for key, value in record.items() if key not in bad}

    def report(self) -> None:
        if self.count:
            cells = counted(self.count, "such cell")
            warn(f"{self.first}, an error from a spreadsheet; {cells} read as empty")


@functools.lru_cache(1024)
def _field_named(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return _FIELD_NAMED.get("_".join(re.findall(r"[a-z]+", spaced.lower())))
