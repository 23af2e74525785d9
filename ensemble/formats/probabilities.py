"""A prediction's probabilities, kept in a file beside its tags."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ensemble.core.annotation import Annotation
from ensemble.core.errors import warn
from ensemble.storage.files import remove, sha256, write_bytes
from ensemble.storage.paths import PROBABILITIES_SUFFIX


def write_probabilities(annotation: Annotation, tags_file: Path) -> None:
    path = tags_file.with_suffix(PROBABILITIES_SUFFIX)
    if annotation.probabilities is None:
        remove(path)
        return
    metadata = {"types": json.dumps(annotation.types), "tags_sha256": sha256(tags_file)}
    probabilities = np.ascontiguousarray(annotation.probabilities, dtype=np.float32)
    write_bytes(path, save({"probabilities": probabilities}, metadata))


def with_probabilities(annotation: Annotation, tags_file: Path) -> Annotation:
    """Adds the probabilities beside a file, if there are any and they are still that file's."""
    path = tags_file.with_suffix(PROBABILITIES_SUFFIX)
    if not path.is_file():
        return annotation
    try:
        with safe_open(path, framework="numpy") as file:
            metadata, probabilities = file.metadata(), file.get_tensor("probabilities")
        types = tuple(json.loads(metadata["types"]))
        fits = probabilities.shape == (len(annotation.corpus), 1 + 2 * len(types))
        if fits and metadata["tags_sha256"] == sha256(tags_file):
            return replace(annotation.with_types(types), probabilities=probabilities)
    except (SafetensorError, KeyError, TypeError, ValueError):
        pass
    warn(f"{path}: left out, since it is damaged or {tags_file.name} has changed")
    return annotation
