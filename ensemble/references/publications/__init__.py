"""Records of publications, in whichever format a file's content shows, and lists of journals."""

import re
from collections.abc import Iterator
from pathlib import Path

from ensemble.common.errors import EnsembleError, excerpt, warn
from ensemble.references.publications.json_works import (
    is_openalex_part,
    read_openalex_part,
    read_works,
)
from ensemble.references.publications.plain import is_header
from ensemble.references.publications.publication import Citation, Entry, Publication
from ensemble.references.publications.web_of_science import is_web_of_science, read_web_of_science
from ensemble.storage.csv_stream import csv_rows, guess_delimiter
from ensemble.storage.json_stream import holds_json
from ensemble.storage.records import Input, open_inputs, read_records, strict
from ensemble.storage.text import TextStream, text_streams

__all__ = ["Citation", "Publication", "read_input", "read_journal_names", "read_publications"]


def read_publications(
    path: Path, encoding: str | None = None, skip: re.Pattern[str] | None = None
) -> Iterator[Entry]:
    """Yields a file's records and deletions, without the archive members that match `skip`."""
    for file in open_inputs(path, encoding):
        is_member = file.name != str(path)
        if is_member and skip and skip.search(file.name):
            continue
        if isinstance(file, TextStream) and not (is_member or encoding) and is_openalex_part(file):
            yield from read_openalex_part(file)
        else:
            yield from read_input(file)


def read_input(file: Input) -> Iterator[Entry]:
    entry = None
    for entry in _entries(file):
        yield entry
    if entry is None:
        warn(f"{file.name}: there are no records in this file")


def read_journal_names(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Yields a title and an abbreviation, from a table that has a journal's names in a row."""
    for stream in text_streams(path, encoding):
        pairs = 0
        for _, (title, *abbreviations) in csv_rows(stream, guess_delimiter(stream.head) or ","):
            for abbreviation in filter(None, abbreviations):
                pairs += 1
                yield title, abbreviation
        if not pairs:
            raise EnsembleError(
                f"{stream.name}: there are no abbreviations in this list",
                'Its rows should read like "Nucleic Acids Research","Nucleic Acids Res."',
            )


def _entries(file: Input) -> Iterator[Entry]:
    head = file.head if isinstance(file, TextStream) else ""
    if isinstance(file, TextStream):
        if head.lstrip().startswith("<") and "PubmedArticle" in head:
            from ensemble.references.publications.pubmed import read_pubmed

            return read_pubmed(file)
        if is_web_of_science(file):
            return read_web_of_science(file)
    records = read_records(file, is_header)
    if records is None and not head:
        return iter(())
    if records is not None:
        rows = strict(records)
        if isinstance(file, TextStream) and not holds_json(file):
            # A table's row of one cell is a note.
            rows = ((line, row) for line, row in rows if sum(map(bool, row.values())) > 1)
        return read_works(rows, file.name)
    first_line = head.strip().partition("\n")[0]
    raise EnsembleError(
        f"{file.name}:1: these are not records of publications: {excerpt(first_line)}",
        "Give PubMed XML, OpenAlex or Crossref JSON, a Web of Science export, or JSON Lines or "
        f"CSV with the fields id, {', '.join(Citation._fields)}.",
    )
