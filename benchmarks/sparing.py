"""How much a paid member is spared under `unsupervised`, and whether that changes any entity.

Each off-the-shelf system takes a turn as the paid member. All four repeat their saved output, and
the paid one then also answers at random, with full confidence.
"""

import random
import re
from collections.abc import Callable
from typing import Any

from common import json_rows, public_data

import ensemble

TYPES = ["PER", "LOC", "ORG", "MISC"]
NAMES = ["bert", "distilbert", "spacy-md", "spacy-sm"]


def at_random(text: str) -> list[tuple[int, int, str, float]]:
    chance, words = random.Random(text), [match.span() for match in re.finditer(r"\S+", text)]
    spans, first = [], chance.randrange(3)
    while (last := first + chance.randrange(4)) < len(words):
        spans.append((words[first][0], words[last][1], chance.choice(TYPES), 1.0))
        first = last + chance.randrange(1, 3)
    return spans


def places(
    members: dict[str, Any], name: str, paid: Callable[[str], Any], texts: list[str], **options: Any
) -> tuple[set[Any], int]:
    """Returns the entities with `paid` as that member, and how many texts it read."""
    read = []
    member = {"model": lambda text: read.append(text) or paid(text), "cost": "paid"}
    extractor = ensemble.Extractor.from_taggers(members | {name: members[name] | member}, **options)
    return {(e.doc, e.start, e.end, e.type) for e in extractor.extract_all(texts)}, len(read)


def main() -> None:
    members = {}
    for name in NAMES:
        records = json_rows(public_data() / "off-the-shelf" / f"{name}.jsonl.gz")
        answers = {record["text"]: record.get("entities", record.get("ents")) for record in records}
        members[name] = {"model": answers.get, "labels": TYPES}
    texts = [record["text"] for record in records]
    fitted = ensemble.Extractor.from_taggers(members, types=TYPES).fit(texts).combiner
    for title, options in {"before fit": {"types": TYPES}, "fitted": {"combiner": fitted}}.items():
        for name in NAMES:
            changed = []
            for paid in (members[name]["model"], at_random):
                lazy, read = places(members, name, paid, texts, **options)
                exact, _ = places(members, name, paid, texts, exact=True, **options)
                changed.append(len(lazy ^ exact))
            print(f"{title}, {name}: spared {1 - read / len(texts):.0%}, changed {changed}")


if __name__ == "__main__":
    main()
