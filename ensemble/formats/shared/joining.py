"""Joins several readings into one: of a folder's files, or of a file's levels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import counted
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.shared.standoff import as_marked, read_marked
from ensemble.storage.paths import stem_of


def join_readings(parts: Sequence[Reading], name: str, options: ReadOptions) -> Reading:
    """Returns the files as one corpus. Files that label the same records are annotators' own."""
    notes = _joined_notes(parts)
    skipped = tuple(line for part in parts for line in part.skipped)
    first = parts[0]
    if all(part.annotation is None for part in parts):
        corpus = Corpus.concatenate([part.corpus for part in parts])
        return Reading(name, first.format, corpus, skipped=skipped, notes=notes)
    if _repeat_records(parts):
        texts = [
            marked.by(stem_of(Path(part.name)))
            for part in parts
            for marked in as_marked(part.tagged())
        ]
        return read_marked(texts, name, first.format, options).with_notes(notes)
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
        extras=sum((Counter(part.extras) for part in parts), Counter()),
        levels=tuple(
            join_readings(level, name, options)
            for level in zip(*(part.levels for part in parts), strict=False)
        ),
    )


def _repeat_records(parts: Sequence[Reading]) -> bool:
    """Tells whether several files have a text under one id, as doccano's for each person do."""
    listed = [{(r.id, r.text) for r in p.corpus.records if r.has_id and r.text} for p in parts]
    return len(set().union(*listed)) < sum(map(len, listed))


def join_levels(levels: Sequence[Reading]) -> Reading:
    """Returns one annotation of a file that was read once for each column of tags."""
    first = levels[0]
    tagged = [level for level in levels if level.annotation is not None]
    if not tagged:
        return first
    # Each reading kept the other levels' tags among its columns, and they are no features.
    columns = tuple(c for c in first.corpus.columns if all(c in x.corpus.columns for x in levels))
    aligned = align(replace(first.corpus, columns=columns), [level.tagged() for level in tagged])
    annotation = Annotation.union(aligned)
    return replace(
        first,
        corpus=annotation.corpus,
        annotation=annotation,
        repairs=np.unique(np.concatenate([level.repairs for level in levels])),
        notes=tuple(dict.fromkeys(note for level in levels for note in level.notes)),
        levels=tuple(
            replace(level, corpus=own.corpus, annotation=own)
            for level, own in zip(tagged, aligned, strict=True)
        ),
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
