"""Turns a table with a token a row into a corpus, whatever separated its cells.

Most rows of a corpus repeat an earlier one, so each distinct row is looked at once and the rest
is done on arrays.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from ensemble.core.arrays import Bools, Ints, factorise, gather, ints
from ensemble.core.corpus import Corpus, Document
from ensemble.core.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.tags import decode_distinct_tags, is_tag, split_tag
from ensemble.formats.labels import name_labels
from ensemble.formats.layout import (
    OPENING_ROWS,
    Cells,
    Layout,
    commonest_width,
    infer_layout,
    is_header,
)
from ensemble.formats.paths import stem_of
from ensemble.formats.reading import Reading, ReadOptions

DOCSTART = "-DOCSTART-"
NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:\s*id\s*=\s*(.*))?\s*\Z")
_METADATA = re.compile(r"#\s*[\w.-]+\s+=\s.")
_WORDS = re.compile(r"[^\W\d_]+(?:[ _][^\W\d_]+)*")
_ROWS_SAMPLED = 2000
_MOST_TITLE_ROWS = 20


class Kind(IntEnum):
    TOKEN, BLANK, DOCUMENT, COMMENT, COMMENT_OR_BAD, BAD = range(6)


@dataclass(frozen=True)
class Rows:
    name: str
    format: str
    distinct: list[Cells]
    """With no empty cells at their ends; a blank row has no cells."""
    ids: Ints
    lines: Ints

    def __getitem__(self, row: int) -> Cells:
        return self.distinct[self.ids[row]]

    def after(self, row: int) -> "Rows":
        return replace(self, ids=self.ids[row + 1 :], lines=self.lines[row + 1 :])


def read_rows(rows: Rows, options: ReadOptions, width: int = 0) -> Reading:
    """A format that fixes its `width` has no header."""
    header, rows = ((), rows) if width else _take_header(rows, options)
    filled = rows.ids[np.fromiter(map(bool, rows.distinct), dtype=bool)[rows.ids]]
    spread = filled[OPENING_ROWS :: 1 + len(filled) // _ROWS_SAMPLED]
    sample = [rows.distinct[i] for i in (*filled[:OPENING_ROWS], *spread)]
    sample = [cells for cells in sample if not _is_marker(cells)]
    sample = [cells for cells in sample if not cells[0].startswith("#")] or sample
    if not sample:
        return Reading(rows.name, rows.format, Corpus.from_sentences([]))

    width = width or len(header) or commonest_width(sample)
    fitted = [_fit(cells, width, bool(header)) for cells in rows.distinct]
    sample = [_fit(cells, width, bool(header)) for cells in sample]
    examples = [cells for cells in sample if len(cells) == width] or [("",) * width]
    layout = infer_layout(rows.name, header, examples, options)
    rows = replace(rows, distinct=fitted)

    kinds = _kinds(rows, layout, header)
    bad = np.flatnonzero(kinds == Kind.BAD)
    if len(bad) and not options.skip_bad_rows:
        raise _bad_row(rows, int(bad[0]), layout, examples[0])
    reading = _assemble(rows, kinds, layout, options)
    return replace(reading, skipped=tuple(rows.lines[bad].tolist()))


def _take_header(rows: Rows, options: ReadOptions) -> tuple[Cells, Rows]:
    """The header, if there is one, and the rows below it. Any above it are titles."""
    for row in range(min(len(rows.ids), _MOST_TITLE_ROWS)):
        if rows[row] and not rows[row][0].startswith("# ") and is_header(rows[row], options):
            # Below rows of its own shape, `text NE` is a word and its tag.
            alike = [r for r in range(row) if _is_shaped_like(rows[r], rows[row])]
            if len(alike) > 1:
                break
            for above in alike:
                _warn_of_heading(rows, above)
            return rows[row], rows.after(row)
        if any(map(is_tag, rows[row][1:])):
            break
    return (), rows


def _is_shaped_like(cells: Cells, header: Cells) -> bool:
    return len(cells) == len(header) and all(cells) and not cells[0].startswith("#")


def _warn_of_heading(rows: Rows, row: int) -> None:
    warn(f"{rows.name}:{rows.lines[row]}: took {excerpt(' '.join(rows[row]))} for a heading")


def _fit(cells: Cells, width: int, has_header: bool) -> Cells:
    """The row at the table's width, where that takes no guessing."""
    if has_header and cells:
        return cells + ("",) * (width - len(cells))
    if len(cells) == width and cells[0]:
        return cells
    unpadded = tuple(filter(None, cells))
    by_spaces = tuple(part for cell in cells for part in cell.split(" ") if part)
    # Without a tag at its end, `La Rioja` is one token whose tag is missing.
    is_spaced = len(unpadded) == 1 and len(by_spaces) == width and is_tag(by_spaces[-1])
    return by_spaces if is_spaced else unpadded


