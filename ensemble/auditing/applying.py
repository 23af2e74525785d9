"""Applies a review: to a copy of the gold's files, or to an ensemble's result."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.auditing.review import Correction, Review, words_hash
from ensemble.auditing.tags import spans_between, spans_of
from ensemble.common import progress
from ensemble.common.arrays import ints, shared_start
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.results import Result
from ensemble.core.annotation import Annotation, Span
from ensemble.formats import companions, files_behind, format_of, read
from ensemble.formats.base import File, ReadOptions
from ensemble.formats.patching import check_ending_like, corrected_files, write_copies
from ensemble.storage.text import decompressed


@dataclass(frozen=True)
class Corrections(Result):
    """Where the corrected copy is, and how many corrections it holds."""

    output: Path
    corrections: int

    def to_json(self) -> dict[str, Any]:
        return {"output": str(self.output), "corrections": self.corrections}

    def blocks(self) -> Iterator[str]:
        yield f"{self.output}: {counted(self.corrections, 'correction')}"


def apply_review(
    review: Path, files: Sequence[Path], options: ReadOptions, output: Path
) -> Corrections:
    if not (corrections := Review.open(review, "gold").corrections()):
        raise EnsembleError(
            f"{review}: no suspect is accepted",
            "Run 'ensemble audit', and write accept in the first column of that file.",
        )
    made = _write_corrected(files, corrections, options, output)
    warn("scores on labels corrected this way are optimistic: the labels now lean to the taggers")
    return Corrections(output, made)


def apply_to_ensemble(review: Path, combined: Annotation) -> Annotation:
    """Returns the ensemble's spans, with the reviewer's wherever there is a decision."""
    if not (decisions := Review.open(review, "ensemble").corrections()):
        raise EnsembleError(
            f"{review}: nothing is decided",
            "Run 'ensemble audit' with `review`, and write accept or reject in the first column.",
        )
    # Rows from earlier rounds stand last, and a later decision overrules them.
    decided, changed = _corrected(combined, decisions[::-1], may_differ=True)
    progress.note(f"{review}: {counted(len(decisions), 'decision')}, {counted(changed, 'change')}")
    return decided


def _write_corrected(
    files: Sequence[Path], corrections: Sequence[Correction], options: ReadOptions, output: Path
) -> int:
    """Copies every file, and says how many corrections it made. Nothing is written on an error."""
    everything = [f for file in files for f in files_behind(file) if f.exists()]
    contents = {file: decompressed(file.read_bytes()) for file in everything}
    made = 0
    for file in files:
        if own := [c for c in corrections if _file_of(c, files) == file]:
            reading = read(file, options)
            corrected, count = _corrected(reading.tagged(), own)
            _require_room(corrected, File(file, options))
            contents |= corrected_files(file, reading, corrected, options)
            made += count
    if strays := [c for c in corrections if _file_of(c, files) is None]:
        warn(f"{strays[0].place}: {strays[0].file} is not among the data, so it was passed over")

    root = Path(os.path.commonpath([file.resolve().parent for file in everything]))
    targets = {file: output / file.resolve().relative_to(root) for file in contents}
    if len(files) == 1 and output.suffix and not companions(files[0]):
        check_ending_like(output, File(files[0], options))
        targets = {files[0]: output}
    write_copies(contents, targets)
    return made


def _file_of(correction: Correction, files: Sequence[Path]) -> Path | None:
    """Returns the file whose path ends most like its own, as the data may have been copied."""
    wanted = Path(correction.file).parts[::-1]

    def likeness(file: Path) -> int:
        return shared_start(file.parts[::-1], wanted)

    best = max(files, key=likeness)
    return best if likeness(best) else None


def _require_room(corrected: Annotation, file: File) -> None:
    """Raises an error if the file has too few columns of tags, so that a span would be lost."""
    needed, columns = len(corrected.levels()), len(file.options.levels())
    with warnings.catch_warnings(action="ignore"):
        if needed <= columns or (columns == 1 and format_of(file).holds_overlaps):
            return
    place = corrected.corpus.locate(corrected.levels()[-1].starts[0])
    raise EnsembleError(
        f"{place}: the corrections nest {needed} entities here, but the file holds {columns}",
        "Change that row of the review, or convert the file to spans.",
    )


def _corrected(
    labels: Annotation, corrections: Sequence[Correction], *, may_differ: bool = False
) -> tuple[Annotation, int]:
    """Replaces the spans that lie wholly within each correction, and counts those that change any.

    Unless they `may_differ`, the spans there must be those that the reviewer saw.
    """
    corpus, changed = labels.corpus, 0
    removed: set[Span] = set()
    added: defaultdict[int, list[Span]] = defaultdict(list)  # By start.
    for correction in corrections:
        opening = corpus.sentence_bounds[min(correction.sentence, corpus.sentence_count)]
        start = int(opening) + correction.start
        end = start + len(correction.current)
        seen, decided = (spans_of(tags, start) for tags in (correction.current, correction.decided))
        inside = set(spans_between(labels, start, end)) - removed
        inside.update(s for n in range(start, end) for s in added[n] if s.end <= end)
        mark = words_hash(correction.sentence, correction.start, " ".join(corpus.tokens[start:end]))
        if not correction.id.startswith(mark) or not (
            may_differ or inside in (set(seen), set(decided))
        ):
            raise _outdated(correction)
        if labels.overlaps == "flat" and not removed.issuperset(_cut_by(labels, start, end)):
            raise _outdated(correction)
        changed += inside != set(decided)
        removed |= inside
        for position in range(start, end):
            added[position] = [span for span in added[position] if span.end > end]
        for span in decided:
            added[span.start].append(span)
    return _replaced(labels, removed, [span for own in added.values() for span in own]), changed


def _cut_by(flat: Annotation, start: int, end: int) -> list[Span]:
    """Returns the spans that run across either edge of a range of tokens."""
    before = np.searchsorted(flat.starts, [start, end]) - 1
    cut = [
        n for n, edge in zip(before, (start, end), strict=True) if n >= 0 and flat.ends[n] > edge
    ]
    return flat.select(ints(cut)).spans()


def _replaced(labels: Annotation, removed: set[Span], added: list[Span]) -> Annotation:
    """The other spans keep their scores, and a reviewer's are certain."""
    kept = labels.select(np.array([span not in removed for span in labels.spans()], dtype=bool))
    new = Annotation.from_spans(labels.corpus, added)
    certain = np.ones(len(new))
    new = replace(
        new,
        scores=None if labels.scores is None else certain,
        span_probabilities=None if labels.span_probabilities is None else certain,
    )
    return Annotation.union([kept, new]).covering(labels.coverage)


def _outdated(correction: Correction) -> EnsembleError:
    return EnsembleError(
        f"{correction.place}: the words or labels there have since changed",
        "Give the files and options that were audited, or clear that row's decision.",
    )
