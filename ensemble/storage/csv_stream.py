"""The rows of a CSV or tab-separated file too large to hold."""

import csv
import itertools
import re
from collections.abc import Iterator

from ensemble.core.errors import EnsembleError
from ensemble.storage import limits
from ensemble.storage.streams import TextStream


def csv_rows(stream: TextStream, delimiter: str, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line."""
    csv.field_size_limit(limits.LINE_CHARACTERS)
    lines = itertools.islice(stream.lines(), above, None)
    if delimiter == "\t":
        rows: Iterator[tuple[int, list[str]]] = enumerate(map(_tabbed_cells, lines), above + 1)
    else:
        rows = _quoted_rows(lines, delimiter, above, stream.name)
    for line, cells in rows:
        if any(stripped := [cell.strip(" \t\n\xa0\ufeff\x1a") for cell in cells]):
            yield line, stripped


def _tabbed_cells(line: str) -> list[str]:
    """Most writers of tab-separated text quote nothing, so a lone quote is part of its cell."""
    return [
        cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell
        for cell in line.removesuffix("\n").split("\t")
    ]


def _quoted_rows(
    lines: Iterator[str], delimiter: str, above: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    trimmed = (line.rstrip(" \t\n\x1a") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise EnsembleError(
            f"{name}:{line}: a quote is out of place in this row ({error})",
            'Inside a quoted cell, " is written "".',
        ) from None
