"""A table of results as CSV, Markdown or LaTeX. In each, a cell's text stays text."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from ensemble.common.results import printable

TableFormat = Literal["markdown", "latex", "csv"]
Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"\s*[=+@-](?![\d.]*\Z)")
# A formula, what a spreadsheet would rewrite as a number or a date, and our own guard.
_REWRITTEN = re.compile(
    r"(?![1-9]\d{0,9}\Z|0\Z)['\s]*[=+\-@\t\r\d]|['\s]|[.,$€£]\d|(true|false)\Z"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d",
    re.IGNORECASE,
)
_CONTROLS = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_IN_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def export(header: Sequence[str], rows: Rows, format: TableFormat) -> str:
    """The first column is a name, and the others are figures."""
    cells = [
        [" ".join(printable("" if cell is None else str(cell)).split()) for cell in row]
        for row in (header, *rows)
    ]
    if format == "csv":
        return "".join(csv_lines(cells[0], cells[1:]))
    if format == "markdown":
        top, *body = ([re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", c) for c in row] for row in cells)
        rule = ["---", *["--:"] * (len(header) - 1)]
        return "".join(f"| {' | '.join(row)} |\n" for row in (top, rule, *body))
    escapes = str.maketrans(_IN_LATEX)
    first, *rest = (" & ".join(c.translate(escapes) for c in row) + r" \\" for row in cells)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    lines = (opening, r"\hline", first, r"\hline", *rest, r"\hline", r"\end{tabular}")
    return "".join(f"{line}\n" for line in lines)


def csv_lines(header: Sequence[str], rows: Rows, delimiter: str = ",") -> Iterator[str]:
    for row in itertools.chain([header], rows):
        yield delimiter.join(map(csv_cell, row)) + "\n"


def csv_cell(value: object, *, exact: bool = False) -> str:
    """Returns a cell, with an apostrophe before it if a spreadsheet would run it as a formula.

    An `exact` cell is also kept from turning into a number or a date, and `unguarded` restores it.
    """
    if not isinstance(value, str):
        return "" if value is None else str(value)
    cell = value if exact else _CONTROLS.sub(" ", value)
    if (_REWRITTEN if exact else _FORMULA).match(cell):
        cell = f"'{cell}"
    # The `csv` module quotes only at its own delimiter, and a spreadsheet may split at another.
    return '"' + cell.replace('"', '""') + '"' if re.search('[",;\t\r\n]', cell) else cell


def unguarded(cell: str) -> str:
    """Undoes the guard. An apostrophe that guards nothing, as in `'s`, was typed by someone."""
    return cell[1:] if cell.startswith("'") and _REWRITTEN.match(cell, 1) else cell
