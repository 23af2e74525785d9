"""What every public function does before its work: check its arguments, and show its progress.

A parameter's name means the same throughout the API, so one table checks them all.
"""

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple, ParamSpec, TypeVar, get_args

from ensemble.common.display import showing_in_notebook
from ensemble.common.errors import EnsembleError, excerpt, suggest
from ensemble.core.overlaps import Overlaps
from ensemble.formats.base import READ_OPTIONS

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")
FilePath = str | os.PathLike[str]
ReadOption = Annotated[Any, READ_OPTIONS]
"""The type of `**options` where they are the read options, such as `tag_column` or `task`."""


class _Constraint(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]


def _instance(description: str, kind: Any) -> _Constraint:
    return _Constraint(description, lambda value: isinstance(value, kind))


def _one_of(*choices: str) -> _Constraint:
    return _Constraint(
        f"one of {', '.join(choices)}", lambda value: isinstance(value, str) and value in choices
    )


def _integer_from(least: int) -> _Constraint:
    return _Constraint(
        f"a whole number from {least} up", lambda n: isinstance(n, Integral) and least <= int(n)
    )


_CONSTRAINTS_BY_NAMES = {
    "k levels size top jobs words max_body max_queue": _integer_from(1),
    "hidden_size sequence_length batch_size checkpoints": _integer_from(1),
    "folds": _integer_from(2),
    "seed": _integer_from(0),
    "port": _Constraint("a port from 0 to 65535", lambda n: isinstance(n, int) and 0 <= n < 2**16),
    "min_probability min_score gate_recall": _Constraint(
        "a number from 0 to 1", lambda x: isinstance(x, Real) and 0 <= float(x) <= 1
    ),
    "tolerance epochs": _Constraint(
        "a number, and not a negative one", lambda x: isinstance(x, Real) and float(x) >= 0
    ),
    "method prefer metric select scorer scheme vote_scheme format input_format preset name device "
    "encoding text_field id_field ray mirror host token": _instance("a string", str),
    "memory_limit": _Constraint(
        "a size such as 8GB",
        lambda size: bool(re.fullmatch(r"(?i)\d+(\.\d+)? ?[KMGT]i?B?", str(size))),
    ),
    "folder review": _instance("a path", str | os.PathLike),
    "token_column": _instance("a name or a number from 1", str | Integral),
    "tag_column gold_column": _Constraint(
        "a name or a number from 1, or a list of them",
        lambda given: all(
            isinstance(column, str | Integral)
            for column in (given if isinstance(given, list | tuple) else [given])
        ),
    ),
    "overlaps": _one_of(*get_args(Overlaps)),
    "split": _one_of("dev", "test", "out-of-fold", "final-test"),
}
_CONSTRAINTS = {
    name: expected for names, expected in _CONSTRAINTS_BY_NAMES.items() for name in names.split()
}
_CONSTRAINTS |= {
    name: _one_of(*option.metadata["choices"])
    for name, option in READ_OPTIONS.items()
    if option.metadata["choices"]
}


def public(function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
    """Decorates a public function, to validate its arguments and show progress in a notebook."""

    parameters = inspect.signature(function).parameters
    keywords = _keywords(parameters.values())
    by_position = [name for name, p in parameters.items() if p.kind == p.POSITIONAL_OR_KEYWORD]

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
        for name, value in (*zip(by_position, args, strict=False), *kwargs.items()):
            if name not in keywords:
                raise EnsembleError(
                    f"{function.__name__} has no parameter `{name}`", suggest(name, keywords)
                )
            may_be_none = name not in parameters or parameters[name].default is None
            expected = _CONSTRAINTS.get(name)
            if expected and not ((value is None and may_be_none) or expected.accepts(value)):
                raise wrong_argument(name, expected.description, value)
        with showing_in_notebook():
            return function(*args, **kwargs)

    return call


def wrong_argument(name: str, expected: str, value: object) -> EnsembleError:
    is_plain = value is None or isinstance(value, str | Real)
    found = excerpt(value) if isinstance(value, str) else repr(value)
    return EnsembleError(
        f"`{name}` must be {expected}, not {found if is_plain else f'a {type(value).__name__}'}"
    )


def _keywords(parameters: Iterable[inspect.Parameter]) -> list[str]:
    """Returns the parameters' names, with each read option in place of `**options`."""
    names: list[str] = []
    for parameter in parameters:
        if parameter.kind == parameter.VAR_KEYWORD:
            names += get_args(parameter.annotation)[1]
        else:
            names.append(parameter.name)
    return names


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_path(name: str, value: Any) -> Path:
    if not is_path(value):
        raise wrong_argument(name, "a path", value)
    return Path(value).expanduser()


def as_paths(name: str, value: Any) -> list[Path]:
    """Returns one path, or several, as a list."""
    several = isinstance(value, Iterable) and not is_path(value)
    return [as_path(name, each) for each in (value if several else [value])]


def as_names(name: str, value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(each, str) for each in names):
        raise wrong_argument(name, "a list of names", value)
    return names
