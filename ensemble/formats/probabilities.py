"""A prediction's probabilities and scores, kept in a file beside its tags."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.storage.files import remove, sha256, write_bytes
from ensemble.storage.paths import PROBABILITIES_SUFFIX

FORMAT_VERSION = 2
"""Version 1 had no number, and held only the tokens' probabilities."""
_ARRAYS = ("probabilities", "scores", "span_probabilities")


def write_probabilities(annotation: Annotation, tags_file: Path) -> None:
    """Keeps whichever of its probabilities and scores an annotation has, beside its tags."""
    path = tags_file.with_suffix(PROBABILITIES_SUFFIX)
    known = {name: array for name in _ARRAYS if (array := getattr(annotation, name)) is not None}
    if not known:
        remove(path)
        return
    metadata = {
        "version": str(FORMAT_VERSION),
        "types": json.dumps(annotation.types),
        "tags_sha256": sha256(tags_file),
    }
    if annotation.probabilities is not None:
        known["probabilities"] = annotation.probabilities.astype(np.float32, copy=False)
    arrays = {name: np.ascontiguousarray(array) for name, array in known.items()}
    write_bytes(path, save(arrays, metadata))


def with_probabilities(annotation: Annotation, tags_file: Path) -> Annotation:
    """Adds the probabilities and scores beside a file, if they are there and still that file's."""
    path = tags_file.with_suffix(PROBABILITIES_SUFFIX)
    if not path.is_file():
        return annotation
    with suppress(SafetensorError, KeyError, TypeError, ValueError):
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata()
            arrays = {
                name: file.get_tensor(name) for name in set(_ARRAYS).intersection(file.keys())
            }
        if int(metadata.get("version", 1)) > FORMAT_VERSION:
            warn(f"{path}: left out, since a newer version of ensemble wrote it")
            return annotation
        types = tuple(json.loads(metadata["types"]))
        shape = (len(annotation.corpus), 1 + 2 * len(types))
        by_token = arrays.pop("probabilities", None)
        if (by_token is None or by_token.shape == shape) and metadata["tags_sha256"] == sha256(
            tags_file
        ):
            # The scheme IO merges neighbours, whose scores then fit no longer.
            by_span = {name: a for name, a in arrays.items() if a.shape == (len(annotation),)}
            return replace(annotation.with_types(types), probabilities=by_token, **by_span)
    warn(f"{path}: left out, since it is damaged or {tags_file.name} has changed")
    return annotation
