"""Labels as a run keeps them: tokens, tags that lose no boundary, and probabilities.

Columns cannot hold abstentions, nor a document's id and text. Where there are those, or spans that
overlap, a lossless copy in JSON lies beside the columns, and is what is read.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ensemble.common.arrays import Ints, ints
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus, Document
from ensemble.core.coverage import Coverage
from ensemble.core.schemes import BIO, IO, TOKENS, Scheme, Task, scheme_named
from ensemble.formats import read, write
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.probabilities import with_probabilities, write_probabilities
from ensemble.storage.files import remove, write_bytes
from ensemble.storage.paths import LOSSLESS_SUFFIX
from ensemble.storage.versioned import restore

FORMAT_VERSION = 1


@dataclass(frozen=True)
class _LosslessCopy:
    """An annotation and its corpus, in values that JSON can hold."""

    scheme: str
    spans: list[tuple[int, int, str]]
    covered: list[tuple[int, int]]
    tokens: list[str]
    sentence_bounds: list[int]
    documents: tuple[Document, ...]
    records: tuple[Document, ...]
    columns: tuple[list[str], ...]
    lines: list[int] | None
    offsets: list[int] | None
    breaks: list[int] | None
    padded_columns: int
    has_guessed_tokens: bool


def write_labels(
    labels: Annotation, path: Path, scheme: Scheme, *, keep_documents: bool = False
) -> None:
    """Stores labels, and with `keep_documents` their documents' ids, text and other fields too."""
    labels = replace(labels, corpus=replace(labels.corpus, columns=(), padded_columns=0))
    write_data(labels, path, BIO if scheme == IO else scheme, keep_documents=keep_documents)
    write_probabilities(labels, path)


def write_data(labels: Annotation, path: Path, scheme: Scheme, *, keep_documents: bool) -> None:
    """Writes labelled tokens with all their columns, and a lossless copy if that is needed."""
    copy = path.with_suffix(LOSSLESS_SUFFIX)
    is_lossy = labels.covered is not None or labels.overlaps != "flat"
    if is_lossy or (keep_documents and has_own_documents(labels.corpus)):
        write_lossless(labels, copy, scheme)
    else:
        remove(copy)
    labelled = labels.only_covered()
    write(labelled, path, scheme, levels=len(labelled.levels()))


def read_labels(path: Path, task: Task) -> Reading:
    copy = path.with_suffix(LOSSLESS_SUFFIX)
    if not copy.exists():
        return read(path, ReadOptions(task=task, tag_column=2 if task == "tokens" else None))
    reading = read_lossless(copy)
    return replace(reading, annotation=with_probabilities(reading.tagged(), path))


def has_own_documents(corpus: Corpus) -> bool:
    """Tells whether its documents have more than columns can hold."""
    return bool(corpus.records or corpus.ids) or corpus.offsets is not None


def write_lossless(labels: Annotation, path: Path, scheme: Scheme) -> None:
    corpus, seen = labels.corpus, labels.coverage
    fields = {
        "format_version": FORMAT_VERSION,
        "scheme": TOKENS.name if labels.task == "tokens" else scheme.name,
        "spans": labels.spans(),
        "covered": np.column_stack([seen.starts, seen.ends]).tolist(),
        "tokens": corpus.tokens,
        "sentence_bounds": corpus.sentence_bounds.tolist(),
        "documents": list(map(vars, corpus.documents)),
        "records": list(map(vars, corpus.records)),
        "columns": corpus.columns,
        "lines": _as_list(corpus.lines),
        "offsets": _as_list(corpus.offsets),
        "breaks": _as_list(corpus.breaks),
        "padded_columns": corpus.padded_columns,
        "has_guessed_tokens": corpus.has_guessed_tokens,
    }
    write_bytes(path, json.dumps(fields, default=str).encode())


def read_lossless(path: Path) -> Reading:
    copy = restore(path, _LosslessCopy, FORMAT_VERSION, "Run 'ensemble train-all'.")
    corpus = Corpus(
        copy.tokens,
        ints(copy.sentence_bounds),
        copy.documents,
        columns=copy.columns,
        lines=_as_array(copy.lines),
        offsets=_as_array(copy.offsets),
        breaks=_as_array(copy.breaks),
        padded_columns=copy.padded_columns,
        records=copy.records,
        has_guessed_tokens=copy.has_guessed_tokens,
    )
    task: Task = "tokens" if copy.scheme == TOKENS.name else "entities"
    seen = Coverage.of(ints(s for s, _ in copy.covered), ints(e for _, e in copy.covered))
    labels = replace(Annotation.from_spans(corpus, copy.spans), task=task).covering(seen)
    return Reading(str(path), "", corpus, labels, scheme_named(copy.scheme))


def _as_list(array: Ints | None) -> list[int] | None:
    return None if array is None else array.tolist()


def _as_array(values: list[int] | None) -> Ints | None:
    return None if values is None else ints(values)
