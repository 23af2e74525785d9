"""Gives each row the fields of the references in it: one, several, or half of one."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

from ensemble.references.parsing.lists import split_references
from ensemble.references.parsing.reference import Kind, Reference, parse_reference
from ensemble.references.publications.publication import Citation
from ensemble.references.rows import Row, cited_in, from_table, has_fields

_WIDEST_GAP = 30
_SAME_JOURNAL = re.compile(r"(?i)(?:ibid|ibidem|id)\.?").fullmatch


class Parsed(NamedTuple):
    row: Row
    references: list[Reference]
    """One for each dict of `cited_in(row)`."""


def parse_rows(rows: Iterable[Row], *, again: bool) -> Iterator[Parsed]:
    """Yields each row in order. Two fragments of one reference both get the fields of the whole.

    The fields that a row already has are kept, unless it is to be parsed `again`.
    """
    held: Parsed | None = None
    before: tuple[object, str | None] = None, None
    for row in map(from_table, rows):
        is_given = has_fields(row) and not (again and row.get("text") is not None)
        parsed = _as_given(row) if is_given else _parsed(row, before)
        before = row.get("doc"), parsed.references[-1].citation.journal
        can_join = not is_given and len(parsed.references) == 1
        if held and can_join and (whole := _joined(held, parsed)):
            for half in (held.row, row):
                half.update(whole.citation._asdict(), kind=whole.kind, joined=True)
                yield Parsed(half, [whole])
            held = None
            continue
        if held:
            yield held
        held = parsed if can_join else None
        if not can_join:
            yield parsed
    if held:
        yield held


def _as_given(row: Row) -> Parsed:
    if others := cited_in(row)[1:]:
        row["also_cites"] = list(map(dict, others))
    references = []
    for cited in cited_in(row):
        kind: Kind = cited["kind"] if cited.get("kind") in get_args(Kind) else "publication"
        references.append(Reference(Citation.of(cited), kind))
    return Parsed(row, references)


def _parsed(row: Row, before: tuple[object, str | None]) -> Parsed:
    """Parses a row, given the document and the journal of the reference before it."""
    given = row["text"] if isinstance(row["text"], list) else [row["text"]]
    texts = [text[start:end] for text in given for start, end in split_references(text)]
    row["text"] = "\n\n".join(given)
    row.pop("also_cites", None)
    cited = [row, *({"text": text} for text in texts[1:])]
    journal = before[1] if "doc" in row and row["doc"] == before[0] else None
    references = []
    for text, fields in zip(texts, cited, strict=True):
        citation, kind = reference = parse_reference(text)
        if journal and citation.journal and _SAME_JOURNAL(citation.journal):
            reference = Reference(citation := citation._replace(journal=journal), kind)
        journal = citation.journal
        fields.update(zip(Citation._fields, citation, strict=True), kind=kind)
        references.append(reference)
    row["joined"] = False
    if cited[1:]:
        row["also_cites"] = cited[1:]
    return Parsed(row, references)


def _joined(earlier: Parsed, later: Parsed) -> Reference | None:
    """Returns the whole, if each lacks what the other has and together they place a work."""
    (row, (first,)), (next_row, (second,)) = earlier, later
    end, start = str(row.get("end")), str(next_row.get("start"))  # CSV gives them as text.
    if not (end.isdecimal() and start.isdecimal() and 0 <= int(start) - int(end) <= _WIDEST_GAP):
        return None
    if row.get("doc") != next_row.get("doc") or "patent" in (first.kind, second.kind):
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
