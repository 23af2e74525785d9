"""Works out which column of a table holds what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ensemble.core.errors import EnsembleError, suggest
from ensemble.core.tags import is_outside, is_tag
from ensemble.formats.reading import ReadOptions

Cells = tuple[str, ...]

TOKEN_NAMES = ("token", "tokens", "word", "words", "form", "text")
TAG_NAMES = (
    *("prediction", "predictions", "predicted", "pred", "nertag", "nertags", "ner", "ne", "netag"),
    *("label", "labels", "tag", "tags", "bio", "iob", "iob2", "biotag", "entity", "gold"),
)
_SENTENCE_NAMES = ("sentence", "sentenceid", "sentenceidx", "sentenceno", "sent", "sentid", "sid")
_DOCUMENT_NAMES = ("document", "documentid", "doc", "docid")
_OTHER_NAMES = ("pos", "postag", "upos", "lemma", "chunk", "id", "index", "")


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
    """`rows` is a sample of the well-formed rows, all as wide as each other and the header."""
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

    token, tag = find(options.token_column, TOKEN_NAMES), find(options.tag_column, TAG_NAMES)
    sentence, document = find(None, _SENTENCE_NAMES), find(None, _DOCUMENT_NAMES)
    if len(columns) == 1 and all(map(is_tag, columns[0])) and "O" in columns[0]:
        return Layout(1, token=None, tag=0)
    free = [c for c in range(len(columns)) if c not in (token, tag, sentence, document)]
    if tag is None and (candidates := free if token is not None or len(free) > 1 else []):
        tag = _tag_column(columns, candidates, bool(options.labels))
        free = [column for column in free if column != tag]
    if token is None and free:
        wordy = (c for c in free if not all(cell.isdigit() for cell in columns[c]))
        token = next(wordy, free[0])
    return Layout(len(columns), token, tag, sentence, document)


def commonest_width(rows: Sequence[Cells]) -> int:
    """Rows with a tag count a little more, since a row that lacks its tag is the usual fault."""
    votes: Counter[int] = Counter()
    for cells in rows:
        votes[len(cells)] += 3 if len(cells) > 1 and is_tag(cells[-1]) else 2
    return votes.most_common(1)[0][0]


def _tag_column(columns: Sequence[Cells], candidates: list[int], numbered: bool) -> int | None:
    """The last column that is mostly tags. The first can be one only if all of it is."""
    for column in reversed(candidates):
        share = sum(map(is_tag, columns[column])) / len(columns[column])
        if share == 1 or (share >= 0.5 and column > 0):
            return column
    last = candidates[-1]
    bare_types = any(map(is_tag, columns[last]))
    integers = all(cell.isdigit() for cell in columns[last]) and (numbered or "0" in columns[last])
    return last if last > 0 and (bare_types or integers) else None


def _is_name(column: str | int | None) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()
