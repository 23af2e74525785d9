"""Labels as a run keeps them: tokens, tags that lose no boundary, and probabilities."""

from dataclasses import replace
from pathlib import Path

from ensemble.core.annotation import Annotation
from ensemble.core.schemes import BIO, IO, Scheme, Task
from ensemble.formats import read, write
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.probabilities import write_probabilities


def write_labels(labels: Annotation, path: Path, scheme: Scheme) -> None:
    labels = replace(labels, corpus=replace(labels.corpus, columns=()))
    write(labels, path, BIO if scheme == IO else scheme)
    write_probabilities(labels, path)


def read_labels(path: Path, task: Task) -> Reading:
    return read(path, ReadOptions(task=task, tag_column=2 if task == "tokens" else None))