def _is_marker(cells: Cells) -> bool:
    return DOCSTART in cells[:2] or bool(NEW_DOCUMENT.match(" ".join(cells)))


def _kinds(rows: Rows, layout: Layout, header: Cells) -> Ints:
    needed = [column for column in (layout.token, layout.tag) if column is not None]

    def is_whole(cells: Cells) -> bool:
        return len(cells) == layout.width and all(map(cells.__getitem__, needed))

    def tag_of(cells: Cells) -> str:
        return "O" if layout.tag is None else cells[layout.tag]

    is_plain = [
        is_whole(c) and not c[0].startswith(("#", DOCSTART)) and c != header for c in rows.distinct
    ]
    usual_tags = set(map(tag_of, itertools.compress(rows.distinct, is_plain)))

    def odd_kind(cells: Cells) -> Kind:
        if not cells:
            return Kind.BLANK
        if cells == header:
            return Kind.COMMENT
        if not cells[0].startswith(("#", DOCSTART)):
            return Kind.BAD
        text = " ".join(cells).strip()
        if _is_marker(cells):
            return Kind.DOCUMENT
        if (cells[0].startswith("# ") and not is_whole(cells)) or _METADATA.match(text):
            return Kind.COMMENT
        if is_whole(cells) and (is_tag(tag_of(cells)) or tag_of(cells) in usual_tags):
            return Kind.TOKEN
        if len(cells) == 2 and (is_tag(cells[1]) or (cells[1].isupper() and cells[0] != "#")):
            return Kind.TOKEN if is_whole(cells) else Kind.BAD  # `# O`, or `#Soria LOC`.
        is_prose = " " in text or (len(text) > 1 and not text[1:].isalnum())
        return Kind.COMMENT_OR_BAD if is_prose else Kind.BAD

    distinct_kinds = np.full(len(is_plain), Kind.TOKEN, dtype=np.int8)
    for row in np.flatnonzero(np.logical_not(is_plain)).tolist():
        distinct_kinds[row] = odd_kind(rows.distinct[row])
    kinds = distinct_kinds[rows.ids]
    # Between sentences it is a comment; within one it may be the token `#` with a faulty row.
    for row in np.flatnonzero(kinds == Kind.COMMENT_OR_BAD).tolist():
        within = row > 0 and kinds[row - 1] in (Kind.TOKEN, Kind.BAD)
        is_row = len(rows[row]) <= layout.width or is_tag(rows[row][-1])
        kinds[row] = Kind.BAD if within and is_row else Kind.COMMENT
    for row in np.flatnonzero(kinds == Kind.BAD).tolist():
        if rows[row] == ("#",) and Kind.COMMENT in kinds[max(row - 1, 0) : row + 2]:
            kinds[row] = Kind.COMMENT  # An empty line in a block of comments.
    if not header and layout.tag is not None:
        _mark_titles(rows, kinds, layout.tag, usual_tags)
    return kinds


