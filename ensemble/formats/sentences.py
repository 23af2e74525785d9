"""A sentence a row: lists in the cells of a table, or spaCy's `token|POS|tag` items."""

import ast
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensemble.common.arrays import factorise, ints
from ensemble.common.errors import EnsembleError, counted
from ensemble.core.corpus import Corpus
from ensemble.core.tags import is_tag
from ensemble.formats.base import (
    File,
    Patched,
    Reading,
    ReadOptions,
    Relabelling,
    TextFormat,
    skipped_lines,
)
from ensemble.formats.shared.editing import (
    RowEditor,
    as_read,
    new_tags,
)
from ensemble.formats.shared.labels import with_tags
from ensemble.formats.shared.layout import TOKEN_NAMES, Cells, Layout, infer_layout, normalised
from ensemble.formats.shared.tables import name_documents
from ensemble.storage.csv_stream import Row, csv_rows
from ensemble.storage.exports import csv_cell
from ensemble.storage.text import TextStream

PIPED = " "
_ROWS_TRIED, _LINES_TRIED, _TOKENS_SAMPLED = 30, 300, 2000
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"{_STRING}|[^\s,]+")
_LIST = re.compile(rf"\[(?:{_STRING}|-?\d+|[\s,]|\.\.\.)*+\]")


class Sentences(TextFormat):
    name = "sentences"

    def detect(self, file: File) -> bool:
        return holds_sentences(file.text, file.options)

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        table = SentenceTable.of(text, name, options)
        layout, sentences = table.layout, [columns[0] for columns in table.lists]
        corpus = replace(
            Corpus.from_sentences(sentences),
            tokens=table.column(layout.token)
            if layout.token is not None
            else [""] * sum(map(len, sentences)),
            documents=name_documents(name, {0: ""} if sentences else {}),
            columns=tuple(filter(any, map(table.column, layout.others))),
            lines=np.repeat(ints(table.rows), list(map(len, sentences))),
        )
        reading = Reading(name, "sentences", corpus)
        if layout.tag is not None:
            tags = factorise(table.column(layout.tag))
            reading = with_tags(reading, *tags, options.labels, options.task)
        return replace(reading, skipped=table.skipped).with_notes(layout.notes)

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text with new items in its lists of tags, or with a column of such lists."""
        reading, options = change.reading, change.options
        table, editor = SentenceTable.of(as_read(text), reading.name, options), RowEditor(text)
        column = table.layout.slot if table.layout.tag is None else table.layout.tag
        is_numbered = column is not None and table.lists[0][column][0].isdecimal()
        changes = new_tags(change, text, options.labels if is_numbered else ())
        sentences = zip(
            table.rows.items(), table.lists, reading.corpus.sentence_ranges(), strict=True
        )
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


def holds_sentences(text: str, options: ReadOptions) -> bool:
    return _shape(text, options) is not None


@dataclass(frozen=True)
class SentenceTable:
    """A file's sentences, each as a list of items for each column."""

    delimiter: str
    header: Cells
    header_line: int
    rows: dict[int, Row]
    """The cells of each sentence as they stand, by its line."""
    lists: list[list[list[str]]]
    layout: Layout
    skipped: tuple[int, ...]

    @classmethod
    def of(cls, text: str, name: str, options: ReadOptions) -> Self:
        if not (shape := _shape(text, options)):
            raise EnsembleError(
                f"{name}: found no rows that hold lists of tokens", "Leave out `input_format`."
            )
        delimiter, width, listed = shape
        header, header_line = ("",) * width, 0
        rows: dict[int, Row] = {}
        lists, faults = [], {}
        for line, cells in _rows(text, name, delimiter):
            columns = _columns(cells, delimiter)
            lengths = [len(columns[c]) if c < len(columns) else 0 for c in listed]
            if not rows and _is_header(cells, columns, listed, options):
                header, header_line = (*cells, *header)[:width], line
            elif len(set(lengths)) > 1 or not columns:
                found = " and ".join(map(str, lengths))
                faults[line] = (
                    f"expected {counted(len(listed), 'list')} of one length, found {found}"
                )
            elif lengths[0] and tuple(cells[:width]) != header:
                rows[line] = cells
                lists.append(
                    [columns[c] if c in listed else [""] * lengths[0] for c in range(width)]
                )
        skipped = skipped_lines(faults, name, options)

        names = [title if column in listed else "" for column, title in enumerate(header)]
        tokens = (cells for columns in lists for cells in zip(*columns, strict=True))
        sample = list(itertools.islice(tokens, _TOKENS_SAMPLED)) or [("",) * width]
        if options.token_column is None and set(TOKEN_NAMES).isdisjoint(map(normalised, names)):
            wordy = (c for c in listed if not all(is_tag(cells[c]) for cells in sample))
            names[next(wordy, listed[0])] = "token"
        layout = infer_layout(name, tuple(names), sample, sample, options)
        return cls(delimiter, header, header_line, rows, lists, layout, skipped)

    def column(self, number: int) -> list[str]:
        return [item for columns in self.lists for item in columns[number]]


