"""Panels of CRFs that differ in their features, for the benchmarks that need many taggers."""

import itertools
from pathlib import Path

from common import public_data, train

_FEATURES = (
    ["words", "shapes", "affixes"],
    ["words", "shapes"],
    ["shapes", "affixes"],
    ["words", "affixes"],
    ["affixes"],
)
_VARIANTS = (("BIO", 1), ("IOE2", 2), ("BIO", 3), ("IO", 1))


def crfs(count: int) -> dict[str, dict[str, object]]:
    settings = itertools.islice(itertools.product(_VARIANTS, _FEATURES), count)
    return {
        f"crf{number:02}": {
            "kind": "crf",
            "scheme": scheme,
            "window": window,
            "features": features,
            "iterations": 40,
        }
        for number, ((scheme, window), features) in enumerate(settings, start=1)
    }


def spanish() -> Path:
    folder = public_data() / "conll2002-es"
    data = {"train": [folder / "esp.train"], "dev": [folder / "esp.testa"]}
    return train("spanish-crfs", data, crfs(20))


def wnut() -> Path:
    folder = public_data() / "wnut17"
    data = {"train": [folder / "wnut17train.conll"], "dev": [folder / "emerging.dev.conll"]}
    return train("wnut-crfs", data, crfs(7))


if __name__ == "__main__":
    print(wnut(), spanish())