def _mark_titles(rows: Rows, kinds: Ints, tag_column: int, tags: set[str]) -> None:
    """Passes over a title or an unknown header, aloud, where the first row is clearly no token."""
    types = {split[1] for split in map(split_tag, tags) if split}

    def is_column_name(tag: str) -> bool:
        if is_tag(tag) or tag in types or tag.isupper() or not _WORDS.fullmatch(tag):
            return False
        if types:
            return True
        # Among bare types, it stands out only if it is used once and the rest are in capitals.
        uses = sum(cells[tag_column : tag_column + 1] == (tag,) for cells in rows.distinct)
        return uses == 1 and len(tags) > 2 and all(map(str.isupper, tags - {tag}))

    for row in range(min(len(kinds) - 1, _MOST_TITLE_ROWS)):
        if kinds[row] in (Kind.BLANK, Kind.COMMENT):
            continue
        cells = rows[row]
        if kinds[row] == Kind.TOKEN:
            is_title = is_column_name(cells[tag_column])
        else:
            set_apart = kinds[row + 1] == Kind.BLANK
            is_title = kinds[row] == Kind.BAD and set_apart and not any(map(is_tag, cells))
        if not is_title:
            return
        kinds[row] = Kind.COMMENT
        _warn_of_heading(rows, row)


def _bad_row(rows: Rows, row: int, layout: Layout, example: Cells) -> EnsembleError:
    cells = rows[row]
    if len(cells) == layout.width:
        fault = f"the {'tag' if layout.token is None or cells[layout.token] else 'token'} is empty"
    else:
        fault = f"expected {counted(layout.width, 'column')}, found {len(cells)}"
    return EnsembleError(
        f"{rows.name}:{rows.lines[row]}: {fault}: {excerpt(' '.join(cells).strip())}",
        f"Other rows read like {excerpt(' '.join(example).strip())}. "
        "Mend the row, or pass --skip-bad-rows.",
    )


def _assemble(rows: Rows, kinds: Ints, layout: Layout, options: ReadOptions) -> Reading:
    is_token = kinds == Kind.TOKEN
    used = np.bincount(rows.ids[is_token], minlength=len(rows.distinct)) > 0
    distinct = [cells for cells, wanted in zip(rows.distinct, used, strict=True) if wanted]
    ids = (np.cumsum(used, dtype=np.int32) - 1)[rows.ids[is_token]]
    tokens_before = np.cumsum(is_token, dtype=np.int32) - is_token

    def column(number: int | None) -> list[str]:
        return gather(("" if number is None else cells[number] for cells in distinct), ids)

    def changes(number: int) -> Ints:
        return np.flatnonzero(_changes([cells[number] for cells in distinct], ids))

    document_ids = {0: ""}
    for row in np.flatnonzero(kinds == Kind.DOCUMENT).tolist():
        named = NEW_DOCUMENT.match(" ".join(rows[row]).strip())
        document_ids[int(tokens_before[row])] = (named and named[1]) or ""
    if layout.document is not None:
        document_ids |= {
            int(i): distinct[ids[i]][layout.document] for i in changes(layout.document)
        }
    document_ids.pop(len(ids), None)
    breaks = (
        tokens_before[kinds == Kind.BLANK] if layout.sentence is None else changes(layout.sentence)
    )
    corpus = Corpus(
        tokens=column(layout.token),
        sentence_bounds=np.unique(np.append(breaks, ints([*document_ids, len(ids)]))),
        documents=name_documents(rows.name, document_ids),
        columns=tuple(map(column, layout.others)),
        lines=rows.lines[is_token],
    )
    if layout.tag is None:
        return Reading(rows.name, rows.format, corpus)
    tags, tag_ids = factorise(cells[layout.tag] for cells in distinct)
    tag_ids = tag_ids[ids]
    tags = name_labels(tags, tag_ids, corpus, options.labels)
    return Reading.of_tags(rows.name, rows.format, decode_distinct_tags(corpus, tags, tag_ids))


def _changes(values: Sequence[str], ids: Ints) -> Bools:
    """Where a column takes a new value. An empty cell repeats the one above it."""
    _, value_ids = factorise(["", *values])
    column = value_ids[1:][ids]
    filled = np.flatnonzero(column)
    changes = np.zeros(len(ids), dtype=bool)
    changes[filled] = np.diff(column[filled], prepend=0) != 0
    return changes


def name_documents(file: str, ids_by_start: dict[int, str]) -> tuple[Document, ...]:
    """A document with no id of its own is named after its file, and numbered if it has company."""
    stem = stem_of(Path(file))
    return tuple(
        Document(own or (f"{stem}-{number}" if len(ids_by_start) > 1 else stem), start, file)
        for number, (start, own) in enumerate(sorted(ids_by_start.items()), start=1)
    )
