"""Precision and recall of `refs link`, and its speed beside release 0.1.0.

    python benchmarks/linking.py [accuracy | speed [RECORDS] | crowd]

Seed 0 chose the records to remove while the rules were written. The figures are for seed 1.
"""

import csv
import io
import json
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from common import ENSEMBLE, RUNS, json_rows, measure_process, public_data, write_rows

from ensemble import references
from ensemble.references.index import schema
from ensemble.references.index.building import add_records
from ensemble.references.index.database import connected, stage
from ensemble.references.index.keys import Keys, fold
from ensemble.references.publications import Citation

RECORDS = json_rows(public_data() / "publications/records.jsonl.gz")
QUERIES = json_rows(public_data() / "publications/queries.jsonl.gz")
BY_ID = {record["id"]: record for record in RECORDS}
SEED = int(os.environ.get("SEED", 1))
RELEASE = "a0f853e"
TIMED_REFERENCES = 80_000
FORMS = (
    "{who}, {journal} {volume}:{pages} ({year})",
    "{who} ({year}) {journal} {volume}:{pages}",
    "{who}, {year}, {journal} {volume}, {pages}",
)

# Each field comes from another real record, so that common names, small volumes and page 1 collide
# as often as they do in real ones.
PADDING = """(
    SELECT 'synthetic:' || i AS id, NULL::VARCHAR AS pmid, '10.0/' || i AS doi, b.year,
        a.author_key, c.journal_key, d.volume_key, e.page_key, md5(i::VARCHAR) AS title_key,
        json_array(
            'synthetic:' || i, NULL, NULL, a.authors, b.year, c.journal, d.volume, d.issue,
            e.first_page, e.last_page, '10.0/' || i, f.title
        )::VARCHAR AS details
    FROM range({start}, {end}) AS numbers(i) {joins}
)"""


def place(record):
    author = fold((record["authors"] or [""])[0])
    return author, record["year"], record["volume"], record["first_page"]


def as_patents_write(records):
    """Cites those whose journals are listed: first author, abbreviated journal, tokenised."""
    abbreviations = {}
    for path in sorted((public_data() / "journals").glob("*.csv"), reverse=True):
        with path.open(encoding="utf-8") as file:
            abbreviations |= {fold(row[0]): row[1] for row in csv.reader(file) if len(row) > 1}
    for record in records:
        journal = abbreviations.get(fold(record["journal"] or ""))
        if journal and all(place(record)):
            who = record["authors"][0] + " et al." * (len(record["authors"]) > 1)
            pages = "-".join(filter(None, (record["first_page"], record["last_page"])))
            for form in FORMS:
                text = form.format(**record | {"who": who, "journal": journal, "pages": pages})
                yield {"text": " ".join(re.findall(r"\w+|\S", text)), "gold": record["id"]}


def sibling(record, rng):
    """Makes up another paper by the same authors in the same issue: its part II, or a later one."""
    last = record["last_page"] or record["first_page"]
    first = int(last) + rng.choice([0, 1, 1, rng.randint(2, 400)]) + (not record["last_page"])
    title = rng.choice([f"{record['title']}. II", rng.choice(RECORDS)["title"]])
    pages = {"first_page": str(first), "last_page": str(first + rng.randint(0, 12))}
    return record | pages | {"id": record["id"] + "/sibling", "title": title}


def with_a_slip(record, rng):
    field = rng.choice(["year", "volume", "first_page"])
    digits = str(record[field])
    at = len(digits) - rng.randint(1, min(2, len(digits)))
    wrong = digits[:at] + rng.choice([d for d in "123456789" if d != digits[at]]) + digits[at + 1 :]
    return record | {field: wrong}


def with_titles(records):
    for record in records:
        pages = "-".join(filter(None, (record["first_page"], record["last_page"])))
        who = ", ".join(f"{name} A" for name in record["authors"])
        text = "{who}. {title}. {journal}. {year};{volume}:{pages}."
        yield {"text": text.format(who=who, pages=pages, **record), "gold": record["id"]}


def score(linked, kept):
    """Returns precision and recall, as two cells of a table."""
    works = BY_ID | {record["id"]: record for record in kept}
    ids = {record["id"] for record in kept}
    matched = [row for row in linked if row["match"]]
    right = [
        row
        for row in matched
        if row["match"] in works and place(works[row["match"]]) == place(works[row["gold"]])
    ]
    findable = sum(row["gold"] in ids for row in linked)
    found = sum(row["gold"] in ids for row in right)
    return f"{100 * len(right) / len(matched):.2f} | {100 * found / findable:.2f}"


