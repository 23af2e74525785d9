"""A trained tagger's folder: its own files, and a manifest of its settings and their hashes."""

import errno
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from ensemble.common.errors import EnsembleError
from ensemble.core.tagger import Tagger
from ensemble.runs.kinds import tagger_class
from ensemble.runs.nested import LEVELS_FILE, NestedTagger, saved_settings
from ensemble.storage.files import files_in, fingerprint, replacing, sha256
from ensemble.storage.versioned import NewerFormatError, restore, store

FORMAT_VERSION = 1
_MANIFEST = "tagger.json"
_REMEDY = "Run 'ensemble train-all' to train it again."
LOADING = threading.RLock()
"""Held to load any model: while transformers loads one, it patches torch for the whole process."""


@dataclass(frozen=True)
class Manifest:
    kind: str
    settings: dict[str, Any]
    fingerprint: str
    """A hash of the settings and the data that it was trained with."""
    files: dict[str, str]


def save_tagger(tagger: Tagger, kind: str, fingerprint: str, folder: Path) -> None:
    try:
        with replacing(folder) as draft:
            draft.mkdir()
            tagger.save(draft)
            settings = tagger.settings.model_dump(mode="json")
            manifest = Manifest(kind, settings, fingerprint, _hashes(draft))
            store(draft / _MANIFEST, manifest, FORMAT_VERSION)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG):
            raise
        cause = f"{folder}: could not be written whole: {error.strerror}"
        raise EnsembleError(cause, "Is the disk full?") from error


def load_tagger(folder: Path) -> Tagger:
    manifest = _verified_manifest(folder)
    kind = tagger_class(manifest.kind)
    try:
        with LOADING:
            levels = list(map(kind, level_settings(folder)))
            tagger = NestedTagger(levels) if len(levels) > 1 else levels[0]
            tagger.load(folder)
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise EnsembleError(f"{folder}: could not be loaded: {error}", _REMEDY) from error
    return tagger


def unloaded_tagger(folder: Path) -> Tagger:
    """Returns the tagger without its weights, to ask what it can do."""
    return kind_in(folder)(learned_settings(folder))


def learned_settings(folder: Path) -> Tagger.Settings:
    """Returns a saved tagger's settings as `fit` left them."""
    return kind_in(folder).Settings.model_validate(read_manifest(folder).settings)


def level_settings(folder: Path) -> list[Tagger.Settings]:
    """Returns `learned_settings` for each level of nested spans. A flat tagger has one."""
    if not is_nested(folder):
        return [learned_settings(folder)]
    return list(map(kind_in(folder).Settings.model_validate, saved_settings(folder)))


def is_nested(folder: Path) -> bool:
    return LEVELS_FILE in read_manifest(folder).files


def kind_in(folder: Path) -> type[Tagger]:
    return tagger_class(read_manifest(folder).kind)


def model_hash(folder: Path) -> str:
    """Returns a hash that changes whenever the model does."""
    return fingerprint(asdict(read_manifest(folder)))


def read_manifest(folder: Path) -> Manifest:
    return restore(folder / _MANIFEST, Manifest, FORMAT_VERSION, _REMEDY)


def holds_tagger(folder: Path, fingerprint: str) -> bool:
    """Whether the folder holds an undamaged tagger trained with these settings and data."""
    try:
        return _verified_manifest(folder).fingerprint == fingerprint
    except NewerFormatError:
        raise
    except EnsembleError:
        return False


def verified_files(folder: Path) -> list[Path]:
    """Returns a saved tagger's own files, having checked that none is damaged."""
    files = _verified_manifest(folder).files
    return [folder / name for name in (_MANIFEST, *files)]


def _verified_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    hashes = _hashes(folder)
    for name, expected in manifest.files.items():
        if hashes.get(name) != expected:
            raise EnsembleError(f"{folder / name}: damaged or missing", _REMEDY)
    return manifest


def _hashes(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files_in(folder)}
