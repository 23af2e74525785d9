"""A seeded simulation of whether `evaluate`'s p-values and intervals, and `held_out_f1`, are true.

The taggers' true F1 is known, and equal, so each lead that is called significant is a false
positive. The percentile bootstrap of documents stands beside ours, on the same trials.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
from scipy import special

import ensemble
from ensemble.core.corpus import Document

TRIALS_BY_DOCUMENTS = {5: 1000, 10: 1000, 20: 500, 50: 500, 100: 500}
DEV_DOCUMENTS, FRESH_DOCUMENTS, SEARCHES = (5, 20), 300, 30


class Scenario(NamedTuple):
    entities: float
    """In the median document. Sizes are log-normal."""
    steadiness: float
    """The sum of the beta parameters from which a document's rates are drawn."""
    taggers: tuple[tuple[float, float], ...]
    """Each one's mean recall, and its mean number of spurious spans for each gold entity."""


SCENARIOS = {
    "Alike": Scenario(15, 12, ((0.8, 0.2), (0.8, 0.2))),
    "Careful against bold": Scenario(15, 12, ((0.7, 0.05), (0.9, 0.35))),
    "Rare bad documents": Scenario(30, 3, ((0.92, 0.08), (0.92, 0.08))),
}
# Near equals make the winner's curse worst.
CANDIDATES = Scenario(15, 12, ((0.8, 0.2), (0.7, 0.05), (0.9, 0.35)) * 2)


class Sample(NamedTuple):
    taggers: dict[str, ensemble.Annotation]
    gold: ensemble.Annotation
    counts: np.ndarray
    """By tagger: the correct, predicted and gold spans of each document."""


def simulate(scenario: Scenario, documents: int, rng: np.random.Generator) -> Sample:
    """Each entity has a decoy beside it. What is hard for one tagger tends to be hard for all."""
    sizes = 1 + rng.poisson(rng.lognormal(np.log(scenario.entities), 0.7, documents))
    firsts, taggers = np.cumsum(sizes) - sizes, len(scenario.taggers)

    def shared_ranks(count: int) -> np.ndarray:
        mixed = rng.normal(size=(2, count)) + rng.normal(size=(taggers, 2, count))
        return special.ndtr(mixed / 2**0.5)

    means = np.array(scenario.taggers)[..., None]
    shapes = scenario.steadiness * means, scenario.steadiness * (1 - means)
    rates = special.betaincinv(*shapes, shared_ranks(documents))
    given = shared_ranks(sizes.sum()) < np.repeat(rates, sizes, axis=-1)

    # A sentence is one random word, and either of a pair may come first, so a stack gets no clue.
    pairs = np.arange(0, 2 * sizes.sum(), 2)
    places = pairs + rng.permuted([0 * pairs, 0 * pairs + 1], axis=0)
    corpus = ensemble.Corpus(
        [f"w{word}" for word in rng.integers(2000, size=places.size).tolist()],
        np.arange(places.size + 1),
        tuple(Document(str(first), 2 * first) for first in firsts.tolist()),
    )

    def marking(starts: np.ndarray) -> ensemble.Annotation:
        return ensemble.Annotation(corpus, starts, starts + 1, 0 * starts, ("X",))

    found, spurious = np.add.reduceat(given.astype(int), firsts, axis=-1).swapaxes(0, 1)
    return Sample(
        {f"tagger{n}": marking(np.sort(places[own])) for n, own in enumerate(given)},
        marking(places[0]),
        np.stack(np.broadcast_arrays(found, found + spurious, sizes), axis=1),
    )


def ours(sample: Sample) -> tuple[float, list[float], list[float]]:
    """Returns the p-value, the first tagger's interval, and its lead's."""
    result = ensemble.compare(sample.taggers, sample.gold).to_json()
    return result["comparison"]["p_value"], result["f1_interval"], result["comparison"]["interval"]


def bootstrap(sample: Sample, rng: np.random.Generator) -> tuple[float, list[float], list[float]]:
    documents = sample.counts.shape[-1]
    draws = np.vstack([np.arange(documents), rng.integers(documents, size=(2000, documents))])
    correct, predicted, gold = sample.counts.take(draws, axis=-1).sum(axis=-1).swapaxes(0, 1)
    first, second = 2 * correct / (predicted + gold)
    lead, leads = (first - second)[0], (first - second)[1:]
    p_value = (np.sum(np.abs(leads - lead) >= abs(lead)) + 1) / (len(leads) + 1)
    return p_value, *(np.percentile(of, [2.5, 97.5]).tolist() for of in (first[1:], leads))


def tests_and_intervals() -> None:
    print("| Taggers | Documents | p ≤ 0.05 | p ≤ 0.001 | F1 covered | Lead covered |")
    print("|---|--:|--:|--:|--:|--:|")
    for number, (name, scenario) in enumerate(SCENARIOS.items()):
        recall, spurious = scenario.taggers[0]
        truth = 2 * recall / (1 + recall + spurious)
        for documents, trials in TRIALS_BY_DOCUMENTS.items():
            rng, outcomes = np.random.default_rng([number, documents]), []
            for _ in range(trials):
                sample = simulate(scenario, documents, rng)
                outcomes.append(
                    [
                        (p <= 0.05, p <= 0.001, f1[0] <= truth <= f1[1], lead[0] <= 0 <= lead[1])
                        for p, f1, lead in (ours(sample), bootstrap(sample, rng))
                    ]
                )
            cells = (f"{own:.1f} ({peer:.1f})" for own, peer in 100 * np.mean(outcomes, axis=0).T)
            print(f"| {name} | {documents} | {' | '.join(cells)} |", flush=True)


def held_out_against_fresh() -> None:
    """Prints how far dev F1 and `held_out_f1` exceed the chosen combiner's F1 on fresh text.

    A dev set may be easy by luck. A majority vote's own excess measures that luck and averages
    zero, so taking it off leaves the means as they are, with a far smaller standard error.
    """

    def f1(sample: Sample, combiner: ensemble.Combiner | None = None) -> float:
        method = None if combiner else "vote"
        combined = ensemble.project(sample.taggers, method=method, combiner=combiner)
        return ensemble.evaluate(combined, sample.gold).f1

    print("| Dev documents | F1 on fresh text | Excess of dev F1 | Excess of `held_out_f1` |")
    print("|--:|--:|--:|--:|")
    fresh = simulate(CANDIDATES, FRESH_DOCUMENTS, np.random.default_rng(0))
    vote_on_fresh = f1(fresh)
    for documents in DEV_DOCUMENTS:
        rng, scores = np.random.default_rng(documents), []
        for _ in range(SEARCHES):
            dev = simulate(CANDIDATES, documents, rng)
            found = ensemble.search_combos(dev.taggers, dev.gold, method="all")
            luck = f1(dev) - vote_on_fresh
            scores.append((f1(fresh, found.best.combiner), luck, found.best.f1, found.held_out_f1))
        on_fresh, luck, *claimed = 100 * np.transpose(scores)
        cells = (_mean_and_error(claim - luck - on_fresh) for claim in claimed)
        print(f"| {documents} | {on_fresh.mean():.2f} | {' | '.join(cells)} |", flush=True)


def _mean_and_error(values: np.ndarray) -> str:
    return f"{values.mean():+.2f} ± {values.std(ddof=1) / len(values) ** 0.5:.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    if "held-out" not in sys.argv:
        tests_and_intervals()
    if "tests" not in sys.argv:
        held_out_against_fresh()
