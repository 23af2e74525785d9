"""The search beside a loop of vote and seqeval, and the search and the report on many taggers."""

import itertools
import random
import sys
import warnings

import seed_sweep
from common import ENSEMBLE, measure_process, timed
from seqeval.metrics import f1_score

import ensemble

PAIRS_SAMPLED = 40


def plain_vote(members: list[list[list[str]]], k: int) -> list[list[str]]:
    def elect(tags: tuple[str, ...]) -> str:
        leader = max((tag for tag in tags if tag != "O"), key=tags.count, default="O")
        return leader if tags.count(leader) >= k else "O"

    sentences = zip(*members, strict=True)
    return [list(map(elect, zip(*sentence, strict=True))) for sentence in sentences]


def loop_rate(taggers: list[ensemble.Annotation], gold: ensemble.Annotation) -> float:
    """Returns the pairs of a subset and a k that a plain loop scores in a second."""
    tags, gold_tags = [tagger.tags() for tagger in taggers], gold.tags()
    subsets = (s for size in range(len(tags)) for s in itertools.combinations(tags, size + 1))
    pairs = [(subset, k + 1) for subset in subsets for k in range(len(subset))]
    sample = random.Random(0).sample(pairs, PAIRS_SAMPLED)
    _, seconds = timed(lambda: [f1_score(gold_tags, plain_vote(*pair)) for pair in sample])
    return PAIRS_SAMPLED / seconds


def search(
    taggers: list[ensemble.Annotation], gold: ensemble.Annotation, method: str
) -> tuple[ensemble.Search, float]:
    return timed(lambda: ensemble.search_combos(taggers, gold, method=method))


def exact_search(taggers: list[ensemble.Annotation], gold: ensemble.Annotation) -> None:
    rate = loop_rate(taggers[:12], gold)
    print(f"The loop scores {rate:.1f} pairs a second.\n")
    print(
        "| Taggers | (subset, k) pairs | Seconds | Times the loop's rate | Dev F1 | Held-out F1 |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for count, note in ((12, ", first search in its process"), (12, ""), (16, ""), (20, "")):
        found, seconds = search(taggers[:count], gold, "vote")
        print(
            f"| {count}{note} | {found.evaluated:,} | {seconds:.2f} "
            f"| {found.evaluated / seconds / rate:,.0f} "
            f"| {100 * found.best.f1:.2f} | {100 * found.held_out_f1:.2f} |"
        )


def many_taggers(taggers: list[ensemble.Annotation], gold: ensemble.Annotation) -> None:
    search(taggers[:2], gold, "all")  # So that no row pays for imports.
    print("\n| `--method` | Seconds, 10 taggers | 30 taggers | Ratio |\n|---|--:|--:|--:|")
    for method in ("vote", "span", "all"):
        few, many = (search(taggers[:count], gold, method)[1] for count in (10, 30))
        print(f"| `{method}` | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


def whole_processes() -> None:
    inputs = *seed_sweep.prediction_files(), "--gold", seed_sweep.gold_file()
    print(f"\n| On {seed_sweep.SEEDS} files | Seconds | Peak MB |\n|---|--:|--:|")
    for command, output in (
        ("search-combos --method vote", "combiner.json"),
        ("search-combos", "combiner.json"),
        ("report", "report.html"),
    ):
        arguments = *command.split(), *inputs, "-o", seed_sweep.FOLDER / output
        seconds, megabytes = measure_process([*ENSEMBLE, *arguments])
        print(f"| `{command}` | {seconds:.1f} | {megabytes:,.0f} |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", ensemble.EnsembleWarning)
    parts = sys.argv[1:] or ("exact", "many", "processes")
    gold = ensemble.read(seed_sweep.gold_file())
    taggers = list(map(ensemble.read, seed_sweep.prediction_files()[:30]))
    if "exact" in parts:
        exact_search(taggers, gold)
    if "many" in parts:
        many_taggers(taggers, gold)
    if "processes" in parts:
        whole_processes()


if __name__ == "__main__":
    main()
