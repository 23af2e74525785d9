"""Keeps what a file has beside its labels when it is written again, or names what is lost."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ensemble.common.errors import counted, warn
from ensemble.formats import data_files, render
from ensemble.formats.base import File, Format, Reading, ReadOptions, Tagging, abridged
from ensemble.formats.brat import Brat
from ensemble.formats.columns import Columns
from ensemble.formats.conllu import Conllu
from ensemble.formats.patching import relabelled_text, write_same
from ensemble.formats.shared.rows import DOCSTART, NEW_DOCUMENT, RowKind
from ensemble.formats.shared.tables import parse_table
from ensemble.storage.lines import split_lines
from ensemble.storage.output import write_text
from ensemble.storage.paths import suffix_of

_BOOKKEEPING = re.compile(r"doc|(.*_)?(id|index|hash|status)")


def rewrite(
    reading: Reading, source: Path, output: Path | BinaryIO, options: ReadOptions, tagging: Tagging
) -> bool:
    """Writes a format again with the lines that hold no labels, such as comments and relations.

    Returns False if it has none, or if they cannot be kept.
    """
    files = [File(path, options.levels()[0]) for path in data_files(source)]
    if not all(file.path.is_file() for file in files):
        return False
    if reading.format == Columns.name:
        return _write_with_comments(reading, files, output, tagging)
    if reading.skipped or tagging.levels > 1 or not any(reading.extras.values()):
        return False
    if reading.format == Brat.name and isinstance(output, Path):
        if suffix_of(output) == ".ann" and not source.is_file():
            return False
        write_same(reading.tagged(), source, output, options)
        return True
    if reading.format == Conllu.name and all(map(Conllu.is_standard, files)):
        _write(
            output, [relabelled_text(file, tagging.scheme).strip("\n") + "\n\n" for file in files]
        )
        return True
    return False


def _write_with_comments(
    reading: Reading, files: Sequence[File], output: Path | BinaryIO, tagging: Tagging
) -> bool:
    labels = reading.tagged()
    if not reading.extras.get("comment") or labels.covered:
        return False
    comments: defaultdict[int, list[str]] = defaultdict(list)
    tokens = 0
    for file in files:
        tokens += _find_comments(file, tokens, comments)
    if tokens != len(labels.corpus):
        return False
    chunks = render(labels, tagging.scheme, Columns.name, tagging.levels)
    _write(output, _with_comments(chunks, comments))
    return True


def _find_comments(file: File, first: int, comments: dict[int, list[str]]) -> int:
    """Lists each comment under the number of the token below it, and counts the file's tokens."""
    with warnings.catch_warnings(action="ignore"):  # It has been read once already.
        table = parse_table(Columns().rows(file.text, str(file.path), file.options), file.options)
    kinds = dict(zip(table.rows.lines.tolist(), table.kinds.tolist(), strict=True)) if table else {}
    tokens = 0
    for number, line in enumerate(split_lines(file.text, str(file.path)), start=1):
        kind = kinds.get(number, RowKind.COMMENT)  # Those above a header have no kind.
        tokens += kind == RowKind.TOKEN
        if line.startswith("#") and kind in (RowKind.COMMENT, RowKind.DOCUMENT, RowKind.HEADING):
            comments[first + tokens].append(line + "\n")
    return tokens


def _with_comments(chunks: Iterable[str], comments: dict[int, list[str]]) -> Iterator[str]:
    position = 0
    for chunk in chunks:
        if chunk.startswith(DOCSTART) or NEW_DOCUMENT.match(chunk):
            if not any(NEW_DOCUMENT.match(line) for line in comments.get(position, ())):
                yield chunk
            continue
        for row in chunk.split("\n")[:-1]:
            if row:
                yield from comments.pop(position, ())
                position += 1
            yield row + "\n"
    yield from comments.get(position, ())


def _write(output: Path | BinaryIO, texts: Iterable[str]) -> None:
    if isinstance(output, Path):
        write_text(output, texts)
    else:
        output.writelines(map(str.encode, texts))


def warn_of_losses(reading: Reading, format: Format) -> None:
    """Names what the reading, or its file, has and the format will not be given."""
    corpus = reading.corpus
    lost = [counted(count, kind) for kind, count in reading.extras.items() if count]
    if corpus.columns and not format.holds_columns(corpus):
        lost.append(counted(len(corpus.columns), "other column"))
    names: dict[str, None] = {}
    for record in corpus.records:
        if not format.holds_fields(record):
            fields = dict(record.fields)
            of_spans = (name for own in fields.pop("spans", {}).values() for name in own)
            names |= dict.fromkeys(
                [*(n for n, v in fields.items() if v not in (None, "", [], {})), *of_spans]
            )
    if named := [repr(name) for name in names if not _BOOKKEEPING.fullmatch(str(name))]:
        lost.append(f"the {'fields' if named[1:] else 'field'} {abridged(named)}")
    if lost:
        warn(f"{reading.name}: left out {', '.join(lost)}, in writing {format.name}")
