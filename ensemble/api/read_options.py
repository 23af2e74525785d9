"""Turns the keywords that most public functions take into `ReadOptions`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ensemble.api.arguments import as_path, wrong_argument
from ensemble.common.errors import EnsembleError, suggest
from ensemble.core.schemes import Task
from ensemble.formats import FORMATS_BY_NAME
from ensemble.formats.base import ReadOptions


def read_options(keywords: Mapping[str, Any], run_task: Task | None = None) -> ReadOptions:
    """Returns the options, with a run's task if there is one, which they may not contradict."""
    given = {key: value for key, value in keywords.items() if value is not None}
    if run_task and given.setdefault("task", run_task) != run_task:
        raise EnsembleError(f"this run's task is {run_task}", "Leave `task` out.")
    given["labels"] = _labels(given.get("labels", ()))
    if "text" in given:
        given["text"] = as_path("text", given["text"])
        given["read_documents"] = partial(_documents, encoding=given.get("encoding"))
    format = given.get("input_format")
    if format and format not in FORMATS_BY_NAME:
        raise EnsembleError(f"unknown `input_format` {format!r}", suggest(format, FORMATS_BY_NAME))
    return ReadOptions.of(**given)


def _labels(labels: Any) -> tuple[str, ...]:
    """Takes a list of tags, one string with commas, or a model's `id2label`."""
    if isinstance(labels, Mapping):
        labels = [labels[number] for number in sorted(labels, key=int)]
    elif isinstance(labels, str):
        labels = [label for label in labels.split(",") if label.strip()]
    if not (isinstance(labels, Iterable) and all(isinstance(label, str) for label in labels)):
        raise wrong_argument("labels", "a list of tags", labels)
    return tuple(map(str.strip, labels))


def _documents(path: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Yields each document's id and text as `extract` read them, to read its output back by."""
    from ensemble.extraction.sources import TextInputs
    from ensemble.storage.records import InputOptions

    passages = TextInputs.named([path], InputOptions(encoding)).passages()
    for doc, own in groupby(passages, lambda passage: passage.doc):
        yield doc, "".join(passage.own_text for passage in own)
