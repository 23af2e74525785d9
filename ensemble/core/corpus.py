"""Tokens, grouped into sentences and documents."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ensemble.common.arrays import Bools, Ints, bounds_of, gather, ints, joined_if_known

LINE_BREAK, PARAGRAPH_BREAK = 1, 2
_NO_CELL = "_"


@dataclass(frozen=True)
class Document:
    id: str
    start: int
    """The position of its first token."""
    file: str = ""
    text: str = field(default="", repr=False)
    """The raw text, where the corpus has `offsets` into it."""
    has_id: bool = False
    """Whether the file gave the id. Otherwise it was made from the file's name."""
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Whatever else its record held, to be written back."""
    opening: str = field(default="", repr=False, compare=False)
    """The comment that gave its id in a file of columns, to be written back."""

    def starting_at(self, start: int) -> "Document":
        """Does what `dataclasses.replace` would, several times as fast."""
        moved = object.__new__(Document)
        vars(moved).update(vars(self), start=start)
        return moved


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """One flat sequence of tokens, cut into sentences and documents that are never empty."""

    tokens: Sequence[str]
    sentence_bounds: Ints
    """Sentence `i` is `tokens[sentence_bounds[i]:sentence_bounds[i + 1]]`."""
    documents: tuple[Document, ...]
    columns: tuple[Sequence[str], ...] = ()
    """Whatever else the file says of each token, such as its part of speech."""
    lines: Ints | None = None
    """Each token's line in its document's file."""
    offsets: Ints | None = None
    """Where each token starts in its document's text."""
    breaks: Ints | None = None
    """What stands before each token in its text: 0, `LINE_BREAK` or `PARAGRAPH_BREAK`."""
    padded_columns: int = 0
    """How many of the last columns were filled out with `_`, since some files lacked them."""
    records: tuple[Document, ...] = ()
    """The input's records, if it had any. Each is a document or a sentence, or is empty."""
    has_guessed_tokens: bool = False
    """Whether the input was raw text, which we tokenised."""

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sequence[str]], name: str = "") -> Self:
        filled = [sentence for sentence in sentences if len(sentence)]
        return cls(
            tokens=list(itertools.chain.from_iterable(filled)),
            sentence_bounds=bounds_of(map(len, filled)),
            documents=(Document(name, 0),) if filled else (),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Corpus"]) -> Self:
        """Joins corpora. A part that lacks a column gets `_`; one that lacks breaks has none."""
        shifted = list(zip(parts, bounds_of(map(len, parts)).tolist(), strict=False))
        width = max((len(part.columns) for part in parts), default=0)
        full = min((len(part.columns) - part.padded_columns for part in parts), default=0)
        has_records, breaks = any(part.records for part in parts), None
        if any(part.breaks is not None for part in parts):
            breaks = np.concatenate([part.known_breaks for part in parts])
        return cls(
            tokens=_joined(part.tokens for part in parts),
            sentence_bounds=np.concatenate(
                [[0], *(part.sentence_bounds[1:] + shift for part, shift in shifted)]
            ),
            documents=_shifted((part.documents, shift) for part, shift in shifted),
            columns=tuple(_joined(part._column(n) for part in parts) for n in range(width)),
            lines=joined_if_known([part.lines for part in parts]),
            offsets=joined_if_known([part.offsets for part in parts]),
            breaks=breaks,
            padded_columns=width - full,
            records=_shifted((part.units, shift) for part, shift in shifted if has_records),
            has_guessed_tokens=all(part.has_guessed_tokens for part in parts),
        )

    def _column(self, number: int) -> Sequence[str]:
        return self.columns[number] if number < len(self.columns) else [_NO_CELL] * len(self)

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} tokens in {self.sentence_count:,} sentences>"

    @property
    def sentence_count(self) -> int:
        return len(self.sentence_bounds) - 1

    def sentence_ranges(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise(self.sentence_bounds.tolist())

    def sentences(self) -> list[Sequence[str]]:
        return [self.tokens[start:end] for start, end in self.sentence_ranges()]

    @property
    def units(self) -> tuple[Document, ...]:
        """What the input lists one by one: its records, or else its documents."""
        return self.records or self.documents

    @cached_property
    def ids(self) -> list[str]:
        """The ids that the input gave its units."""
        return [unit.id for unit in self.units if unit.has_id]

    @cached_property
    def opens_sentence(self) -> Bools:
        opens = np.zeros(len(self), dtype=bool)
        opens[self.sentence_bounds[:-1]] = True
        return opens

    @cached_property
    def document_bounds(self) -> Ints:
        return ints([*(document.start for document in self.documents), len(self)])

    @property
    def known_breaks(self) -> Ints:
        """The `breaks`, or zeros where the text's layout is unknown."""
        return np.zeros(len(self), dtype=np.int8) if self.breaks is None else self.breaks

    def with_visible_breaks(self) -> Self:
        """Returns the corpus with `§` on each token that ends a line, or `¶` a paragraph."""
        tokens, breaks = list(self.tokens), self.known_breaks[1:]
        for position in np.flatnonzero(breaks).tolist():
            tokens[position] += "§" if breaks[position] == LINE_BREAK else "¶"
        return replace(self, tokens=tokens)

    @property
    def has_text(self) -> bool:
        """False if the input was bare lists of tags, whose tokens are empty strings."""
        return any(self.tokens)

    def take(self, positions: Ints) -> Self:
        """Returns the tokens at these sorted positions. A new document starts after each gap."""
        follows_gap = np.diff(positions, prepend=-2) != 1
        owners = np.searchsorted(self.document_bounds, positions, "right") - 1
        firsts = np.flatnonzero(follows_gap | (np.diff(owners, prepend=-1) != 0))
        opens = follows_gap | self.opens_sentence[positions]
        places = positions.tolist()
        return type(self)(
            tokens=list(map(self.tokens.__getitem__, places)),
            sentence_bounds=np.append(np.flatnonzero(opens), len(positions)),
            documents=tuple(self.documents[owners[n]].starting_at(n) for n in firsts.tolist()),
            columns=tuple(list(map(column.__getitem__, places)) for column in self.columns),
            lines=None if self.lines is None else self.lines[positions],
            offsets=None if self.offsets is None else self.offsets[positions],
            breaks=None if self.breaks is None else self.breaks[positions],
            padded_columns=self.padded_columns,
            records=self._records_at(positions),
            has_guessed_tokens=self.has_guessed_tokens,
        )

    def _records_at(self, positions: Ints) -> tuple[Document, ...]:
        if not self.records:
            return ()
        starts = ints(record.start for record in self.records)
        owners, firsts = np.unique(np.searchsorted(starts, positions, "right") - 1, True)
        pairs = zip(owners.tolist(), firsts.tolist(), strict=True)
        return tuple(self.records[owner].starting_at(first) for owner, first in pairs)

    def with_tokens(self, tokens: Sequence[str], sources: Ints) -> Self:
        """Returns the same text split or merged. New token `i` begins in token `sources[i]`."""

        def moved(parts: tuple[Document, ...]) -> tuple[Document, ...]:
            starts = np.searchsorted(sources, [part.start for part in parts]).tolist()
            return tuple(part.starting_at(s) for part, s in zip(parts, starts, strict=True))

        return replace(
            self,
            tokens=tokens,
            sentence_bounds=np.unique(np.searchsorted(sources, self.sentence_bounds)),
            documents=moved(self.documents),
            records=moved(self.records),
            columns=tuple(gather(column, sources) for column in self.columns),
            lines=None if self.lines is None else self.lines[sources],
            offsets=None if self.offsets is None else self.offsets[sources],
            breaks=None if self.breaks is None else self.breaks[sources],
        )

    def with_raw_text(self) -> Self:
        """Returns a corpus with `offsets`. An unknown text is its tokens, a sentence a line."""
        if self.offsets is not None:
            return self
        gaps = np.where(np.roll(self.opens_sentence, -1), "\n", " ").tolist()
        pieces = list(map(str.__add__, self.tokens, gaps))
        starts, bounds = bounds_of(map(len, pieces)), self.document_bounds
        documents = tuple(
            replace(document, text="".join(pieces[start:end]))
            for document, (start, end) in zip(
                self.documents, itertools.pairwise(bounds), strict=True
            )
        )
        offsets = starts[:-1] - np.repeat(starts[bounds[:-1]], np.diff(bounds))
        return replace(self, documents=documents, offsets=offsets)

    def document_at(self, position: int | np.integer[Any]) -> Document:
        return self.documents[np.searchsorted(self.document_bounds, position, "right") - 1]

    def locate(self, position: int | np.integer[Any]) -> str:
        """Returns a token's location for a message: `file:line` if that is known."""
        document = self.document_at(position)
        if self.lines is not None:
            return f"{document.file}:{self.lines[position]}"
        sentence = np.searchsorted(self.sentence_bounds, position, "right")
        token = position - self.sentence_bounds[sentence - 1] + 1
        return f"{document.id or 'input'} (sentence {sentence}, token {token})"


def _joined(columns: Iterable[Sequence[str]]) -> list[str]:
    return list(itertools.chain.from_iterable(columns))


def _shifted(parts: Iterable[tuple[Sequence[Document], int]]) -> tuple[Document, ...]:
    return tuple(
        document.starting_at(document.start + shift) if shift else document
        for documents, shift in parts
        for document in documents
    )
