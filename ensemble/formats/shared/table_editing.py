"""Changes or adds the tags of a file that has a token, or a sentence, in each row."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.columns import column_rows
from ensemble.formats.conllu import Fields
from ensemble.formats.sentences import PIPED, SentenceTable
from ensemble.formats.shared.editing import LINE, Attempt, Edit, edited, new_tags, speller
from ensemble.formats.shared.rows import DOCSTART, RowKind
from ensemble.formats.shared.tables import parse_table
from ensemble.formats.spreadsheets import spreadsheet_rows
from ensemble.formats.webanno import ENTITY_LAYER, Layers, escaped
from ensemble.storage.exports import csv_cell
from ensemble.storage.lines import without_fence

_REST_OF_THE_LINE = re.compile(r"[^\r\n]*")


class _Editor:
    """Replaces pieces of a text, which are found by walking along its rows."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self._line_starts = bounds_of(map(len, LINE.findall(text))).tolist()
        self._edits: list[Edit] = []

    def go_to(self, line: int, past: Iterable[str] = ()) -> None:
        """Moves to a line, and past these cells, whose quotes may be doubled there."""
        self.position = self._line_starts[line - 1]
        for cell in past:
            for piece in cell.split('"'):
                self.position = self.text.index(piece, self.position) + len(piece)

    def replace(self, old: str, new: str, *, in_csv: bool = False) -> None:
        """Replaces the next `old`, and moves past it."""
        start = self.text.index(old, self.position)
        self.position = start + len(old)
        if new != old:
            is_quoted = (
                self.text[start - 1 : start] == '"' == self.text[self.position : self.position + 1]
            )
            needs_quotes = in_csv and not is_quoted and re.search('[",;]', new)
            self._edits.append((start, self.position, csv_cell(new) if needs_quotes else new))

    def rest(self) -> str:
        return (_REST_OF_THE_LINE.match(self.text, self.position) or [""])[0]

    def append(self, new: str) -> None:
        end = self.position + len(self.rest())
        self._edits.append((end, end, new))

    def edited(self) -> str:
        return edited(self.text, self._edits)


def correct_table(text: str, reading: Reading, wanted: Annotation, options: ReadOptions) -> Attempt:
    """Returns columns, CSV or TSV with new tags: in their column, or in a new last one."""
    content, in_csv = _content(text), reading.format != "columns"
    if in_csv:
        rows = spreadsheet_rows(content, reading.name, reading.format, options)
    else:
        rows = column_rows(content, reading.name)
    table = parse_table(rows, options)
    assert table is not None
    layout, editor = table.layout, _Editor(text)
    column = layout.slot if layout.tag is None else layout.tag
    delimiter = rows.delimiter if in_csv or layout.width > 1 else "\t"
    tokens = np.flatnonzero(table.kinds == RowKind.TOKEN)
    is_numbered = column is not None and table.rows[tokens[0]][column].isdecimal()
    spell = speller(text, reading, options.labels if is_numbered else ())
    for position, tag in new_tags(reading, wanted, spell).items():
        cells = table.rows[tokens[position]]
        if column is not None and cells[column] == tag:
            continue
        editor.go_to(table.rows.lines[tokens[position]], cells[:column])
        if column is not None and cells[column]:
            editor.replace(cells[column], tag, in_csv=in_csv)
        else:
            is_open = column is not None and editor.rest().endswith(delimiter)
            editor.append(delimiter * (not is_open) + (csv_cell(tag) if in_csv else tag))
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


