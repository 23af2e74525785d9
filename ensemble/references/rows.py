"""Rows of references: read from a file, and given their fields."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from ensemble.core.errors import EnsembleError, excerpt
from ensemble.references.parsing import Kind, Reference, parse_reference
from ensemble.references.publications import Citation
from ensemble.storage.json_stream import holds_json, json_objects
from ensemble.storage.streams import text_streams

Row = dict[str, Any]
_WIDEST_GAP = 30
_FIELDS_OF_A_PARSE = 3


def read_rows(path: Path, needed: str, encoding: str | None = None) -> Iterator[Row]:
    """JSON objects that each have the field `needed`. Plain text has a reference a line."""
    for stream in text_streams(path, encoding):
        if needed == "text" and not holds_json(stream):
            yield from ({"text": line.strip()} for line in stream.lines() if line.strip())
            continue
        for line, row in json_objects(stream):
            if not (isinstance(row.get(needed), str) or (needed == "text" and has_fields(row))):
                maker = "extract" if needed == "text" else "refs link"
                raise EnsembleError(
                    f"{stream.name}:{line}: this row has no {needed!r}: {excerpt(str(row))}",
                    f"Give what 'ensemble {maker}' writes.",
                )
            yield row


def has_fields(row: Row) -> bool:
    """Whether it has been parsed, by any tool. A lone `year` beside a text may be the patent's."""
    return len(row.keys() & Citation._fields) >= (_FIELDS_OF_A_PARSE if "text" in row else 1)


def with_fields(rows: Iterable[Row], *, again: bool) -> Iterator[tuple[Row, Reference]]:
    """Each row in order. Two fragments of one reference both get the fields of the whole."""
    held: tuple[Row, Reference] | None = None
    for row in rows:
        if has_fields(row) and not (again and isinstance(row.get("text"), str)):
            yield from _finished(held, joined=False)
            held = None
            kind: Kind = row["kind"] if row.get("kind") in get_args(Kind) else "publication"
            yield row, Reference(Citation.of(row), kind)
            continue
        reference = parse_reference(row["text"])
        if held and (whole := _joined(*held, row, reference)):
            yield from _finished((held[0], whole), joined=True)
            yield from _finished((row, whole), joined=True)
            held = None
        else:
            yield from _finished(held, joined=False)
            held = row, reference
    yield from _finished(held, joined=False)


def _finished(pair: tuple[Row, Reference] | None, joined: bool) -> Iterator[tuple[Row, Reference]]:
    if pair:
        row, reference = pair
        fields = reference.citation._asdict() | {"kind": reference.kind, "joined": joined}
        yield row | fields, reference


def _joined(row: Row, first: Reference, next_row: Row, second: Reference) -> Reference | None:
    """Only if each lacks what the other has, and together they place a work."""
    end, start = row.get("end"), next_row.get("start")
    are_placed = isinstance(end, int) and isinstance(start, int) and 0 <= start - end <= _WIDEST_GAP
    if (
        not are_placed
        or row.get("doc") != next_row.get("doc")
        or "patent" in (first.kind, second.kind)
    ):
        return None
    one, other = first.citation, second.citation
    if (one.year and other.year) or (one.first_page and other.volume and other.first_page):
        return None
    whole = parse_reference(f"{row['text']} {next_row['text']}")
    gains = _substance(whole.citation) > max(_substance(one), _substance(other))
    return whole if gains and whole.citation.volume and whole.citation.first_page else None


def _substance(citation: Citation) -> int:
    fields = (
        citation.authors,
        citation.year,
        citation.journal,
        citation.volume,
        citation.first_page,
    )
    return sum(map(bool, fields))
