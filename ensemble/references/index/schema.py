"""The tables of an index, and the keys for blocking and deduplication.

A key is an MD5 of folded fields, since DuckDB's own hash may change between its releases.
Changing a key, or `KeyFields`, needs a new format version.
"""

import json

import duckdb

from ensemble.references.index.keys import KeyFields
from ensemble.references.publications.publication import AUTHORS_KEPT, Citation, Publication

FORMAT_VERSION = 2

RECORD = {
    "id": "VARCHAR",
    "pmid": "VARCHAR",
    "doi": "VARCHAR",
    "year": "INTEGER",
    "author_key": "VARCHAR",
    "journal_key": "VARCHAR",
    "volume_key": "VARCHAR",
    "page_key": "VARCHAR",
    "title_key": "VARCHAR",
    "details": "VARCHAR",
}
"""The columns in which a record is loaded, before its keys are hashed. `details` is it as JSON."""

BLOCKING_KEYS = {
    "by_doi": ("doi",),
    "by_title": ("title_key", "author_key"),
    "by_author_volume_page": ("author_key", "volume_key", "page_key"),
    "by_author_year_page": ("author_key", "year", "page_key"),
    "by_journal_year_volume_page": ("journal_key", "year", "volume_key", "page_key"),
    "by_author_year_volume": ("author_key", "year", "volume_key"),
    "by_author_year_journal": ("author_key", "year", "journal_key"),
}
STORED_KEYS = BLOCKING_KEYS | {
    "by_pmid": ("pmid",),
    "by_place": ("author_key", "journal_key", "year", "volume_key", "page_key"),
    "title": ("title_key",),
    "content": ("details",),
}


def key(fields: tuple[str, ...]) -> str:
    """Returns the SQL expression that hashes these fields. It is null if any of them is."""
    return "md5_number_lower(" + " || '|' || ".join(fields) + ")"


_TABLES_SINCE_FORMAT_2 = """
    CREATE TABLE files (hash VARCHAR, first_year INTEGER, last_year INTEGER, is_merged BOOLEAN);
    CREATE TABLE deletions (id VARCHAR, by_pmid UBIGINT, up_to BIGINT);
"""
CREATE_TABLES = f"""
    CREATE TABLE format AS SELECT {FORMAT_VERSION} AS format_version;
    CREATE TABLE records (
        n BIGINT, id VARCHAR, details VARCHAR,
        {", ".join(f"{name} UBIGINT" for name in STORED_KEYS)}
    );
    CREATE TABLE merged (n BIGINT, work VARCHAR);
    CREATE TABLE journals (title VARCHAR, abbreviation VARCHAR);
    {_TABLES_SINCE_FORMAT_2}
"""
"""`n` numbers the records. `merged` maps each duplicate to the id of its work's first record.
`files` lists the inputs added so far. `deletions` are applied when a build ends. PubMed may restore
a deleted record, so each of its deletions applies only to records with `n <= up_to`."""
MIGRATE_FROM_FORMAT_1 = f"{_TABLES_SINCE_FORMAT_2} UPDATE format SET format_version = 2;"

DUPLICATE_PAIRS = """
    SELECT n, first FROM records JOIN (
        SELECT {key}, min(n) AS first FROM records WHERE {key} IS NOT NULL
        GROUP BY {key} HAVING count(*) > 1 AND {condition}
    ) USING ({key}) WHERE n <> first
"""
"""Pairs each record with the first that shares its `key`, in groups that meet `condition`."""
DEDUPLICATION_KEYS = {
    "by_doi": "true",
    "by_pmid": "true",
    # One author can have two letters on one page.
    "by_place": "coalesce(min(title) = max(title), true)",
}

_COMPACT = json.JSONEncoder(separators=(",", ":")).encode


def row_of(publication: Publication) -> tuple[object, ...]:
    """Returns the values of `RECORD`."""
    id, citation, abbreviation, pmid = publication
    authors = citation.authors and citation.authors[:AUTHORS_KEPT]
    details = _COMPACT([id, abbreviation, pmid, authors, *citation[1:]])
    return (id, pmid, citation.doi, citation.year, *KeyFields.of(citation), details)


def publication_in(details: str, work: str | None) -> Publication:
    """Returns a stored record, under the id of the work that it was merged into, if it was."""
    id, abbreviation, pmid, authors, *fields = json.loads(details)
    citation = Citation(authors and tuple(authors), *fields)
    return Publication(work or id, citation, abbreviation, pmid)


def version(connection: duckdb.DuckDBPyConnection) -> int:
    return int(connection.execute("SELECT format_version FROM format").fetchall()[0][0])


def is_unfinished(connection: duckdb.DuckDBPyConnection) -> bool:
    """Tells whether files were added whose records have not been merged yet."""
    unmerged = "FROM files WHERE NOT is_merged LIMIT 1"
    return version(connection) > 1 and bool(connection.execute(unmerged).fetchall())