def accuracy(scratch):
    rng = random.Random(SEED)
    kept = rng.sample(RECORDS, round(0.7 * len(RECORDS)))
    paged = [
        record
        for record in RECORDS
        if all(place(record)) and record["title"] and record["volume"].isdigit()
        if (record["first_page"] + (record["last_page"] or "")).isdigit()
    ]
    siblings = [sibling(record, rng) for record in paged]
    slips = [with_a_slip(record, rng) for record in paged]
    sets = {
        "Crossref's, with no title": QUERIES,
        "As patents write them": list(as_patents_write(RECORDS)),
        "With titles": list(with_titles(paged)),
        "One wrong number, as patents write them": list(as_patents_write(slips)),
        "One wrong number, with titles": list(with_titles(slips)),
    }
    indexes = {scratch / "real": kept, scratch / "siblings": kept + siblings}
    for index, records in indexes.items():
        references.build_index(records, index)
    print("| References | Number | Precision | Recall | With siblings: precision | Recall |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, rows in sets.items():
        cells = (score(references.link(rows, index), works) for index, works in indexes.items())
        print(f"| {name} | {len(rows):,} | {' | '.join(cells)} |")


def padded(size):
    """Returns an index in format 1, which the release can read too."""
    index = RUNS / f"padded-{size}.duckdb"
    if index.exists():
        return index
    RUNS.mkdir(exist_ok=True)
    citations = [Citation.of(record) for record in RECORDS]
    columns = dict.fromkeys(("n", *Citation._fields, *Keys._fields), "VARCHAR")
    columns |= {"n": "BIGINT", "year": "INTEGER", "authors": ["VARCHAR"]}
    joins = " ".join(
        f"JOIN real {t} ON {t}.n = (hash(i::VARCHAR || '{t}') % {len(citations)})::BIGINT"
        for t in "abcdef"
    )
    (draft := index.with_suffix(".draft")).unlink(missing_ok=True)
    with connected(draft, threads=2, new=True) as connection:
        connection.execute(schema.TABLES_OF_FORMAT_1)
        stage(connection, columns, [(n, *c, *Keys.of(c)) for n, c in enumerate(citations)])
        connection.execute("CREATE TEMP TABLE real AS FROM staged")
        for start in range(0, size, 500_000):
            add_records(connection, PADDING.format(start=start, end=start + 500_000, joins=joins))
        real = (schema.Publication(record["id"], Citation.of(record)) for record in RECORDS)
        stage(connection, schema.RECORD, list(map(schema.row_of, real)))
        add_records(connection, "staged")
    return draft.rename(index)


def release(scratch):
    """Returns the command of release 0.1.0, unpacked from this repository's history."""
    repository = Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", RELEASE], cwd=repository, stdout=subprocess.PIPE)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(scratch / "release", filter="data")
    return [sys.executable, scratch / "release" / "cli.py"]


def speed(scratch, size=1_000_000):
    index = padded(int(size))
    with connected(index, read_only=True) as connection:
        sample = "SELECT details FROM records USING SAMPLE 60000 ROWS (reservoir, 1)"
        others = [schema.publication_in(*row, None) for row in connection.sql(sample).fetchall()]
    cited = as_patents_write(p.citation._asdict() | {"id": p.id} for p in others)
    real = [*QUERIES, *as_patents_write(RECORDS)]
    rows = [*real, *list(cited)[::3]]  # No two are the same.
    rows += with_titles(p.citation._asdict() | {"id": p.id} for p in others if p.citation.authors)
    random.Random(SEED).shuffle(rows := rows[:TIMED_REFERENCES])
    many, linked = write_rows(scratch / "many.jsonl", rows), scratch / "linked.jsonl"
    link = ["refs", "link", many, "--index", index, "-o", linked]
    commands = {"0.1.0": [*release(scratch), *link], "Now": [*ENSEMBLE, *link, "--jobs", 2]}
    print("| Version | References a second | Ratio | CPU seconds | Peak MB | Precision | Recall |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rates = []
    for name, command in commands.items():
        before = sum(os.times()[2:4])
        seconds, megabytes = measure_process(command)
        cpu = sum(os.times()[2:4]) - before
        rates.append(len(rows) / seconds)
        scores = score([row for row in json_rows(linked) if row["gold"] in BY_ID], RECORDS)
        print(
            f"| {name} | {rates[-1]:,.0f} | {rates[-1] / rates[0]:.2f} | {cpu:.0f} "
            f"| {megabytes:.0f} | {scores} |"
        )


def crowd(scratch):
    """Links 20,000 references to a common name in a huge journal."""
    released = release(scratch)
    wang = {"authors": ["Wang"], "year": 2015, "journal": "PLoS One", "volume": "10"}
    records = (wang | {"id": str(n), "first_page": f"e{n}"} for n in range(3000))
    rows = ({"text": f"Wang et al., PLoS One 10({n}) (2015)"} for n in range(20_000))
    files = write_rows(scratch / "wangs.jsonl", records), write_rows(scratch / "cited.jsonl", rows)
    index, linked = scratch / "wangs.duckdb", scratch / "linked.jsonl"
    measure_process([*released, "refs", "index", files[0], "-o", index])
    for name, command in (("release 0.1.0", released), ("now", ENSEMBLE)):
        link = [*command, "refs", "link", files[1], "--index", index, "-o", linked]
        seconds, megabytes = measure_process(link)
        statuses = Counter(row["status"] for row in json_rows(linked))
        print(f"A common name, {name}: {seconds:.1f} s, {megabytes:.0f} MB, {json.dumps(statuses)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (accuracy, speed, crowd):
            if sys.argv[1:2] in ([], [part.__name__]):
                part(Path(folder), *sys.argv[2:])
