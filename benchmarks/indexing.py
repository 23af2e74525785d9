"""How fast `refs index` reads PubMed and OpenAlex, beside the barest reading of the same files.

    python benchmarks/indexing.py [pubmed | openalex]

The real samples are small, so they are repeated with new ids, DOIs and volumes. Each time is that
of a whole process.
"""

import gzip
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from statistics import mean

from common import ENSEMBLE, json_rows, measure_process, public_data

from ensemble.references.index import schema
from ensemble.references.publications import read_publications
from ensemble.references.publications.json_works import OPENALEX_COLUMNS

FILES = 4
RECORDS_A_FILE = {"pubmed": 4_000, "openalex": 10_000}
WHOLE = {"pubmed": 40_000_000, "openalex": 250_000_000}
BARE = {
    "pubmed": """
import gzip, pathlib, sys
from lxml import etree
for path in pathlib.Path(sys.argv[1]).iterdir():
    for _, article in etree.iterparse(gzip.open(path), tag="PubmedArticle"):
        article.clear()
""",
    "openalex": f"""
import duckdb, sys
duckdb.connect(config={{"threads": 1}}).execute(f'''
    CREATE TABLE works AS FROM read_json('{{sys.argv[1]}}/*', format = 'newline_delimited',
    columns = {{{OPENALEX_COLUMNS}}})''')
""",
}


def pubmed(numbers):
    xml = gzip.decompress((public_data() / "publications/pubmed.xml.gz").read_bytes()).decode()
    real = re.findall(r"(?s)<PubmedArticle>.*?</PubmedArticle>", xml)
    yield "<PubmedArticleSet>"
    for n in numbers:
        article = re.sub(r"(<PMID[^>]*>)\d+", rf"\g<1>{n}", real[n % len(real)], count=1)
        yield article.replace("<Volume>", f"<Volume>{n}").replace(">10.", f">10.1000/{n}.")
    yield "</PubmedArticleSet>"


def openalex(numbers):
    real = json_rows(public_data() / "publications/openalex.jsonl.gz")
    for n in numbers:
        work = real[n % len(real)]
        ids = {"id": f"https://openalex.org/W{n}", "doi": f"https://doi.org/10.1000/{n}", "ids": {}}
        yield json.dumps(work | ids | {"biblio": work["biblio"] | {"volume": str(n)}})


def measured(command):
    before = os.times()
    seconds, megabytes = measure_process(command)
    after = os.times()
    return seconds, sum(after[2:4]) - sum(before[2:4]), megabytes


def compare(source, scratch):
    name, size = source.__name__, RECORDS_A_FILE[source.__name__]
    (folder := scratch / name).mkdir()
    for file in range(FILES):
        with gzip.open(folder / f"{file}.gz", "wt", 1, "utf-8") as packed:
            packed.writelines(f"{line}\n" for line in source(range(file * size, (file + 1) * size)))
    build = [*ENSEMBLE, "refs", "index", folder, "-o"]
    commands = {
        "bare": [sys.executable, "-c", BARE[name], folder],
        "`--jobs 1`": [*build, scratch / f"{name}-1", "--jobs", 1],
        "`--jobs 2`": [*build, scratch / f"{name}-2", "--jobs", 2],
    }
    results = {title: measured(command) for title, command in commands.items()}
    bare_seconds, bare_cpu, _ = results["bare"]
    for title, (seconds, cpu, megabytes) in results.items():
        print(
            f"| {name}, {title} | {FILES * size / seconds:,.0f} | "
            f"{seconds / bare_seconds:.2f} | {cpu / bare_cpu:.2f} | {megabytes:.0f} |"
        )
    hours = WHOLE[name] / (FILES * size) * results["`--jobs 1`"][1] / 3600
    gigabytes = WHOLE[name] * bytes_a_record(name) / 1e9
    return f"{WHOLE[name]:,} from {name}: {hours:.0f} hours of one core, up to {gigabytes:.0f} GB"


def bytes_a_record(name):
    """Counts what the index stores, before compression, which would flatter repeated records."""
    (sample,) = (public_data() / "publications").glob(f"{name}.*")
    rows = map(schema.row_of, read_publications(sample))
    return mean(len(row[0]) + len(row[-1]) for row in rows) + 8 * (len(schema.STORED_KEYS) + 1)


if __name__ == "__main__":
    print("| Reader | Records a second | Time over bare | CPU time over bare | Peak MB |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        sources = [s for s in (pubmed, openalex) if s.__name__ in (sys.argv[1:] or BARE)]
        print("", *[compare(source, Path(folder)) for source in sources], sep="\n")
