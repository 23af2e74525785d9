"""A table's rows, and which of them are tokens, breaks, comments, headings or faults."""

import itertools
import re
from dataclasses import dataclass, replace
from enum import IntEnum
from operator import itemgetter

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.schemes import Task, split_tag
from ensemble.core.tags import is_tag
from ensemble.formats.base import ReadOptions
from ensemble.formats.shared.layout import Cells, Layout, is_header

DOCSTART = "-DOCSTART-"
NEW_DOCUMENT = re.compile(r"#\s*(?:newdoc|(?:\w+:)?document_(?=id))(?:\s*id\s*=\s*(.*))?\s*\Z")
_METADATA = re.compile(r"#\s*[\w.:-]+\s+=(?:\s.|\Z)")
_BANNER = re.compile(r"###\w")
_WORDS = re.compile(r"[^\W\d_]+(?:[ _][^\W\d_]+)*")
_MOST_TITLE_ROWS = 20


class RowKind(IntEnum):
    TOKEN, BLANK, DOCUMENT, COMMENT, HEADING, COMMENT_OR_BAD, BAD = range(7)


@dataclass(frozen=True)
class TableRows:
    name: str
    format: str
    distinct: list[Cells]
    """The rows that differ, with no empty cells at their ends. A blank row has no cells."""
    ids: Ints
    lines: Ints
    delimiter: str = "\t"

    def __getitem__(self, row: int) -> Cells:
        return self.distinct[self.ids[row]]

    def after(self, row: int) -> "TableRows":
        return replace(self, ids=self.ids[row + 1 :], lines=self.lines[row + 1 :])


def take_header(rows: TableRows, options: ReadOptions) -> tuple[Cells, TableRows]:
    """Returns the header, if there is one, and the rows below it. Any above it are titles."""
    for row in range(min(len(rows.ids), _MOST_TITLE_ROWS)):
        if rows[row] and not rows[row][0].startswith("# ") and is_header(rows[row], options):
            # Below rows of its own shape, `text NE` is a word and its tag.
            alike = [r for r in range(row) if _is_shaped_like(rows[r], rows[row])]
            if len(alike) > 1:
                break
            for above in alike:
                warn_of_heading(rows, above)
            return rows[row], rows.after(row)
        if any(map(is_tag, rows[row][1:])):
            break
    return (), rows


def _is_shaped_like(cells: Cells, header: Cells) -> bool:
    return len(cells) == len(header) and all(cells) and not cells[0].startswith("#")


def warn_of_heading(rows: TableRows, row: int, others: int = 0) -> None:
    heading = f"{rows.name}:{rows.lines[row]}: took {excerpt(' '.join(rows[row]))} for a heading"
    warn(f"{heading}, and {counted(others, 'other row')} too" if others else heading)


def fit_to_width(cells: Cells, width: int, has_header: bool) -> Cells:
    """Returns the row at the table's width, where that takes no guessing."""
    if has_header and cells:
        return cells + ("",) * (width - len(cells))
    if len(cells) == width and cells[0]:
        return cells
    unpadded = tuple(filter(None, cells))
    by_spaces = tuple(part for cell in cells for part in cell.split(" ") if part)
    # Without a tag at its end, `La Rioja` is one token whose tag is missing.
    is_spaced = len(unpadded) == 1 and len(by_spaces) == width and is_tag(by_spaces[-1])
    return by_spaces if is_spaced else unpadded


def is_marker(cells: Cells) -> bool:
    return DOCSTART in cells[:2] or bool(NEW_DOCUMENT.match(" ".join(cells)))


