"""Five small part-of-speech taggers on UD English-ParTUT, and each way of combining them."""

from common import RUNS, public_data

import ensemble

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
CRF = {"kind": "crf", "iterations": 40}
TAGGERS = {
    "crf": CRF | {"window": 2},
    "crf-no-words": CRF | {"window": 1, "features": ["shapes", "affixes"]},
    "crf-no-affixes": CRF | {"window": 1, "features": ["words", "shapes"]},
    "bert": {"kind": "transformer", "model": TINY_BERT, "epochs": 4},
    "flair": {
        "kind": "flair",
        "embeddings": [{"kind": "transformer", "model": TINY_BERT}],
        "hidden_size": 64,
        "learning_rate": 0.02,
        "epochs": 4,
    },
}


def main() -> None:
    data = {
        split: str(public_data() / f"ud-partut/en_partut-ud-{split}.conllu.gz")
        for split in ("train", "dev", "test")
    }
    data |= {"task": "tokens", "tag_column": "upos"}
    run = ensemble.train({"run": str(RUNS / "parts-of-speech"), "data": data, "taggers": TAGGERS})

    def report(name: str, **how: object) -> None:
        splits = ensemble.project(run, **how).to_json()["splits"]
        accuracies = (f"{100 * splits[split]['accuracy']:.2f}" for split in ("dev", "test"))
        print(f"| {name} | {' | '.join(accuracies)} |", flush=True)

    print("| Accuracy | Dev | Test |\n|---|--:|--:|")
    for name in TAGGERS:
        report(f"`{name}`", combiner=run.fit(method="vote", taggers=[name]))
    for method in ("vote", "soft", "unsupervised", "weighted", "stack"):
        report(f"All five, `{method}`", method=method)
    print(ensemble.compare(run, method="stack"))


if __name__ == "__main__":
    main()
