"""How `fit` and `search-combos` grow with the labels, on real text that does not repeat.

In CPU time on one thread, beside a vote on the same files.
Each panel is set against its own first tenth.
"""

import tempfile
import warnings
from pathlib import Path

from common import cpu_timed
from panel_data import load

import ensemble

PANELS = {"wnut17": "test", "hipe-fr": "test", "weak-bc5cdr": "dev"}


def seconds(split):
    """Returns those of a vote, of `fit` and of `search_combos`, each with reading the files."""
    with tempfile.TemporaryDirectory() as scratch:
        gold, *files = (Path(scratch, f"{n}.conll") for n in range(len(split.members) + 1))
        for labels, file in zip((split.gold, *split.members.values()), (gold, *files), strict=True):
            ensemble.write(labels, file)
        return [
            cpu_timed(work)[1]
            for work in (
                lambda: ensemble.write(ensemble.project(files, method="vote"), gold.with_stem("o")),
                lambda: ensemble.fit(files, gold),
                lambda: ensemble.search_combos(files, gold),
            )
        ]


def main():
    seconds(load("hipe-en").part(0, 500))  # Imports what the timings would otherwise include.
    print("| Panel | Tokens | A vote | `fit` | Times a tenth | `search-combos` | Times a tenth |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for panel, split in PANELS.items():
        whole = load(panel, split)
        bounds = whole.gold.corpus.sentence_bounds
        tenth = whole.part(0, int(bounds[bounds.searchsorted(bounds[-1] / 10)]))
        (_, *small), (vote, *large) = seconds(tenth), seconds(whole)
        cells = (f"{own:.1f} | {own / less:.1f}" for less, own in zip(small, large, strict=True))
        print(f"| `{panel}` | {bounds[-1]:,} | {vote:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
