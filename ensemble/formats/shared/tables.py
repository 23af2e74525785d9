"""Turns a table with a token a row into a corpus, whatever separated its cells.

Most rows of a corpus repeat an earlier one, so each distinct row is looked at once and the rest
is done on arrays.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter
from pathlib import Path
from typing import ClassVar

import numpy as np

from ensemble.common.arrays import Bools, Ints, factorise, gather, ints
from ensemble.common.errors import counted, warn
from ensemble.core.corpus import Corpus, Document
from ensemble.core.coverage import Coverage
from ensemble.core.schemes import OUTSIDE
from ensemble.formats.base import Patched, Reading, ReadOptions, Relabelling, TextFormat, abridged
from ensemble.formats.shared.editing import (
    RowEditor,
    as_read,
    is_rewritten,
    new_tags,
)
from ensemble.formats.shared.labels import with_tags
from ensemble.formats.shared.layout import (
    OPENING_ROWS,
    Cells,
    Layout,
    commonest_width,
    find_column,
    infer_layout,
    is_hipe,
)
from ensemble.formats.shared.rows import (
    DOCSTART,
    NEW_DOCUMENT,
    RowKind,
    TableRows,
    bad_row_error,
    fit_to_width,
    is_marker,
    kinds_of,
    take_header,
    warn_of_heading,
)
from ensemble.storage.exports import csv_cell
from ensemble.storage.paths import stem_of

_ROWS_SAMPLED = 2000
_NO_ANSWER = "_"


class TableFormat(TextFormat):
    """A format with a token in each row. A subclass only cuts the text into rows of cells."""

    holds_levels = True
    quoted: ClassVar[bool]
    """Whether cells are quoted as in CSV."""

    @abstractmethod
    def rows(self, text: str, name: str, options: ReadOptions) -> TableRows: ...

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        return read_table(self.rows(text, name, options), options)

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Puts the tags in their column, or in a new last one."""
        reading, options = change.reading, change.options
        rows = self.rows(as_read(text), reading.name, options)
        table = parse_table(rows, options)
        assert table is not None
        layout, editor = table.layout, RowEditor(text)
        column = layout.slot if layout.tag is None else layout.tag
        delimiter = rows.delimiter if self.quoted or layout.width > 1 else "\t"
        tokens = np.flatnonzero(table.kinds == RowKind.TOKEN)
        is_numbered = column is not None and table.rows[tokens[0]][column].isdecimal()
        stale = _stale_columns(table, column, change) if is_rewritten(reading) else []
        token_rows = gather(table.rows.distinct, table.rows.ids[tokens])
        for position, tag in new_tags(change, text, options.labels if is_numbered else ()).items():
            cells = token_rows[position]
            for other in stale:
                if cells[other] not in ("", _NO_ANSWER):
                    editor.go_to(table.rows.lines[tokens[position]], cells[:other])
                    editor.replace(cells[other], _NO_ANSWER)
            if column is not None and cells[column] == tag:
                continue
            editor.go_to(table.rows.lines[tokens[position]], cells[:column])
            if column is not None and cells[column]:
                editor.replace(cells[column], tag, in_csv=self.quoted)
            else:
                is_open = column is not None and editor.rest().endswith(delimiter)
                editor.append(
                    ("" if is_open else delimiter) + (csv_cell(tag) if self.quoted else tag)
                )
        if column is None:  # The header and -DOCSTART- grow with the other rows.
            for id, cells in enumerate(rows.distinct):
                if cells and (cells == table.header or cells[0] == DOCSTART):
                    for line in rows.lines[rows.ids == id].tolist():
                        editor.go_to(line)
                        editor.append(delimiter + (OUTSIDE if cells[0] == DOCSTART else "tag"))
        return (
            editor.edited(),
            replace(options, tag_column=1 + (layout.width if column is None else column)),
        )


def _stale_columns(table: "TokenTable", written: int | None, change: Relabelling) -> list[int]:
    """Returns HIPE's other columns of labels, which would contradict the new ones, and warns."""
    name, header = change.reading.name, table.header
    kept = {
        written,
        *(find_column(name, header, table.layout.width, c, ()) for c in change.columns),
    }
    ids = table.rows.ids[table.kinds == RowKind.TOKEN]
    stale = [
        column
        for column, title in enumerate(header)
        if title.startswith(("NE-", "NEL-")) and column not in kept
        if any(cells[column] not in ("", _NO_ANSWER) for cells in gather(table.rows.distinct, ids))
    ]
    if stale:
        names = abridged([header[column] for column in stale])
        warn(f"{name}: wrote _ in {names}, whose labels went with those that are replaced")
    return stale


@dataclass(frozen=True)
class TokenTable:
    """The rows below a table's header, with what each row and each column holds."""

    header: Cells
    rows: TableRows
    kinds: Ints
    layout: Layout


def read_table(rows: TableRows, options: ReadOptions, width: int = 0) -> Reading:
    """Reads rows as a corpus. A format that fixes its `width` has no header."""
    if not (table := parse_table(rows, options, width)):
        return Reading(rows.name, rows.format, Corpus.from_sentences([]))
    if len(headings := np.flatnonzero(table.kinds == RowKind.HEADING)):
        warn_of_heading(table.rows, int(headings[0]), len(headings) - 1)
    reading = _assemble(table, options)
    skipped = tuple(table.rows.lines[table.kinds == RowKind.BAD].tolist())
    extras = {
        "comment": sum(
            table.rows[row] != table.header
            for row in np.flatnonzero(table.kinds == RowKind.COMMENT).tolist()
        )
    }
    return replace(reading, skipped=skipped, extras=extras).with_notes(table.layout.notes)


