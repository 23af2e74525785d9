"""The one reader of CSV and tab-separated tables, of any size."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ensemble.common.arrays import Ints, factorise
from ensemble.common.errors import EnsembleError, counted
from ensemble.storage import limits
from ensemble.storage.lines import head_lines
from ensemble.storage.text import TextStream

Row = list[str]

_DELIMITERS = "\t;,|"
_PADDING = " \t\n\xa0\ufeff\x1a"
_MAX_TITLE_ROWS = 20


def guess_delimiter(
    text: str,
    evidence: Callable[[list[Row], str], float] | None = None,
    candidates: str = _DELIMITERS,
) -> str | None:
    """Returns the delimiter with most evidence in the first lines, or None. Ties go to the earlier.

    `evidence` judges the rows that a delimiter gives. By default, it counts those of one width.
    """
    lines = [line for line in head_lines(text) if line.strip()][:300]

    def weight(delimiter: str) -> float:
        rows = [_split_ignoring_quotes(line, delimiter) for line in lines]
        if evidence:
            return evidence(rows, delimiter)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    weights = dict(zip(candidates, map(weight, candidates), strict=True))
    return max(weights, key=weights.__getitem__) if any(weights.values()) else None


def csv_records(
    stream: TextStream, is_header: Callable[[Row], bool]
) -> Iterator[tuple[int, dict[str, str] | EnsembleError]] | None:
    """Returns the rows below the header, by its names and with their lines; None if it has none.

    Titles above the header, repeats of it and a Markdown fence are skipped. A short row lacks its
    last names, and a row with too many cells comes as an `EnsembleError` in its place.
    """

    def has_header(rows: list[Row], _: str) -> bool:
        return any(map(is_header, rows[:_MAX_TITLE_ROWS]))

    delimiter = guess_delimiter(stream.head, has_header)
    if delimiter is None:
        return None
    headings = (
        is_header(_split_ignoring_quotes(line, delimiter)) for line in head_lines(stream.head)
    )
    above = next(number for number, found in enumerate(headings) if found)
    return _records(csv_rows(stream, delimiter, above), delimiter, stream.name)


def csv_rows(stream: TextStream, delimiter: str, above: int = 0) -> Iterator[tuple[int, Row]]:
    """Yields the rows that are not empty, without padding, each with its line."""
    lines = itertools.islice(stream.lines(), above, None)
    if delimiter == "\t":
        rows = _tabbed_rows(lines, above + 1)
    else:
        trimmed = (line.rstrip(" \t\n\x1a") + "\n" for line in lines)
        rows = quoted_rows(trimmed, delimiter, stream.name, above=above)
    for line, cells in rows:
        if any(stripped := [cell.strip(_PADDING) for cell in cells]):
            yield line, stripped


def quoted_rows(
    lines: Iterable[str], delimiter: str, name: str, *, above: int = 0, strict: bool = True
) -> Iterator[tuple[int, Row]]:
    """Yields every row as it stands, with the line on which it starts."""
    reader, line = _reader(lines, delimiter, strict), above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise EnsembleError(
            f"{name}:{line}: a quote is out of place in this row ({error})",
            'Inside a quoted cell, " is written "".',
        ) from None


def all_quoted_rows(
    text: str, delimiter: str, name: str
) -> tuple[list[tuple[str, ...]], Ints, Ints]:
    """Returns a text's distinct rows, each row's index among them, and the line it starts on."""
    reader = _reader(io.StringIO(text, newline=""), delimiter, strict=False)
    with suppress(csv.Error):
        distinct, ids = factorise(map(tuple, reader))
        if reader.line_num == len(ids):
            return distinct, ids, np.arange(1, len(ids) + 1, dtype=np.int32)
    # Some row is faulty or has several lines, so this time each one's line is asked for.
    rows = list(quoted_rows(io.StringIO(text, newline=""), delimiter, name, strict=False))
    distinct, ids = factorise(tuple(cells) for _, cells in rows)
    return distinct, ids, np.array([line for line, _ in rows], dtype=np.int32)


def _tabbed_rows(lines: Iterator[str], number: int) -> Iterator[tuple[int, Row]]:
    """Many writers of tab-separated text quote nothing, so a stray quote is part of its cell."""
    while line := next(lines, ""):
        cells, taken = line.split("\t"), 1
        if line.startswith('"') or '\t"' in line:
            lines, ahead = itertools.tee(lines)
            reader = _reader(itertools.chain([line], ahead), "\t", strict=True)
            try:
                quoted = next(reader)
                # Two stray quotes in one column would swallow the rows between them.
                if not any("\n" in cell and "\t" in cell for cell in quoted):
                    cells, taken = quoted, reader.line_num
            except csv.Error:
                pass
            del reader, ahead  # Or `tee` would keep every later line for them.
            next(itertools.islice(lines, taken - 1, taken - 1), None)
        yield number, cells
        number += taken


def _records(
    rows: Iterator[tuple[int, Row]], delimiter: str, name: str
) -> Iterator[tuple[int, dict[str, str] | EnsembleError]]:
    header = next(rows)[1]
    while not header[-1]:
        header.pop()
    for line, cells in rows:
        if any(cells[len(header) :]):
            fault = f"{name}:{line}: expected {counted(len(header), 'cell')}, found {len(cells)}"
            remedy = f"Put quotes around each cell that holds {delimiter!r}."
            yield line, EnsembleError(fault, remedy)
        elif cells[: len(header)] not in (header, ["```"]):
            yield line, dict(zip(header, cells, strict=False))


def _split_ignoring_quotes(line: str, delimiter: str) -> Row:
    return [cell.strip(_PADDING).strip('"') or cell.strip(" ") for cell in line.split(delimiter)]


def _reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    csv.field_size_limit(limits.LINE_CHARACTERS)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
