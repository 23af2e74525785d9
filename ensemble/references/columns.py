"""Works out what the columns of an input hold, and keeps ours from overwriting them.

Beside a reference's text, `title` or `doi` may be another parser's reading of it, or may belong to
the patent or paper that cites it. The first rows show which: a parser's fields occur in the text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ensemble.references.folding import fold, number_in
from ensemble.references.parsing.reference import parse_reference
from ensemble.references.publications.publication import Citation, text_of
from ensemble.references.rows import (
    LINKED_COLUMNS,
    PARSED_COLUMNS,
    ReferenceRow,
    has_fields,
    was_linked,
    was_parsed,
)
from ensemble.storage import records
from ensemble.storage.records import InputOptions

_FRONT_PAGE_FIELD = "other_reference_text"  # In PatentsView's g_other_reference.
TEXT_FIELDS = (_FRONT_PAGE_FIELD, "text", "npl_biblio", "reference", "reference_text", "citation")
_ID_FIELDS = ("doc", "patent_id", "patent_number", "publication_number", "lens_id")
_MAY_NAME_A_TEXT = re.compile(r"ref|cit|npl|bib|text|raw|string|unstructured|\Acr\Z").search
_HAS_YEAR = re.compile(r"\b(?:1[6-9]|20)\d\d").search
_MIN_REFERENCE_WORDS = 4
_MIN_TITLE_LETTERS = 15
_MAX_GUESSED_LENGTH = 500
_MIN_SHARE_OF_ARTICLES = 0.2


class Layout(NamedTuple):
    """How to read the rows that have one set of columns."""

    text_field: str | None
    """None if the rows have only parsed fields."""
    id_field: str | None
    in_the_way: tuple[str, ...]
    """The user's columns whose names the output needs."""
    notes: tuple[str, ...]
    """What was guessed or renamed, for a warning."""

    @classmethod
    def of(cls, sample: Sequence[ReferenceRow], options: InputOptions, linking: bool) -> "Layout":
        row = sample[0]
        field = options.text_field or _text_column(sample)
        keeps_fields = not field or (
            linking and not options.text_field and _fields_describe_text(sample, field)
        )
        written = () if keeps_fields or was_parsed(row) else PARSED_COLUMNS
        if linking and not was_linked(row):
            written += LINKED_COLUMNS
        in_the_way = tuple(name for name in row if name in written)
        notes = []
        is_guessed = field and snake_case(field) not in ("text", _FRONT_PAGE_FIELD)
        if is_guessed and not (options.text_field or keeps_fields):
            notes.append(f"reading the references in {field!r}; `text_field` names another")
        if in_the_way:
            renamed = (f"{name!r} as {_free_name(name, row)!r}" for name in in_the_way)
            notes.append(
                f"the output needs the names of some columns; keeping {', '.join(renamed)}"
            )
        id_field = options.id_field or (None if "doc" in row else _first_column(row, _ID_FIELDS))
        return cls(field, id_field, in_the_way, tuple(notes))

    def apply(self, row: ReferenceRow, place: str) -> ReferenceRow:
        """Gives the row its `text` and `doc`, and renames what is in the way, in place."""
        if self == _PLAIN and isinstance(row.get("text"), str):
            return row
        found: ReferenceRow = {}
        if self.id_field:
            found["doc"] = text_of(records.required_field(row, self.id_field, place, "id_field"))
        if self.text_field:
            found["text"] = _text_at(row, self.text_field, place)
        for name in self.in_the_way:
            row[_free_name(name, row)] = row.pop(name)
        for name, value in found.items():
            if name not in (self.text_field, self.id_field) and row.get(name, value) != value:
                row[_free_name(name, row)] = row[name]
            row[name] = value
        if self.text_field and snake_case(self.text_field) == _FRONT_PAGE_FIELD:
            row.setdefault("source", "front_page")
        return row


_PLAIN = Layout("text", None, (), ())


def snake_case(column: object) -> str:
    return "_".join(str(column).lower().split())


def _first_column(row: ReferenceRow, names: Sequence[str]) -> str | None:
    keys = {snake_case(key): key for key in row}
    return next((keys[name] for name in names if name in keys), None)


def _free_name(name: str, row: ReferenceRow) -> str:
    name = f"input_{name}"
    return _free_name(name, row) if name in row else name


def _text_at(row: ReferenceRow, field: str, place: str) -> str | list[str]:
    text = records.required_field(row, field, place, "text_field")
    if isinstance(text, str):
        return text
    texts = [part for part in (text if isinstance(text, list) else [text]) if part is not None]
    if not all(isinstance(part, str) for part in texts):
        raise records.not_text(row, field, place)
    return texts if len(texts) > 1 else "".join(texts)


def _text_column(sample: Sequence[ReferenceRow]) -> str | None:
    """Returns the column of the references' text, or None for a table of parsed fields alone."""
    row = sample[0]
    if "text" in row:
        return "text"
    if not has_fields(row):
        return _first_column(row, TEXT_FIELDS) or "text"
    # Beside a `doi` or a `year`, a column named `citation` may be a count or a key.
    names = (name for name in row if _MAY_NAME_A_TEXT(snake_case(name)))
    cited = {name: None for name in names if any(_is_reference(each[name]) for each in sample)}
    others = (name for name in row if snake_case(name) not in Citation._fields)
    by_content = (name for name in others if _holds_articles([each[name] for each in sample]))
    return _first_column(cited, TEXT_FIELDS) or next(iter(cited), None) or next(by_content, None)


def _holds_articles(cells: Sequence[object]) -> bool:
    """Tells a column of references, whatever its name, from abstracts that may cite a few."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    short = (text for text in texts if len(text) <= _MAX_GUESSED_LENGTH and _is_reference(text))
    found = (parse_reference(text).citation for text in short)
    articles = sum(bool(c.authors and c.year and c.volume and c.first_page) for c in found)
    return articles > _MIN_SHARE_OF_ARTICLES * len(texts)


def _is_reference(cell: object) -> bool:
    text = text_of(cell) or ""
    return len(text.split()) >= _MIN_REFERENCE_WORDS and bool(_HAS_YEAR(text))


def _fields_describe_text(sample: Sequence[ReferenceRow], field: str) -> bool:
    """True if the rows have parsed fields, which most of their texts bear out, or have no texts."""
    if not has_fields(sample[0] | {"text": ""}):
        return False
    if was_parsed(sample[0]):
        return True
    pairs = ((Citation.of(row), text_of(row[field]) or "") for row in sample)
    votes = [
        _describes(citation, text) for citation, text in pairs if any(citation) and " " in text
    ]
    return not votes or 2 * sum(votes) > len(votes)


def _describes(citation: Citation, text: str) -> bool:
    """True if the text has enough of the fields to be a reference to that very work."""
    letters, numbers = fold(text), set(map(number_in, re.findall(r"\d+", text)))
    if citation.doi and fold(citation.doi) in letters:
        return True
    author = fold(citation.authors[0]) if citation.authors else ""
    if author not in letters or (citation.year and str(citation.year) not in numbers):
        return False
    title = fold(citation.title or "")
    return (
        (len(title) >= _MIN_TITLE_LETTERS and title in letters)
        or {number_in(citation.volume), number_in(citation.first_page)} <= numbers
        or (bool(author) and numbers == {str(citation.year)})  # As in `Ito et al., 1999`.
    )
