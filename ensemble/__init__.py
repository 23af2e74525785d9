"""Make sequence taggers better by combining them. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ensemble.api import evaluate, load, project, search_combos
    from ensemble.core.annotation import Annotation
    from ensemble.core.corpus import Corpus
    from ensemble.core.errors import EnsembleError, EnsembleWarning
    from ensemble.core.tagger import Tagger

__all__ = [
    "Annotation",
    "Corpus",
    "EnsembleError",
    "EnsembleWarning",
    "Tagger",
    "evaluate",
    "load",
    "project",
    "search_combos",
]

_IN_CORE = {
    "Annotation": "annotation",
    "Corpus": "corpus",
    "EnsembleError": "errors",
    "EnsembleWarning": "errors",
    "Tagger": "tagger",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'ensemble' has no attribute {name!r}")
    module = f"core.{_IN_CORE[name]}" if name in _IN_CORE else "api"
    return getattr(import_module(f"ensemble.{module}"), name)


def __dir__() -> list[str]:
    return __all__
