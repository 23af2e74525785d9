"""Works out which column of a table holds what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ensemble.core.errors import EnsembleError, suggest
from ensemble.core.tags import is_outside, is_tag, split_tag
from ensemble.formats.reading import ReadOptions

Cells = tuple[str, ...]


def _compounds(heads: str, tails: str) -> tuple[str, ...]:
    return tuple(head + tail for head in heads.split() for tail in ("", *tails.split()))


# As `_plain` spells them, and in order of preference.
TOKEN_NAMES = (*_compounds("token word form", "s text"), "text")
TAG_NAMES = (
    *_compounds("prediction predictions predicted pred", "tag tags label labels"),
    *_compounds("ner ne bio iob iob2", "tag tags label labels"),
    *_compounds("label tag", "s"),
    *_compounds("entity gold", "tag tags label labels"),
    *("truetag", "truelabel"),
)
_NUMBERED = "id idx index no nr num number"
_SENTENCE_NAMES = (*_compounds("sentence sent", _NUMBERED), "sid")
_DOCUMENT_NAMES = _compounds("document doc", _NUMBERED)
_OTHER_NAMES = ("pos", "postag", "upos", "lemma", "chunk", "id", "index", "")
OPENING_ROWS = 100
_ROW_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")


@dataclass(frozen=True)
class Layout:
    width: int
    token: int | None
    tag: int | None
    sentence: int | None = None
    document: int | None = None

    @property
    def others(self) -> list[int]:
        known = (self.token, self.tag, self.sentence, self.document)
        return [column for column in range(self.width) if column not in known]


def trimmed(cells: Sequence[str]) -> Cells:
    """Cells without their padding. Only ASCII spaces are that: U+00A0 may be a token."""
    stripped = [cell.strip(" ") for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    if stripped:
        # Joining files leaves a byte order mark mid-way; spaCy has tokens that are only spaces.
        stripped[0] = stripped[0].removeprefix("\ufeff") or cells[0]
    return () if stripped == ["\ufeff"] else tuple(stripped)


def is_header(cells: Cells, options: ReadOptions) -> bool:
    names = list(map(_plain, cells))
    chosen = [_plain(c) for c in (options.token_column, options.tag_column) if _is_name(c)]
    if chosen:
        return any(name in names for name in chosen) and not any(map(is_outside, cells))
    known = (*TAG_NAMES, *_SENTENCE_NAMES, *_DOCUMENT_NAMES, *_OTHER_NAMES[:-1])
    tagged = any(is_tag(cell) for cell in cells)
    return not tagged and any(n in TOKEN_NAMES for n in names) and any(n in known for n in names)


def infer_layout(name: str, header: Cells, rows: Sequence[Cells], options: ReadOptions) -> Layout:
    """`rows` is a sample of the well-formed rows, all as wide as each other and the header.

    Its `OPENING_ROWS` are the table's first.
    """
    columns = list(zip(*rows, strict=True))
    names = list(map(_plain, header))

    def find(chosen: str | int | None, usual: Sequence[str]) -> int | None:
        if chosen is None:
            return next((names.index(known) for known in usual if known in names), None)
        if _is_name(chosen) and _plain(chosen) in names:
            return names.index(_plain(chosen))
        if not _is_name(chosen) and 1 <= int(chosen) <= len(columns):
            return int(chosen) - 1
        choices = header or [str(number + 1) for number in range(len(columns))]
        raise EnsembleError(f"{name}: there is no column {chosen!r}", suggest(str(chosen), choices))

    # A column called `tag` or `label` may hold parts of speech or a sentence's class.
    with_tags = [n for n in TAG_NAMES if n in names and _has_tags(columns[names.index(n)])]
    token = find(options.token_column, TOKEN_NAMES)
    tag = find(options.tag_column, with_tags or TAG_NAMES)
    sentence, document = find(None, _SENTENCE_NAMES), find(None, _DOCUMENT_NAMES)
    if len(columns) == 1 and all(map(is_tag, columns[0])) and _has_tags(columns[0]):
        return Layout(1, token=None, tag=0)
    free = [c for c in range(len(columns)) if c not in (token, tag, sentence, document)]
    if tag is None and (candidates := free if token is not None or len(free) > 1 else []):
        tag = _tag_column(columns, candidates, bool(options.labels))
        free = [column for column in free if column != tag]
    if token is None and free:
        wordy = (c for c in free if not _is_numbering(columns[c]))
        token = next(wordy, free[0])
    if token is None:
        raise EnsembleError(
            f"{name}: found no column of tokens", "Say which it is with --token-column."
        )
    return Layout(len(columns), token, tag, sentence, document)


def commonest_width(rows: Sequence[Cells]) -> int:
    """Rows with a tag count a little more, since a row that lacks its tag is the usual fault."""
    votes: Counter[int] = Counter()
    for cells in rows:
        votes[len(cells) - cells.count("")] += 3 if len(cells) > 1 and is_tag(cells[-1]) else 2
    width = votes.most_common(1)[0][0]
    # Empty cells are padding, unless they stand in a column that some rows fill.
    with_empty, count = Counter(map(len, rows)).most_common(1)[0]
    return with_empty if with_empty in votes and count > 0.9 * len(rows) else width


def _tag_column(columns: Sequence[Cells], candidates: list[int], numbered: bool) -> int | None:
    """The last column that is mostly tags. The first can be one only if nearly all of it is."""
    for column in reversed(candidates):
        share = sum(map(is_tag, columns[column])) / len(columns[column])
        if share >= (0.5 if column else 0.9):
            return column
    last = candidates[-1]
    integers = all(cell.isdigit() for cell in columns[last]) and (numbered or "0" in columns[last])
    return last if last > 0 and (_has_tags(columns[last]) or integers) else None


def _is_numbering(column: Cells) -> bool:
    """Whether a column numbers the rows, like `1 2 3`, or their sentences, like `s1 s1 s2`."""
    if all(map(_ROW_NUMBER.fullmatch, column)):
        return len(column) >= 10 or column[0] in ("0", "1")
    repeats = sum(map(str.__eq__, column[:OPENING_ROWS], column[1:]))
    is_ids = all(cell[-1:].isdigit() for cell in column) and len(set(column)) > 1
    return is_ids and 2 * repeats >= len(column[:OPENING_ROWS])


def _has_tags(column: Cells) -> bool:
    """A lone `S` or `I` is no sign of that: it may be a part of speech."""
    return any(cell == "O" or (split_tag(cell) or ("", ""))[1] for cell in set(column))


def _is_name(column: str | int | None) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()
