"""Records of publications, in whichever format a file's content shows, and lists of journals."""

from collections.abc import Iterator
from pathlib import Path

from ensemble.core.errors import EnsembleError, excerpt, warn
from ensemble.references.publications.json_works import read_json_works
from ensemble.references.publications.plain import find_header, read_table
from ensemble.references.publications.publication import Citation, Publication
from ensemble.references.publications.web_of_science import is_web_of_science, read_web_of_science
from ensemble.storage.csv_stream import csv_rows
from ensemble.storage.json_stream import holds_json
from ensemble.storage.streams import TextStream, text_streams

__all__ = ["Citation", "Publication", "read_journal_names", "read_publications"]


def read_publications(path: Path, encoding: str | None = None) -> Iterator[Publication]:
    for stream in text_streams(path, encoding):
        publication = None
        for publication in _read(stream):
            yield publication
        if publication is None:
            warn(f"{stream.name}: there are no records in this file")


def read_journal_names(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Pairs of a title and an abbreviation, from a table that has a journal's names in a row."""
    for stream in text_streams(path, encoding):
        opening = stream.head.splitlines()[:200]
        delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in opening))
        pairs = 0
        for _, (title, *abbreviations) in csv_rows(stream, delimiter):
            for abbreviation in filter(None, abbreviations):
                pairs += 1
                yield title, abbreviation
        if not pairs:
            raise EnsembleError(
                f"{stream.name}: there are no abbreviations in this list",
                'Its rows should read like "Nucleic Acids Research","Nucleic Acids Res."',
            )


def _read(stream: TextStream) -> Iterator[Publication]:
    if stream.head.lstrip().startswith("<") and "PubmedArticle" in stream.head:
        from ensemble.references.publications.pubmed import read_pubmed

        return read_pubmed(stream)
    if holds_json(stream) or not stream.head:
        return read_json_works(stream)
    if is_web_of_science(stream):
        return read_web_of_science(stream)
    if header := find_header(stream):
        return read_table(stream, *header)
    first_line = stream.head.strip().partition("\n")[0]
    raise EnsembleError(
        f"{stream.name}:1: these are not records of publications: {excerpt(first_line)}",
        "Give PubMed XML, OpenAlex or Crossref JSON, a Web of Science export, or JSON Lines or "
        f"CSV with the fields id, {', '.join(Citation._fields)}.",
    )
