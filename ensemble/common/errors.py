"""The errors and warnings that users see, and helpers that word them."""

import difflib
import importlib.util
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class EnsembleError(Exception):
    """A mistake that the user can fix. The message gives the cause, then the remedy.

    A message names an option as Python and the config spell it, in backticks. A command that has
    a flag for that option shows the flag instead.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  {self.remedy}" if self.remedy else self.cause


class IncompleteError(EnsembleError):
    """A job went on to its end, but part of it failed. `result` has what it did do."""

    def __init__(self, cause: str, remedy: str = "", result: Any = None) -> None:
        super().__init__(cause, remedy)
        self.result = result


class EnsembleWarning(UserWarning):
    """The work went on, but on an assumption that the user should know of."""


def warn(message: str) -> None:
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, EnsembleWarning, stacklevel=2)
    else:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gathers what `warn` is given in this thread. `catch_warnings` would affect every thread."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def suggest(value: str, choices: Iterable[str]) -> str:
    """A remedy for a misspelt name: the nearest choice if one is near, and all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(value.lower(), by_lower_case, n=1)
    guess = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(by_lower_case.values())}."


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if any(importlib.util.find_spec(module) is None for module in modules):
        raise EnsembleError(
            f"{purpose} needs the {extra!r} extra: pip install 'ensemble-taggers[{extra}]'"
        )


def excerpt(text: str, limit: int = 60) -> str:
    """Users' text, quoted and cut to fit a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
