"""Keeps what a file has beside its labels when it is written again, or names what is lost."""

import re
from pathlib import Path
from typing import BinaryIO

from ensemble.common.errors import counted, warn
from ensemble.core.schemes import Scheme
from ensemble.formats import data_files
from ensemble.formats.base import File, Format, Reading, ReadOptions, abridged
from ensemble.formats.brat import Brat
from ensemble.formats.conllu import Conllu
from ensemble.formats.patching import relabelled_text, write_same
from ensemble.storage.output import write_text
from ensemble.storage.paths import suffix_of

_BOOKKEEPING = re.compile(r"doc|(.*_)?(id|index|hash|status)")


def rewrite(
    reading: Reading, source: Path, output: Path | BinaryIO, options: ReadOptions, scheme: Scheme
) -> bool:
    """Writes BRAT or CoNLL-U again with all its lines. Returns False where that cannot be done."""
    files = [File(path, options) for path in data_files(source)]
    if reading.skipped or not all(file.path.is_file() for file in files):
        return False
    if reading.format == Brat.name and isinstance(output, Path):
        if suffix_of(output) == ".ann" and not source.is_file():
            return False
        write_same(reading.tagged(), source, output, options)
        return True
    if reading.format == Conllu.name and all(map(Conllu.is_standard, files)):
        texts = [relabelled_text(file, scheme).strip("\n") + "\n\n" for file in files]
        if isinstance(output, Path):
            write_text(output, texts)
        else:
            output.writelines(map(str.encode, texts))
        return True
    return False


def warn_of_losses(reading: Reading, format: Format) -> None:
    """Names what the reading, or its file, has and the format will not be given."""
    corpus = reading.corpus
    lost = [counted(count, kind) for kind, count in reading.extras.items() if count]
    if corpus.columns and not format.holds_columns(corpus):
        lost.append(counted(len(corpus.columns), "other column"))
    names: dict[str, None] = {}
    for record in corpus.records:
        if not format.holds_fields(record):
            fields = dict(record.fields)
            of_spans = (name for own in fields.pop("spans", {}).values() for name in own)
            names |= dict.fromkeys(
                [*(n for n, v in fields.items() if v not in (None, "", [], {})), *of_spans]
            )
    if named := [repr(name) for name in names if not _BOOKKEEPING.fullmatch(str(name))]:
        lost.append(f"the {'fields' if named[1:] else 'field'} {abridged(named)}")
    if lost:
        warn(f"{reading.name}: left out {', '.join(lost)}, in writing {format.name}")
