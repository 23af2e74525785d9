"""The kind `gazetteer`: word lists and regular expressions, which need no training.

Entries and patterns are matched against text and not against tokens, so that it does not matter
which tokeniser cut the corpus. A match counts if it begins and ends where tokens do.
"""

import itertools
import json
import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ensemble.common.arrays import bounds_of, factorise, gather, ints
from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.annotation import Annotation, Span
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.schemes import OUTSIDE, TOKENS
from ensemble.core.tagger import NameOrPath, Tagger
from ensemble.core.tokenisers import rejoin
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.files import write_json
from ensemble.storage.records import strict
from ensemble.storage.text import TextStream, text_streams

_ENTRIES = "entries.json"
_SCRIPTS_WITHOUT_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W\d_{_SCRIPTS_WITHOUT_SPACES}]"
_VERBS_BEFORE_NT = (
    "(?i:ai|are|ca|could|did|do|does|had|has|have|is|must|need|should|was|were|wo|would)"
)
# No tokeniser cuts within one of these pieces, though some cut `do` from `n't`.
_PIECE = re.compile(rf"{_VERBS_BEFORE_NT}(?=[nN]\b)|{_LETTER}+|\d+|\S|\n")
_NOT_WITHIN_A_PIECE = rf"(?!(?<={_LETTER}){_LETTER}|(?<=\d)\d)"
_LOOK_ALIKES = str.maketrans("’‘“”\u2010\u2013", "''\"\"--", "\u00ad\u200b\ufeff")
_ATTACHED_PUNCTUATION = " .,;:!?()[]\"'‘’“”«»"
"""What a token may hold beyond a match, as `Inc.` does beyond `Inc`."""


