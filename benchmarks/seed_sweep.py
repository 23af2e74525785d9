"""A sweep of seeds: 70 small taggers' predictions for the CoNLL-2002 Spanish dev set."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import RUNS, public_data

import ensemble

SEEDS = 70
FOLDER = RUNS / "spanish-seeds"


def gold_file() -> Path:
    return public_data() / "conll2002-es/esp.testa"


def prediction_files() -> list[Path]:
    """Returns a CoNLL file for each seed, and trains the taggers if that has not been done."""
    files = [FOLDER / f"seed{seed:02}.conll" for seed in range(SEEDS)]
    if not files[-1].exists():
        _train(files)
    return files


def _train(files: Sequence[Path]) -> None:
    """Trains an averaged perceptron for each seed, on its own random half of the sentences."""
    from pycrfsuite import ItemSequence, Tagger, Trainer

    train, dev = map(ensemble.read, (gold_file().with_name("esp.train"), gold_file()))
    known, new = ([*map(ItemSequence, _features(split.corpus))] for split in (train, dev))
    examples, model = list(zip(known, train.tags(), strict=True)), str(FOLDER / "last.crfsuite")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for seed, file in enumerate(files):
        trainer, tagger = Trainer("ap", {"max_iterations": 3}, verbose=False), Tagger()
        for example in random.Random(seed).sample(examples, len(examples) // 2):
            trainer.append(*example)
        trainer.train(model)
        with tagger.open(model):
            rows = zip(dev.corpus.sentences(), map(tagger.tag, new), strict=True)
            sentences = ("".join(map("{} {}\n".format, *columns)) for columns in rows)
            file.write_text("\n".join(sentences), "utf-8")


def _features(corpus: ensemble.Corpus) -> Iterator[list[list[str]]]:
    for sentence in corpus.sentences():
        words = ["", *sentence, ""]
        shapes = [re.sub(r"\d+", "0", re.sub(r"[^\W\dA-Z]+", "a", word))[:3] for word in words]
        shapes = [re.sub("[A-Z]", "A", shape) for shape in shapes]
        yield [
            [
                *(f"word{n}={words[at + n].lower()}" for n in (-1, 0, 1)),
                *(f"shape{n}={shapes[at + n]}" for n in (-1, 0, 1)),
                f"start={word[:3]}",
                f"end={word[-3:]}",
            ]
            for at, word in enumerate(sentence, start=1)
        ]


if __name__ == "__main__":
    print(prediction_files()[0].parent)
