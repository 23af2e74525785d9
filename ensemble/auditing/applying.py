"""Writes a copy of a corpus with the accepted corrections made."""

import os
from collections.abc import Sequence
from pathlib import Path

from ensemble.auditing.review import Correction, words_hash
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import shared_start
from ensemble.core.errors import EnsembleError, warn
from ensemble.core.tags import decode_tags
from ensemble.formats.corrections import corrected_files
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.storage.files import refuse_to_overwrite, write_bytes
from ensemble.storage.paths import files_behind, is_brat


def write_corrected(
    files: Sequence[Path], corrections: Sequence[Correction], options: ReadOptions, output: Path
) -> int:
    """Copies every file, and says how many corrections it made. Nothing is written on an error."""
    everything = [f for file in files for f in files_behind(file) if f.exists()]
    contents = {file: file.read_bytes() for file in everything}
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
    targets = {output / file.resolve().relative_to(root): file for file in contents}
    if len(files) == 1 and output.suffix and not is_brat(files[0]):
        targets = {output: files[0]}
    for target in targets:
        refuse_to_overwrite(target, everything)
    for target, file in targets.items():
        write_bytes(target, contents[file])
    return made


def _file_of(correction: Correction, files: Sequence[Path]) -> Path | None:
    """The one whose path ends most like it, since the data may since have been copied."""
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
    return decode_tags(corpus, tags).annotation, made
