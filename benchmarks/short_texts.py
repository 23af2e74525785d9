"""What it costs to extract from many short texts, beside the same text joined into one.

In CPU time on one thread, with CRFs that learned CoNLL-2002 Spanish. Each pair takes turns, and
the best of several rounds counts.
"""

import itertools

from common import cpu_timed, public_data, train

import ensemble
from ensemble.core.tokenisers import rejoin

CALLS, DOCUMENTS, ROUNDS = 700, 20_000, 5


def spanish_crfs():
    folder = public_data() / "conll2002-es"
    data = {"train": [folder / "esp.train"], "dev": [folder / "esp.testa"]}
    taggers = {
        "wide": {"kind": "crf", "scheme": "BIOES"},
        "narrow": {"kind": "crf", "window": 1},
        "spelling": {"kind": "crf", "features": ["shapes", "affixes"], "window": 2},
    }
    return train("short-texts", data, taggers)


def sentences(count):
    """Returns sentences of the test set as raw text, repeated if there are too few."""
    corpus = ensemble.read(public_data() / "conll2002-es/esp.testb").corpus
    texts = [rejoin(tokens)[0] for tokens in corpus.sentences()]
    return list(itertools.islice(itertools.cycle(texts), count))


def best_seconds(*jobs):
    rounds = ([cpu_timed(job)[1] for job in jobs] for _ in range(ROUNDS))
    return map(min, zip(*rounds, strict=True))


def compare(name, extractor):
    few, many = sentences(CALLS), sentences(DOCUMENTS)
    calls, one_call, documents, one_document = best_seconds(
        lambda: [extractor.extract(text) for text in few],
        lambda: extractor.extract("\n\n".join(few)),
        lambda: list(extractor.extract_all(many)),
        lambda: extractor.extract("\n\n".join(many)),
    )
    print(
        f"| {name} | {calls / CALLS * 1e6:,.0f} | {calls / one_call:.1f} "
        f"| {documents:.2f} | {documents / one_document:.2f} |"
    )


if __name__ == "__main__":
    run = spanish_crfs()
    print("| Members | Microseconds a call | Times one call | Seconds for all | Times joined |")
    print("|---|--:|--:|--:|--:|")
    compare("One CRF", ensemble.load(run, taggers=["wide"]))
    compare("Three, by `vote`", ensemble.load(run, method="vote"))
    compare("Three, by `stack`", ensemble.load(run, method="stack"))
