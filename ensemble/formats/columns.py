"""CoNLL-style columns: a token a line, tabs or spaces between cells, no quoting."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ensemble.common.errors import counted, excerpt, warn
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import OUTSIDE
from ensemble.core.tags import is_tag
from ensemble.formats.base import File, ReadOptions, Tagging
from ensemble.formats.shared.layout import Cells, trimmed
from ensemble.formats.shared.rows import DOCSTART, TableRows
from ensemble.formats.shared.tables import TableFormat
from ensemble.storage.lines import distinct_lines

_BREAKS = re.compile(r"[\t\r\n]")
_LINES_SAMPLED = 2000
_LABEL_STUDIO = " -X- _ "


class Columns(TableFormat):
    name = "columns"
    suffixes = (".conll",)
    other_suffixes = (".tsv",)
    quoted = False

    def detect(self, file: File) -> bool:
        return True

    def rows(self, text: str, name: str, options: ReadOptions) -> TableRows:
        lines, ids = distinct_lines(text, name)
        filled = [line for line in lines[:: 1 + len(lines) // _LINES_SAMPLED] if line.strip(" \t")]
        filled = [line for line in filled if not line.startswith(("#", DOCSTART))] or filled
        tabbed = 2 * sum("\t" in line.strip("\t") for line in filled) >= len(filled)
        tabbed = tabbed and not _also_spaced(filled)
        is_label_studio = all(_LABEL_STUDIO in line for line in filled)
        split = split_at_tabs if tabbed else _split_in_four if is_label_studio else _split_at_spaces
        numbers = np.arange(1, len(ids) + 1, dtype=np.int32)
        return TableRows(
            name, "columns", list(map(split, lines)), ids, numbers, "\t" if tabbed else " "
        )

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterator[str]:
        corpus = annotation.corpus
        tokens = [corpus.tokens] if corpus.has_text else []
        others = (writable(column, "_") for column in corpus.columns)
        columns = [*map(writable, tokens), *others, *tagging.columns(annotation)]
        marker = (
            "\t".join([DOCSTART, *("-X-" for _ in corpus.columns), *[OUTSIDE] * tagging.levels])
            + "\n\n"
        )
        openings = {
            document.start: f"{document.opening}\n" if document.opening else marker
            for document in corpus.documents
            if document.opening or len(corpus.documents) > 1
        }
        rows = map("\t".join, zip(*columns, strict=True))
        for start, end in corpus.sentence_ranges():
            if start in openings:
                yield openings[start]
            yield "\n".join(itertools.islice(rows, end - start)) + "\n\n"


def _also_spaced(lines: Sequence[str]) -> bool:
    """`paste` adds a column with a tab to a file that has spaces. Few tokens hold a space."""
    spaced = sum(" " in line.partition("\t")[0].strip(" ") for line in lines)
    return spaced == len(lines) >= 10 and len({len(_split_at_spaces(line)) for line in lines}) == 1


def split_at_tabs(line: str) -> Cells:
    is_tidy = line and " " not in line and line[-1] != "\t" and line[0] != "\ufeff"
    return (tuple if is_tidy else trimmed)(line.split("\t"))


def _split_at_spaces(line: str) -> Cells:
    cells = tuple(filter(None, line.replace("\t", " ").split(" ")))
    return trimmed(cells) if "\ufeff" in line else cells


def _split_in_four(line: str) -> Cells:
    """Label Studio parts its cells with spaces, though a type may hold some."""
    token, found, tag = line.partition(_LABEL_STUDIO)
    tags = _split_at_spaces(tag)
    if found and not any(map(is_tag, tags[1:])):
        return trimmed([token, "-X-", "_", tag])
    return _split_at_spaces(line)


def writable(cells: Sequence[str], empty: str = " ") -> Sequence[str]:
    """Returns the cells with a space for each tab and line break, and with none empty."""
    distinct = set(cells)
    if "" not in distinct and not _BREAKS.search("".join(distinct)):
        return cells
    corrected = [_BREAKS.sub(" ", cell) or empty for cell in cells]
    changed = [cell for cell, new in zip(cells, corrected, strict=True) if cell and cell != new]
    if changed:
        count = counted(len(changed), "token")
        warn(f"wrote spaces for the tabs and line breaks in {count}, such as {excerpt(changed[0])}")
    return corrected
