"""How often `refs parse` gets each field of a journal reference right.

    python benchmarks/reference_parsing.py [dev]

Half of the references, chosen by a hash of how they begin, served to write the rules and train the
model. The other half is held out. `dev` leaves that alone: it trains on two thirds of the first
half, and scores the rest.
"""

import re
import sys
import tempfile
import time
import zlib

from common import json_rows, public_data

from ensemble.references import ParsedReference, parse, train_parser
from ensemble.references.folding import fold

LABELS = {
    "year": "date",
    "volume": "volume",
    "first page": "pages",
    "first author": "author",
    "journal": "journal",
    "title": "title",
}


def part_of(row):
    number = zlib.crc32(re.sub(r"\W", "", row["text"]).lower()[:12].encode())
    if number % 2:
        return "held out"
    return "train" if number // 2 % 3 else "dev"


def first_spans(reference):
    return {
        label: reference["text"][start:end] for start, end, label in reversed(reference["spans"])
    }


def is_right(field, found, gold):
    """Case, accents, spaces and punctuation aside."""
    if field == "year":
        return str(found.year) in re.findall(r"\d{4}", gold["date"])
    if field == "first page":
        return fold(found.first_page or "") == fold(re.match(r"\W*(\w*)", gold["pages"])[1])
    if field == "first author":
        return bool(found.authors) and fold(found.authors[0]) == first_surname(gold["author"])
    if fold(getattr(found, field) or "") == fold(gold[field]):
        return True
    if field == "title":
        return False
    # The labels put the D of `Phys. Rev. D72` now with the journal, and now with the volume.
    has_series = re.fullmatch(r"[A-Z] ?\d+", gold.get("volume", ""))
    return bool(has_series) and fold(f"{found.journal}{found.volume}") == fold(
        gold["journal"] + gold["volume"]
    )


def first_surname(authors):
    """The labels mark a whole list. This is its first name, without the initials."""
    name = re.split(r"[,;&]|\b(?:and|et|und)(?![a-z])", re.sub(r"^\(\w\)", "", authors))[0]
    words = re.findall(r"[^\s.]+", name)
    kept = [word for word in words if len(fold(word)) > 1 and not re.fullmatch(r"\w-\w|Jr", word)]
    if len(kept) > 1 and not kept[0].isupper():
        kept = [word for word in kept if not (word.isupper() and len(word) <= 3)]
    return fold("".join(kept))


def show(name, rows, titled, model=None):
    pairs = [(row["text"], first_spans(row)) for row in rows]
    pairs = [pair for pair in pairs if "journal" in pair[1] and ("title" in pair[1]) == titled]
    parsed = list(map(ParsedReference.of, parse([text for text, _ in pairs], model=model)))
    cells = [f"{'Titled' if titled else 'No title'}, {name}", f"{len(pairs):,}"]
    for field, label in LABELS.items():
        scored = zip(parsed, pairs, strict=True)
        right = [is_right(field, found, gold) for found, (_, gold) in scored if label in gold]
        cells.append(f"{100 * sum(right) / len(right):.1f}" if right else "")
    print("|", " | ".join(cells), "|")


def main(scored_part, model):
    rows = json_rows(public_data() / "references/fields.jsonl.gz")
    scored = [row for row in rows if part_of(row) == scored_part]
    seen = [row for row in rows if part_of(row) not in (scored_part, "held out")]
    started = time.process_time()
    train_parser(seen, model)
    print(f"Training on {len(seen):,} references: {time.process_time() - started:.0f} CPU seconds")
    print("| Percent right | References |", " | ".join(map(str.capitalize, LABELS)), "|")
    print("|---|" + "--:|" * (len(LABELS) + 1))
    for titled in (False, True):
        show("used to write the rules", seen, titled)
        show(f"{scored_part}: rules", scored, titled)
        show(f"{scored_part}: model", scored, titled, model)
    for name, folder in (("Rules", None), ("Model", model)):
        started = time.process_time()
        parse([row["text"] + " " for row in seen], model=folder)  # The space defeats the cache.
        print(f"{name}: {len(seen) / (time.process_time() - started):,.0f} references a CPU second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main("dev" if sys.argv[1:] == ["dev"] else "held out", folder)
