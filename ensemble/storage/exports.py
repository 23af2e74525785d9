"""A table of results as CSV, Markdown or LaTeX. In each, a cell's text stays text."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

TableFormat = Literal["markdown", "latex", "csv"]
Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"\s*[=+@-](?![\d.]*\Z)")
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
    if format == "csv":
        return "".join(csv_lines(header, rows))
    cells = [[" ".join(("" if c is None else str(c)).split()) for c in r] for r in (header, *rows)]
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
    """An apostrophe keeps a spreadsheet from running a cell that looks like a formula."""
    for row in itertools.chain([header], rows):
        line = io.StringIO()
        cells = (f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row)
        csv.writer(line, delimiter=delimiter).writerow(cells)
        yield line.getvalue().removesuffix("\r\n") + "\n"
