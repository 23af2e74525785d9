"""Labelled data and predictions in files: a module for each format, and the table of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.memory import collector_paused
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import BIO, IO, TOKENS, Scheme
from ensemble.formats.base import File, Format, Reading, ReadOptions, Tagging
from ensemble.formats.brat import Brat
from ensemble.formats.columns import Columns
from ensemble.formats.conllu import Conllu
from ensemble.formats.datasets import Datasets
from ensemble.formats.docbin import SpacyDocBin
from ensemble.formats.grobid import Grobid
from ensemble.formats.probabilities import with_probabilities
from ensemble.formats.pubtator import PubTator
from ensemble.formats.sentences import Sentences
from ensemble.formats.shapes import SHAPES
from ensemble.formats.shared.joining import join_levels, join_readings
from ensemble.formats.shared.labels import LABEL_FILES
from ensemble.formats.shared.records import JSON_SUFFIXES
from ensemble.formats.spreadsheets import Csv, Tsv
from ensemble.formats.unsupported import UNSUPPORTED_TABLE, UNSUPPORTED_TEXT
from ensemble.formats.webanno import WebAnno
from ensemble.storage.output import check_ending
from ensemble.storage.paths import (
    PROBABILITIES_SUFFIX,
    SIDECAR_SUFFIXES,
    compression_of,
    expand,
    is_readme,
    suffix_of,
)

FORMATS: tuple[Format, ...] = (
    *(Brat(), Datasets(), SpacyDocBin()),  # Known without decoding, so they come first.
    Grobid(),
    *UNSUPPORTED_TEXT,
    *SHAPES,
    *(PubTator(), WebAnno(), Conllu(), Sentences()),
    UNSUPPORTED_TABLE,
    *(Tsv(), Csv(), Columns()),
)
"""A file is read in the first that detects it, and written in the first that has its ending."""
FORMATS_BY_NAME = {format.name: format for format in FORMATS if format.name}
"""Several shapes of record share the name `spans`. The last is the one that is written."""
OUTPUT_FORMATS = [name for name, format in FORMATS_BY_NAME.items() if format.suffixes]


def read(source: str | Path, options: ReadOptions) -> Reading:
    """Reads a file, or the files of a folder or a glob as one corpus."""
    return read_all(data_files(source), str(source), options)


def read_all(paths: Sequence[Path], name: str, options: ReadOptions) -> Reading:
    """Reads files as one corpus, and warns of what was guessed or left unread."""
    parts = [read_file(File(path, options)) for path in paths]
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
    return (filled[0] if len(filled) == 1 else join_readings(filled, name, options)).warn_of_notes()


@collector_paused()
def read_file(file: File) -> Reading:
    """Reads one file, which may have no tokens, without warning of its notes."""
    if file.options.inner_columns:
        return join_levels([read_file(file.with_options(level)) for level in file.options.levels()])
    reading = format_of(file).read(file).with_skipped_note()
    if reading.annotation is None:
        return reading
    return replace(reading, annotation=with_probabilities(reading.annotation, file.path))


def format_of(file: File) -> Format:
    wanted = file.options.input_format
    *others, last = (format for format in FORMATS if wanted in (None, format.name))
    return next((format for format in others if format.detect(file)), last)


def write(
    annotation: Annotation, path: Path, scheme: Scheme, name: str | None = None, levels: int = 1
) -> None:
    """Writes the format of this name, or else the one for the path's ending, or else columns."""
    format = output_format(path, name)
    annotation, tagging = _as_held_by(format, annotation, Tagging(scheme, levels))
    format.write(annotation, path, tagging)


def output_format(path: Path, name: str | None) -> Format:
    """Returns the format that `write` chooses, and refuses an ending that it cannot meet."""
    writable = [FORMATS_BY_NAME[each] for each in ([name] if name else OUTPUT_FORMATS)]
    check_ending(path, dict.fromkeys(s for f in writable for s in (*f.suffixes, *f.other_suffixes)))
    fitting = (f for f in FORMATS if f in writable and suffix_of(path) in f.suffixes)
    format = next(fitting, writable[-1])
    if format.is_binary and compression_of(path):
        raise EnsembleError(
            f"{path}: this format is compressed inside", f"Leave out {path.suffix}."
        )
    return format


