"""How often `refs parse` gets each field of a journal reference right.

Half of the references, chosen by a hash of how they begin, served to write the rules. The other
half is held out.
"""

import re
import zlib

from common import json_rows, public_data

from ensemble.references import ParsedReference, parse
from ensemble.references.index.keys import fold

LABELS = {
    "year": "date",
    "volume": "volume",
    "first page": "pages",
    "first author": "author",
    "journal": "journal",
}


def is_held_out(text):
    return zlib.crc32(re.sub(r"\W", "", text).lower()[:12].encode()) % 2 == 1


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


def labelled(titled, held_out):
    rows = json_rows(public_data() / "references/fields.jsonl.gz")
    pairs = [(row["text"], first_spans(row)) for row in rows]
    return [
        (text, gold)
        for text, gold in pairs
        if "journal" in gold and ("title" in gold) == titled and is_held_out(text) == held_out
    ]


def show(name, pairs):
    parsed = list(map(ParsedReference.of, parse([text for text, _ in pairs])))
    cells = [name, f"{len(pairs):,}"]
    for field, label in LABELS.items():
        scored = zip(parsed, pairs, strict=True)
        right = [is_right(field, found, gold) for found, (_, gold) in scored if label in gold]
        cells.append(f"{100 * sum(right) / len(right):.1f}")
    print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    print("| Percent right | References |", " | ".join(map(str.capitalize, LABELS)), "|")
    print("|---|" + "--:|" * (len(LABELS) + 1))
    for titled, kind in ((False, "No title"), (True, "Titled")):
        show(f"{kind}, used to write the rules", labelled(titled, held_out=False))
        show(f"**{kind}, held out**", labelled(titled, held_out=True))
