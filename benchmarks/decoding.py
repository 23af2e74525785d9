"""The CPU time of Viterbi and forward-backward in BIOES, on random scores. Needs no data."""

import time
import timeit
from functools import partial

import numpy as np

from ensemble import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import BIOES, TagSet

WORDS_BY_TYPES = {1: 870_000, 4: 87_000, 66: 87_000}
SENTENCE_LENGTH = 25


def main() -> None:
    print("| Types | Words | With no transition scores | With learned ones |")
    print("|--:|--:|--:|--:|")
    for types, words in WORDS_BY_TYPES.items():
        rng = np.random.default_rng(0)
        tagset = TagSet(BIOES, [f"T{number}" for number in range(types)])
        corpus = Corpus.from_sentences([["w"] * SENTENCE_LENGTH] * (words // SENTENCE_LENGTH))
        scores = 3 * rng.standard_normal((len(corpus), len(tagset)), dtype=np.float32)
        cells = []
        for transitions in (0.0, rng.normal(size=(len(tagset), len(tagset)))):
            decode = partial(Lattice(tagset, transitions).decode, corpus, scores)
            # The first call compiles the loops, so it is never the quickest.
            seconds = min(timeit.repeat(decode, timer=time.process_time, repeat=5, number=1))
            cells.append(f"{seconds:.3f}")
        print(f"| {types} | {words:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
