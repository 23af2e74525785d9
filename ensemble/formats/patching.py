"""Changes the labels in a file, or adds them, and no other byte of it."""

import bz2
import codecs
import gzip
import lzma
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import IO, TOKENS, Scheme, TagSet
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.files import read_file
from ensemble.formats.shared import json_editing as records
from ensemble.formats.shared import line_editing as standoff
from ensemble.formats.shared import table_editing as rows
from ensemble.formats.shared.editing import Attempt, is_rewritten
from ensemble.formats.shared.records import BadRecordError
from ensemble.formats.shared.standoff import as_marked
from ensemble.storage.files import refuse_to_overwrite, write_bytes
from ensemble.storage.paths import PROBABILITIES_SUFFIX, brat_pair, expand, files_behind, is_brat
from ensemble.storage.text import compressor_of, read_text

_BYTE_ORDERS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}
_REMEDY = "Turn it into columns with 'ensemble convert', and use that."
_MISFITS = (LookupError, ValueError, BadRecordError)
"""What is raised when a cell is not where it should be, or the file cannot spell a label."""
_BY_ENDING = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_OF_TAGS = {
    **dict.fromkeys(("columns", "csv", "tsv"), rows.correct_table),
    "conllu": rows.correct_conllu,
    "sentences": rows.correct_sentence_rows,
    "webanno": rows.correct_webanno,
    "jsonl": records.correct_json_tokens,
}
_OF_SPANS = {
    "spans": records.correct_json_spans,
    "brat": standoff.correct_brat,
    "pubtator": standoff.correct_pubtator,
}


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
        targets = dict.fromkeys(contents, output)
    elif source.is_file() and output.suffix == ".ann":
        targets = dict(zip(brat_pair(source), brat_pair(output), strict=True))
    else:
        root = Path(os.path.commonpath([file.parent for file in contents]))
        root = source if source.is_dir() else root
        targets = {file: output / file.relative_to(root) for file in contents}
    for target in targets.values():
        refuse_to_overwrite(target, contents)
    for file, target in targets.items():
        content = contents[file]
        if target == output:  # Its name says whether it is to be compressed.
            content = _packed(_unpacked(content), _BY_ENDING.get(output.suffix.lower()))
        write_bytes(target, content)


def same_text(
    annotation: Annotation, source: Path, options: ReadOptions, scheme: Scheme | None = None
) -> bytes:
    """Returns what `write_same` would write for a single file, uncompressed."""
    content, *others = same_files(annotation, source, options, scheme).values()
    if others:
        raise EnsembleError(f"{source}: this is several files", "Name a folder as the `output`.")
    return _unpacked(content)


def same_files(
    annotation: Annotation, source: Path, options: ReadOptions, scheme: Scheme | None = None
) -> dict[Path, bytes]:
    """Returns the content of each file of `source`, with these labels for its own."""
    files = expand(source)
    if streams := [file for file in files if not file.is_file()]:
        raise EnsembleError(f"{streams[0]}: this cannot be read again", "Save it as a file first.")
    with warnings.catch_warnings(action="ignore"):  # Whoever read it first has been warned.
        readings = [read_file(file, options) for file in files]
        corpus = Corpus.concatenate([reading.corpus for reading in readings])
        (annotation,) = align(corpus, [annotation])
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
        contents |= {f: f.read_bytes() for f in (brat_pair(file) if is_brat(file) else [file])}
        if start < end:
            contents |= corrected_files(file, *_for_rewriting(reading, wanted, scheme), options)
    return contents


def corrected_files(
    path: Path, reading: Reading, wanted: Annotation, options: ReadOptions
) -> dict[Path, bytes]:
    """Returns the new content of the file that holds the labels, having read it back."""
    if reading.format not in (*_OF_TAGS, *_OF_SPANS):
        raise EnsembleError(f"{path}: labels cannot be put in a {reading.format} file", _REMEDY)
    holder = brat_pair(path)[1] if reading.format == "brat" else path
    stored = _unpacked(packed := holder.read_bytes())
    marks = (name for mark, name in _BYTE_ORDERS.items() if stored.startswith(mark))
    with warnings.catch_warnings(action="ignore"):
        encoding = next(marks, None) or read_text(holder, options.encoding).encoding
    with suppress(*_MISFITS):
        old = stored.decode(encoding, "surrogateescape")
        for text, reread in _attempts(old, reading, wanted, options):
            content = _packed(text.encode(encoding, "surrogateescape"), compressor_of(packed))
            if _labels_in(content, holder, path, reread) == _labels(wanted):
                return {holder: content}
    raise EnsembleError(
        f"{holder}: these labels cannot be put in this file without touching the rest",
        _REMEDY,
    )


def _for_rewriting(
    reading: Reading, wanted: Annotation, scheme: Scheme | None
) -> tuple[Reading, Annotation]:
    """Returns a reading whose every tag is to be written anew, and what its scheme can hold."""
    scheme = TOKENS if wanted.task == "tokens" else scheme or reading.scheme
    if scheme == IO and len(merged := wanted.touching()):
        entities = counted(len(merged), "entity", "entities")
        warn(f"{reading.name}: IO cannot keep {entities} apart from a neighbour; set `scheme`")
        wanted = Annotation.from_codes(wanted.corpus, wanted.codes(IO), TagSet(IO, wanted.types))
    return replace(reading, scheme=scheme, repairs=np.arange(len(reading.corpus))), wanted


def _attempts(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Iterator[Attempt]:
    if reading.format in _OF_TAGS:
        yield _OF_TAGS[reading.format](text, reading, wanted, options)
        return
    # A correction keeps the spans that overlaps hid, if it can. A prediction owes them nothing.
    for keeps_unread in (False,) if is_rewritten(reading) else (True, False):
        with suppress(*_MISFITS):
            yield _OF_SPANS[reading.format](text, reading, wanted, options, keeps_unread), options


def _labels_in(content: bytes, holder: Path, path: Path, options: ReadOptions) -> object:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for file in filter(Path.exists, files_behind(path)):
            if file.suffix != PROBABILITIES_SUFFIX:
                shutil.copyfile(file, Path(scratch, file.name))
        Path(scratch, holder.name).write_bytes(content)
        try:
            reading = read_file(Path(scratch, path.name), options)
        except EnsembleError:
            return None
    return _labels(reading.annotation or Annotation.from_spans(reading.corpus, []))


def _labels(annotation: Annotation) -> object:
    """Returns labels to compare: by characters where a text may be cut anew at the new edges."""
    if annotation.corpus.offsets is None:
        return annotation.corpus.tokens, annotation.spans()
    return [marked.spans for marked in as_marked(annotation)]


def _unpacked(content: bytes) -> bytes:
    return module.decompress(content) if (module := compressor_of(content)) else content


def _packed(content: bytes, module: Any) -> bytes:
    if module is gzip:
        return gzip.compress(content, mtime=0)
    return module.compress(content) if module else content
