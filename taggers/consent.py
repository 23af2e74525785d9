"""The user's consent to what a saved tagger would do: send text to a server, or run a model's code.

A saved tagger's settings may be a stranger's. So consent is recorded outside its folder, when the
user's own config or code asks for the thing, and is looked up when the folder is loaded.
"""

import os
from contextlib import suppress
from pathlib import Path

from ensemble.common.errors import EnsembleError
from ensemble.storage.files import fingerprint, write_bytes

TRUST = "ENSEMBLE_TRUST"


def cache_folder(name: str) -> Path:
    if own := os.environ.get("ENSEMBLE_CACHE"):
        return Path(own, name)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ensemble", name)


def record_consent(target: str, *details: str | None) -> None:
    with suppress(OSError):  # `require_consent` names the other way to give it.
        write_bytes(_record(target, details), b"")


def require_consent(action: str, target: str, *details: str | None) -> None:
    """Raises an error unless the user once asked for just this, or lists `target` as trusted."""
    if target not in os.environ.get(TRUST, "").split() and not _record(target, details).exists():
        raise EnsembleError(
            f"this saved tagger would {action}, which no config of yours has asked for",
            f"If you want that, add {target!r} to the environment variable {TRUST}.",
        )


def _record(target: str, details: tuple[str | None, ...]) -> Path:
    return cache_folder("consent") / fingerprint(target, details)
