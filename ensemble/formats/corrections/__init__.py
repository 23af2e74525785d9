"""Changes some labels in a file, and no other byte of it."""

import codecs
import gzip
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from ensemble.core.annotation import Annotation
from ensemble.core.errors import EnsembleError
from ensemble.formats.corrections.records import (
    correct_brat,
    correct_json_spans,
    correct_json_tokens,
)
from ensemble.formats.corrections.rows import correct_rows
from ensemble.formats.files import read
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.standoff import as_marked
from ensemble.storage.paths import brat_pair, files_behind
from ensemble.storage.text import read_text

_BYTE_ORDERS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}


def corrected_files(
    path: Path, reading: Reading, wanted: Annotation, options: ReadOptions
) -> dict[Path, bytes]:
    """The new content of the file that holds the labels. It is read back before it is trusted."""
    holder = brat_pair(path)[1] if reading.format == "brat" else path
    stored = holder.read_bytes()
    is_packed = stored.startswith(b"\x1f\x8b")
    stored = gzip.decompress(stored) if is_packed else stored
    marks = (name for mark, name in _BYTE_ORDERS.items() if stored.startswith(mark))
    encoding = next(marks, read_text(holder, options.encoding).encoding)
    for text in _attempts(stored.decode(encoding, "surrogateescape"), reading, wanted, options):
        content = text.encode(encoding, "surrogateescape")
        content = gzip.compress(content, mtime=0) if is_packed else content
        if _labels_in(content, holder, path, options) == _labels(wanted):
            return {holder: content}
    raise EnsembleError(
        f"{holder}: these labels cannot be changed in this file without touching the rest",
        "Turn it into columns with 'ensemble convert', and audit that.",
    )


def _attempts(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Iterator[str]:
    match reading.format:
        case "brat":
            return correct_brat(text, reading, wanted)
        case "spans":
            return correct_json_spans(text, reading, wanted, options)
        case "jsonl":
            return correct_json_tokens(text, reading, wanted, options)
    return correct_rows(text, reading, wanted, options)


def _labels_in(content: bytes, holder: Path, path: Path, options: ReadOptions) -> object:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for file in filter(Path.exists, files_behind(path)):
            shutil.copyfile(file, Path(scratch, file.name))
        Path(scratch, holder.name).write_bytes(content)
        try:
            return _labels(read(Path(scratch, path.name), options).tagged())
        except EnsembleError:
            return None


def _labels(annotation: Annotation) -> object:
    """By characters where there is a text, whose tokens may be cut anew at the new edges."""
    if annotation.corpus.offsets is None:
        return annotation.corpus.tokens, annotation.spans()
    return [marked.spans for marked in as_marked(annotation)]
