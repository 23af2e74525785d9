"""Whether labels ever hurt: F1 on the nine panels with gold for only the first entities of dev."""

import argparse
import itertools
import warnings
from collections.abc import Callable, Sequence
from unittest import mock

import numpy as np
from panel_data import PANELS, Split, fitted_and_scored
from panels import pooled_f1, print_table

import ensemble
from ensemble.combiners.methods import prior
from ensemble.core.coverage import Coverage

SIZES = (20, 50, 150)
CONSTANTS = {"HALF_TRUST_ENTITIES": (50, 100, 200), "MARGIN": (0.25, 0.5)}

Learner = Callable[[Split], ensemble.Combiner]
LEARNERS: dict[str, Learner] = {
    "fit": lambda dev: ensemble.fit(dev.members, dev.gold),
    "weighted": lambda dev: ensemble.fit(dev.members, dev.gold, method="weighted"),
    "search": lambda dev: ensemble.search_combos(dev.members, dev.gold, method="all").best.combiner,
}


def no_labels(dev: Split) -> ensemble.Combiner:
    return ensemble.fit(dev.members, method="unsupervised")


def with_first(entities: int, dev: Split) -> Split:
    """Keeps the gold up to the end of the sentence that has this many entities, and all else."""
    bounds = dev.gold.corpus.sentence_bounds
    end = bounds[np.searchsorted(bounds, dev.gold.ends[:entities].max())]
    return Split(dev.members, dev.gold.covering(Coverage.of(np.array([0]), np.array([end]))))


def f1(panel: str, learn: Learner, entities: int | None = None) -> float:
    def combine(dev: Split, scored: Split) -> ensemble.Annotation:
        combiner = learn(with_first(entities, dev) if entities else dev)
        return ensemble.project(scored.members, combiner=combiner)

    return pooled_f1(panel, combine)


def compare(panels: Sequence[str], learners: Sequence[str]) -> None:
    cases = [*itertools.product(learners, SIZES), *((n, None) for n in learners if n != "search")]
    print_table(
        panels,
        ["no labels", *(f"{name}, {size or 'all'}" for name, size in cases)],
        lambda panel: [f1(panel, no_labels), *(f1(panel, LEARNERS[n], size) for n, size in cases)],
    )


def gain_within_dev(panel: str, learn: Learner, entities: int) -> float:
    """Returns the gain over no labels on the unlabelled rest of dev, so that test plays no part."""
    gains = []
    for dev, _ in fitted_and_scored(panel):
        labelled = with_first(entities, dev)
        rest = dev.part(labelled.gold.coverage.size, len(dev.gold.corpus))
        before, after = (
            ensemble.evaluate(ensemble.project(rest.members, combiner=combiner), rest.gold).f1
            for combiner in (no_labels(dev), learn(labelled))
        )
        gains.append(100 * (after - before))
    return float(np.mean(gains))


def leave_each_out(panels: Sequence[str]) -> None:
    """Chooses the prior's constants within the other panels' dev, and scores on this one's test."""
    settings = [
        dict(zip(CONSTANTS, v, strict=True)) for v in itertools.product(*CONSTANTS.values())
    ]
    gains = []
    for setting in settings:
        with mock.patch.multiple(prior, **setting):
            gains.append(
                {p: sum(gain_within_dev(p, LEARNERS["fit"], n) for n in SIZES) for p in panels}
            )

    def row_of(panel: str) -> list[float]:
        best = np.argmax([sum(gain.values()) - gain[panel] for gain in gains])
        with mock.patch.multiple(prior, **settings[best]):
            return [f1(panel, no_labels), *(f1(panel, LEARNERS["fit"], size) for size in SIZES)]

    print_table(panels, ["no labels", *(f"fit, {size}" for size in SIZES)], row_of)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=("sizes", "constants"), default="sizes")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=["fit", "search"])
    parser.add_argument("--panels", nargs="+", choices=PANELS, default=PANELS)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    if chosen.table == "constants":
        leave_each_out(chosen.panels)
    else:
        compare(chosen.panels, chosen.learners)


if __name__ == "__main__":
    main()
