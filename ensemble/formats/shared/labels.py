"""Reads a column of tags, giving integers their names."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import Task
from ensemble.core.tags import decode_distinct_tags
from ensemble.formats.base import Reading

LABEL_FILES = ("dataset_info.json", "label.json")
"""Files in which a Hugging Face dataset keeps the names of its integer tags."""


def with_tags(
    reading: Reading, tags: list[str], ids: Ints, labels: Sequence[str], task: Task
) -> Reading:
    """Returns an untagged reading with the tags `tags[ids]`. Integers stand for `labels`."""
    corpus = reading.corpus
    decoded = decode_distinct_tags(corpus, _named(tags, ids, corpus, labels), ids, task)
    return Reading.of_tags(reading.name, reading.format, decoded)


def _named(tags: list[str], ids: Ints, corpus: Corpus, labels: Sequence[str]) -> list[str]:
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


def label_names_beside(path: Path) -> dict[str, tuple[str, ...]]:
    """Returns the names that a Hugging Face dataset keeps beside its data, for each field."""
    for name in LABEL_FILES:
        with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
            saved = json.loads((path.parent / name).read_bytes())
            if "features" in saved:
                return label_names(saved["features"])
            return {"": tuple(sorted(map(str, saved), key=lambda label: int(saved[label])))}
    return {}


def label_names(features: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Returns the names of each field's `ClassLabel`, from a dataset's features as JSON."""
    return {field: names for field, feature in features.items() if (names := _names_in(feature))}


def _names_in(feature: Any) -> tuple[str, ...]:
    match feature:
        case {"names": list(names)}:
            return tuple(map(str, names))
        case dict():
            return _names_in(list(feature.values()))
        case list():
            return next(filter(None, map(_names_in, feature)), ())
    return ()
