"""Each method's F1 on nine real panels, beside crowd-kit and skweak where they are installed."""

import argparse
import statistics
import warnings
from collections.abc import Callable, Iterable, Sequence

import peers
from panel_data import PANELS, Split, fitted_and_scored, load

import ensemble

RULES = ("vote", "span", "soft")
LEARNED = ("unsupervised", "weighted", "stack")


def merge(method: str, fitted: Split, scored: Split) -> ensemble.Annotation:
    """Learns from `fitted` alone, and sees its labels only if the method needs them."""
    if method in RULES:
        return ensemble.project(scored.members, method=method)
    if method not in LEARNED:
        return peers.installed()[method](fitted.members, scored.members)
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
    if method == "best-member":
        members, gold = load(panel)
        return max(100 * ensemble.evaluate(own, gold).f1 for own in members.values())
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


def main() -> None:
    methods = ["best-member", *RULES, *peers.installed(), *LEARNED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--panels", nargs="+", choices=PANELS, default=PANELS)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    print_table(chosen.panels, chosen.methods, lambda p: (f1(p, m) for m in chosen.methods))


if __name__ == "__main__":
    main()
