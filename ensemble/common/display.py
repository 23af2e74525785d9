"""Shows progress and notes to whoever is watching: at a terminal, in a log or in a notebook."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ensemble.common import progress
from ensemble.common.results import printable

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressDisplay:
    """Keeps a bar for each running task. This base class prints them periodically, for logs."""

    pause = 15.0
    """The seconds between drawings. Quicker work shows nothing, and never imports rich."""

    def __init__(self) -> None:
        self._steps: dict[str, progress.Step] = {}
        self._drawn_at = time.monotonic()

    def __call__(self, step: progress.Step) -> None:
        self._steps[step.task] = step
        if step.done >= step.total:
            del self._steps[step.task]
        if self._steps and time.monotonic() - self._drawn_at >= self.pause:
            self._update_bars()
            self.draw()
            self._drawn_at = time.monotonic()

    def draw(self) -> None:
        self.bars.console.print(self.bars.get_renderable())

    def clear(self) -> None:
        """Erases the bars, if the display can, before other output is written."""

    @cached_property
    def bars(self) -> "Progress":
        from rich import console
        from rich import progress as columns

        return columns.Progress(
            columns.TextColumn("{task.description}", markup=False),
            columns.BarColumn(20),
            columns.TaskProgressColumn(),
            columns.TimeRemainingColumn(),
            columns.TextColumn("{task.fields[note]}", markup=False),
            console=console.Console(stderr=True, force_jupyter=False),
            speed_estimate_period=600,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def _update_bars(self) -> None:
        shown = {bar.fields["task"]: bar.id for bar in self.bars.tasks}
        for task in shown.keys() - self._steps.keys():
            self.bars.remove_task(shown[task])
        for task, done, total, note in self._steps.values():
            if task in shown:
                self.bars.update(shown[task], completed=done, total=total, note=note)
            else:
                self.bars.add_task(printable(task), True, total, done, task=task, note=note)


class TerminalDisplay(ProgressDisplay):
    pause = 0.2

    def draw(self) -> None:
        self.bars.start()

    def clear(self) -> None:
        if "bars" in vars(self) and self.bars.live.is_started:
            self.bars.stop()


class NotebookDisplay(ProgressDisplay):
    """Redraws one output of the cell. rich's own live display would need ipywidgets."""

    pause = 0.5
    _output: Any = None

    def draw(self) -> None:
        bars = self.bars.make_tasks_table(self.bars.tasks)
        if self._output is None:
            self._output = sys.modules["IPython.display"].display(bars, display_id=True)
        else:
            self._output.update(bars)

    def clear(self) -> None:
        if self._output:
            self._output.update({"text/plain": "", "text/html": ""}, raw=True)


@contextmanager
def showing(display: ProgressDisplay, say: Callable[[str], object]) -> Iterator[None]:
    """Sends progress to `display`, and the notes that the library logs to `say`."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    logger, handler = progress.logger, Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    try:
        with progress.listening(display):
            yield
    finally:
        display.clear()
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def showing_in_notebook() -> Iterator[None]:
    """Does nothing outside Jupyter, or where something already listens."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if hasattr(shell, "kernel") and progress.listener() is None:
        with showing(NotebookDisplay(), print):
            yield
    else:
        yield
