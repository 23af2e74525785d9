"""Reads a corpus from any format, which its content gives away."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import bounds_of
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError, counted, warn
from ensemble.formats.brat import read_brat
from ensemble.formats.columns import read_columns
from ensemble.formats.conllu import is_conllu, read_conllu
from ensemble.formats.json_records import JsonRecords, is_json
from ensemble.formats.json_spans import is_extracted, read_extracted, read_json_spans
from ensemble.formats.json_tokens import holds_tokens, read_json_tokens
from ensemble.formats.probabilities import with_probabilities
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.spreadsheets import find_delimiter, is_quoted_tsv, read_csv, read_tsv
from ensemble.storage.paths import expand, is_brat, suffix_of
from ensemble.storage.text import read_text, without_fence

Reader = Callable[[str, str, ReadOptions], Reading]
_READERS: dict[str, Reader] = {
    "columns": read_columns,
    "conllu": read_conllu,
    "csv": read_csv,
    "tsv": read_tsv,
    "jsonl": read_json_tokens,
    "spans": read_json_spans,
}


def read(source: str | Path, options: ReadOptions) -> Reading:
    """A file, or the files of a folder or a glob as one corpus."""
    return read_all(expand(source), str(source), options)


def read_all(paths: Sequence[Path], name: str, options: ReadOptions) -> Reading:
    parts = [_read_file(path, options) for path in paths]
    filled = [part for part in parts if len(part.corpus)]
    if not filled:
        raise EnsembleError(f"{parts[0].name}: there are no tokens in this file", "Check the path.")
    if len(filled) < len(parts):
        empty = [part.name for part in parts if not len(part.corpus)]
        warn(f"{name}: passed over {counted(len(empty), 'empty file')}, such as {empty[0]}")
    return filled[0] if len(filled) == 1 else _join(filled, name)


def _read_file(path: Path, options: ReadOptions) -> Reading:
    if options.input_format == "brat" or (not options.input_format and is_brat(path)):
        reading = read_brat(path, options)
    else:
        text = read_text(path, options.encoding)
        content = without_fence(text.content)
        reader = _reader(content, path, options)
        reading = replace(reader(content, str(path), options), encoding=text.encoding)
    if reading.skipped:
        rows = counted(len(reading.skipped), "bad row")
        warn(f"{path}: skipped {rows}, the first on line {reading.skipped[0]}")
    if reading.annotation is None:
        return reading
    return replace(reading, annotation=with_probabilities(reading.annotation, path))


def _reader(text: str, path: Path, options: ReadOptions) -> Reader:
    if options.input_format not in (None, "spans"):
        return _READERS[options.input_format]
    suffix = suffix_of(path)
    if options.input_format or is_json(text) or suffix in (".json", ".jsonl", ".ndjson"):
        records = JsonRecords(text, str(path), options.skip_bad_rows)
        # A record with no tokens says nothing of the rest.
        telling = (
            record
            for _, record in records.parse(dict)
            if record.get("tokens") != [] or record.get("text")
        )
        first = next(telling, {})
        if is_extracted(first) or (not first and options.text):
            return read_extracted
        has_tokens = not options.input_format and holds_tokens(first, options)
        return read_json_tokens if has_tokens else read_json_spans
    if is_conllu(text):
        return read_conllu
    delimiter = find_delimiter(text, options)
    if delimiter == "\t":
        return read_tsv if suffix == ".csv" or is_quoted_tsv(text, suffix) else read_columns
    is_csv = suffix == ".csv" if delimiter is None else delimiter != " "
    return read_csv if is_csv else read_columns


def _join(parts: Sequence[Reading], name: str) -> Reading:
    first = parts[0]
    if all(part.annotation is None for part in parts):
        return Reading(name, first.format, Corpus.concatenate([part.corpus for part in parts]))
    annotation = Annotation.concatenate([part.tagged() for part in parts])
    shifts = bounds_of(len(part.corpus) for part in parts)
    return Reading(
        name,
        first.format,
        annotation.corpus,
        annotation,
        max(parts, key=lambda part: len(part.tagged())).scheme,
        np.concatenate([part.repairs + shift for part, shift in zip(parts, shifts, strict=False)]),
        tuple(line for part in parts for line in part.skipped),
        first.encoding,
    )
