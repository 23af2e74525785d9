"""What a format is, and what every reader takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, get_args

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus, Document
from ensemble.core.schemes import BIO, Scheme, Task
from ensemble.core.tags import DecodedTags
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.storage.lines import without_fence
from ensemble.storage.output import write_text
from ensemble.storage.paths import expand, stem_of, suffix_of
from ensemble.storage.text import Text, read_text

Value = TypeVar("Value")

_FEW_FAULTS = 10


def _option(
    help: str,
    metavar: str | None = None,
    choices: Any = None,
    in_config: bool = True,
    repeatable: bool = False,
) -> dict[str, Any]:
    """Marks a field as a read option: a Python keyword, a flag and usually a key of the config."""
    return {
        "help": help,
        "metavar": metavar,
        "choices": get_args(choices),
        "in_config": in_config,
        "repeatable": repeatable,
    }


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
        metadata=_option(
            "Column or JSON field that holds the tags. Repeat it for nested levels.",
            "NAME|N",
            repeatable=True,
        ),
    )
    gold_column: tuple[int | str, ...] = field(
        default=(),
        metadata=_option(
            "Column or JSON field that holds the gold labels.",
            "NAME|N",
            in_config=False,
            repeatable=True,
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
        metadata=_option(
            "The raw texts, for output that has only their ids, as that of 'extract' does.",
            in_config=False,
        ),
    )

    inner_columns: tuple[int | str, ...] = ()
    """The levels after the first, where several were given as `tag_column`."""
    as_gold: bool = False
    """Whether the gold labels are wanted, from a file that may also hold predicted ones."""
    holds_both: bool = False
    """Whether one file was given both as the gold and as a prediction."""
    converting: bool = False
    """Whether the labels will be written as they are, so that what is said of them still holds."""
    read_documents: Callable[[Path], Iterable[tuple[str, str]]] | None = field(
        default=None, repr=False
    )
    """Yields the id and the text of each document in `text`, where those are not plain files."""
    known_texts: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The texts that the job's other inputs have, by their ids. They stand in for `text`."""

    @classmethod
    def of(cls, tag_column: Any = None, gold_column: Any = None, **others: Any) -> Self:
        """Returns the options as a user gives them, with one column or a list of them."""
        return cls(gold_column=_as_columns(gold_column), **others)._with_columns(tag_column)

    def documents(self) -> dict[str, str]:
        """Returns the texts in `text` by their ids."""
        if not self.text:
            return dict(self.known_texts)
        if self.read_documents:
            return dict(self.read_documents(self.text))
        return {stem_of(path): read_text(path, self.encoding).content for path in expand(self.text)}

    def for_gold(self) -> Self:
        gold = replace(self, as_gold=True)
        return gold._with_columns(self.gold_column) if self.gold_column else gold

    def levels(self) -> list[Self]:
        """Returns the options that read each level by itself."""
        return [self._with_columns(column) for column in (self.tag_column, *self.inner_columns)]

    def _with_columns(self, columns: Any) -> Self:
        outer, *inner = _as_columns(columns) or (None,)
        return replace(self, tag_column=outer, inner_columns=tuple(inner))


def _as_columns(given: Any) -> tuple[int | str, ...]:
    if isinstance(given, list | tuple):
        return tuple(given)
    return () if given is None else (given,)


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
    unit: str = "characters"
    """What the file's offsets count, if it has any."""
    annotators: Mapping[str, Annotation] = field(default_factory=dict)
    """Each one's own labels, where the file holds several. `annotation` then merges them."""
    extras: Mapping[str, int] = field(default_factory=dict)
    """The count of each kind of thing that is in the file and not in the corpus, as `relation`."""
    levels: tuple["Reading", ...] = ()
    """Each column of tags by itself, where several were read. `annotation` is their union."""

    @classmethod
    def of_tags(cls, name: str, format: str, tags: DecodedTags) -> Self:
        labels = tags.annotation
        return cls(name, format, labels.corpus, labels, tags.scheme, tags.repairs, notes=tags.notes)

    def with_notes(self, notes: Iterable[str]) -> Self:
        """Returns the reading with these notes before its own."""
        return replace(self, notes=(*notes, *self.notes))

    def with_skipped_note(self) -> Self:
        if not self.skipped:
            return self
        rows = counted(len(self.skipped), "bad row")
        return self.with_notes([f"skipped {rows}, the first on line {self.skipped[0]}"])

    def warn_of_notes(self) -> Self:
        """Warns of each note, and returns the reading."""
        for note in self.notes:
            warn(f"{self.name}: {note}")
        return self

    def merged(self) -> Self:
        """Returns the reading for use as one annotation, and warns if that merges annotators."""
        if self.annotators:
            warn(
                f"{self.name}: merged {len(self.annotators):,} annotators, keeping a text's ground "
                "truth, or else the spans that at least half of its annotators mark"
            )
        return replace(self, annotators={})

    def tagged(self) -> Annotation:
        if self.annotation is None:
            raise EnsembleError(
                f"{self.name}: found tokens but no tags",
                "Give a tagged file, or say where its tags are with `tag_column`. For a label on "
                "each token, as for parts of speech, set `task` to tokens.",
            )
        return self.annotation