def parse_table(rows: TableRows, options: ReadOptions, width: int = 0) -> TokenTable | None:
    """Returns what the rows and columns hold, or None if there are no tokens."""
    header, rows = ((), rows) if width else take_header(rows, options)
    filled = rows.ids[np.fromiter(map(bool, rows.distinct), dtype=bool)[rows.ids]]
    spread = filled[OPENING_ROWS :: 1 + len(filled) // _ROWS_SAMPLED]
    sample = [rows.distinct[i] for i in (*filled[:OPENING_ROWS], *spread)]
    sample = [cells for cells in sample if not is_marker(cells)]
    sample = [cells for cells in sample if not cells[0].startswith("#")] or sample
    if not sample:
        return None

    width = width or len(header) or commonest_width(sample)
    fitted = [
        cells if len(cells) == width and cells[0] else fit_to_width(cells, width, bool(header))
        for cells in rows.distinct
    ]
    sample = [fit_to_width(cells, width, bool(header)) for cells in sample]
    examples = [cells for cells in sample if len(cells) == width] or [("",) * width]
    layout = infer_layout(rows.name, header, examples, fitted, options)
    rows = replace(rows, distinct=fitted)

    kinds = kinds_of(rows, layout, header, options.task)
    if len(bad := np.flatnonzero(kinds == RowKind.BAD)) and not options.skip_bad_rows:
        raise bad_row_error(rows, int(bad[0]), layout, examples[0])
    return TokenTable(header, rows, kinds, layout)


def _assemble(table: TokenTable, options: ReadOptions) -> Reading:
    rows, kinds, layout = table.rows, table.kinds, table.layout
    is_token = kinds == RowKind.TOKEN
    used = np.bincount(rows.ids[is_token], minlength=len(rows.distinct)) > 0
    distinct = list(compress(rows.distinct, used.tolist()))
    ids = (np.cumsum(used, dtype=np.int32) - 1)[rows.ids[is_token]]
    tokens_before = np.cumsum(is_token, dtype=np.int32) - is_token

    def column(number: int | None) -> list[str]:
        return [""] * len(ids) if number is None else gather(map(itemgetter(number), distinct), ids)

    def changes(number: int) -> Ints:
        return np.flatnonzero(_changes(map(itemgetter(number), distinct), ids))

    document_ids, openings = {0: ""}, {}
    for row in np.flatnonzero(kinds == RowKind.DOCUMENT).tolist():
        named = NEW_DOCUMENT.match(" ".join(rows[row]).strip())
        document_ids[int(tokens_before[row])] = (named and named[1]) or ""
        if named and named[1] and rows.format == "columns":
            openings[int(tokens_before[row])] = named[0]
    if layout.document is not None:
        document_ids |= {
            int(i): distinct[ids[i]][layout.document] for i in changes(layout.document)
        }
    document_ids.pop(len(ids), None)
    breaks = (
        tokens_before[kinds == RowKind.BLANK]
        if layout.sentence is None
        else changes(layout.sentence)
    )
    if "MISC" in table.header:
        ends = _flagged_ends(distinct, ids, table.header.index("MISC"), layout.tag)
        breaks = np.append(breaks, ends)
    corpus = Corpus(
        tokens=column(layout.token),
        sentence_bounds=np.unique(np.append(breaks, ints([*document_ids, len(ids)]))),
        documents=name_documents(rows.name, document_ids, openings),
        columns=tuple(map(column, layout.others)),
        lines=rows.lines[is_token],
    )
    reading = Reading(rows.name, rows.format, corpus)
    if layout.tag is None:
        return reading
    tags, tag_ids = factorise(map(itemgetter(layout.tag), distinct))
    title = table.header[layout.tag] if table.header else ""
    if not (is_hipe(title) and _NO_ANSWER in tags):
        return with_tags(reading, tags, tag_ids[ids], options.labels, options.task)
    is_seen = tag_ids[ids] != tags.index(_NO_ANSWER)
    tags = [OUTSIDE if tag == _NO_ANSWER else tag for tag in tags]
    reading = with_tags(reading, tags, tag_ids[ids], options.labels, options.task)
    reading = replace(reading, annotation=reading.tagged().covering(Coverage.of_mask(is_seen)))
    return reading.with_notes(
        [f"no vote on {counted(int((~is_seen).sum()), 'token')} with _ in {title}"]
    )


def _flagged_ends(distinct: Sequence[Cells], ids: Ints, misc: int, tag: int | None) -> Ints:
    """Returns where HIPE's flag ends a sentence. It is automatic, so an entity overrules it."""
    flagged = np.array(["EndOfSentence" in cells[misc] for cells in distinct], dtype=bool)
    goes_on = np.array([tag is not None and c[tag][:2] in ("I-", "E-") for c in distinct], bool)
    return np.flatnonzero(flagged[ids[:-1]] & ~goes_on[ids[1:]]) + 1


def _changes(values: Iterable[str], ids: Ints) -> Bools:
    """Returns where a column takes a new value. An empty cell repeats the one above it."""
    _, value_ids = factorise(["", *values])
    column = value_ids[1:][ids]
    filled = np.flatnonzero(column)
    changes = np.zeros(len(ids), dtype=bool)
    changes[filled] = np.diff(column[filled], prepend=0) != 0
    return changes


def name_documents(
    file: str, ids_by_start: dict[int, str], openings: dict[int, str] | None = None
) -> tuple[Document, ...]:
    """Returns the documents. One with no id is named after its file, and numbered among others."""
    stem = stem_of(Path(file))
    return tuple(
        Document(
            own or (f"{stem}-{number}" if len(ids_by_start) > 1 else stem),
            start,
            file,
            has_id=bool(own),
            opening=openings.get(start, "") if own and openings else "",
        )
        for number, (start, own) in enumerate(sorted(ids_by_start.items()), start=1)
    )
