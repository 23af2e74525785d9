"""What every reader takes and gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import BIO, Scheme, Task
from ensemble.core.tags import DecodedTags
from ensemble.core.tokenisers import Splitting, TokeniserName

FormatName = Literal["columns", "conllu", "csv", "tsv", "jsonl", "spans", "brat"]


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
    task: Task = "entities"
    as_gold: bool = False
    """Whether the right labels are wanted, from a file that may also hold predicted ones."""


@dataclass(frozen=True)
class Reading:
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

    @classmethod
    def of_tags(
        cls, name: str, format: str, tags: DecodedTags, skipped: tuple[int, ...] = ()
    ) -> Self:
        annotation = tags.annotation
        return cls(name, format, annotation.corpus, annotation, tags.scheme, tags.repairs, skipped)

    def tagged(self) -> Annotation:
        if self.annotation is None:
            raise EnsembleError(
                f"{self.name}: found tokens but no tags",
                "Give a tagged file, or say where its tags are with `tag_column`.",
            )
        return self.annotation
