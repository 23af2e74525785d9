"""References: parsed into fields, linked to publications, and summed up by patent.

Only the names in `__all__` are public. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ensemble.api.references import (
        IndexContents,
        ParsedReference,
        References,
        Summary,
        build_index,
        link,
        parse,
        summarise,
    )

__all__ = [
    "IndexContents",
    "ParsedReference",
    "References",
    "Summary",
    "build_index",
    "link",
    "parse",
    "summarise",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("ensemble.api.references"), name)


def __dir__() -> list[str]:
    return __all__
