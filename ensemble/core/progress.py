"""How library code, which never prints, tells whoever is listening how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Step(NamedTuple):
    task: str
    done: int
    total: int
    note: str = ""


Listener = Callable[[Step], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def within(name: str) -> Iterator[None]:
    """Puts a name before the tasks reported inside, and ends any that are cut short."""
    outer = _listener.get()
    latest: dict[str, Step] = {}

    def pass_on(step: Step) -> None:
        latest[step.task] = step
        if outer:
            outer(step._replace(task=f"{name}: {step.task}"))

    try:
        with listening(pass_on):
            yield
    finally:
        for step in list(latest.values()):
            if step.done < step.total:
                pass_on(step._replace(done=step.total))


def report(task: str, done: int, total: int, note: str = "") -> None:
    """Says how far a task has come. It is over when `done` reaches `total`."""
    if listener := _listener.get():
        listener(Step(task, done, total, note))


def tracked(task: str, items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    report(task, len(items), len(items))
