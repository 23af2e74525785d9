"""Compiles inner loops with numba, and keeps the machine code where there is a place for it."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiles a function at its first call, to run without the GIL.

    Where neither the package's folder, the home folder nor `NUMBA_CACHE_DIR` can be written, each
    process compiles afresh. A shared temporary folder would not do, as the cache holds pickles.
    """
    try:
        return njit(function, cache=True, nogil=True)
    except RuntimeError:
        return njit(function, nogil=True)
