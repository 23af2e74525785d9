"""A combiner as a readable JSON file."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ensemble.combiners.base import Combiner
from ensemble.combiners.registry import combiner_class
from ensemble.common.errors import EnsembleError
from ensemble.storage.versioned import restore, store, validated

FORMAT_VERSION = 2
_VERSION_1 = {
    "vote": ("k", "vote_scheme"),
    "span": ("k",),
    "soft": (),
    "weighted": ("weights", "threshold"),
    "stack": ("types", "threshold", "weights", "with_probabilities"),
}
"""Each method's own keys in version 1. Every key that version 2 adds to them is empty there."""
_NOT_SAVED = ("fit_summary", "path")
_REMEDY = "Make it again with 'ensemble fit' or 'ensemble search-combos'."


def write_combiner(combiner: Combiner, path: Path) -> None:
    """Writes the oldest version that holds it all, which most releases can read."""
    fields = {"method": combiner.method, **asdict(replace(combiner, fit_summary={}))}
    old = ("method", "taggers", *_VERSION_1.get(combiner.method, ()), "chosen_from")
    new = {key: value for key, value in fields.items() if key not in (*old, *_NOT_SAVED)}
    is_old = combiner.method in _VERSION_1 and not any(new.values())
    kept = {key: fields[key] for key in old}
    store(path, kept if is_old else kept | new, 1 if is_old else FORMAT_VERSION)


def read_combiner(path: Path) -> Combiner:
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
    return validated(path, method, fields | {"path": path}, _REMEDY)