def _compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiles a pattern that skips matches within a word: `Jan|January` finds both."""
    flags = re.compile(pattern, flags).flags
    body = re.sub(r"\A(\(\?[aiLmsux]+\))+", "", pattern)
    if flags & re.VERBOSE:
        body += "\n"  # Ends a trailing comment.
    return re.compile(f"{_NOT_WITHIN_A_PIECE}(?:{body}){_NOT_WITHIN_A_PIECE}", flags)


def _valid_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"""in double quotes, "\b" is a backspace. Use single ones: '\b'.""")
    try:
        _compiled(pattern)
    except re.error as error:
        raise ValueError(f"{excerpt(pattern)} is not a regular expression: {error}") from None
    return pattern


def _valid_type(name: str) -> str:
    if name == OUTSIDE or not name or name != " ".join(name.split()):
        raise ValueError(f"{name!r} cannot name a type")
    return name


Item = TypeVar("Item")
ByType = dict[
    Annotated[str, AfterValidator(_valid_type)],
    Annotated[tuple[Item, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)],
]


class GazetteerTagger(Tagger):
    """Tags whatever its lists hold or its patterns match. Of two that overlap, the longer stays."""

    class Settings(Tagger.Settings):
        words: ByType[str] = Field({})
        files: ByType[NameOrPath] = Field({})
        patterns: ByType[Annotated[str, AfterValidator(_valid_pattern)]] = Field({})
        ignore_case: bool = False
        column: str | None = None
        encoding: str | None = None

        @model_validator(mode="after")
        def _can_tag(self) -> Self:
            if not any([*self.words.values(), *self.files.values(), *self.patterns.values()]):
                raise ValueError('give it words, files or patterns, as in words.LOC = ["Lima"]')
            if self.scheme == TOKENS.name:
                raise ValueError("a gazetteer finds entities, and cannot label every token")
            return self

    learns = False
    cheap = True
    settings: Settings
    _entries: list[str]
    """Each entry as `_normalised` gives it, sorted for prefix search by bisection."""
    _entry_types: list[str]

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        settings = self.settings
        from_files = {
            name: [entry for path in paths for entry in self._read(Path(path))]
            for name, paths in settings.files.items()
        }
        type_of: dict[str, str] = {}
        ambiguous: dict[str, str] = {}
        for lists in (settings.words, from_files):
            settled = set(type_of)
            for name, entries in sorted(lists.items()):
                for entry, normalised in zip(entries, self._normalised(entries), strict=True):
                    if (
                        normalised
                        and normalised not in settled
                        and type_of.setdefault(normalised, name) != name
                    ):
                        ambiguous[normalised] = (
                            f"{excerpt(entry)} as {type_of[normalised]}, not {name}"
                        )
        if ambiguous:
            warn(
                f"the gazetteer lists {counted(len(ambiguous), 'entry', 'entries')} under several "
                f"types, and takes the first in the alphabet: {next(iter(ambiguous.values()))}. "
                "To choose, list an entry once under words, which outranks files."
            )
        self._set_entries(type_of)

    def predict(self, corpus: Corpus) -> Annotation:
        settings = self.settings
        spans = [*self._entry_matches(corpus), *self._pattern_matches(corpus)]
        starts, ends = ints(span.start for span in spans), ints(span.end for span in spans)
        kept = resolve_overlaps(starts, ends, np.lexsort((starts, starts - ends)))
        found = Annotation.from_spans(corpus, (spans[n] for n in np.flatnonzero(kept)))
        return found.with_types(tuple(sorted(settings.words | settings.files | settings.patterns)))

    def save(self, folder: Path) -> None:
        by_type: dict[str, list[str]] = {}
        for entry, name in zip(self._entries, self._entry_types, strict=True):
            by_type.setdefault(name, []).append(entry)
        write_json(folder / _ENTRIES, by_type)

    def load(self, folder: Path) -> None:
        by_type = json.loads((folder / _ENTRIES).read_bytes())
        self._set_entries({entry: name for name, entries in by_type.items() for entry in entries})

    def _set_entries(self, type_of: dict[str, str]) -> None:
        self._entries = sorted(type_of)
        self._entry_types = list(map(type_of.__getitem__, self._entries))

    def _read(self, path: Path) -> list[str]:
        entries: list[str] = []
        for stream in text_streams(path, self.settings.encoding):
            entries += _entries_in(stream, self.settings.column)
        if not entries:
            raise EnsembleError(f"{path}: this word list is empty", "Write one entry on each line.")
        return entries

    def _normalised(self, texts: Sequence[str]) -> list[str]:
        """Returns each text as its pieces with a space after each: `O'Neil` gives `O ' Neil `."""
        lines = "".join(text.replace("\n", " ") + "\n" for text in texts)
        lines = unicodedata.normalize("NFKC", lines).translate(_LOOK_ALIKES)
        pieces = _PIECE.findall(lines.casefold() if self.settings.ignore_case else lines)
        return " ".join([*pieces, ""]).split("\n ")[:-1]

    def _entry_matches(self, corpus: Corpus) -> Iterator[Span]:
        if not (entries := self._entries):
            return

        @cache
        def prefix_range(piece: str) -> tuple[int, int]:
            return bisect_left(entries, piece), bisect_left(entries, piece + chr(sys.maxunicode))

        words, word_ids = factorise(corpus.tokens)
        normalised = _JoinedText(gather(self._normalised(words), word_ids), corpus)
        for offset, sentence in normalised.sentences():
            pieces, start = [piece + " " for piece in sentence.split()], offset
            for first, piece in enumerate(pieces):
                prefix, (place, stop) = "", prefix_range(piece)
                for last in range(first, len(pieces)):
                    prefix += pieces[last]
                    place = bisect_left(entries, prefix, place, stop)
                    if place == stop or not entries[place].startswith(prefix):
                        break
                    if entries[place] == prefix:
                        yield from normalised.span(
                            start, start + len(prefix), self._entry_types[place]
                        )
                start += len(piece)

    def _pattern_matches(self, corpus: Corpus) -> Iterator[Span]:
        flags = re.IGNORECASE if self.settings.ignore_case else 0
        by_type = sorted(self.settings.patterns.items())
        patterns = [(name, _compiled(pattern, flags)) for name, each in by_type for pattern in each]
        for text in _spacings(corpus) if patterns else ():
            sentences = list(text.sentences())
            for name, pattern in patterns:
                for offset, sentence in sentences:
                    for match in pattern.finditer(sentence):
                        yield from text.span(offset + match.start(), offset + match.end(), name)


class _JoinedText:
    """A corpus as one string, in which each token is followed by its space, if it has one."""

    def __init__(self, tokens: Sequence[str], corpus: Corpus) -> None:
        self._corpus = corpus
        self._text = "".join(tokens)
        self._bounds: list[int] = bounds_of(map(len, tokens)).tolist()

    def sentences(self) -> Iterator[tuple[int, str]]:
        """Yields each sentence with its offset in the text."""
        for start, end in self._corpus.sentence_ranges():
            yield self._bounds[start], self._text[self._bounds[start] : self._bounds[end]].rstrip()

    def span(self, start: int, end: int, name: str) -> Iterator[Span]:
        """Yields the span of these characters, unless they are blank or cut into a token."""
        text, bounds, matched = self._text, self._bounds, self._text[start:end]
        start, end = end - len(matched.lstrip()), start + len(matched.rstrip())
        if start < end:
            first, stop = bisect_left(bounds, start + 1) - 1, bisect_left(bounds, end)
            if not (text[bounds[first] : start] + text[end : bounds[stop]]).strip(
                _ATTACHED_PUNCTUATION
            ):
                yield Span(first, stop, name)


def _spacings(corpus: Corpus) -> Iterator[_JoinedText]:
    """Yields the corpus spaced as its text was; if that is unknown, as prose and then as a URL."""
    tokens = corpus.tokens
    lengths = ints(map(len, tokens))

    def spaced(gaps: Iterable[object]) -> _JoinedText:
        spaces = [*(" " if gap else "" for gap in gaps), ""]
        return _JoinedText(list(map(str.__add__, tokens, spaces)), corpus)

    starts = rejoin(tokens)[1] if corpus.offsets is None else corpus.offsets
    yield spaced((np.diff(starts) != lengths[:-1]).tolist())
    if corpus.offsets is None:
        yield spaced(a[-1:].isalnum() and b[:1].isalnum() for a, b in itertools.pairwise(tokens))


def _entries_in(stream: TextStream, column: str | None) -> Iterator[str]:
    """Yields the lines of a text file, or one column of a table."""
    is_table = bool({".csv", ".tsv"} & set(Path(stream.name.lower()).suffixes))
    if is_table and column:
        if (records := csv_records(stream, lambda row: column in row)) is None:
            raise EnsembleError(f"{stream.name}: has no column {column!r}", "Check its header.")
        yield from (record.get(column, "") for _, record in strict(records))
        return
    rows = (
        csv_rows(stream, guess_delimiter(stream.head) or "\t")
        if is_table
        else enumerate((line.strip().split("\t") for line in stream.lines()), start=1)
    )
    for line, cells in rows:
        if len(filled := list(filter(None, cells))) > 1:
            raise EnsembleError(
                f"{stream.name}:{line}: expected one entry, found {len(filled)} columns",
                "Write one entry on each line, or name the `column` of a .csv or .tsv file.",
            )
        yield from filled
