"""Gives integer tags their names."""

from collections.abc import Sequence

import numpy as np

from ensemble.core.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError


def name_labels(tags: list[str], ids: Ints, corpus: Corpus, labels: Sequence[str]) -> list[str]:
    """`tags[ids]` are the corpus's tags; they come back unchanged unless all are integers."""
    if not tags or not all(tag.removeprefix("-").isdecimal() for tag in tags):
        return tags
    names = {str(number): label for number, label in enumerate(labels)}
    unnamed = [number for number, tag in enumerate(tags) if tag not in names]
    if not unnamed:
        return [names[tag] for tag in tags]
    first = int(np.isin(ids, unnamed).argmax())
    fault = f"but there are only {len(labels)} labels" if labels else "and has no name"
    raise EnsembleError(
        f"{corpus.locate(first)}: the tag is the number {tags[ids[first]]}, {fault}",
        "List the names from 0 up, as in --labels O,B-PER,I-PER.",
    )
