"""Shows progress on stderr: one line redrawn on a terminal, or a line now and then in a log."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import click

from ensemble.commands.console import CLEAR_LINE, duration
from ensemble.core.progress import Step, listening

_TERMINAL_PAUSE, _LOG_PAUSE = 0.2, 15.0


@dataclass
class _Task:
    first: Step
    latest: Step
    began: float

    def describe(self, now: float) -> str:
        task, done, total, note = self.latest
        line = f"{task} {done / total:.0%}" if total else task
        if total and done > self.first.done:
            left = (now - self.began) * (total - done) / (done - self.first.done)
            line += f", {duration(left)} left"
        return f"{line} ({note})" if note else line


@dataclass
class Meter:
    """Turns steps into lines: the outermost task under way, then the one inside it."""

    _tasks: dict[str, _Task] = field(default_factory=dict)

    def advance(self, step: Step, now: float) -> None:
        self._tasks.setdefault(step.task, _Task(step, step, now)).latest = step
        if step.done >= step.total:
            del self._tasks[step.task]

    def line(self, now: float) -> str:
        return "; ".join(task.describe(now) for task in self._tasks.values())


@contextmanager
def showing_progress() -> Iterator[None]:
    on_terminal = sys.stderr.isatty()
    meter, last_shown = Meter(), time.monotonic()

    def update(step: Step) -> None:
        nonlocal last_shown
        now = time.monotonic()
        meter.advance(step, now)
        if now - last_shown < (_TERMINAL_PAUSE if on_terminal else _LOG_PAUSE):
            return
        if line := meter.line(now):
            last_shown = now
            if on_terminal:
                line = CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1]
            click.echo(line, err=True, nl=not on_terminal)

    try:
        with listening(update):
            yield
    finally:
        click.echo(CLEAR_LINE * on_terminal, err=True, nl=False)
