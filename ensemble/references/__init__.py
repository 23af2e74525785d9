"""Parses references into fields, links them to publications, and counts citations by patent.

`ensemble.api.references` lists the public names. It is imported on first use, for quick start-up.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ensemble.api.references import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if not find_spec(f"{__name__}.{name}"):  # A submodule must not import the API above it.
            api = import_module("ensemble.api.references")
            if name in ("__all__", *api.__all__):
                return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
