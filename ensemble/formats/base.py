"""What every reader takes and gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, Scheme, Task
from ensemble.core.tags import DecodedTags
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.formats.shared.offsets import CHARACTERS, Unit

OutputFormatName = Literal["columns", "conllu", "csv", "tsv", "jsonl", "spans", "brat"]
SAME = "same"
OUTPUT_FORMATS = (*get_args(OutputFormatName), SAME)
FormatName = Literal[
    OutputFormatName, "sentences", "webanno", "pubtator", "datasets", "docbin", "grobid"
]


def _option(
    help: str, metavar: str | None = None, choices: Any = None, in_config: bool = True
) -> dict[str, Any]:
    """Marks a field as a read option: a Python keyword, a flag and usually a key of the config."""
    return {"help": help, "metavar": metavar, "choices": get_args(choices), "in_config": in_config}


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say for itself. The flags and the config's keys are made from these."""

    task: Task = field(
        default="entities",
        metadata=_option(
            "entities for spans, or tokens for a label on each token, such as its part of speech.  "
            "[default: entities]",
            choices=Task,
        ),
    )
    input_format: str | None = field(
        default=None, metadata=_option("The input's format.  [default: detected]")
    )
    encoding: str | None = field(
        default=None, metadata=_option("The input's encoding.  [default: detected]", "NAME")
    )
    token_column: int | str | None = field(
        default=None,
        metadata=_option(
            "Column or JSON field that holds the tokens. Columns count from 1.", "NAME|N"
        ),
    )
    tag_column: int | str | None = field(
        default=None,
        metadata=_option("Column or JSON field that holds the tags or spans.", "NAME|N"),
    )
    gold_column: int | str | None = field(
        default=None,
        metadata=_option(
            "Column or JSON field that holds the gold labels.", "NAME|N", in_config=False
        ),
    )
    labels: tuple[str, ...] = field(
        default=(), metadata=_option("The tags that the integers 0, 1, ... stand for.", "O,B-X,...")
    )
    skip_bad_rows: bool = field(
        default=False, metadata=_option("Skip malformed rows and records, and count them.")
    )
    tokeniser: TokeniserName | None = field(
        default=None,
        metadata=_option("How to tokenise raw text that comes with spans.", "NAME", TokeniserName),
    )
    splitting: Splitting | None = field(
        default=None,
        metadata=_option(
            "How to cut raw text that comes with spans into sentences.", choices=Splitting
        ),
    )
    text: Path | None = field(
        default=None,
        metadata=_option("The raw text that the output of 'extract' points into.", in_config=False),
    )

    as_gold: bool = False
    """Whether the gold labels are wanted, from a file that may also hold predicted ones."""
    read_documents: Callable[[Path], Iterable[tuple[str, str]]] | None = field(
        default=None, repr=False
    )
    """Yields the id and the text of each document in `text`, where those are not plain files."""

    def for_gold(self) -> Self:
        return replace(self, as_gold=True, tag_column=self.gold_column or self.tag_column)


READ_OPTIONS = {option.name: option for option in fields(ReadOptions) if option.metadata}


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
