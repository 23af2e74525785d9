"""Keeps an output from taking the place of an input."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ensemble.formats import files_behind
from ensemble.storage.files import refuse_to_overwrite


def protect(
    output: Path | None, inputs: Iterable[Path | None], more: Callable[[], list[Path]] = list
) -> None:
    """Raises an error if writing `output` would replace an input, or a file that `more` lists."""
    if output is not None and output.exists():
        behind = [file for source in inputs if source for file in files_behind(source)]
        refuse_to_overwrite(output, [*behind, *more()])
