"""Changes the labels in a file, or adds them, and no other byte of it."""

import codecs
import os
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.memory import collector_paused
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import IO, Scheme, TagSet
from ensemble.formats import (
    companions,
    data_files,
    files_behind,
    format_of,
    lossless_scheme,
    read_file,
    scheme_for,
)
from ensemble.formats.base import File, Format, Reading, ReadOptions, Relabelling
from ensemble.formats.shared.editing import OUR_NAME
from ensemble.formats.shared.records import JSON_SUFFIXES, BadRecordError
from ensemble.formats.shared.standoff import as_marked
from ensemble.storage.files import refuse_to_overwrite, write_bytes
from ensemble.storage.lines import split_lines
from ensemble.storage.output import check_ending, compressed
from ensemble.storage.paths import PROBABILITIES_SUFFIX, suffix_of
from ensemble.storage.text import decompressed, read_text

_BYTE_ORDERS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}
_REMEDY = "Turn it into columns with 'ensemble convert', and use that."


def write_same(
    annotation: Annotation,
    source: Path,
    output: Path,
    options: ReadOptions,
    scheme: Scheme | None = None,
) -> None:
    """Writes `source` again with these labels. The files of a folder go into the folder `output`.

    Tags are in the file's own scheme unless `scheme` is given, and in BIO where it has none.
    """
    contents = same_files(annotation, source, options, scheme)
    if source.is_file() and len(contents) == 1:
        check_ending_like(output, File(source, options))
        targets = {source: output}
    elif source.is_file() and suffix_of(output) != ".txt" and companions(output):
        by_suffix = {suffix_of(file): file for file in (output, *companions(output))}
        targets = {file: by_suffix[suffix_of(file)] for file in contents}
    else:
        check_ending(output, ())
        root = Path(os.path.commonpath([file.parent for file in contents]))
        root = source if source.is_dir() else root
        targets = {file: output / file.relative_to(root) for file in contents}
    write_copies(contents, targets)


def check_ending_like(output: Path, source: File) -> None:
    """Raises an error if the output's ending promises another format than the source has."""
    with warnings.catch_warnings(action="ignore"):
        format = format_of(source)
    allowed = [source.suffix, *format.suffixes, *format.other_suffixes]
    if source.suffix in JSON_SUFFIXES:  # An array does not become lines, nor lines an array.
        allowed = [
            suffix for suffix in allowed if (suffix == ".json") == (source.suffix == ".json")
        ]
    check_ending(output, list(dict.fromkeys(filter(None, allowed))))


def write_copies(contents: Mapping[Path, bytes], targets: Mapping[Path, Path]) -> None:
    """Writes each file's new content to its target, compressed if the target's ending says so."""
    for target in targets.values():
        refuse_to_overwrite(target, contents)
    for file, target in targets.items():
        write_bytes(target, compressed(contents[file], target))


def same_text(
    annotation: Annotation, source: Path, options: ReadOptions, scheme: Scheme | None = None
) -> bytes:
    """Returns what `write_same` would write for a single file, uncompressed."""
    content, *others = same_files(annotation, source, options, scheme).values()
    if others:
        raise EnsembleError(f"{source}: this is several files", "Name a folder as the `output`.")
    return content


@collector_paused()
def same_files(
    annotation: Annotation, source: Path, options: ReadOptions, scheme: Scheme | None = None
) -> dict[Path, bytes]:
    """Returns the uncompressed content of each file of `source`, with these labels for its own."""
    files = data_files(source)
    if streams := [file for file in files if not file.is_file()]:
        raise EnsembleError(f"{streams[0]}: this cannot be read again", "Save it as a file first.")
    with warnings.catch_warnings(action="ignore"):  # Whoever read it first has been warned.
        readings = [read_file(File(file, options)) for file in files]
        corpus = Corpus.concatenate([reading.corpus for reading in readings])
        whole, (annotation,) = annotation, align(corpus, [annotation])
    if (lost := len(whole) - len(annotation)) > 0:
        entities = counted(lost, "entity", "entities")
        warn(f"{source}: this lacks some of the text, so {entities} there cannot be written")
    if annotation.covered:
        unseen = ~annotation.covered.mask(len(annotation.corpus))
        warn(
            f"{annotation.corpus.locate(unseen.argmax())}: {counted(int(unseen.sum()), 'token')}, "
            "from here on, have no labels, and are written as having no entities"
        )
    bounds = bounds_of(len(reading.corpus) for reading in readings)
    if is_cut := len(annotation.corpus) != len(corpus):
        if annotation.corpus.offsets is None:
            raise EnsembleError(
                f"{source}: some entities begin or end inside its tokens, so it cannot hold them",
                "Choose another `output_format`.",
            )
        bounds = annotation.corpus.document_bounds[np.searchsorted(corpus.document_bounds, bounds)]
    contents: dict[Path, bytes] = {}
    for file, reading, (start, end) in zip(files, readings, pairwise(bounds), strict=True):
        wanted = annotation.take(np.arange(start, end))
        wanted = wanted if is_cut else replace(wanted, corpus=reading.corpus)
        contents |= {part: decompressed(part.read_bytes()) for part in (file, *companions(file))}
        if start < end:
            own_scheme = scheme or lossless_scheme(wanted, reading.scheme)
            contents |= corrected_files(file, reading, wanted, options, own_scheme)
    return contents


