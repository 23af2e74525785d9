"""Gives integer tags their names."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble.core.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.formats.json_records import first_of
from ensemble.storage.paths import LABEL_FILES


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
        "List the names from 0 up in `labels`, as in O,B-PER,I-PER.",
    )


def labels_beside(path: Path, field: str | int | None) -> tuple[str, ...]:
    """The label names that Hugging Face datasets keep beside their data, if they are there."""
    for name in LABEL_FILES:
        try:
            saved = json.loads((path.parent / name).read_bytes())
            if "features" not in saved:
                return tuple(sorted(map(str, saved), key=lambda label: int(saved[label])))
            fields = [str(field)] if field else ["ner_tags", "ner", "tags", "labels"]
            tags = first_of(saved["features"], *fields)
            return tuple(map(str, tags["feature"]["names"]))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return ()
