"""Label maps, which give the taggers' types common names: as users write them, or inferred."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ensemble.combiners.label_maps.applying import (
    EVERY_TAGGER,
    apply_label_map,
    as_wanted,
    covered_by,
    has_catch_all,
    only_wanted,
    wanted_types,
    with_wanted_types,
    without_wanted_types,
)
from ensemble.combiners.label_maps.inference import infer
from ensemble.combiners.label_maps.names import respellings, word_of
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, suggest, warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import LabelMap, Predictions
from ensemble.core.schemes import OUTSIDE

__all__ = [
    "LabelMapSpec",
    "Purpose",
    "apply_label_map",
    "describe",
    "gold_for",
    "has_catch_all",
    "has_mode",
    "resolve",
    "wanted_types",
    "warn_of_unscored_types",
    "with_wanted_types",
    "without_wanted_types",
]

LabelMapSpec = str | Sequence[str] | Mapping[str, str] | Mapping[str, Mapping[str, str]] | None
"""`{old: new}`, `{tagger: {old: new}}`, or entries: `OLD=NEW`, `NAME:OLD=NEW`, `auto`, `none`."""

Purpose = Literal["combining", "fitting", "scoring"]
"""What predictions are aligned for, which decides what is inferred of their types.

- `combining`: names are inferred from the taggers alone. Any gold only scores the result.
- `fitting`: the gold is there to learn from, so its names and spans count too.
- `scoring`: each tagger is judged as it is, so only the case of its names follows the gold's.
"""

_SYNTAX = "Write OLD=NEW, or NAME:OLD=NEW for one tagger, or auto, or none. OLD=O drops a type."


def resolve(
    spec: LabelMapSpec,
    taggers: Mapping[str, Annotation],
    gold: Annotation | None = None,
    types: Sequence[str] = (),
    purpose: Purpose | None = None,
) -> LabelMap:
    """Returns the map that `spec` and the wanted `types` ask for.

    The annotations are aligned, with their own types. An entry for one tagger overrides an entry
    for all, and inference fills in what both leave. With no `purpose`, only `auto` asks for it.
    """
    if isinstance(spec, Mapping):  # It may be a combiner's own map.
        types = types or [e.old for e in _from_mapping(spec) if e.lists_wanted_type]
    entries, mode = _read(spec, taggers)
    _check(entries, taggers)
    _check_types(types, taggers)

    label_map: LabelMap = {name: {} for name in taggers}
    for tagger, old, new in sorted(entries, key=lambda entry: entry.tagger is not None):
        for name in taggers if tagger is None else [tagger]:
            label_map[name][old] = new
    if mode == "auto" or (mode is None and purpose in ("combining", "fitting")):
        known = None if gold is None or purpose == "combining" else gold
        respelt = None if known is None else known.renamed(as_wanted(known.types, types))
        label_map = infer(taggers, respelt, label_map, types)
    for name, member in taggers.items():
        if mode == "none":  # Else `types` would take in other spellings.
            label_map[name] = (
                dict.fromkeys(as_wanted(member.types, types), OUTSIDE) | label_map[name]
            )
        elif mode is None and purpose == "scoring" and gold is not None:
            label_map[name] = respellings(member.types, gold.types, str.casefold) | label_map[name]
    label_map = _without_identities(label_map)
    if types:
        _report_unwanted_types(taggers, gold, label_map, types)
    return with_wanted_types(label_map, types)


def has_mode(spec: LabelMapSpec, mode: Literal["auto", "none"]) -> bool:
    return spec == mode or (isinstance(spec, list | tuple) and mode in spec)


def gold_for(
    predictions: Predictions, gold: Annotation, spec: LabelMapSpec, purpose: Purpose | None
) -> Annotation:
    """Returns the gold with only the wanted types, and spelt as an ensemble spells them.

    It is the gold that is respelt, so that giving it does not change the ensemble's result.
    """
    wanted = wanted_types(predictions.label_map)
    if has_mode(spec, "none"):
        return gold.renamed({t: OUTSIDE for t in gold.types if wanted and t not in wanted})
    if purpose == "combining" and not wanted:
        unmatched = [name for name in predictions.types if name not in gold.types]
        missing = [name for name in gold.types if name not in predictions.types]
        return gold.renamed(respellings(missing, unmatched))
    return only_wanted(gold, wanted)


def describe(label_map: LabelMap) -> str:
    """Returns the map's renamings as the entries that would ask for them.

    >>> describe({"spacy": {"GPE": "LOC", "PERSON": "PER"}})
    'spacy:GPE=LOC spacy:PERSON=PER'
    """
    return " ".join(
        shlex.quote(f"{name}:{old}={new}")
        for name, pairs in _without_identities(label_map).items()
        for old, new in pairs.items()
    )


def warn_of_unscored_types(predictions: Predictions, gold: Annotation) -> None:
    """Warns where predictions will count as wrong only because the gold has other names."""
    given = predictions.types
    missing = [name for name in gold.types if name not in given]
    renamed = {old for pairs in predictions.label_map.values() for old in pairs}
    for lost in renamed.intersection(missing):
        warn(f"`label_map` renames only the taggers' types, so the gold keeps {lost!r}")
    extra = [name for name in given if name not in gold.types]
    is_disjoint = gold.types and len(extra) == len(given) and (len(given) > 1 or "" in given)
    if is_disjoint or set(map(word_of, extra)) & set(map(word_of, gold.types)):
        warn(
            f"the predictions have the types {extra}, where the gold has {list(gold.types)}\n"
            "  They count as wrong. To rename them, give `label_map` entries such as OLD=NEW."
        )


class _Entry(NamedTuple):
    tagger: str | None
    old: str
    new: str

    @property
    def lists_wanted_type(self) -> bool:
        return self.tagger == EVERY_TAGGER and self.old == self.new


def _read(spec: LabelMapSpec, taggers: Mapping[str, Annotation]) -> tuple[list[_Entry], str | None]:
    """Returns the entries, and `auto` or `none` if either is among them."""
    if isinstance(spec, Mapping):
        return [entry for entry in _from_mapping(spec) if not entry.lists_wanted_type], None
    texts = [spec] if isinstance(spec, str) else spec or []
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise EnsembleError(f"`label_map` cannot be {spec!r}", _SYNTAX)
    modes = {"auto", "none"}.intersection(texts)
    if len(modes) > 1:
        raise EnsembleError("`label_map` has both auto and none", "Keep one of them.")
    return [_parse(text, taggers) for text in texts if text not in modes], min(modes, default=None)


def _from_mapping(spec: Mapping[str, object]) -> Iterator[_Entry]:
    for key, value in spec.items():
        tagger, pairs = (key, value) if isinstance(value, Mapping) else (None, {key: value})
        for old, new in pairs.items():
            if not (isinstance(old, str) and isinstance(new, str)):
                raise EnsembleError(
                    f"`label_map` renames {old!r} to {new!r}",
                    "Types are strings. To drop one, rename it to 'O'.",
                )
            yield _Entry(tagger, old, new)


def _parse(text: str, taggers: Mapping[str, Annotation]) -> _Entry:
    """Reads an entry by the names that exist, since a name may itself hold a colon or a `=`."""
    known: dict[str, tuple[str | None, str]] = {}
    for name, member in taggers.items():
        known |= {f"{old}=": (None, old) for old in member.types}
        known |= {f"{name}:{old}=": (name, old) for old in member.types}
    if left := max(filter(text.startswith, known), key=len, default=""):
        return _Entry(*known[left], text.removeprefix(left).strip())
    left, equals, new = text.partition("=")
    if not equals:
        raise EnsembleError(f"`label_map` has the entry {text!r}, with no =", _SYNTAX)
    tagger, colon, old = left.rpartition(":")
    return _Entry(tagger.strip() if colon else None, old.strip(), new.strip())


def _check(entries: Sequence[_Entry], taggers: Mapping[str, Annotation]) -> None:
    targets: dict[tuple[str | None, str], str] = {}
    for tagger, old, new in entries:
        if tagger is not None and tagger not in taggers:
            raise EnsembleError(
                f"`label_map` names the unknown tagger {tagger!r}", suggest(tagger, taggers)
            )
        if not new or not new.isprintable():
            raise EnsembleError(f"`label_map` renames {old!r} to {new!r}", _SYNTAX)
        if re.search(r"[\s,]\S*=", new):
            raise EnsembleError(
                f"`label_map` renames {old!r} to {new!r}", "Give `label_map` one entry at a time."
            )
        if targets.setdefault((tagger, old), new) != new:
            raise EnsembleError(
                f"`label_map` renames {old!r} to both {targets[tagger, old]!r} and {new!r}",
                "Keep one of them.",
            )
        members = taggers.values() if tagger is None else [taggers[tagger]]
        types = sorted({kind for member in members for kind in member.types})
        if types and old not in types:
            whose = "no tagger gives" if tagger is None else f"{tagger} never gives"
            warn(f"`label_map` renames {old!r}, which {whose}. {suggest(old, types)}")


def _check_types(types: Sequence[str], taggers: Mapping[str, Annotation]) -> None:
    if isinstance(types, str) or not all(isinstance(name, str) and name for name in types):
        raise EnsembleError(f"`types` cannot be {types!r}", "List names, such as PER and LOC.")
    if types and any(member.task == "tokens" for member in taggers.values()):
        raise EnsembleError(
            "`types` would leave tokens with no label, under the task tokens",
            "Leave `types` out, and join labels with `label_map`.",
        )


def _report_unwanted_types(
    taggers: Mapping[str, Annotation],
    gold: Annotation | None,
    label_map: LabelMap,
    wanted: Sequence[str],
) -> None:
    """Names the types that are left out, and warns of wanted ones that nobody gives."""
    names = {label_map.get(n, {}).get(old, old) for n in taggers for old in taggers[n].types}
    names.update(() if gold is None else gold.types)
    given = sorted(name for name in names if name != OUTSIDE and not covered_by(name))
    kept = as_wanted(given, wanted)
    if left_out := [name for name in given if name not in wanted and name not in kept]:
        progress.note(f"types left out: {', '.join(name or '(unnamed)' for name in left_out)}")
    for name in wanted:
        if given and name not in given and name not in kept.values():
            warn(f"`types` has {name!r}, which no tagger gives. {suggest(name, given)}")


def _without_identities(label_map: LabelMap) -> LabelMap:
    changes = {
        name: {old: new for old, new in pairs.items() if old != new}
        for name, pairs in label_map.items()
    }
    return {name: pairs for name, pairs in changes.items() if pairs}
