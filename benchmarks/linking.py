"""Precision and recall of `refs link`, its speed, and its memory on a common name.

    python benchmarks/linking.py [accuracy | speed [RECORDS] | crowd]

Seed 0 chose the records to remove while the rules were written. The figures are for seed 1.
"""

import csv
import json
import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import ENSEMBLE, RUNS, json_rows, measure_process, public_data, run, write_rows

from ensemble import references
from ensemble.references.folding import fold

RECORDS = json_rows(public_data() / "publications/records.jsonl.gz")
QUERIES = json_rows(public_data() / "publications/queries.jsonl.gz")
BY_ID = {record["id"]: record for record in RECORDS}
SEED = int(os.environ.get("SEED", 1))
TIMED_REFERENCES = 80_000
FIELD_GROUPS = (
    ["authors"], ["year"], ["journal"], ["volume", "issue"], ["first_page", "last_page"], ["title"],
)  # fmt: skip
FORMS = (
    "{who}, {journal} {volume}:{pages} ({year})",
    "{who} ({year}) {journal} {volume}:{pages}",
    "{who}, {year}, {journal} {volume}, {pages}",
)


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


def synthetic(count):
    """Each group of fields comes from another real record, so that common names, small volumes
    and page 1 collide as often as they do in real ones."""
    rng = random.Random(0)
    for number in range(count):
        record = {"id": f"synthetic:{number}", "doi": f"10.1000/{number}"}
        for group in FIELD_GROUPS:
            real = rng.choice(RECORDS)
            record |= {field: real[field] for field in group}
        yield record


def padded_index(size):
    index = RUNS / f"synthetic-{size}.duckdb"
    if not index.exists():
        RUNS.mkdir(exist_ok=True)
        records = write_rows(index.with_suffix(".jsonl"), [*synthetic(size), *RECORDS])
        run("refs", "index", records, "-o", index)
        records.unlink()
    return index


def speed(scratch, size=1_000_000):
    index = padded_index(int(size))
    others = list(synthetic(min(int(size), 60_000)))
    rows = [*QUERIES, *as_patents_write(RECORDS), *list(as_patents_write(others))[::3]]
    rows += with_titles(record for record in others if record["authors"])
    rows = rows[:TIMED_REFERENCES]  # No two are the same.
    random.Random(SEED).shuffle(rows)
    many, linked = write_rows(scratch / "many.jsonl", rows), scratch / "linked.jsonl"
    before = sum(os.times()[2:4])
    seconds, megabytes = measure_process(
        [*ENSEMBLE, "refs", "link", many, "--index", index, "-o", linked, "--jobs", 2]
    )
    cpu = sum(os.times()[2:4]) - before
    scores = score([row for row in json_rows(linked) if row["gold"] in BY_ID], RECORDS)
    print("| References a second | CPU seconds | Peak MB | Precision | Recall |")
    print("|--:|--:|--:|--:|--:|")
    print(f"| {len(rows) / seconds:,.0f} | {cpu:.0f} | {megabytes:.0f} | {scores} |")


def crowd(scratch):
    """Links 20,000 references to a common name in a huge journal."""
    wang = {"authors": ["Wang"], "year": 2015, "journal": "PLoS One", "volume": "10"}
    index, linked = scratch / "wangs.duckdb", scratch / "linked.jsonl"
    references.build_index(
        [wang | {"id": str(n), "first_page": f"e{n}"} for n in range(3000)], index
    )
    rows = ({"text": f"Wang et al., PLoS One 10({n}) (2015)"} for n in range(20_000))
    cited = write_rows(scratch / "cited.jsonl", rows)
    link = [*ENSEMBLE, "refs", "link", cited, "--index", index, "-o", linked]
    seconds, megabytes = measure_process(link)
    statuses = Counter(row["status"] for row in json_rows(linked))
    print(f"A common name: {seconds:.1f} s, {megabytes:.0f} MB, {json.dumps(statuses)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (accuracy, speed, crowd):
            if sys.argv[1:2] in ([], [part.__name__]):
                part(Path(folder), *sys.argv[2:])
