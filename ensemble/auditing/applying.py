"""Writes a copy of a corpus with the accepted corrections made."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ensemble.auditing.review import Correction, Review, words_hash
from ensemble.common.arrays import shared_start
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.common.results import Result
from ensemble.core.annotation import Annotation
from ensemble.core.tags import decode_tags
from ensemble.formats import companions, files_behind, read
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
    if not (corrections := Review.open(review).corrections()):
        raise EnsembleError(
            f"{review}: no suspect is accepted",
            "Run 'ensemble audit', and write accept in the first column of that file.",
        )
    made = _write_corrected(files, corrections, options, output)
    warn("scores on labels corrected this way are optimistic: the labels now lean to the taggers")
    return Corrections(output, made)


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


def _corrected(gold: Annotation, corrections: Sequence[Correction]) -> tuple[Annotation, int]:
    corpus, tags, made = gold.corpus, gold.token_tags(), 0
    for correction in corrections:
        opening = corpus.sentence_bounds[min(correction.sentence, corpus.sentence_count)]
        place = slice(opening + correction.start, opening + correction.start + len(correction.gold))
        mark = words_hash(correction.sentence, correction.start, " ".join(corpus.tokens[place]))
        if not correction.id.startswith(mark) or tags[place] not in (
            correction.gold,
            correction.suggested,
        ):
            raise EnsembleError(
                f"{correction.place}: the words or labels there have since changed",
                "Clear that row's decision, and audit again.",
            )
        made += tags[place] != correction.suggested
        tags[place] = correction.suggested
    return replace(decode_tags(corpus, tags).annotation, task=gold.task), made
