"""From another model's labels to our tags, and from its entity types to the corpus's."""

from collections.abc import Mapping, Sequence

import numpy as np

from ensemble.core.arrays import Ints
from ensemble.core.errors import EnsembleError, suggest
from ensemble.core.schemes import BIOES, OUTSIDE, TagSet
from ensemble.core.tags import IN_BIOES, is_outside, split_tag

ABSENT = -1


def read_labels(labels: Sequence[str], label_map: Mapping[str, str]) -> tuple[TagSet, Ints]:
    """A BIOES tag set, which can spell any scheme, and each tag's place among the labels.

    The map may turn a whole label, such as `LABEL_1`, into a tag.
    """
    places: dict[tuple[str, str], int] = {}
    for place, label in enumerate(labels):
        tag = label_map.get(label, label)
        if is_outside(tag) and (OUTSIDE not in labels or label == OUTSIDE):
            places.setdefault((OUTSIDE, ""), place)
        elif not label.startswith("<"):  # Flair's <unk>, <START> and <STOP>.
            prefix, name = split_tag(tag) or split_tag(label) or ("I", label)
            places.setdefault((IN_BIOES.get(prefix, prefix), name), place)
    if (OUTSIDE, "") not in places:
        raise EnsembleError(
            f"the model has no label O among {', '.join(labels[:9])}",
            'Name a tagger of entities, or give a map such as label_map = { LABEL_0 = "O" }.',
        )
    tagset = TagSet(BIOES, sorted({name for prefix, name in places if prefix != OUTSIDE}))
    for key in label_map:
        if key not in labels and key not in tagset.types:
            raise EnsembleError(f"label_map: the model has no {key!r}", suggest(key, tagset.types))
    tags = [(OUTSIDE, ""), *((p, name) for name in tagset.types for p in BIOES.prefixes)]
    return tagset, np.array([places.get(tag, ABSENT) for tag in tags])


def renamed_types(types: Sequence[str], label_map: Mapping[str, str]) -> list[str]:
    return sorted({label_map.get(name, name) for name in types} - {OUTSIDE})
