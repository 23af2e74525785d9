"""Label maps, which give the taggers' types common names: as users write them, or inferred."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ensemble.combiners.label_maps.inference import match_types
from ensemble.common.errors import EnsembleError, suggest, warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import LabelMap
from ensemble.core.schemes import OUTSIDE

LabelMapSpec = str | Sequence[str] | Mapping[str, str] | Mapping[str, Mapping[str, str]] | None
"""`"auto"`, `{old: new}`, `{tagger: {old: new}}`, or entries `"OLD=NEW"` and `"NAME:OLD=NEW"`."""

_SYNTAX = "Write OLD=NEW, or NAME:OLD=NEW for one tagger, or auto. OLD=O drops a type."
_SAMPLE_SPANS, _SAMPLE_TYPES, _MIN_TYPES_PER_TAGGER = 200_000, 2000, 30


def resolve(
    spec: LabelMapSpec, taggers: Mapping[str, Annotation], gold: Annotation | None = None
) -> LabelMap:
    """Returns the map that `spec` asks for. The annotations are aligned, with their own types.

    An entry for one tagger overrides an entry for all, and `auto` fills in what both leave.
    """
    if isinstance(spec, Mapping):
        entries, wants_auto = list(_from_mapping(spec)), False
    else:
        texts = [spec] if isinstance(spec, str) else spec or []
        if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
            raise EnsembleError(f"`label_map` cannot be {spec!r}", _SYNTAX)
        entries = [_parse(text, taggers) for text in texts if text != "auto"]
        wants_auto = "auto" in texts
    _check(entries, taggers)

    label_map: LabelMap = {name: {} for name in taggers}
    for tagger, old, new in sorted(entries, key=lambda entry: entry.tagger is not None):
        for name in taggers if tagger is None else [tagger]:
            label_map[name][old] = new
    if wants_auto:
        for match in match_types(taggers, gold, label_map):
            label_map[match.tagger][match.old] = match.new
    label_map = _without_identities(label_map)
    if gold is not None:
        _warn_of_lost_types(taggers, gold, label_map)
    return label_map


def describe(label_map: LabelMap) -> str:
    """Returns the map as the entries that would ask for it.

    >>> describe({"spacy": {"GPE": "LOC", "PERSON": "PER"}})
    'spacy:GPE=LOC spacy:PERSON=PER'
    """
    return " ".join(_as_arguments(label_map))


def warn_of_mismatch(
    taggers: Mapping[str, Annotation], gold: Annotation | None, applied: LabelMap
) -> None:
    """Warns of types that seem to be one under two names, with the entries to add to `applied`."""
    annotations = [*taggers.values(), *([] if gold is None else [gold])]
    if len({own.types for own in annotations}) == 1:
        return
    sample = _sample(annotations)
    matches = match_types(
        dict(zip(taggers, sample, strict=False)), None if gold is None else sample[-1], applied
    )
    changed = Counter(match.tagger for match in matches)
    if any(m.is_sure or changed[m.tagger] == len(taggers[m.tagger].types) > 1 for m in matches):
        suggested: LabelMap = {}
        for match in matches:
            suggested.setdefault(match.tagger, {})[match.old] = match.new
        effect = "so their votes cancel" if gold is None else "or unlike the gold"
        entries = " ".join(f"`label_map` {entry}" for entry in _as_arguments(suggested))
        warn(
            f"the taggers name some types differently, {effect}\n"
            f"  Add `label_map` auto, or in full: {entries}"
        )
    elif gold is not None and gold.types:
        for name, member in taggers.items():
            types = {applied.get(name, {}).get(old, old) for old in member.types} - {OUTSIDE}
            if types.isdisjoint(gold.types) and (len(types) > 1 or "" in types):
                warn(f"{name} has the types {sorted(types)}, where the gold has {list(gold.types)}")


def _sample(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Samples spans of the commonest types, since inference takes memory quadratic in the types."""
    stride = sum(map(len, annotations)) // _SAMPLE_SPANS + 1
    thinned = [own.select(own.starts % stride == 0) for own in annotations]
    uses = Counter(own.types[n] for own in thinned for n in own.type_ids.tolist())
    names = sorted({name for own in thinned for name in own.types}, key=lambda n: (-uses[n], n))
    rare = names[max(_SAMPLE_TYPES // len(thinned), _MIN_TYPES_PER_TAGGER) :]
    return [own.renamed(dict.fromkeys(rare, OUTSIDE)) for own in thinned]


class _Entry(NamedTuple):
    tagger: str | None
    old: str
    new: str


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


def _warn_of_lost_types(
    taggers: Mapping[str, Annotation], gold: Annotation, label_map: LabelMap
) -> None:
    before = {old for member in taggers.values() for old in member.types}
    after = {label_map.get(n, {}).get(old, old) for n in taggers for old in taggers[n].types}
    for lost in sorted(before.intersection(gold.types) - after):
        warn(f"`label_map` renames only the taggers' types, so the gold keeps {lost!r}")


def _without_identities(label_map: LabelMap) -> LabelMap:
    changes = {
        name: {old: new for old, new in pairs.items() if old != new}
        for name, pairs in label_map.items()
    }
    return {name: pairs for name, pairs in changes.items() if pairs}


def _as_arguments(label_map: LabelMap) -> list[str]:
    return [
        shlex.quote(f"{name}:{old}={new}")
        for name, pairs in label_map.items()
        for old, new in pairs.items()
    ]