def _shape(text: str, options: ReadOptions) -> tuple[str, int, list[int]] | None:
    """Returns the delimiter, the width and the columns of lists that most opening rows have."""
    head = "\n".join(text[:100_000].split("\n", _LINES_TRIED)[:_LINES_TRIED])
    for delimiter in ("\t", ",", ";", PIPED):
        shapes, lengths = [], set()
        with suppress(EnsembleError):
            for _, cells in itertools.islice(_rows(head, "", delimiter), _ROWS_TRIED):
                columns = _columns(cells, delimiter)
                shapes.append((len(columns), _listed(cells, columns, delimiter, options)))
                lengths.add(max(map(len, columns), default=0))
        if len(shapes) > 9 and len(lengths) == 1 and "[" not in head:
            continue  # Columns that have spaces between some, and another delimiter between others.
        usual = max((shape for shape in shapes if shape[1]), key=shapes.count, default=None)
        if usual and 2 * shapes.count(usual) >= len(shapes):
            return delimiter, *usual
    return None


def _listed(
    cells: Row, columns: list[list[str]], delimiter: str, options: ReadOptions
) -> list[int]:
    """Returns the columns that are as long as a row's list of tags, or of quoted strings."""
    if delimiter != PIPED and any(len(items) == 1 and is_tag(items[0]) for items in columns):
        return []
    for column in reversed(range(len(columns))):
        items = columns[column]
        alike = [c for c, other in enumerate(columns) if len(other) == len(items)]
        is_bracketed = delimiter != PIPED and _LIST.fullmatch(cells[column])
        are_labels = options.task == "tokens" or all(
            is_tag(item) or (options.labels and item.isdecimal()) for item in items
        )
        lists = [c for c in alike if len(items) > 1 or (is_bracketed and _LIST.fullmatch(cells[c]))]
        if items and is_bracketed and (lists[1:] or cells[column].strip("[ ")[0] in "'\""):
            return lists
        if len(items) > 1 and are_labels and alike[1:] and items not in columns[:column][:1]:
            return alike
    return []


def _is_header(
    cells: Row, columns: list[list[str]], listed: list[int], options: ReadOptions
) -> bool:
    names = [cells[c] for c in listed if c < len(cells)]
    is_data = any(_LIST.fullmatch(name) or any(map(is_tag, _items(name))) for name in names)
    is_data = is_data or any("|" in name or name.split()[:1] == ["0"] for name in names)
    if options.task == "tokens" or options.labels:
        return not is_data and any(normalised(name) in (*TOKEN_NAMES, "sentence") for name in names)
    return not is_data and not any(len(items) > 3 for items in columns)


def _rows(text: str, name: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    stream = TextStream.of(text, name)
    if delimiter == PIPED:
        lines = ((n, line.split()) for n, line in enumerate(stream.lines(), 1) if line.strip())
        return ((n, cells) for n, cells in lines if cells[0] != "#")
    rows = csv_rows(stream, delimiter)
    return ((n, cells) for n, cells in rows if not cells[0].startswith("# ") or any(cells[1:]))


def _columns(cells: Row, delimiter: str) -> list[list[str]]:
    if delimiter != PIPED:
        return list(map(_items, cells))
    width = min(cell.count("|") for cell in cells)
    parts = (cell.rsplit("|", width) for cell in cells)
    return list(map(list, zip(*parts, strict=True))) if width else []


def _items(cell: str) -> list[str]:
    """Returns the items of a list as Python, NumPy or JSON print it, or as a person types it."""
    if _LIST.fullmatch(cell):
        return list(map(_unquoted, _ITEM.findall(cell[1:-1])))
    by_commas = [item.strip() for item in cell.split(",")]
    is_tags = by_commas[1:] and all(is_tag(item) and " " not in item for item in by_commas)
    return by_commas if is_tags else [item for item in cell.split(" ") if item]


def _unquoted(item: str) -> str:
    if len(item) < 2 or item[0] not in "'\"" or item[-1] != item[0]:
        return item
    for parse in (json.loads, ast.literal_eval) if "\\" in item else ():
        with suppress(ValueError, SyntaxError, Warning):
            return str(parse(item)).encode(errors="replace").decode()
    return item[1:-1]
