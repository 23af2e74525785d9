"""The tables of an index, and the keys for blocking and deduplication.

A key is an MD5 of folded fields, since DuckDB's own hash may change between its releases.
Changing a key, or `KeyFields`, needs a new format version.
"""

import json

import duckdb

from ensemble.references.index.keys import KeyFields
from ensemble.references.publications.publication import AUTHORS_KEPT, Citation, Publication

FORMAT_VERSION = 3

RECORD = {
    "position": "BIGINT",
    "id": "VARCHAR",
    "revised": "BIGINT",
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
"""The columns in which a record is loaded, before its keys are hashed.

`position` is its place in its file. `details` is it as JSON, or null if its year is not wanted.
"""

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


_CREATE_DELETIONS = "CREATE TABLE deletions (id VARCHAR, by_pmid UBIGINT, up_to BIGINT);"
_CREATE_FILES = (
    "CREATE TABLE files (hash VARCHAR, first_year INTEGER, last_year INTEGER, is_merged BOOLEAN);"
)
_CREATE_LEFT_OUT = "CREATE TABLE left_out (id VARCHAR, revised BIGINT, year INTEGER, up_to BIGINT);"
CREATE_TABLES = f"""
    CREATE TABLE format AS SELECT {FORMAT_VERSION} AS format_version;
    CREATE TABLE records (
        n BIGINT, id VARCHAR, details VARCHAR,
        {", ".join(f"{name} UBIGINT" for name in STORED_KEYS)}, revised BIGINT
    );
    CREATE TABLE merged (n BIGINT, work VARCHAR, is_first BOOLEAN);
    CREATE TABLE journals (title VARCHAR, abbreviation VARCHAR);
    {_CREATE_FILES} {_CREATE_DELETIONS} {_CREATE_LEFT_OUT}
"""
"""`n` numbers the records. `merged` maps each duplicate to the id of its work, and so too a work's
first record if another work has its id. `files` lists the inputs added so far.

`deletions`, and the revisions that were `left_out` for their year, are applied when a build ends.
PubMed may restore a deleted record, so each applies only to records with `n <= up_to`."""
MIGRATIONS = {
    1: f"{_CREATE_FILES} {_CREATE_DELETIONS}",
    # Format 2 did not store a record's source. With `revised` at -1, a record that has the id of
    # one of PubMed's or OpenAlex's can be replaced, and replaces none.
    2: f"""ALTER TABLE records ADD COLUMN revised BIGINT;
        ALTER TABLE merged ADD COLUMN is_first BOOLEAN DEFAULT false;
        UPDATE records SET revised = -1
        WHERE by_pmid = {key(("id",))} OR id LIKE 'https://openalex.org/W%';
        {_CREATE_LEFT_OUT}""",
}
"""The SQL that takes each format to the next."""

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
SAME_ID_KEYS = (
    "by_title", "by_author_volume_page", "by_author_year_page", "by_journal_year_volume_page",
)  # fmt: skip
"""Records with one id are also one work if they share one of these. An id alone shows nothing,
since two files may each number their rows from 1."""
STORED_YEAR = "(details ->> 4)::INTEGER"

_COMPACT = json.JSONEncoder(separators=(",", ":")).encode


def row_of(publication: Publication, position: int) -> tuple[object, ...]:
    """Returns the values of `RECORD`."""
    id, citation, abbreviation, pmid, revised = publication
    keys = KeyFields.of(citation)
    authors = citation.authors and citation.authors[:AUTHORS_KEPT]
    details = _COMPACT([id, abbreviation, pmid, authors, *citation[1:]])
    return (position, id, revised, pmid, citation.doi, citation.year, *keys, details)


def left_out_row_of(publication: Publication) -> tuple[object, ...]:
    """Returns the values of `RECORD` for a record that is not kept, but may outdate one that is."""
    id, citation, _, _, revised = publication
    return tuple(map({"id": id, "revised": revised, "year": citation.year}.get, RECORD))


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
