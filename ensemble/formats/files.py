"""Reads and writes corpora by path."""

import glob
import gzip
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import bounds_of
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError, counted, warn
from ensemble.core.files import files_in, replacing
from ensemble.core.schemes import IO, Scheme
from ensemble.formats import probabilities
from ensemble.formats.columns import read_columns, write_columns
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.text import read_text


def expand(source: str | Path, folder: Path = Path()) -> list[Path]:
    """The files that a file name, a folder or a glob stands for, in order."""
    path = folder / Path(source).expanduser()
    if path.exists() or not glob.has_magic(str(source)):
        matches = [path]
    else:
        found = glob.glob(str(Path(source).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = sorted(folder / match for match in found)
    files = [file for match in matches for file in (files_in(match) if match.is_dir() else [match])]
    if not files:
        raise EnsembleError(f"{path}: there are no files here", "Check the path.")
    return [file for file in dict.fromkeys(files) if not is_companion(file)]


def files_behind(source: Path) -> list[Path]:
    """Every file that reading `source` would open."""
    return [
        file for path in expand(source) for file in (path, path.with_suffix(probabilities.SUFFIX))
    ]


def is_companion(path: Path) -> bool:
    """Whether a file is read with the one beside it, and not by itself."""
    return path.suffix == probabilities.SUFFIX


def read_file(path: Path, options: ReadOptions) -> Reading:
    text = read_text(path, options.encoding)
    reading = replace(read_columns(text.content, str(path), options), encoding=text.encoding)
    if not len(reading.corpus):
        raise EnsembleError(f"{path}: there are no tokens in this file", "Check the path.")
    if reading.skipped:
        rows = counted(len(reading.skipped), "bad row")
        warn(f"{path}: skipped {rows}, the first on line {reading.skipped[0]}")
    if reading.annotation is None:
        return reading
    return replace(reading, annotation=probabilities.with_probabilities(reading.annotation, path))


def read(source: str | Path, options: ReadOptions) -> Reading:
    """A file, or the files of a folder or a glob as one corpus."""
    return join([read_file(path, options) for path in expand(source)], str(source))


def join(parts: Sequence[Reading], name: str) -> Reading:
    if not parts:
        raise EnsembleError(f"{name}: holds no tokens or tags", "Give the file of tags instead.")
    if len(parts) == 1:
        return parts[0]
    if all(part.annotation is None for part in parts):
        return Reading(name, parts[0].format, Corpus.concatenate([part.corpus for part in parts]))
    annotation = Annotation.concatenate([part.tagged() for part in parts])
    shifts = bounds_of(len(part.corpus) for part in parts)
    repairs = [part.repairs + shift for part, shift in zip(parts, shifts, strict=False)]
    scheme = max(parts, key=lambda part: len(part.tagged())).scheme
    return Reading(
        name, parts[0].format, annotation.corpus, annotation, scheme, np.concatenate(repairs)
    )


def render(annotation: Annotation, scheme: Scheme, path: Path | None) -> Iterable[str]:
    if scheme == IO and len(merged := annotation.touching()):
        place = annotation.corpus.locate(int(annotation.starts[merged[0]]))
        warn(
            f"IO joins {counted(len(merged), 'entity', 'entities')} to the one before, as at {place}"
        )
    return write_columns(annotation, scheme)


def write(annotation: Annotation, path: Path, scheme: Scheme) -> None:
    write_text(path, render(annotation, scheme, path))


def write_text(path: Path, pieces: Iterable[str]) -> None:
    opener = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
