"""Progress reporting. Library code never prints: it sends steps to the current listener."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
logger = logging.getLogger("ensemble")


class Step(NamedTuple):
    task: str
    done: int
    total: int
    note: str = ""


Listener = Callable[[Step], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_is_muted: ContextVar[bool] = ContextVar("is_muted", default=False)


def listener() -> Listener | None:
    return _listener.get()


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class Relay:
    """A listener that forwards steps to the current one, prefixing their tasks with a name."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._outer = _listener.get()
        self._latest: dict[str, Step] = {}

    def __call__(self, step: Step) -> None:
        self._latest[step.task] = step
        if self._outer:
            self._outer(step._replace(task=f"{self._name}: {step.task}"))

    def end(self) -> None:
        """Marks the unfinished tasks as done."""
        for step in list(self._latest.values()):
            if step.done < step.total:
                self(step._replace(done=step.total))


@contextmanager
def within(name: str) -> Iterator[None]:
    """Prefixes the tasks reported inside the block with a name."""
    relay = Relay(name)
    try:
        with listening(relay):
            yield
    finally:
        relay.end()


def redirected(listener: Listener, items: Iterator[Item]) -> Iterator[Item]:
    """Sends the generator's own progress to `listener`, but not that of its consumer."""
    while True:
        with listening(listener):
            made = list(itertools.islice(items, 1))
        if not made:
            return
        yield made[0]


def report(task: str, done: int, total: int, note: str = "") -> None:
    """Says how far a task has come. It is over when `done` reaches `total`."""
    if listener := _listener.get():
        listener(Step(task, done, total, note))


def note(message: str) -> None:
    """Logs something that a person who is watching would like to know."""
    if not _is_muted.get():
        logger.info(message)


@contextmanager
def muted() -> Iterator[None]:
    """Drops this thread's notes."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def tracked(task: str, items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    report(task, len(items), len(items))
