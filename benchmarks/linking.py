"""Precision and recall of `refs link`, and how its time grows with the index.

Seed 0 chose the records to remove while the rules were written. The figures are for seed 1.
"""

import csv
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import ENSEMBLE, RUNS, json_rows, measure_process, public_data, run, write_rows

from ensemble.references.database import stage
from ensemble.references.indexing import add_staged, changing
from ensemble.references.keys import Keys, fold
from ensemble.references.publications import Citation

RECORDS = json_rows(public_data() / "publications/records.jsonl.gz")
QUERIES = json_rows(public_data() / "publications/queries.jsonl.gz")
BY_ID = {record["id"]: record for record in RECORDS}
TIMED_COPIES = 7

# Each field comes from another real record, so that common names, small volumes and page 1 collide
# as often as they do in real ones.
PADDING = """
    CREATE OR REPLACE TEMP TABLE staged AS
    SELECT 'synthetic:' || i AS id, NULL::VARCHAR AS pmid, '10.0/' || i AS doi, b.year,
        a.author_key, c.journal_key, d.volume_key, e.page_key, md5(i::VARCHAR) AS title_key,
        json_array(
            'synthetic:' || i, NULL, NULL, a.authors, b.year, c.journal, d.volume, d.issue,
            e.first_page, e.last_page, '10.0/' || i, f.title
        )::VARCHAR AS details
    FROM range({start}, {end}) AS numbers(i)
"""


def place(record):
    author = fold((record["authors"] or [""])[0])
    return author, record["year"], record["volume"], record["first_page"]


def as_patents_write_them():
    """Of the records whose journals are listed: first author, abbreviated journal, tokenised."""
    abbreviations = {}
    for path in sorted((public_data() / "journals").glob("*.csv"), reverse=True):
        with path.open(encoding="utf-8") as file:
            abbreviations |= {fold(row[0]): row[1] for row in csv.reader(file) if len(row) > 1}
    forms = (
        "{who}, {journal} {volume}:{pages} ({year})",
        "{who} ({year}) {journal} {volume}:{pages}",
        "{who}, {year}, {journal} {volume}, {pages}",
    )
    for record in RECORDS:
        journal = abbreviations.get(fold(record["journal"] or ""))
        if journal and all(place(record)):
            who = record["authors"][0] + " et al." * (len(record["authors"]) > 1)
            pages = "-".join(filter(None, (record["first_page"], record["last_page"])))
            for form in forms:
                text = form.format(**record | {"who": who, "journal": journal, "pages": pages})
                yield {"text": " ".join(re.findall(r"\w+|\S", text)), "gold": record["id"]}


def remaining(seed):
    return random.Random(seed).sample(RECORDS, round(0.7 * len(RECORDS)))


def score(name, linked, kept):
    places, ids = set(map(place, kept)), {record["id"] for record in kept}
    matched = [row for row in linked if row["match"]]
    right = [
        r
        for r in matched
        if r["match"] in BY_ID and place(BY_ID[r["match"]]) == place(BY_ID[r["gold"]])
    ]
    findable = sum(row["gold"] in ids for row in linked)
    found = sum(row["gold"] in ids for row in right)
    volumes = Counter((author, year, volume) for author, year, volume, _ in places)
    has_sibling = [
        row
        for row in linked
        if volumes[(own := place(BY_ID[row["gold"]]))[:3]] > (own in places) and own[0]
    ]
    misled = sum(bool(row["match"]) and row not in right for row in has_sibling)
    print(
        f"{name}: {len(linked):,} references, precision {len(right) / len(matched):.2%}, "
        f"recall {found / findable:.2%}; {misled} wrong of the {len(has_sibling)} whose first "
        "author has another record in that volume"
    )


def accuracy(scratch, kept):
    index, linked = scratch / "index.duckdb", scratch / "linked.jsonl"
    run("refs", "index", write_rows(scratch / "records.jsonl", kept), "-o", index)
    for name, rows in (("queries", QUERIES), ("as patents write", as_patents_write_them())):
        run("refs", "link", write_rows(scratch / "in.jsonl", rows), "--index", index, "-o", linked)
        score(name, json_rows(linked), kept)


def padded(size, records):
    index = RUNS / f"padded-{size}.duckdb"
    if not index.exists():
        with changing(index) as connection:
            pad(connection, size)
        run("refs", "index", records, "-o", index)
    return index


def pad(connection, size):
    citations = [Citation.of(record) for record in RECORDS]
    columns = dict.fromkeys(("n", *Citation._fields, *Keys._fields), "VARCHAR")
    columns |= {"n": "BIGINT", "year": "INTEGER", "authors": ["VARCHAR"]}
    stage(connection, columns, [(n, *c, *Keys.of(c)) for n, c in enumerate(citations)])
    connection.execute("CREATE TEMP TABLE real AS FROM staged")
    joins = " ".join(
        f"JOIN real {t} ON {t}.n = (hash(i::VARCHAR || '{t}') % {len(citations)})::BIGINT"
        for t in "abcdef"
    )
    for start in range(0, size, 500_000):
        connection.execute(PADDING.format(start=start, end=start + 500_000) + joins)
        add_staged(connection)


def speed(scratch, kept):
    rows = [*QUERIES, *as_patents_write_them()] * TIMED_COPIES
    references, linked = write_rows(scratch / "many.jsonl", rows), scratch / "linked.jsonl"
    for size in (1_000_000, 10_000_000):
        index = padded(size, scratch / "records.jsonl")
        link = [*ENSEMBLE, "refs", "link", references, "--index", index, "-o", linked]
        seconds, megabytes = measure_process(link)
        print(
            f"{size:,} records: {len(rows) / seconds:,.0f} references a second, {megabytes:.0f} MB"
        )
        score("  padded", json_rows(linked)[: len(rows) // TIMED_COPIES], kept)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        kept = remaining(int(sys.argv[1]) if sys.argv[1:] else 1)
        accuracy(Path(folder), kept)
        speed(Path(folder), kept)
