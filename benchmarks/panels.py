"""Each method's F1 on nine real panels, fitted on one text and scored on another."""

import argparse
import random
import statistics
import warnings
from collections.abc import Callable, Iterable, Sequence

from panel_data import PANELS, Split, fitted_and_scored, load

import ensemble

RULES = ("vote", "span", "soft")
LEARNED = ("unsupervised", "weighted", "stack")


def merge(method: str, fitted: Split, scored: Split) -> ensemble.Annotation:
    """Learns from `fitted` alone, and sees its labels only if the method needs them."""
    if method in RULES:
        return ensemble.project(scored.members, method=method)
    gold = None if method == "unsupervised" else fitted.gold
    combiner = ensemble.fit(fitted.members, gold, method=method)
    return ensemble.project(scored.members, combiner=combiner)


def pooled_f1(panel: str, combine: Callable[[Split, Split], ensemble.Annotation]) -> float:
    scores = [
        ensemble.evaluate(combine(fitted, scored), scored.gold)
        for fitted, scored in fitted_and_scored(panel)
    ]
    return 200 * sum(s.correct for s in scores) / sum(s.predicted + s.gold for s in scores)


def f1(panel: str, method: str) -> float:
    return pooled_f1(panel, lambda fitted, scored: merge(method, fitted, scored))


def print_table(
    panels: Sequence[str], columns: Sequence[str], row_of: Callable[[str], Iterable[float]]
) -> None:
    print(f"| Panel | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    rows = []
    for panel in panels:
        rows.append(list(row_of(panel)))
        print(f"| `{panel}` | {' | '.join(f'{x:.2f}' for x in rows[-1])} |", flush=True)
    means = (f"**{statistics.fmean(column):.2f}**" for column in zip(*rows, strict=True))
    print(f"| **Mean** | {' | '.join(means)} |")


def compare_methods(panels: Sequence[str], methods: Sequence[str]) -> None:
    print_table(panels, methods, lambda panel: (f1(panel, method) for method in methods))


def rename_and_infer(panels: Sequence[str], draws: int = 3) -> None:
    """Gives a third of the members meaningless names for their types, which the map must undo."""

    def after_renaming(panel: str, seed: int) -> float:
        rng, members = random.Random(seed), load(panel).members
        types = sorted({kind for member in members.values() for kind in member.types})
        maps = {
            name: dict(
                zip(types, (f"T{n}" for n in rng.sample(range(999), len(types))), strict=True)
            )
            for name in rng.sample(list(members), round(len(members) / 3))
        }

        def renamed(split: Split) -> dict[str, ensemble.Annotation]:
            return {name: own.renamed(maps.get(name, {})) for name, own in split.members.items()}

        def combine(fitted: Split, scored: Split) -> ensemble.Annotation:
            combiner = ensemble.fit(renamed(fitted), method="unsupervised")
            return ensemble.project(renamed(scored), combiner=combiner)

        return pooled_f1(panel, combine)

    print_table(
        panels,
        ["before", *(f"draw {seed + 1}" for seed in range(draws))],
        lambda panel: [
            f1(panel, "unsupervised"),
            *(after_renaming(panel, n) for n in range(draws)),
        ],
    )


def main() -> None:
    methods = [*RULES, *LEARNED]
    tables = {
        "methods": lambda panels: compare_methods(panels, chosen.methods),
        "renamed": rename_and_infer,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, default="methods")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--panels", nargs="+", choices=PANELS, default=PANELS)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    tables[chosen.table](chosen.panels)


if __name__ == "__main__":
    main()