def kinds_of(rows: TableRows, layout: Layout, header: Cells, task: Task) -> Ints:
    """Returns the `RowKind` of each row."""
    needed = [column for column in (layout.token, layout.tag) if column is not None]
    width, first, last = layout.width, needed[0], needed[-1]

    def is_whole(cells: Cells) -> bool:
        return len(cells) == width and cells[first] != "" != cells[last]

    def tag_of(cells: Cells) -> str:
        return "O" if layout.tag is None else cells[layout.tag]

    marks = ("#", DOCSTART)
    is_plain = [  # `is_whole` is spelt out, as a call for each row would double the time.
        len(c) == width and c[first] != "" != c[last] and not c[0].startswith(marks) and c != header
        for c in rows.distinct
    ]
    plain_rows = itertools.compress(rows.distinct, is_plain)
    usual_tags = {"O"} if layout.tag is None else set(map(itemgetter(layout.tag), plain_rows))

    def odd_kind(cells: Cells) -> RowKind:
        if not cells:
            return RowKind.BLANK
        if cells == header:
            return RowKind.COMMENT
        if not cells[0].startswith(("#", DOCSTART)):
            return RowKind.BAD
        text = " ".join(cells).strip()
        if is_marker(cells):
            return RowKind.DOCUMENT
        if (cells[0].startswith("# ") and not is_whole(cells)) or _METADATA.match(text):
            return RowKind.COMMENT
        if layout.tag is None and _BANNER.match(text):  # Such as `###MEDLINE:1`.
            return RowKind.COMMENT
        if is_whole(cells) and (is_tag(tag := tag_of(cells)) or tag in usual_tags):
            return RowKind.TOKEN
        if is_whole(cells) and task == "tokens" and tag == tag.upper():  # Such as `# #`.
            return RowKind.TOKEN
        if len(cells) == 2 and (is_tag(cells[1]) or (cells[1].isupper() and cells[0] != "#")):
            return RowKind.TOKEN if is_whole(cells) else RowKind.BAD  # `# O`, or `#Soria LOC`.
        is_prose = " " in text or (len(text) > 1 and not text[1:].isalnum())
        return RowKind.COMMENT_OR_BAD if is_prose else RowKind.BAD

    distinct_kinds = np.full(len(is_plain), RowKind.TOKEN, dtype=np.int8)
    for row in np.flatnonzero(~np.fromiter(is_plain, dtype=bool)).tolist():
        distinct_kinds[row] = odd_kind(rows.distinct[row])
    kinds = distinct_kinds[rows.ids]
    # Between sentences it is a comment; within one it may be the token `#` with a faulty row.
    for row in np.flatnonzero(kinds == RowKind.COMMENT_OR_BAD).tolist():
        within = row > 0 and kinds[row - 1] in (RowKind.TOKEN, RowKind.BAD)
        is_row = len(rows[row]) <= layout.width or is_tag(rows[row][-1])
        kinds[row] = RowKind.BAD if within and is_row else RowKind.COMMENT
    for row in np.flatnonzero(kinds == RowKind.BAD).tolist():
        if rows[row] != ("#",):
            continue
        if RowKind.COMMENT in kinds[max(row - 1, 0) : row + 2]:
            kinds[row] = RowKind.COMMENT  # An empty line in a block of comments.
        elif row == 0 or kinds[row - 1] == RowKind.BLANK:
            kinds[row] = RowKind.HEADING
    if not header and layout.tag is not None:
        _find_titles(rows, kinds, layout.tag, usual_tags, task)
    return kinds


def _find_titles(rows: TableRows, kinds: Ints, tag_column: int, tags: set[str], task: Task) -> None:
    """Passes over a title or an unknown header, where the first row is clearly no token."""
    types = {split[1] for split in map(split_tag, tags) if split and task != "tokens"}

    def is_column_name(tag: str) -> bool:
        if is_tag(tag) or tag in types or tag.isupper() or not _WORDS.fullmatch(tag):
            return False
        if types:
            return True
        # Among bare types, it stands out only if it is used once and the rest are in capitals.
        uses = sum(cells[tag_column : tag_column + 1] == (tag,) for cells in rows.distinct)
        return uses == 1 and len(tags) > 2 and all(map(str.isupper, tags - {tag}))

    for row in range(min(len(kinds) - 1, _MOST_TITLE_ROWS)):
        if kinds[row] in (RowKind.BLANK, RowKind.COMMENT, RowKind.HEADING):
            continue
        cells = rows[row]
        if kinds[row] == RowKind.TOKEN:
            is_title = is_column_name(cells[tag_column])
        else:
            set_apart = kinds[row + 1] == RowKind.BLANK
            is_title = kinds[row] == RowKind.BAD and set_apart and not any(map(is_tag, cells))
        if not is_title:
            return
        kinds[row] = RowKind.HEADING


def bad_row_error(rows: TableRows, row: int, layout: Layout, example: Cells) -> EnsembleError:
    cells = rows[row]
    if len(cells) == layout.width:
        fault = f"the {'tag' if layout.token is None or cells[layout.token] else 'token'} is empty"
    else:
        fault = f"expected {counted(layout.width, 'column')}, found {len(cells)}"
    return EnsembleError(
        f"{rows.name}:{rows.lines[row]}: {fault}: {excerpt(' '.join(cells).strip())}",
        f"Other rows read like {excerpt(' '.join(example).strip())}. "
        "Fix the row, or set `skip_bad_rows`.",
    )
