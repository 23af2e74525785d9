"""The exact search beside a loop of vote and seqeval, on CRFs of the Spanish dev set."""

import itertools
import random

import crf_panels
from common import timed
from seqeval.metrics import f1_score

from ensemble.runs.run import Run
from ensemble.search.options import SearchOptions
from ensemble.search.selection import search

PAIRS_SAMPLED = 40


def plain_vote(members: list[list[list[str]]], k: int) -> list[list[str]]:
    def elect(tags: tuple[str, ...]) -> str:
        leader = max((tag for tag in tags if tag != "O"), key=tags.count, default="O")
        return leader if tags.count(leader) >= k else "O"

    sentences = zip(*members, strict=True)
    return [list(map(elect, zip(*sentence, strict=True))) for sentence in sentences]


def main() -> None:
    dev = Run.open(crf_panels.spanish()).predictions("dev")
    gold, names = dev.require_gold(), dev.predictions.names

    tags, gold_tags = {name: p.tags() for name, p in dev.predictions.members.items()}, gold.tags()
    subsets = (s for size in range(1, 13) for s in itertools.combinations(names[:12], size))
    pairs = [(subset, k) for subset in subsets for k in range(1, len(subset) + 1)]
    sample = random.Random(0).sample(pairs, PAIRS_SAMPLED)
    _, seconds = timed(
        lambda: [f1_score(gold_tags, plain_vote([tags[n] for n in s], k)) for s, k in sample]
    )
    loop_rate = PAIRS_SAMPLED / seconds
    print(f"vote and seqeval, 12 taggers: {loop_rate:.1f} pairs a second")

    # The first search of a process also imports numba and loads the compiled code.
    for taggers, note in ((12, "first in its process"), (12, ""), (16, ""), (20, "")):
        predictions = dev.predictions.select(names[:taggers])
        found, seconds = timed(
            lambda predictions=predictions: search(predictions, gold, SearchOptions())
        )
        rate = found.evaluated / seconds
        print(
            f"{taggers} taggers: {found.evaluated:,} pairs in {seconds:.2f} s, "
            f"{rate / loop_rate:,.0f} times the loop; dev F1 {found.best.f1:.2%}, "
            f"held out {found.held_out_f1:.2%} {note}"
        )

    found = search(dev.predictions.select(names[::3]), gold, SearchOptions("all"))
    member = search(dev.predictions.select(names[::3]), gold, SearchOptions(size=1))
    print(f"held-out F1, every third CRF: best member {member.held_out_f1:.2%}")
    print(*(f"{method} {result.held_out_f1:.2%}" for method, result in found.methods.items()))


if __name__ == "__main__":
    main()
