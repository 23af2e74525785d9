"""Parses rows. A row may hold one reference, several, or a fragment of one that a tagger split."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from ensemble.references.parsing.lists import split_references
from ensemble.references.parsing.reference import (
    ClassifiedCitation,
    ReferenceKind,
    Reviser,
    parse_reference,
)
from ensemble.references.publications.publication import Citation
from ensemble.references.rows import ReferenceRow, cited_in, from_table, has_fields

_MAX_FRAGMENT_GAP = 30
_SAME_JOURNAL = re.compile(r"(?i)(?:ibid|ibidem|id)\.?").fullmatch


class ParsedRow(NamedTuple):
    row: ReferenceRow
    references: list[ClassifiedCitation]
    """One for each dict of `cited_in(row)`."""


def load_reviser(model: Path | None) -> Reviser | None:
    if model is None:
        return None
    from ensemble.references.parsing.model import ParserModel  # It imports pydantic and numba.

    return ParserModel.load(model).revise


def parse_rows(
    rows: Iterable[ReferenceRow], revise: Reviser | None, *, reparse: bool
) -> Iterator[ParsedRow]:
    """Yields each row in order. Two fragments of one reference both get the fields of the whole.

    The fields that a row already has are kept, unless `reparse` is set.
    """
    pending: ParsedRow | None = None
    before: tuple[object, str | None] = None, None
    for row in map(from_table, rows):
        is_parsed = has_fields(row) and not (reparse and row.get("text") is not None)
        parsed = _keep_fields(row) if is_parsed else _parse_row(row, before, revise)
        before = row.get("doc"), parsed.references[-1].citation.journal
        can_join = not is_parsed and len(parsed.references) == 1
        if pending and can_join and (whole := _join_fragments(pending, parsed)):
            for half in (pending.row, row):
                half.update(whole.citation._asdict(), kind=whole.kind, joined=True)
                yield ParsedRow(half, [whole])
            pending = None
            continue
        if pending:
            yield pending
        pending = parsed if can_join else None
        if not can_join:
            yield parsed
    if pending:
        yield pending


def _keep_fields(row: ReferenceRow) -> ParsedRow:
    if others := cited_in(row)[1:]:
        row["also_cites"] = list(map(dict, others))
    references = []
    for cited in cited_in(row):
        kind: ReferenceKind = (
            cited["kind"] if cited.get("kind") in get_args(ReferenceKind) else "publication"
        )
        references.append(ClassifiedCitation(Citation.of(cited), kind))
    return ParsedRow(row, references)


def _parse_row(
    row: ReferenceRow, before: tuple[object, str | None], revise: Reviser | None
) -> ParsedRow:
    """Parses a row, given the document and the journal of the reference before it."""
    given = row["text"] if isinstance(row["text"], list) else [row["text"]]
    texts = [text[start:end] for text in given for start, end in split_references(text)]
    row["text"] = "\n\n".join(given)
    row.pop("also_cites", None)
    cited = [row, *({"text": text} for text in texts[1:])]
    journal = before[1] if "doc" in row and row["doc"] == before[0] else None
    references = []
    for text, fields in zip(texts, cited, strict=True):
        citation, kind = reference = parse_reference(text, revise)
        if journal and citation.journal and _SAME_JOURNAL(citation.journal):
            reference = ClassifiedCitation(citation := citation._replace(journal=journal), kind)
        journal = citation.journal
        fields.update(zip(Citation._fields, citation, strict=True), kind=kind)
        references.append(reference)
    row["joined"] = False
    if cited[1:]:
        row["also_cites"] = cited[1:]
    return ParsedRow(row, references)


def _join_fragments(earlier: ParsedRow, later: ParsedRow) -> ClassifiedCitation | None:
    """Parses two adjacent rows as one, if that gives more fields, with a volume and a page."""
    (row, (first,)), (next_row, (second,)) = earlier, later
    end, start = str(row.get("end")), str(next_row.get("start"))  # CSV gives them as text.
    if not (
        end.isdecimal() and start.isdecimal() and 0 <= int(start) - int(end) <= _MAX_FRAGMENT_GAP
    ):
        return None
    if row.get("doc") != next_row.get("doc") or "patent" in (first.kind, second.kind):
        return None
    one, other = first.citation, second.citation
    if (one.year and other.year) or (one.first_page and other.volume and other.first_page):
        return None
    whole = parse_reference(f"{row['text']} {next_row['text']}")
    gains = _count_main_fields(whole.citation) > max(
        _count_main_fields(one), _count_main_fields(other)
    )
    return whole if gains and whole.citation.volume and whole.citation.first_page else None


def _count_main_fields(citation: Citation) -> int:
    authors, year, journal, volume, _, first_page, *_ = citation
    return sum(map(bool, (authors, year, journal, volume, first_page)))
