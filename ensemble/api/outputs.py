"""Keeps an output from taking the place of an input."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ensemble.storage.files import refuse_to_overwrite
from ensemble.storage.paths import brat_pair, files_behind, suffix_of


def protect(
    output: Path | None, inputs: Iterable[Path | None], more: Callable[[], list[Path]] = list
) -> None:
    """Raises an error if writing `output` would replace an input, or a file that `more` lists."""
    if output is None:
        return
    targets = brat_pair(output) if suffix_of(output) == ".ann" else (output,)
    if existing := [target for target in targets if target.exists()]:
        files = [*(file for source in inputs if source for file in files_behind(source)), *more()]
        for target in existing:
            refuse_to_overwrite(target, files)
