"""Applies a label map, with its catch-alls and its wanted types, to predictions.

A map is `{tagger: {old: new}}`, and is saved as that. Two kinds of entry mean more than a renaming:

- `{"ENT": "any(ORG|PER)"}` is a catch-all. Each of its spans takes whichever of those types the
  other taggers give it, and keeps its name if they give none.
- `{"*": {"LOC": "LOC", "PER": "PER"}}` lists the wanted types, and all others are left out.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ensemble.combiners.label_maps.evidence import overlapping
from ensemble.combiners.label_maps.names import broader_word, respellings
from ensemble.common.arrays import Ints
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.predictions import LabelMap, Predictions
from ensemble.core.schemes import OUTSIDE

EVERY_TAGGER = "*"
_CATCH_ALL = re.compile(r"any\((.*)\)")


def catch_all_of(types: Iterable[str]) -> str:
    return f"any({'|'.join(types)})"


def covered_by(new: str) -> list[str]:
    """Inverts `catch_all_of`. A plain name covers no types."""
    match = _CATCH_ALL.fullmatch(new)
    return match[1].split("|") if match else []


def wanted_types(label_map: LabelMap) -> tuple[str, ...]:
    """Returns the types that a map keeps, or none if it keeps all."""
    return tuple(old for old, new in label_map.get(EVERY_TAGGER, {}).items() if old == new)


def with_wanted_types(label_map: LabelMap, types: Sequence[str]) -> LabelMap:
    """Returns the map with these as its wanted types, if any are given."""
    return label_map | {EVERY_TAGGER: {name: name for name in types}} if types else label_map


def without_wanted_types(label_map: LabelMap) -> LabelMap:
    return {name: entries for name, entries in label_map.items() if name != EVERY_TAGGER}


def has_catch_all(label_map: LabelMap) -> bool:
    return any(covered_by(new) for entries in label_map.values() for new in entries.values())


def apply_label_map(members: Mapping[str, Annotation], label_map: LabelMap) -> Predictions:
    """Returns aligned taggers' predictions, given with their own types, under the map's names.

    The map may have been made for other text, and name taggers and types that are not here.
    """
    renamed, catch_alls = {}, {}
    for name, member in members.items():
        entries = label_map.get(name, {})
        plain = {old: new for old, new in entries.items() if not covered_by(new)}
        renamed[name] = member.renamed(plain)
        catch_alls[name] = {
            old: covered_by(new)
            for old, new in entries.items()
            if old not in plain and old in member.types
        }
    wanted = wanted_types(label_map)
    results = []
    for name, member in renamed.items():
        for old, covered in catch_alls[name].items():
            others = [spans for other, spans in renamed.items() if other != name]
            member = _typed_by(others, member, old, covered)
        results.append(only_wanted(member, wanted))
    shared = with_shared_types(_without_old_names(results, label_map))
    return Predictions(dict(zip(members, shared, strict=True)), label_map)


def as_wanted(types: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """Maps types to the wanted ones that their names alone show them to be."""
    broader = {name: broader_word(name) for name in types if name not in wanted}
    within = respellings(broader.values(), wanted) | {name: name for name in wanted}
    kinds = {name: within[word] for name, word in broader.items() if word in within}
    return kinds | respellings(types, wanted)


def only_wanted(annotation: Annotation, wanted: Sequence[str]) -> Annotation:
    """Returns the spans of the wanted types, by those names; or all, if none are listed."""
    if not wanted:
        return annotation
    unwanted = {name: OUTSIDE for name in annotation.types if name not in wanted}
    return annotation.renamed(unwanted | as_wanted(annotation.types, wanted))


def _without_old_names(members: list[Annotation], label_map: LabelMap) -> list[Annotation]:
    """Drops from the members' `types` the renamed ones that no span has any more."""
    old_names = {old for pairs in label_map.values() for old in pairs}
    old_names.difference_update(*(pairs.values() for pairs in label_map.values()))
    if not old_names:
        return members
    used = {member.types[n] for member in members for n in np.unique(member.type_ids)}
    return [member.renamed(dict.fromkeys(old_names - used, OUTSIDE)) for member in members]


def _typed_by(
    others: Sequence[Annotation], member: Annotation, catch_all: str, covered: Sequence[str]
) -> Annotation:
    """Gives each span of a catch-all the covered type that the others' spans overlap it with most.

    An overlap counts by its intersection over union. Token probabilities cannot follow, and go.
    """
    types = tuple(sorted({*member.types, *covered}))
    member = replace(member, probabilities=None).with_types(types)
    places = np.flatnonzero(member.type_ids == types.index(catch_all))
    untyped = member.select(places)
    support = np.zeros((len(places), len(types)), dtype=np.float32)
    for other in others:
        ids: Ints = np.array([types.index(t) if t in covered else -1 for t in other.types], int)
        typed = other.select(ids[other.type_ids] >= 0)
        own, found, overlap = overlapping(untyped, typed)
        np.add.at(support, (own, ids[typed.type_ids[found]]), overlap)
    is_supported = support.any(axis=1)
    type_ids = member.type_ids.copy()
    type_ids[places[is_supported]] = support[is_supported].argmax(axis=1)
    return replace(member, type_ids=type_ids).in_order()
