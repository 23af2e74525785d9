"""Reads a corpus from any format. One table lists the formats, and how each is known."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import EnsembleError, counted, suggest, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.formats.base import FormatName, Reading, ReadOptions
from ensemble.formats.brat import read_brat
from ensemble.formats.columns import read_columns
from ensemble.formats.conllu import is_conllu, read_conllu
from ensemble.formats.datasets import DATASET_MAGIC, data_files, read_dataset
from ensemble.formats.docbin import DOCBIN_MAGIC, read_docbin
from ensemble.formats.grobid import is_grobid, read_grobid
from ensemble.formats.probabilities import with_probabilities
from ensemble.formats.pubtator import is_pubtator, read_pubtator
from ensemble.formats.sentences import is_sentence_rows, read_sentence_rows
from ensemble.formats.shapes import is_json, read_json
from ensemble.formats.spreadsheets import find_delimiter, is_quoted_tsv, read_csv, read_tsv
from ensemble.formats.webanno import is_webanno, read_webanno
from ensemble.storage.lines import without_fence
from ensemble.storage.paths import expand, is_brat, suffix_of
from ensemble.storage.text import Text, read_text


@dataclass(frozen=True)
class File:
    """A file whose format is to be found. It is opened as text only once that is asked for."""

    path: Path
    options: ReadOptions

    @cached_property
    def magic(self) -> bytes:
        """The first bytes; none of a pipe, which would lose them."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(8)

    @cached_property
    def text(self) -> Text:
        stored = read_text(self.path, self.options.encoding)
        return stored._replace(content=without_fence(stored.content))

    @cached_property
    def delimiter(self) -> str | None:
        return find_delimiter(self.text.content, self.options)

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)


class Format(NamedTuple):
    names: tuple[FormatName, ...]
    """What `input_format` calls it."""
    holds: Callable[[File], bool]
    read: Callable[[File], Reading]


def _from_path(reader: Callable[[Path, ReadOptions], Reading]) -> Callable[[File], Reading]:
    return lambda file: reader(file.path, file.options)


def _from_text(reader: Callable[[str, str, ReadOptions], Reading]) -> Callable[[File], Reading]:
    def read(file: File) -> Reading:
        reading = reader(file.text.content, str(file.path), file.options)
        return replace(reading, encoding=file.text.encoding)

    return read


def _by_text(test: Callable[[str], bool]) -> Callable[[File], bool]:
    return lambda file: test(file.text.content)


def _refused(kind: str, opening: str, remedy: str) -> Format:
    """Returns the row of a format that is known by how its text opens, and is not read."""
    pattern = re.compile(rf"\s*+(?:<[?!][^<>]*>\s*){{0,9}}{opening}")

    def refuse(file: File) -> Reading:
        raise EnsembleError(f"{file.path}: this is {kind}, which is not read", remedy)

    return Format((), _by_text(lambda text: bool(pattern.match(text))), refuse)


def _is_json(file: File) -> bool:
    return file.suffix in (".json", ".jsonl", ".ndjson") or is_json(file.text.content)


def _is_tsv(file: File) -> bool:
    is_tabbed = file.delimiter == "\t"
    return is_tabbed and (file.suffix == ".csv" or is_quoted_tsv(file.text.content, file.suffix))


def _is_csv(file: File) -> bool:
    return file.suffix == ".csv" if file.delimiter is None else file.delimiter not in " \t"


