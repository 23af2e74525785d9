"""Writes an annotation in any format, which the file's name gives away."""

from collections.abc import Iterable
from pathlib import Path

from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import IO, TOKENS, Scheme
from ensemble.formats.brat import brat_files
from ensemble.formats.columns import write_columns
from ensemble.formats.conllu import write_conllu
from ensemble.formats.jsonl import write_json_tokens
from ensemble.formats.spans import write_json_spans
from ensemble.formats.spreadsheets import write_table
from ensemble.storage.output import write_text
from ensemble.storage.paths import brat_pair, suffix_of

_BY_SUFFIX = {
    ".conllu": "conllu",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".ann": "brat",
}


def render(annotation: Annotation, scheme: Scheme, format: str = "columns") -> Iterable[str]:
    if format == "brat":
        raise EnsembleError(
            "BRAT is a pair of files", "Name an .ann file, or a folder, as the `output`."
        )
    if format == "spans":
        return write_json_spans(annotation)
    if annotation.task == "tokens":
        scheme = TOKENS
    elif scheme == TOKENS:
        raise EnsembleError("the scheme TOKENS cannot spell entities", "Set `task` to tokens.")
    if scheme == IO and len(merged := annotation.touching()):
        place = annotation.corpus.locate(int(annotation.starts[merged[0]]))
        entities = counted(len(merged), "entity", "entities")
        warn(f"IO cannot keep {entities} apart from a neighbour of one type, as at {place}")
    if format in ("csv", "tsv"):
        return write_table(annotation, scheme, "," if format == "csv" else "\t")
    writers = {"columns": write_columns, "conllu": write_conllu, "jsonl": write_json_tokens}
    return writers[format](annotation, scheme)


def write(annotation: Annotation, path: Path, scheme: Scheme, format: str | None = None) -> None:
    format = format or _BY_SUFFIX.get(suffix_of(path), "columns")
    if format != "brat":
        write_text(path, render(annotation, scheme, format))
        return
    files = brat_files(annotation, path)
    for target, content in files.items():
        # Nobody named these files, so one that is someone else's must not go.
        unnamed = target != path and target.exists() and target.read_bytes() != content.encode()
        if unnamed and not (path.is_file() and target == brat_pair(path)[0]):
            raise EnsembleError(f"{target}: already exists", "Move it, or choose another output.")
    for target, content in files.items():
        write_text(target, [content])