def corrected_files(
    path: Path,
    reading: Reading,
    wanted: Annotation,
    options: ReadOptions,
    rewrite_in: Scheme | None = None,
) -> dict[Path, bytes]:
    """Returns the new, uncompressed content of the file with the labels, having read it back.

    Only the labels that differ are written, unless all are to be rewritten in some scheme.
    """
    with warnings.catch_warnings(action="ignore"):
        format = format_of(File(path, options))
        if type(format).patch is Format.patch:
            raise EnsembleError(f"{path}: labels cannot be put in a {reading.format} file", _REMEDY)
        holder = format.label_file(path)
        stored = decompressed(holder.read_bytes())
        marks = (name for mark, name in _BYTE_ORDERS.items() if stored.startswith(mark))
        encoding = next(marks, None) or read_text(holder, options.encoding).encoding
        levels = options.levels()
        readings = [read_file(File(path, level)) for level in levels] if levels[1:] else [reading]
    labels = [wanted]
    if levels[1:] or not format.holds_overlaps:
        labels = wanted.flattened(str(path), len(levels)).levels(len(levels))
    columns = tuple(level.tag_column for level in levels)
    changes = [
        _relabelling(*level, rewrite_in)._replace(columns=columns)
        for level in zip(readings, labels, levels, strict=True)
    ]
    with suppress(LookupError, ValueError, BadRecordError):
        text, rereads = stored.decode(encoding, "surrogateescape"), []
        for change in changes:
            text, reread = format.patch(text, change)
            rereads.append(reread)
        content = text.encode(encoding, "surrogateescape")
        found = [_labels_in(content, holder, path, reread) for reread in rereads]
        if found == [_labels(change.wanted) for change in changes]:
            return {holder: content}
    raise EnsembleError(
        f"{holder}: these labels cannot be put in this file without touching the rest",
        _REMEDY,
    )


def relabelled_text(file: File, scheme: Scheme) -> str:
    """Returns a file's text with its own labels in this scheme, and with LF for its line ends."""
    with warnings.catch_warnings(action="ignore"):
        reading, format = read_file(file), format_of(file)
    text = "".join(line + "\n" for line in split_lines(file.text, reading.name))
    if reading.annotation is None:
        return text
    return format.patch(text, _relabelling(reading, reading.annotation, file.options, scheme))[0]


def _relabelling(
    reading: Reading, wanted: Annotation, options: ReadOptions, rewrite_in: Scheme | None
) -> Relabelling:
    """To rewrite every tag, it takes each as ill-formed, and asks for what the scheme can hold."""
    if rewrite_in:
        scheme = scheme_for(wanted, rewrite_in)
        if scheme == IO:
            tagset = TagSet(IO, wanted.types)
            wanted = Annotation.from_codes(wanted.corpus, wanted.codes(IO), tagset)
        reading = replace(reading, scheme=scheme, repairs=np.arange(len(reading.corpus)))
    return Relabelling(reading, wanted, options)


def _labels_in(content: bytes, holder: Path, path: Path, options: ReadOptions) -> object:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for file in filter(Path.exists, files_behind(path)):
            if file.suffix != PROBABILITIES_SUFFIX:
                shutil.copyfile(file, Path(scratch, file.name))
        Path(scratch, holder.name).write_bytes(content)
        try:
            reading = read_file(File(Path(scratch, path.name), options))
        except EnsembleError:
            return None
    ours = reading.annotators.get(OUR_NAME, reading.annotation)
    return _labels(ours or Annotation.from_spans(reading.corpus, []))


def _labels(annotation: Annotation) -> object:
    """Returns labels to compare: by characters where a text may be cut anew at the new edges."""
    if annotation.corpus.offsets is None:
        return annotation.corpus.tokens, sorted(annotation.spans())
    return [sorted(marked.spans) for marked in as_marked(annotation)]
