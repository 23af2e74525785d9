"""What every reader takes and gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, Scheme, Task
from ensemble.core.tags import DecodedTags
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.formats.offsets import CHARACTERS, Unit

OutputFormatName = Literal["columns", "conllu", "csv", "tsv", "jsonl", "spans", "brat"]
SAME = "same"
OUTPUT_FORMATS = (*get_args(OutputFormatName), SAME)
FormatName = Literal[
    OutputFormatName, "sentences", "webanno", "pubtator", "datasets", "docbin", "grobid"
]


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say for itself. Each is a flag, and a key of the config's `[data]`."""

    input_format: FormatName | None = None
    encoding: str | None = None
    token_column: str | int | None = None
    tag_column: str | int | None = None
    """A header's or a JSON field's name, or a column's number from 1."""
    labels: tuple[str, ...] = ()
    """The tags that integers stand for."""
    skip_bad_rows: bool = False
    tokeniser: TokeniserName | None = None
    splitting: Splitting | None = None
    text: Path | None = None
    """Where the texts are that `extract` output points into."""
    read_documents: Callable[[Path], Iterable[tuple[str, str]]] | None = field(
        default=None, repr=False
    )
    """Yields the id and the text of each document in `text`, where those are not plain files."""
    task: Task = "entities"
    as_gold: bool = False
    """Whether the right labels are wanted, from a file that may also hold predicted ones."""


@dataclass(frozen=True)
class Reading:
    """A corpus, its labels if it has any, and how its file was understood."""

    name: str
    format: str
    corpus: Corpus
    annotation: Annotation | None = None
    scheme: Scheme = BIO
    repairs: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    """The tokens whose tags were ill-formed."""
    skipped: tuple[int, ...] = ()
    """The lines of the rows that `skip_bad_rows` passed over."""
    encoding: str = "UTF-8"
    notes: tuple[str, ...] = ()
    """What was guessed or left unread, each as a clause that does not name the file."""
    empty_sentences: tuple[int, ...] = ()
    """The places, from 1, of the empty lists that were left out of a list of tags."""
    label_field: str = ""
    """The field of each record that the labels came from."""
    unit: Unit = CHARACTERS
    """What the file's offsets count, if it has any."""

    @classmethod
    def of_tags(cls, name: str, format: str, tags: DecodedTags) -> Self:
        labels = tags.annotation
        return cls(name, format, labels.corpus, labels, tags.scheme, tags.repairs, notes=tags.notes)

    def noting(self, notes: Iterable[str]) -> Self:
        """Returns the reading with these notes before its own."""
        return replace(self, notes=(*notes, *self.notes))

    def noting_skipped(self) -> Self:
        if not self.skipped:
            return self
        rows = counted(len(self.skipped), "bad row")
        return self.noting([f"skipped {rows}, the first on line {self.skipped[0]}"])

    def announced(self) -> Self:
        """Warns of each note, and returns the reading."""
        for note in self.notes:
            warn(f"{self.name}: {note}")
        return self

    def tagged(self) -> Annotation:
        if self.annotation is None:
            raise EnsembleError(
                f"{self.name}: found tokens but no tags",
                "Give a tagged file, or say where its tags are with `tag_column`. For a label on "
                "each token, as for parts of speech, set `task` to tokens.",
            )
        return self.annotation


def skipped_lines(faults: Mapping[int, str], name: str, options: ReadOptions) -> tuple[int, ...]:
    """Returns the lines that have faults if they may be skipped, and else refuses the first."""
    if faults and not options.skip_bad_rows:
        line = min(faults)
        raise EnsembleError(
            f"{name}:{line}: {faults[line]}", "Fix the line, or set `skip_bad_rows`."
        )
    return tuple(sorted(faults))