def render(
    annotation: Annotation, scheme: Scheme, name: str | None = None, levels: int = 1
) -> Iterable[str]:
    """Returns the pieces of the text that `write` would write."""
    format = FORMATS_BY_NAME[name or Columns.name]
    return format.render(*_as_held_by(format, annotation, Tagging(scheme, levels)))


def _as_held_by(
    format: Format, annotation: Annotation, tagging: Tagging
) -> tuple[Annotation, Tagging]:
    """Returns what a format can hold of an annotation, and warns of the rest."""
    if annotation.covered and not format.holds_abstentions:
        unseen = ~annotation.covered.mask(len(annotation.corpus))
        warn(
            f"left out {counted(int(unseen.sum()), 'token')} with no labels, which {format.name} "
            f"would show as having no entities, from {annotation.corpus.locate(unseen.argmax())}"
        )
        annotation = annotation.only_covered()
    levels = tagging.levels if format.holds_levels else 1
    if not format.holds_overlaps:
        annotation = annotation.flattened(_holder(format, levels), levels)
    scheme = scheme_for(annotation, tagging.scheme) if format.holds_tags else tagging.scheme
    return annotation, Tagging(scheme, levels)


def _holder(format: Format, levels: int) -> str:
    if format.holds_levels:
        return f"{counted(levels, 'column')} of tags (`levels` writes more)"
    return format.name


def scheme_for(annotation: Annotation, scheme: Scheme) -> Scheme:
    """Returns the scheme to spell its tags in, and warns if that will merge any entities."""
    if annotation.task == "tokens":
        return TOKENS
    if scheme == TOKENS:
        raise EnsembleError("the scheme TOKENS cannot spell entities", "Set `task` to tokens.")
    merged = [level.starts[level.touching()] for level in annotation.levels() if scheme == IO]
    if any(map(len, merged)):
        place = annotation.corpus.locate(int(np.concatenate(merged).min()))
        entities = counted(sum(map(len, merged)), "entity", "entities")
        warn(f"IO cannot keep {entities} apart from a neighbour, as at {place}; set `scheme`")
    return scheme


def lossless_scheme(annotation: Annotation, scheme: Scheme) -> Scheme:
    """Returns the scheme, or BIO where IO would fuse two of these spans."""
    if scheme == IO and any(len(level.touching()) for level in annotation.levels()):
        return BIO
    return scheme


def data_files(source: str | Path, folder: Path = Path()) -> list[Path]:
    """Returns the files that a name, a folder or a glob stands for, without auxiliary ones."""
    files = expand(source, folder)
    return _without_auxiliary(files) or files


def without_companions(files: Sequence[Path]) -> list[Path]:
    """Returns what a shell's glob gave as `data_files` would have given it."""
    kept = _without_auxiliary(files) or list(files)
    for file in sorted(set(files).difference(kept)):
        if file.suffix not in SIDECAR_SUFFIXES and not companions(file):  # It may have been meant.
            warn(f"{file}: passed over, since its name says that it is not data")
    return kept


def _without_auxiliary(files: Sequence[Path]) -> list[Path]:
    for format in FORMATS:
        files = format.data_files(files)
    return [
        file
        for file in files
        if not (is_readme(file) or file.name in LABEL_FILES or file.suffix in SIDECAR_SUFFIXES)
    ]


def companions(path: Path) -> list[Path]:
    """Returns the files that are part of this one, such as the text of a BRAT `.ann`."""
    return [companion for format in FORMATS for companion in format.companions(path)]


def files_behind(source: Path) -> list[Path]:
    """Returns every file that reading `source` may open, whether or not it exists."""
    files = []
    for path in data_files(source):
        files += [path, path.with_suffix(PROBABILITIES_SUFFIX), *companions(path)]
        if suffix_of(path) in JSON_SUFFIXES:
            files += [path.parent / name for name in LABEL_FILES]
    return files
