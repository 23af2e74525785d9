"""A combiner as a readable JSON file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.registry import combiner_class
from ensemble.core.errors import EnsembleError, warn
from ensemble.storage.versioned import restore, store, validated

FORMAT_VERSION = 1
_REMEDY = "Make it again with 'ensemble fit' or 'ensemble search-combos'."


@dataclass(frozen=True)
class SavedCombiner:
    combiner: Combiner
    chosen_from: dict[str, str] = field(default_factory=dict)
    """The taggers that were on offer, each with its fingerprint if it belongs to a run."""

    def warn_if_outdated(self, fingerprints: Mapping[str, str], path: Path) -> None:
        newer = [n for n, now in fingerprints.items() if self.chosen_from.get(n) not in (now, "")]
        if newer:
            warn(f"{path}: was chosen before {', '.join(newer)} was trained; choose it again")


def save_combiner(saved: SavedCombiner, path: Path) -> None:
    fields = {"method": saved.combiner.method, **asdict(saved.combiner)}
    store(path, fields | {"chosen_from": saved.chosen_from}, FORMAT_VERSION)


def load_combiner(path: Path) -> SavedCombiner:
    fields: dict[str, Any] = restore(path, dict, FORMAT_VERSION, _REMEDY)
    if not (fields.get("method") and fields.get("taggers")):
        raise EnsembleError(f"{path}: this is not a combiner", _REMEDY)
    try:
        method = combiner_class(str(fields["method"]))
    except EnsembleError:
        raise EnsembleError(
            f"{path}: this is not a combiner of any installed method: {fields['method']!r}",
            "Install the package that has that method.",
        ) from None
    return SavedCombiner(
        validated(path, method, fields, _REMEDY),
        validated(path, dict[str, str], fields.get("chosen_from", {}), _REMEDY),
    )


def combiner_for(
    taggers: Sequence[str],
    path: Path,
    method: str | None = None,
    fingerprints: Mapping[str, str] | None = None,
) -> Combiner:
    """The combiner in a file, if these are the taggers that it was made for."""
    saved = load_combiner(path)
    if method not in (None, saved.combiner.method):
        raise EnsembleError(
            f"{path} is a {saved.combiner.method}, not a {method}", "Leave the method out."
        )
    needed = saved.combiner.taggers
    faults = {
        "missing": [name for name in needed if name not in taggers],
        "not known to it": [name for name in taggers if name not in (*needed, *saved.chosen_from)],
    }
    if any(faults.values()):
        found = "; ".join(
            f"{fault}: {', '.join(names)}" for fault, names in faults.items() if names
        )
        raise EnsembleError(
            f"{path}: combines {', '.join(needed)}; {found}",
            "A tagger's name is its file's stem. Give the same taggers, or fit it again.",
        )
    saved.warn_if_outdated(fingerprints or {}, path)
    return saved.combiner
