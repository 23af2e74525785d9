"""A row of input or output: a dict with the fields of one reference, and the user's own fields.

If its text holds several references, `also_cites` lists a dict for each after the first.
"""

import contextlib
import json
import re
from typing import Any, Literal

from ensemble.references.publications.publication import Citation

ReferenceRow = dict[str, Any]
LinkStatus = Literal["definite", "ambiguous", "not_found", "unparsed"]
RECORD_FIELDS = ("authors", "year", "journal", "volume", "first_page", "doi", "title")
"""The fields of the matched publication that a linked row has in `record`."""
_FIELDS_OF_A_PARSE = 3
_FIELDS = frozenset(Citation._fields)

COLUMNS = {
    **dict.fromkeys(("text", *Citation._fields, "kind"), str),
    **{"authors": list[str], "year": int, "joined": bool},
}
"""The type of each field that parsing gives a row."""
PARSED_COLUMNS: tuple[str, ...] = (*Citation._fields, "kind", "joined", "also_cites")
LINKED_COLUMNS = (
    "match", "status", "matched_fields", "record", "candidates", "in_years", "full_reference",
)  # fmt: skip
_JSON_CELLS = (
    "authors", "year", "joined", "also_cites", "start", "end",
    "matched_fields", "record", "candidates", "in_years",
)  # fmt: skip
_OPTIONAL_FIELDS = ("also_cites", "full_reference")
_NULLABLE_FIELDS = {*_FIELDS, *_JSON_CELLS, *_OPTIONAL_FIELDS, "doc", "match"}
_FORMULA_GUARD = re.compile(r"\A'(?=\s*[=+@-])")


def cited_in(row: ReferenceRow) -> list[ReferenceRow]:
    """Returns a dict for each reference in a row: the row itself, and then its `also_cites`."""
    others = row.get("also_cites")
    return [row, *others] if others and isinstance(others, list | tuple) else [row]


def was_parsed(row: ReferenceRow) -> bool:
    """True if the row is the output of our own parser."""
    return "joined" in row and "kind" in row


def was_linked(row: ReferenceRow) -> bool:
    return "matched_fields" in row


def from_table(row: ReferenceRow) -> ReferenceRow:
    """Restores, in place, what `References.save` had to change to fit a row into CSV or Parquet."""
    if not (was_linked(row) or was_parsed(row)):
        return row
    if isinstance(row.get("matched_fields", row.get("joined")), str):  # In CSV, every cell is text.
        for name, cell in row.items():
            if isinstance(cell, str):
                is_null = not cell and name in _NULLABLE_FIELDS
                row[name] = None if is_null else _FORMULA_GUARD.sub("", cell)
    for name in _JSON_CELLS:
        if isinstance(cell := row.get(name), str):
            with contextlib.suppress(ValueError):  # Another parser's `Ito; Sato` stays as it is.
                row[name] = json.loads(cell.lower() if cell.isalpha() else cell)  # `True`, `TRUE`
    for name in _OPTIONAL_FIELDS:
        if row.get(name) is None:
            row.pop(name, None)
    return row


def has_fields(row: ReferenceRow) -> bool:
    """True if the row has enough citation fields to be linked by, without parsing its text."""
    return len(_FIELDS.intersection(row)) >= (_FIELDS_OF_A_PARSE if "text" in row else 1)