FORMATS = (  # The first that holds is taken, so those that are not text come first.
    Format(("brat",), lambda file: is_brat(file.path), _from_path(read_brat)),
    Format(
        ("datasets",), lambda file: file.magic.startswith(DATASET_MAGIC), _from_path(read_dataset)
    ),
    Format(("docbin",), lambda file: file.magic.startswith(DOCBIN_MAGIC), _from_path(read_docbin)),
    Format(("grobid",), _by_text(is_grobid), _from_text(read_grobid)),
    _refused("UIMA's XMI", r"<xmi:XMI\b", "Export it as WebAnno TSV 3 or CoNLL."),
    _refused("BioC's XML", r"<collection>\s*<source\b", "Export it as PubTator or BRAT."),
    _refused("GATE's XML", r"<GateDocument\b", "Export it as JSON Lines with 'text' and 'spans'."),
    _refused("XML", r"<\?xml\s", "Export it as CoNLL, or as JSON Lines with 'text' and 'spans'."),
    _refused("CoNLL-2012", r"#begin document\b", "Turn its eleventh column into BIO tags first."),
    _refused("WebAnno TSV 2", r"# (?:de\.tudarmstadt|webanno)\.", "Export it as WebAnno TSV 3."),
    Format(("jsonl", "spans"), _is_json, _from_text(read_json)),
    Format(("pubtator",), _by_text(is_pubtator), _from_text(read_pubtator)),
    Format(("webanno",), _by_text(is_webanno), _from_text(read_webanno)),
    Format(("conllu",), _by_text(is_conllu), _from_text(read_conllu)),
    Format(
        ("sentences",),
        lambda file: is_sentence_rows(file.text.content, file.options),
        _from_text(read_sentence_rows),
    ),
    _refused(
        "a table of texts with a list of spans in each row",
        r"(?!.*(?i:token|word))[^\n]{0,200}?\b(?:text|sentence)\b(?s:.{1,20000}?)"
        r"""[,;\t]"?\[(?:\{["']|[\[(]\d+,)""",
        "Export it as JSON; in pandas, with to_json(orient='records').",
    ),
    Format(("tsv",), _is_tsv, _from_text(read_tsv)),
    Format(("csv",), _is_csv, _from_text(read_csv)),
    Format(("columns",), lambda _: True, _from_text(read_columns)),
)


def read(source: str | Path, options: ReadOptions) -> Reading:
    """Reads a file, or the files of a folder or a glob as one corpus."""
    return read_all(expand(source), str(source), options)


def read_all(paths: Sequence[Path], name: str, options: ReadOptions) -> Reading:
    """Reads files as one corpus, and warns of what was guessed or left unread."""
    parts = [read_file(path, options) for path in data_files(paths)]
    filled = [part for part in parts if len(part.corpus)]
    if not filled:
        raise EnsembleError(
            f"{parts[0].name}: there are no tokens in this file",
            f"It was read as {parts[0].format}, and {parts[0].notes[0]}."
            if parts[0].notes
            else "Check the path.",
        )
    if len(filled) < len(parts):
        empty = [part.name for part in parts if not len(part.corpus)]
        warn(f"{name}: passed over {counted(len(empty), 'empty file')}, such as {empty[0]}")
    return (filled[0] if len(filled) == 1 else _join(filled, name)).announced()


def read_file(path: Path, options: ReadOptions) -> Reading:
    """Reads one file, which may have no tokens, and leaves its notes unannounced."""
    file, wanted = File(path, options), options.input_format
    formats = (f for f in FORMATS if (wanted in f.names if wanted else f.holds(file)))
    if not (format := next(formats, None)):
        names = [name for format in FORMATS for name in format.names]
        raise EnsembleError(f"unknown `input_format` {wanted!r}", suggest(str(wanted), names))
    reading = format.read(file).noting_skipped()
    if reading.annotation is None:
        return reading
    return replace(reading, annotation=with_probabilities(reading.annotation, path))


def _join(parts: Sequence[Reading], name: str) -> Reading:
    notes = _joined_notes(parts)
    skipped = tuple(line for part in parts for line in part.skipped)
    first = parts[0]
    if all(part.annotation is None for part in parts):
        corpus = Corpus.concatenate([part.corpus for part in parts])
        return Reading(name, first.format, corpus, skipped=skipped, notes=notes)
    annotation = Annotation.concatenate([part.tagged() for part in parts])
    shifts = bounds_of(len(part.corpus) for part in parts)
    return Reading(
        name,
        first.format,
        annotation.corpus,
        annotation,
        max(parts, key=lambda part: len(part.tagged())).scheme,
        np.concatenate([part.repairs + shift for part, shift in zip(parts, shifts, strict=False)]),
        skipped,
        first.encoding,
        notes,
    )


def _joined_notes(parts: Sequence[Reading]) -> tuple[str, ...]:
    """Returns one note of each kind, from the first file that has it, counting the others."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for part in parts:
        for note in part.notes:
            kind = re.sub(r"[\d,]+|s\b", "", note.partition("such as")[0])
            kinds.setdefault(kind, []).append((Path(part.name).name, note))
    notes = [
        f"in {file}, {note}" + f" (and likewise in {counted(len(more), 'other file')})" * bool(more)
        for (file, note), *more in kinds.values()
    ]
    if len(widths := {len(part.corpus.columns) for part in parts}) > 1:
        narrow = min(parts, key=lambda part: len(part.corpus.columns))
        missing = counted(max(widths) - min(widths), "column")
        notes.append(f"the files differ in width, so {Path(narrow.name).name} has _ in {missing}")
    return tuple(notes)
