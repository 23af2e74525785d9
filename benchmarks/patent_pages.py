"""The 22 Google Patents pages, from HTML to parsed references. Run `presets.py patents` first."""

import tempfile
from collections import Counter
from pathlib import Path

from common import json_rows, preset, public_data, run

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found, parsed = Path(scratch, "found.jsonl"), Path(scratch, "parsed.jsonl")
        pages = public_data() / "patents/html"
        run("extract", pages, "--front-page", "-c", preset("patents"), "-o", found)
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
