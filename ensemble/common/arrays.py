"""Type aliases for numpy arrays, and the few operations that numpy lacks."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

Value = TypeVar("Value", bound=Hashable)
Item = TypeVar("Item")


def ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.int64)


def bounds_of(lengths: Iterable[int]) -> Ints:
    """Returns the offsets of consecutive pieces: `[0, *cumsum(lengths)]`."""
    return ints(itertools.accumulate(lengths, initial=0))


def joined_if_known(parts: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    """Returns the arrays as one, or None if any is missing."""
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if known and len(known) == len(parts) else None


def in_chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk


def shared_start(one: Iterable[object], other: Iterable[object]) -> int:
    """Returns the length of the common prefix."""
    return sum(itertools.takewhile(bool, map(operator.eq, one, other)))


def ranges(starts: Ints, ends: Ints) -> Ints:
    """Returns the concatenation of every `range(start, end)`."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + (ends - lengths.cumsum()).repeat(lengths)


def factorise(values: Iterable[Value]) -> tuple[list[Value], Ints]:
    """Returns the distinct values in order of appearance, and each value's index among them."""
    places: defaultdict[Value, int] = defaultdict(itertools.count().__next__)
    ids = np.fromiter(map(places.__getitem__, values), dtype=np.int32)
    return list(places), ids


def gather(values: Iterable[Value], ids: Ints) -> list[Value]:
    """The inverse of `factorise`."""
    return np.fromiter(values, dtype=object)[ids].tolist()
