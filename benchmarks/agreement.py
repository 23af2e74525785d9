"""`evaluate` with no gold, on one export by 500 annotators who each saw 1% of a million tokens."""

import random
import tempfile
from pathlib import Path

from common import ENSEMBLE, measure_process, write_rows

ANNOTATORS, DOCUMENTS, TOKENS, SHARE = 500, 5_000, 200, 0.01
TYPES = ("PER", "LOC", "ORG", "MISC")


def records(seed=0):
    """Prodigy's records. One word in ten is an entity, which each marks with chance 0.8."""
    chance = random.Random(seed)
    texts = [
        " ".join(f"w{chance.randrange(10_000):04}" for _ in range(TOKENS)) for _ in range(DOCUMENTS)
    ]
    for annotator in range(ANNOTATORS):
        for number in chance.sample(range(DOCUMENTS), round(SHARE * DOCUMENTS)):
            spans = [
                {"start": 6 * word, "end": 6 * word + 5, "label": TYPES[word // 10 % len(TYPES)]}
                for word in range(0, TOKENS, 10)
                if chance.random() < 0.8
            ]
            by = {"_input_hash": number, "_annotator_id": f"a{annotator}", "answer": "accept"}
            yield {"text": texts[number], "spans": spans, **by}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        export = write_rows(Path(folder, "export.jsonl"), records())
        seconds, megabytes = measure_process([*ENSEMBLE, "evaluate", export])
    print(f"{seconds:.1f} s, {megabytes:.0f} MB")
