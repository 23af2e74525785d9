"""The end of a build: applies deletions and revisions, and groups the records into works."""

from ensemble.common.errors import counted, warn
from ensemble.references.index import schema
from ensemble.references.index.database import Connection, query_int


def merge_records(connection: Connection) -> int:
    """Finishes the files added since the last call. Returns the number of withdrawn records."""
    if not schema.is_unfinished(connection):
        return 0
    connection.begin()
    deleted = query_int(
        connection,
        """DELETE FROM records USING deletions AS d WHERE records.id = d.id
        AND (d.by_pmid IS NULL OR (d.by_pmid = records.by_pmid AND n <= d.up_to))""",
    )
    _keep_latest_revisions(connection)
    repeats = schema.DUPLICATE_PAIRS.format(key="content", condition="true")
    connection.execute(f"DELETE FROM records WHERE n IN (SELECT n FROM ({repeats}))")
    _find_duplicates(connection)
    join_chains(connection)
    _name_works(connection)
    connection.execute(
        "DELETE FROM deletions; DELETE FROM left_out; UPDATE files SET is_merged = true"
    )
    connection.commit()
    if renamed := query_int(connection, "SELECT count(*) FROM merged WHERE is_first"):
        [(example,)] = connection.execute("SELECT min(work) FROM merged WHERE is_first").fetchall()
        warn(
            f"different works have the same id, so a number was added to {counted(renamed, 'id')}, "
            f"as in {example!r}"
        )
    return deleted


def _keep_latest_revisions(connection: Connection) -> None:
    """The latest revision takes the number of the first, so that its work keeps its id."""
    connection.execute(
        f"""DELETE FROM records USING left_out AS later
        WHERE records.id = later.id AND records.revised IS NOT NULL
        AND (records.revised, n) <= (later.revised, later.up_to)
        AND {schema.STORED_YEAR} IS DISTINCT FROM later.year;

        CREATE OR REPLACE TEMP TABLE revisions AS
        SELECT id, min(n) AS first, arg_max(n, (revised, n)) AS latest FROM records
        WHERE revised IS NOT NULL GROUP BY id HAVING count(*) > 1 AND max(revised) >= 0;
        DELETE FROM records USING revisions
        WHERE records.id = revisions.id AND revised IS NOT NULL AND n <> latest;
        UPDATE records SET n = first FROM revisions WHERE n = latest"""
    )


def _find_duplicates(connection: Connection) -> None:
    """Fills `edges`, which pairs records with earlier ones of the same work."""
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE edges (n BIGINT, first BIGINT);
        CREATE OR REPLACE TEMP TABLE sharing_an_id AS
        SELECT n, id, {", ".join(schema.SAME_ID_KEYS)} FROM records
        WHERE id IN (SELECT id FROM records GROUP BY id HAVING count(*) > 1)"""
    )
    for key, condition in schema.DEDUPLICATION_KEYS.items():
        pairs = schema.DUPLICATE_PAIRS.format(key=key, condition=condition)
        connection.execute(f"INSERT INTO edges {pairs}")
    for key in schema.SAME_ID_KEYS:
        connection.execute(
            f"""INSERT INTO edges SELECT n, min(n) OVER (PARTITION BY id, {key}) AS first
            FROM sharing_an_id WHERE {key} IS NOT NULL QUALIFY n <> first"""
        )


def join_chains(connection: Connection) -> None:
    """Finds connected components: points each record in `edges` at the lowest one in its own.

    This is done in SQL, by hooking and pointer jumping, to stay within the memory limit.
    """
    unsettled = """SELECT (SELECT count(*) - count(DISTINCT n) FROM edges)
        + (SELECT count(*) FROM edges WHERE first IN (SELECT n FROM edges))"""
    while query_int(connection, unsettled):
        connection.execute(
            """CREATE OR REPLACE TEMP TABLE least AS
            SELECT n, min(first) AS low FROM edges GROUP BY n;
            CREATE OR REPLACE TEMP TABLE edges AS
            SELECT DISTINCT hooked.n, coalesce(least.low, hooked.low) AS first FROM (
                FROM least UNION ALL
                SELECT first, low FROM edges JOIN least USING (n) WHERE first <> low
            ) AS hooked LEFT JOIN least ON least.n = hooked.low"""
        )


def _name_works(connection: Connection) -> None:
    """Fills `merged`. A work has its first record's id, plus `#2` if an earlier work has that."""
    connection.execute(
        """DELETE FROM merged;
        INSERT INTO merged SELECT n, id || '#' || rank, true FROM (
            SELECT n, id, row_number() OVER (PARTITION BY id ORDER BY n) AS rank
            FROM sharing_an_id ANTI JOIN edges USING (n)
        ) WHERE rank > 1;
        INSERT INTO merged SELECT edges.n, coalesce(work, id), false
        FROM edges JOIN records ON records.n = first LEFT JOIN merged ON merged.n = first"""
    )
