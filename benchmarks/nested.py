"""Taggers and their ensemble on DaN+, trained on its outer level alone and on both levels.

Every score is over both levels. The combination is chosen on dev. `--dev` leaves test unscored.
"""

import sys

from common import RUNS, public_data

import ensemble

CRF = {"kind": "crf"}
TAGGERS = {
    "crf": CRF | {"scheme": "BIOES"},
    "crf-no-words": CRF | {"window": 1, "features": ["shapes", "affixes"]},
    "crf-narrow": CRF | {"window": 1},
}
FILES = {s: str(public_data() / f"danplus/{s}.tsv.gz") for s in ("train", "dev", "test")}
OUTER, BOTH = [2], [2, 3]


def f1_by_system(name: str, columns: list[int], split: str) -> dict[str, float]:
    data = FILES | {"tag_column": columns}
    run = ensemble.train({"run": str(RUNS / f"danplus-{name}"), "data": data, "taggers": TAGGERS})
    best = run.search_combos().best.combiner
    print(f"{name}: dev chose {best}")
    systems = {f"`{member}`": run.fit(method="vote", taggers=[member]) for member in TAGGERS}
    gold = ensemble.read(FILES[split], tag_column=BOTH)
    return {
        title: ensemble.evaluate(run.project(combiner=combiner, split=split), gold).f1
        for title, combiner in (systems | {"Ensemble": best}).items()
    }


def main() -> None:
    split = "dev" if "--dev" in sys.argv else "test"
    outer, both = f1_by_system("outer", OUTER, split), f1_by_system("both", BOTH, split)
    print(f"| F1 on {split} | Outer level alone | Both levels |\n|---|--:|--:|")
    for title in outer:
        print(f"| {title} | {100 * outer[title]:.2f} | {100 * both[title]:.2f} |")


if __name__ == "__main__":
    main()
