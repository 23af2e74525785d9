"""Joins what was read from several files into one corpus."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import counted
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.formats.base import Reading


def join_readings(parts: Sequence[Reading], name: str) -> Reading:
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
    notes = []
    for (file, note), *more in kinds.values():
        others = f" (and likewise in {counted(len(more), 'other file')})" if more else ""
        notes.append(f"in {file}, {note}{others}")
    if len(widths := {len(part.corpus.columns) for part in parts}) > 1:
        narrow = min(parts, key=lambda part: len(part.corpus.columns))
        missing = counted(max(widths) - min(widths), "column")
        notes.append(f"the files differ in width, so {Path(narrow.name).name} has _ in {missing}")
    return tuple(notes)