def correct_sentence_rows(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Attempt:
    """Returns the text with new items in its lists of tags, or with a column of such lists."""
    table, editor = SentenceTable.of(_content(text), reading.name, options), _Editor(text)
    column = table.layout.slot if table.layout.tag is None else table.layout.tag
    is_numbered = column is not None and table.lists[0][column][0].isdecimal()
    changes = new_tags(reading, wanted, speller(text, reading, options.labels * is_numbered))
    sentences = zip(table.rows.items(), table.lists, reading.corpus.sentence_ranges(), strict=True)
    for (line, cells), lists, (start, end) in sentences:
        olds = [""] * (end - start) if column is None else lists[column]
        news = [changes.get(position, old) for position, old in enumerate(olds, start)]
        editor.go_to(line, () if table.delimiter == PIPED else cells[:column])
        if table.delimiter == PIPED:
            for cell, parts, new in zip(cells, zip(*lists, strict=True), news, strict=True):
                at = len(parts) if column is None else column
                editor.replace(cell, "|".join([*parts[:at], new, *parts[at + 1 :]]))
        elif column is None:
            editor.append(table.delimiter + csv_cell(repr(news)))
        else:
            for old, new in zip(olds, news, strict=True):
                editor.replace(old, new)
    if column is None and table.header_line:
        editor.go_to(table.header_line)
        editor.append(f"{table.delimiter}tags")
    return editor.edited(), options


def correct_conllu(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Attempt:
    """Returns the text with new tags in their column, or in MISC under the key that it uses."""
    fields, lines = Fields.of(_content(text), reading.name, options), LINE.findall(text)
    if (place := fields.place) is None:
        raise LookupError
    items = (fields.item_in(line.strip().split("\t")) for line in lines)
    key = str(options.tag_column) if len(fields.keys) == 1 and options.tag_column else "NER"
    example = next(filter(None, items), f"{key}=" * (fields.column is None) + OUTSIDE)
    prefix = example.removesuffix(fields.tag_in(example))
    for position, tag in new_tags(reading, wanted, speller(text, reading, options.labels)).items():
        cells, end = _cells_and_end(lines[number := _line_of(reading, position)])
        old = fields.item_in([cell.strip(" ") or "_" for cell in cells])
        if old or tag != OUTSIDE or reading.annotation is None:  # A file may leave O unsaid.
            new = old.removesuffix(fields.tag_in(old)) + tag if old else prefix + tag
            cells[place] = fields.with_item(cells[place], old, new)
            lines[number] = "\t".join(cells) + end
    return "".join(lines), options


def correct_webanno(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Attempt:
    """Returns the text with its layer written anew on the tokens whose spans change."""
    layers, lines = Layers.of(_content(text), reading.name, options), LINE.findall(text)
    rows = {n: _cells_and_end(line) for n, line in enumerate(lines) if re.match(r"\d+-\d", line)}
    columns = layers.filled([cells for cells, _ in rows.values()]) or layers.candidates
    if not columns:  # An export leaves out a layer that has no spans.
        columns, layers = [len(layers.names)], replace(layers, names=(*layers.names, ""))
        last = max(n for n, line in enumerate(lines) if re.match(r"\W*#(FORMAT|T_SP)=", line))
        lines[last] += ENTITY_LAYER + _cells_and_end(lines[last])[1]
        for cells, _ in rows.values():
            cells.insert(columns[0], "_")
    layer = layers.names[columns[0]].partition(".")[0]
    features = [c for c, name in enumerate(layers.names) if name.partition(".")[0] == layer]
    old, new = set(reading.annotation.spans() if reading.annotation else ()), set(wanted.spans())
    ids = itertools.count(1 + max(map(int, re.findall(r"\[(\d+)\]", text)), default=0))
    for span in (*(old - new), *sorted(new - old)):
        id = f"[{next(ids)}]" if span in new and span.end - span.start > 1 else ""
        for position in range(span.start, span.end):
            cells = rows[_line_of(reading, position)][0]
            for column in features:
                value = escaped(span.type) if column == columns[0] else "*"
                cells[column] = value + id if span in new else "_"
    for number, (cells, end) in rows.items():
        lines[number] = "\t".join(cells) + end
    return "".join(lines), replace(options, tag_column=columns[0] + 1)


def _content(text: str) -> str:
    """Returns the text as its reader saw it, with the same lines."""
    return without_fence(text.removeprefix("\ufeff"))


def _cells_and_end(line: str) -> tuple[list[str], str]:
    body = line.rstrip("\r\n")
    return body.split("\t"), line[len(body) :]


def _line_of(reading: Reading, position: int) -> int:
    assert reading.corpus.lines is not None
    return int(reading.corpus.lines[position]) - 1
