"""The 22 Google Patents pages, from HTML to parsed references.

Give a preset's name, `references` by default, or a config's path.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import json_rows, public_data, run
from patent_references import trained

if __name__ == "__main__":
    tagger = trained(sys.argv[1] if sys.argv[1:] else "references")
    with tempfile.TemporaryDirectory() as scratch:
        found, parsed = Path(scratch, "found.jsonl"), Path(scratch, "parsed.jsonl")
        pages = public_data() / "patents/html"
        run("extract", pages, "--front-page", "--run", tagger.path, "-o", found)
        run("refs", "parse", found, "-o", parsed)
        rows = json_rows(parsed)
    print(len({row["doc"] for row in rows}), "patents")
    for source in ("text", "front_page"):
        own = [row for row in rows if row["source"] == source]
        placed = sum(
            all(r[field] for field in ("authors", "year", "volume", "first_page")) for r in own
        )
        kinds = dict(Counter(row["kind"] for row in own))
        print(f"{source}: {len(own)}, {kinds}, {placed} with author, year, volume and page")
