"""Reads a column of tags, giving integers their names."""

import json
from collections.abc import Iterator, Mapping, Sequence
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
    """Returns the names of each `ClassLabel`, from a dataset's features as JSON.

    One inside a field of spans is under its path, such as `entities.label`.
    """
    return dict(pair for field, feature in features.items() for pair in _names_in(field, feature))


def _names_in(path: str, feature: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    match feature:
        case {"names": list(names)}:
            yield path, tuple(map(str, names))
        case {"feature": inner} | [inner]:
            yield from _names_in(path, inner)
        case dict():
            for field, inner in feature.items():
                yield from _names_in(f"{path}.{field}", inner)
