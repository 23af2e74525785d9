"""A row of input or output: a dict with the fields of its first reference, and any others."""

from typing import Any

from ensemble.references.publications.publication import Citation

Row = dict[str, Any]
FIELDS_OF_A_PARSE = 3
_FIELDS = frozenset(Citation._fields)


def cited_in(row: Row) -> list[Row]:
    """Returns the row, which has the fields of its first reference, and a dict for each other."""
    others = row.get("also_cites")
    return [row, *others] if others and isinstance(others, list | tuple) else [row]


def has_fields(row: Row) -> bool:
    """Tells whether any tool has parsed it. A lone `year` beside a text may be the patent's."""
    return len(_FIELDS.intersection(row)) >= (FIELDS_OF_A_PARSE if "text" in row else 1)
