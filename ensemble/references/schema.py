"""The tables of an index, and the keys that find and merge its records.

A key is an MD5 of folded fields, since DuckDB's own hash may change between its releases.
Changing a key, or `Keys`, needs a new format version.
"""

FORMAT_VERSION = 1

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
"""What is handed to the database of a record or a reference. `details` is the record as JSON."""

SEARCH_KEYS = {
    "by_doi": ("doi",),
    "by_title": ("title_key", "author_key"),
    "by_author_volume_page": ("author_key", "volume_key", "page_key"),
    "by_author_year_page": ("author_key", "year", "page_key"),
    "by_journal_year_volume_page": ("journal_key", "year", "volume_key", "page_key"),
    "by_author_year_volume": ("author_key", "year", "volume_key"),
    "by_author_year_journal": ("author_key", "year", "journal_key"),
}
STORED_KEYS = SEARCH_KEYS | {
    "by_pmid": ("pmid",),
    "by_place": ("author_key", "journal_key", "year", "volume_key", "page_key"),
    "title": ("title_key",),
    "content": ("details",),
}


def key(fields: tuple[str, ...]) -> str:
    """As SQL. It is null if any of the fields is."""
    return "md5_number_lower(" + " || '|' || ".join(fields) + ")"


TABLES = f"""
    CREATE TABLE format AS SELECT {FORMAT_VERSION} AS format_version;
    CREATE TABLE records (
        n BIGINT, id VARCHAR, details VARCHAR,
        {", ".join(f"{name} UBIGINT" for name in STORED_KEYS)}
    );
    CREATE TABLE merged (n BIGINT, work VARCHAR);
    CREATE TABLE journals (title VARCHAR, abbreviation VARCHAR);
"""

SAME_WORKS = """
    SELECT n, first FROM records JOIN (
        SELECT {key}, min(n) AS first FROM records WHERE {key} IS NOT NULL
        GROUP BY {key} HAVING count(*) > 1 AND {condition}
    ) USING ({key}) WHERE n <> first
"""
MERGING_KEYS = {
    "by_doi": "true",
    "by_pmid": "true",
    # One author can have two letters on one page.
    "by_place": "coalesce(min(title) = max(title), true)",
}