@dataclass(frozen=True)
class File:
    """A file to read, with its options. It is decoded only once its text is asked for."""

    path: Path
    options: ReadOptions
    _cache: dict[object, Any] = field(default_factory=dict, repr=False)

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)

    @cached_property
    def magic(self) -> bytes:
        """The first bytes; none of a pipe, which would lose them."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(8)

    @cached_property
    def decoded(self) -> Text:
        return read_text(self.path, self.options.encoding)

    @cached_property
    def text(self) -> str:
        return without_fence(self.decoded.content)

    def with_options(self, options: ReadOptions) -> "File":
        """Returns the file to be read otherwise. Its text is kept, as a pipe gives it only once."""
        other = File(self.path, options)
        if not self.path.is_file():
            vars(other)["decoded"] = self.decoded
        return other

    def cached(self, function: Callable[["File"], Value]) -> Value:
        """Returns `function(file)`, computed once however many formats ask for it."""
        if function not in self._cache:
            self._cache[function] = function(self)
        return self._cache[function]


class Tagging(NamedTuple):
    """How spans are written as tags."""

    scheme: Scheme = BIO
    levels: int = 1
    """How many columns of tags a table gets, from the outer level inwards."""

    def columns(self, annotation: Annotation) -> list[list[str]]:
        return [level.token_tags(self.scheme) for level in annotation.levels(self.levels)]


class Relabelling(NamedTuple):
    """The labels that a file was read to have, and those that it should have."""

    reading: Reading
    wanted: Annotation
    options: ReadOptions
    columns: tuple[int | str | None, ...] = ()
    """The `tag_column` of every level that is being written."""


Patched = tuple[str, ReadOptions]
"""A file's new text, and the options that read the new labels from it."""


class Format(ABC):
    """A way of keeping labelled text in files. Every format is read; some are written, or patched.

    A new one is a module with a subclass, and a row in `ensemble.formats.FORMATS`.
    """

    name: ClassVar[str]
    """What `input_format` and `output_format` call it."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings for which it is written. A format that has none is only read."""
    other_suffixes: ClassVar[tuple[str, ...]] = ()
    """Endings that its files may have too, though those do not choose it."""
    is_binary: ClassVar[bool] = False
    holds_tags: ClassVar[bool] = True
    """Whether it writes a tag for each token, in some scheme, and not spans."""
    holds_levels: ClassVar[bool] = False
    """Whether it can write several columns of tags."""
    holds_overlaps: ClassVar[bool] = False
    holds_abstentions: ClassVar[bool] = False
    """Whether it can say that a text has no labels, which is not to say that it has no entities."""

    def holds_columns(self, corpus: Corpus) -> bool:
        """Tells whether it writes what else the corpus says of each token."""
        return self.holds_levels

    def holds_fields(self, record: Document) -> bool:
        """Tells whether it writes a record's other fields."""
        return False

    @abstractmethod
    def detect(self, file: File) -> bool:
        """Tells whether the file is in this format, given that it is in none of those before."""

    @abstractmethod
    def read(self, file: File) -> Reading: ...

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        write_text(path, self.render(annotation, tagging))

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterable[str]:
        """Returns the pieces of a file's text, if the format is one file of text."""
        raise EnsembleError(f"{self.name} cannot be written to a stream", "Name an `output`.")

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text of `label_file` with other labels, and nothing else changed.

        Raises LookupError or ValueError if the file has no place or no spelling for them.
        """
        raise LookupError

    def companions(self, path: Path) -> list[Path]:
        """Returns the files that are part of this one, judging by names alone."""
        return []

    def label_file(self, path: Path) -> Path:
        """Returns whichever of a file and its companions holds the labels."""
        return path

    def data_files(self, paths: Sequence[Path]) -> Sequence[Path]:
        """Returns a folder's files without those that this format only keeps beside its data."""
        return paths


class TextFormat(Format):
    """A format whose files are text, in any encoding."""

    def read(self, file: File) -> Reading:
        reading = self.parse(file.text, str(file.path), file.options)
        return replace(reading, encoding=file.decoded.encoding)

    @abstractmethod
    def parse(self, text: str, name: str, options: ReadOptions) -> Reading: ...


def skipped_lines(faults: Mapping[int, str], name: str, options: ReadOptions) -> tuple[int, ...]:
    """Returns the lines that have faults if they may be skipped, and else refuses the first."""
    if faults and not options.skip_bad_rows:
        line = min(faults)
        remedy = "Fix the line, or set `skip_bad_rows`."
        if len(faults) > _FEW_FAULTS:
            remedy = f"Fix the {len(faults):,} lines with faults; to skip them would lose labels."
        raise EnsembleError(f"{name}:{line}: {faults[line]}", remedy)
    return tuple(sorted(faults))


def abridged(names: Sequence[str], most: int = 5) -> str:
    """Lists the first few names, for a message."""
    return ", ".join([*names[:most], "..."] if len(names) > most else names)
