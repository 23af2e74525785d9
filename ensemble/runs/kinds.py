"""Finds each kind of tagger through its entry point, built in or from another package."""

from functools import cache
from importlib.metadata import entry_points

from ensemble.common.errors import EnsembleError, suggest
from ensemble.core.tagger import Tagger


@cache
def tagger_class(kind: str) -> type[Tagger]:
    kinds = entry_points(group="ensemble.taggers")
    if kind not in kinds.names:
        raise EnsembleError(f"unknown kind of tagger {kind!r}", suggest(kind, sorted(kinds.names)))
    return kinds[kind].load()


def kind_of(tagger: Tagger) -> str | None:
    """Returns the name under which a tagger's class is registered, if it is."""
    kinds = entry_points(group="ensemble.taggers").names
    return next((kind for kind in sorted(kinds) if tagger_class(kind) is type(tagger)), None)
