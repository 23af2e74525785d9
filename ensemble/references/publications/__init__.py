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
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.json_stream import holds_json, json_objects
from ensemble.storage.records import is_parquet, parquet_records
from ensemble.storage.text import TextStream, text_streams

__all__ = ["Citation", "Publication", "read_journal_names", "read_publications", "read_stream"]


def read_publications(
    path: Path, encoding: str | None = None, passed_over: re.Pattern[str] | None = None
) -> Iterator[Entry]:
    """Yields a file's records and deletions, without the members of it that are `passed_over`."""
    if is_parquet(path):
        yield from read_works(parquet_records(path), str(path))
        return
    for stream in text_streams(path, encoding):
        if stream.name != str(path):
            if not (passed_over and passed_over.search(stream.name)):
                yield from read_stream(stream)
        elif not encoding and is_openalex_part(path, stream):
            yield from read_openalex_part(path, stream)
        else:
            yield from read_stream(stream)


def read_stream(stream: TextStream) -> Iterator[Entry]:
    entry = None
    for entry in _read(stream):
        yield entry
    if entry is None:
        warn(f"{stream.name}: there are no records in this file")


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


def _read(stream: TextStream) -> Iterator[Entry]:
    if stream.head.lstrip().startswith("<") and "PubmedArticle" in stream.head:
        from ensemble.references.publications.pubmed import read_pubmed

        return read_pubmed(stream)
    if holds_json(stream) or not stream.head:
        return read_works(json_objects(stream), stream.name)
    if is_web_of_science(stream):
        return read_web_of_science(stream)
    if (rows := csv_records(stream, is_header)) is not None:
        # A row of one cell is a note, or a fence.
        filled = (
            r for r in rows if not isinstance(r[1], dict) or sum(map(bool, r[1].values())) > 1
        )
        return read_works(filled, stream.name)
    first_line = stream.head.strip().partition("\n")[0]
    raise EnsembleError(
        f"{stream.name}:1: these are not records of publications: {excerpt(first_line)}",
        "Give PubMed XML, OpenAlex or Crossref JSON, a Web of Science export, or JSON Lines or "
        f"CSV with the fields id, {', '.join(Citation._fields)}.",
    )
