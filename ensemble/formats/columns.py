"""CoNLL-style columns: a token a line, tabs or spaces between cells, no quoting."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import factorise
from ensemble.core.errors import EnsembleError, excerpt
from ensemble.core.schemes import OUTSIDE, Scheme
from ensemble.formats.layout import Cells
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.rows import DOCSTART, Rows, read_rows
from ensemble.formats.text import split_lines

_TOKENS_AT_ONCE = 2**16


def read_columns(text: str, name: str, options: ReadOptions) -> Reading:
    lines, ids = factorise(itertools.chain.from_iterable(split_lines(text, name)))
    filled = [line for line in lines if line.strip(" \t") and not line.startswith(("#", DOCSTART))]
    tabbed = 2 * sum("\t" in line.strip("\t") for line in filled) >= len(filled)
    cells = list(map(_split_at_tabs if tabbed else _split_at_spaces, lines))
    numbers = np.arange(1, len(ids) + 1, dtype=np.int32)
    return read_rows(Rows(name, "columns", cells, ids, numbers), options)


def trimmed(cells: Sequence[str]) -> Cells:
    """Cells without their padding. Only ASCII spaces are that: U+00A0 may be a token."""
    stripped = [cell.strip(" ") for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    if stripped:
        # Joining files leaves a byte order mark mid-way; spaCy has tokens that are only spaces.
        stripped[0] = stripped[0].removeprefix("\ufeff") or cells[0]
    return () if stripped == ["\ufeff"] else tuple(stripped)


def _split_at_tabs(line: str) -> Cells:
    return trimmed(line.split("\t"))


def _split_at_spaces(line: str) -> Cells:
    return trimmed([cell for cell in line.replace("\t", " ").split(" ") if cell])


def write_columns(annotation: Annotation, scheme: Scheme) -> Iterator[str]:
    corpus = annotation.corpus
    tokens = [corpus.tokens] if corpus.has_text else []
    columns = [*tokens, *corpus.columns, annotation.token_tags(scheme)]
    marker = "\t".join([DOCSTART, *("-X-" for _ in corpus.columns), OUTSIDE]) + "\n\n"
    marked = {document.start for document in corpus.documents if len(corpus.documents) > 1}
    for first, last in corpus.sentence_ranges():
        if first in marked:
            yield marker
        for start in range(first, last, _TOKENS_AT_ONCE):
            end = min(last, start + _TOKENS_AT_ONCE)
            rows = list(map("\t".join, zip(*(c[start:end] for c in columns), strict=True)))
            text = "\n".join(rows) + "\n"
            if text.count("\t") + text.count("\n") != len(rows) * len(columns) or "\r" in text:
                raise _unwritable(annotation, start, rows, len(columns))
            yield text
        yield "\n"


def _unwritable(annotation: Annotation, start: int, rows: list[str], width: int) -> EnsembleError:
    row = next(i for i, r in enumerate(rows) if r.count("\t") >= width or "\n" in r or "\r" in r)
    return EnsembleError(
        f"{annotation.corpus.locate(start + row)}: columns cannot hold the tab or line break "
        f"in {excerpt(rows[row])}",
        "Write .jsonl or .csv instead.",
    )
