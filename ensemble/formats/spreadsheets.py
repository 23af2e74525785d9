"""CSV and TSV, as spreadsheets save them."""

import functools
import itertools
import re
from collections import deque
from collections.abc import Iterator

import numpy as np

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.tags import is_tag
from ensemble.formats.base import File, ReadOptions, Tagging
from ensemble.formats.shared.layout import Cells, is_header, trimmed
from ensemble.formats.shared.rows import TableRows
from ensemble.formats.shared.tables import TableFormat
from ensemble.storage import limits
from ensemble.storage.csv_stream import Row, all_quoted_rows, guess_delimiter
from ensemble.storage.exports import csv_cell, unguarded
from ensemble.storage.lines import head_lines, split_lines

_OUR_HEADER = ("document", "sentence", "token")
_OUR_HEADER_LINE = re.compile('"?' + '"?[,;\t]"?'.join(_OUR_HEADER))
# One that ends its line, or that has another such before it, as no token in CoNLL's files does.
_QUOTED_CELL = re.compile(r'(?:(?<![^\t])(?=[^\t]*$)|(?<=[^\t]"\t))"([^\t]+)"(?![^\t])')
_EXCEL_HINT = re.compile(r"\Asep=.(?=[\r\n])")


class Tsv(TableFormat):
    name = "tsv"
    suffixes = (".tsv",)
    quoted = True
    delimiter = "\t"
    """The one that is written."""

    def detect(self, file: File) -> bool:
        is_tabbed = file.cached(_delimiter_in) == "\t"
        return is_tabbed and (file.suffix == ".csv" or _is_quoted_tsv(file.text, file.suffix))

    def delimiter_of(self, text: str, options: ReadOptions) -> str:
        return self.delimiter

    def rows(self, text: str, name: str, options: ReadOptions) -> TableRows:
        delimiter = self.delimiter_of(text, options)
        text = _EXCEL_HINT.sub("", text[:10]) + text[10:]
        if len(text) > limits.LINE_CHARACTERS:
            deque(split_lines(text, name), maxlen=0)  # For the limit on a line.
        ours = _is_ours(text)
        # Python's csv module, on Windows, doubles the CR unless it is told not to.
        source = text if ours else text.replace("\r\r\n", "\n")
        distinct, ids, lines = all_quoted_rows(source, delimiter, name)
        if len(ids) and not ours:
            # If each row starts on the next line, only the last can hold a line end.
            for number in ids[-1:] if lines[-1] == len(ids) else range(len(distinct)):
                if "\n" in (joined := "".join(distinct[number])) or "\r" in joined:
                    place = f"{name}:{lines[np.argmax(ids == number)]}"
                    _refuse_swallowed_rows(distinct[number], delimiter, place)

        def cleaned(cells: Cells) -> Cells:
            if not (joined := "".join(cells)).strip(" \t"):
                return ()
            if not ours:
                return trimmed(cells)
            return tuple(map(unguarded, cells)) if "'" in joined else cells

        # Where no cell has padding or a guard, only a row that ends blank has anything to lose.
        is_tidy = "'" not in source if ours else not _may_be_padded(source, delimiter)
        distinct = [c if is_tidy and c and c[-1].strip() else cleaned(c) for c in distinct]
        return TableRows(name, self.name, distinct, ids, lines, delimiter)

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterator[str]:
        delimiter = self.delimiter
        corpus = annotation.corpus
        others = [f"column{number + 2}" for number in range(len(corpus.columns))]
        inner = [f"tag{level}" for level in range(2, tagging.levels + 1)]
        yield delimiter.join([*_OUR_HEADER, *others, "tag", *inner]) + "\n"
        cell = functools.cache(functools.partial(csv_cell, exact=True))
        tokens = (token or " " for token in corpus.tokens)
        cells = zip(tokens, *corpus.columns, *tagging.columns(annotation), strict=True)
        for number, (start, end) in enumerate(corpus.sentence_ranges(), start=1):
            document = cell(corpus.document_at(start).id)
            for row in itertools.islice(cells, end - start):
                own = map(cell, row)
                yield delimiter.join([document, str(number), *own]) + "\n"


class Csv(Tsv):
    name = "csv"
    suffixes = (".csv",)
    delimiter = ","

    def detect(self, file: File) -> bool:
        found = file.cached(_delimiter_in)
        return file.suffix == ".csv" if found is None else found not in " \t"

    def delimiter_of(self, text: str, options: ReadOptions) -> str:
        return _find_delimiter(text, options, ",;\t|") or guess_delimiter(text) or self.delimiter


def _delimiter_in(file: File) -> str | None:
    return _find_delimiter(file.text, file.options, "\t,;| ")


def _find_delimiter(text: str, options: ReadOptions, candidates: str) -> str | None:
    """Returns the delimiter that sets most tags apart, or a header's names."""

    def evidence(rows: list[Row], delimiter: str) -> float:
        split = [cells for row in rows if len(cells := tuple(filter(None, row))) > 1]
        tagged = sum(any(map(is_tag, row)) for row in split)
        has_header = any(is_header(row, options) for row in split[:20])
        if not has_header and 2 * len(split) < len(rows):  # Only a token, such as `A,B`.
            return 0
        # Spaces also pad the other delimiters, as in `Soria, B-LOC`.
        return (tagged + has_header) * (0.75 if delimiter == " " else 1)

    head = "\n".join(head_lines(text))
    return guess_delimiter(head, evidence, "".join(c for c in candidates if c in head))


def _is_quoted_tsv(text: str, suffix: str) -> bool:
    """Returns whether quotes enclose cells. In CoNLL's tabbed files they are tokens."""
    if _is_ours(text):
        return True
    lines = (line for line in head_lines(text) if '"' in line)
    if any(is_tag(cell) for line in lines for cell in _QUOTED_CELL.findall(line)):
        return True
    if suffix == ".conll":
        return False
    needs_quotes = False
    for match in re.finditer(r'"(?<![^\t\r\n]")[^\t\r\n]*', text):  # Cells that open with one.
        if not re.fullmatch(r'"(?:[^"]|"")+"', cell := match[0]):
            return False
        needs_quotes = needs_quotes or '""' in cell or cell in ('","', '";"')
    return needs_quotes


def _may_be_padded(text: str, delimiter: str) -> bool:
    """Spaces before a cell do not count, unless they are in its quotes: the reader skips them."""
    marks = (f" {delimiter}", " \n", " \r", ' "', '" ', "\ufeff")
    return text.endswith(" ") or any(mark in text for mark in marks)


def _is_ours(text: str) -> bool:
    return any(map(_OUR_HEADER_LINE.match, head_lines(text)[:20]))


def _refuse_swallowed_rows(record: Cells, delimiter: str, place: str) -> None:
    inside = (line for cell in record for line in re.split(r"[\r\n]+", cell)[:-1])
    if any(is_tag(line.rsplit(delimiter)[-1].strip()) for line in inside if delimiter in line):
        raise EnsembleError(
            f"{place}: a quote opens here and runs on over other rows",
            'In CSV, the token " is written """".',
        )
