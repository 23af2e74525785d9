"""The kind `gazetteer`: word lists and regular expressions, which need no training.

Entries and patterns are matched against text and not against tokens, so that it does not matter
which tokeniser cut the corpus. In raw text a match cuts the tokens and joins the sentences that it
must. Where the tokens are given, it takes the whole of each one that it touches.
"""

import itertools
import json
import re
import sys
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ensemble.common.arrays import Ints, bounds_of, factorise, gather, ints
from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import PARAGRAPH_BREAK, Corpus
from ensemble.core.cutting import cut_at, tokens_touched
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.schemes import TOKENS
from ensemble.core.tagger import NameOrPath, Tagger, TypeName
from ensemble.core.tokenisers import rejoin
from ensemble.core.word_edges import (
    HANGUL,
    UNSPACED,
    can_start_name,
    elided_before,
    particle_lengths,
    splits_word,
)
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.files import write_json
from ensemble.storage.json_stream import json_values
from ensemble.storage.paths import suffix_of
from ensemble.storage.records import strict
from ensemble.storage.text import TextStream, text_streams

_ENTRIES = "entries.json"
_LETTER = rf"[^\W\d_{UNSPACED}]"
_VERBS_BEFORE_NT = (
    "(?i:ai|are|ca|could|did|do|does|had|has|have|is|must|need|should|was|were|wo|would)"
)
# No tokeniser cuts within one of these pieces, though some cut `do` from `n't`.
_PIECE = re.compile(rf"{_VERBS_BEFORE_NT}(?=[nN]\b)|{_LETTER}+|\d+|\S|\n")
_NOT_WITHIN_A_PIECE = rf"(?!(?<={_LETTER}){_LETTER}|(?<=\d)\d)"
_KOREAN_ENDING = re.compile(f"[{HANGUL}]+ ")
_SHORTEST_BEFORE_ENDING, _SHORTEST_AFTER_PARTICLE = 2, 3
"""Shorter entries are part of too many Korean, or Arabic and Hebrew, words."""
_LONGEST_ENDING = 8
_WINDOW_SENTENCES, _WINDOW_OVERLAP = 20, 4
_THAI_LEADING_VOWELS = "เแโใไເແໂໃໄ"
_JSON_OPENING = re.compile(r'\s*(?:\[\s*["{]|\{\s*")')
_LOOK_ALIKES = str.maketrans("’‘“”\u2010\u2013", "''\"\"--", "\u00ad\u200b\ufeff")
_ATTACHED_PUNCTUATION = " .,;:!?()[]\"'‘’“”«»"
"""What a token may hold beyond a match, as `Inc.` does beyond `Inc`."""


def _compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiles a pattern that skips matches within a word: `Jan|January` finds both."""
    flags = re.compile(pattern, flags).flags
    body = re.sub(r"\A(\(\?[aiLmsux]+\))+", "", pattern)
    if flags & re.VERBOSE:
        body += "\n"  # Ends a trailing comment.
    opens = f"(?:{_NOT_WITHIN_A_PIECE}|(?<=[{HANGUL}])(?![{HANGUL}]))"
    return re.compile(f"{opens}(?:{body})(?:{_NOT_WITHIN_A_PIECE}|(?=[{HANGUL}]))", flags)


def _valid_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"""in double quotes, "\b" is a backspace. Use single ones: '\b'.""")
    try:
        _compiled(pattern)
    except re.error as error:
        raise ValueError(f"{excerpt(pattern)} is not a regular expression: {error}") from None
    return pattern


Item = TypeVar("Item")
ByType = dict[
    TypeName,
    Annotated[tuple[Item, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)],
]


class _Match(NamedTuple):
    """Characters of the corpus's tokens, counted as if nothing stood between the tokens."""

    start: int
    end: int
    type: str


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
    _folds_i = True
    """False for a list that 0.1.0 saved with its İ or ı unfolded, which must still match."""

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        settings, self._folds_i = self.settings, True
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
        return self._annotation(corpus, self._matches(corpus, corpus.sentence_bounds))

    def predict_in_text(self, corpus: Corpus) -> Annotation:
        """Tags a corpus whose tokens and sentences were guessed, and corrects them to fit."""
        paragraphs = np.flatnonzero(corpus.known_breaks == PARAGRAPH_BREAK)
        matches = self._matches(corpus, np.union1d(paragraphs, corpus.document_bounds))
        corpus = cut_at(corpus, ints(edge for match in matches for edge in match[:2]))
        return self._annotation(
            without_breaks_inside(corpus, [_tokens_of(matches, corpus)]), matches
        )

    def _matches(self, corpus: Corpus, segments: Ints) -> list[_Match]:
        """Returns matches that do not overlap, and cross none of these bounds between tokens."""
        found = [*self._entry_matches(corpus, segments), *self._pattern_matches(corpus, segments)]
        starts, ends = ints(match.start for match in found), ints(match.end for match in found)
        kept = resolve_overlaps(starts, ends, np.lexsort((starts, starts - ends)))
        return list(itertools.compress(found, kept))

    def _annotation(self, corpus: Corpus, matches: Sequence[_Match]) -> Annotation:
        settings, (starts, ends) = self.settings, _tokens_of(matches, corpus)
        longest_first = np.lexsort((starts, ints(match.start - match.end for match in matches)))
        kept = resolve_overlaps(starts, ends, longest_first)  # Two may share a token.
        spans = zip(starts.tolist(), ends.tolist(), (m.type for m in matches), strict=True)
        found = Annotation.from_spans(corpus, itertools.compress(spans, kept))
        return found.with_types(tuple(sorted(settings.words | settings.files | settings.patterns)))

    def save(self, folder: Path) -> None:
        by_type: dict[str, list[str]] = {}
        for entry, name in zip(self._entries, self._entry_types, strict=True):
            by_type.setdefault(name, []).append(entry)
        write_json(folder / _ENTRIES, by_type)

    def load(self, folder: Path) -> None:
        by_type = json.loads((folder / _ENTRIES).read_bytes())
        self._set_entries({entry: name for name, entries in by_type.items() for entry in entries})
        self._folds_i = not any("ı" in entry or "i \u0307" in entry for entry in self._entries)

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
        if self.settings.ignore_case:
            lines = lines.casefold()
            if self._folds_i:  # Turkish's dotted and dotless i are one letter, as they are to `re`.
                lines = lines.replace("i\u0307", "i").replace("ı", "i")
        return " ".join([*_PIECE.findall(lines), ""]).split("\n ")[:-1]

    def _entry_matches(self, corpus: Corpus, segments: Ints) -> Iterator[_Match]:
        if not (entries := self._entries):
            return

        def with_prefix(prefix: str) -> tuple[int, int]:
            return bisect_left(entries, prefix), bisect_left(entries, prefix + chr(sys.maxunicode))

        @cache
        def openings(piece: str) -> list[tuple[int, str, int, int]]:
            """Returns the letters to skip, the word as listed and the entries that may start so."""
            skips = [
                n for n in particle_lengths(piece) if len(piece) - n > _SHORTEST_AFTER_PARTICLE
            ]
            found = []
            for skip in (0, *skips):
                bare = piece[skip:]
                for word in dict.fromkeys([bare, elided_before(piece, skip) + bare]):
                    stems = _stems(word)
                    first, stop = with_prefix(stems[-1].rstrip() if stems else word)
                    if first < stop:
                        found.append((skip, word, first, stop))
            return found

        words, word_ids = factorise(corpus.tokens)
        text = _JoinedText(gather(self._normalised(words), word_ids), corpus, self._token_offset)
        for start, segment in text.between(itertools.pairwise(segments.tolist())):
            pieces = [piece + " " for piece in segment.split()]
            for first, piece in enumerate(pieces):
                for skip, word, place, stop in openings(piece):
                    for length, entry in self._entries_from(pieces, first, word, place, stop):
                        end = start + len(piece) - len(word) + length
                        match = text.match(start + skip, end, self._entry_types[entry])
                        if match and text.is_whole_words(match):
                            yield match
                start += len(piece)

    def _entries_from(
        self, pieces: Sequence[str], first: int, word: str, place: int, stop: int
    ) -> Iterator[tuple[int, int]]:
        """Yields the length and index of each entry from `place` to `stop` that starts here."""
        entries, prefix = self._entries, ""
        for last in range(first, len(pieces)):
            piece = pieces[last] if prefix else word
            for stem in _stems(piece):
                found = bisect_left(entries, prefix + stem, place, stop)
                if found < stop and entries[found] == prefix + stem:
                    yield len(prefix + stem) - 1, found
            prefix += piece
            place = bisect_left(entries, prefix, place, stop)
            if place == stop or not entries[place].startswith(prefix):
                return
            if entries[place] == prefix:
                yield len(prefix) - 1, place

    def _token_offset(self, token: str, opening: str) -> int:
        """Returns how many of a token's characters give this opening of its normalised form."""

        def length(characters: int) -> int:
            return len(self._normalised([token[:characters]])[0].replace(" ", ""))

        return bisect_right(range(len(token) + 1), len(opening.replace(" ", "")), key=length) - 1

    def _pattern_matches(self, corpus: Corpus, segments: Ints) -> Iterator[_Match]:
        """Tries each sentence alone, so that `^`, `$` and `.*` stop there, and then several."""
        flags = re.IGNORECASE if self.settings.ignore_case else 0
        by_type = sorted(self.settings.patterns.items())
        patterns = [(name, _compiled(pattern, flags)) for name, each in by_type for pattern in each]
        for text in _spacings(corpus) if patterns else ():
            sentences = list(text.between(corpus.sentence_ranges()))
            longer = list(text.between(_windows(corpus.sentence_bounds, segments)))
            for name, pattern in patterns:
                ends = dict(_spans_of(pattern, sentences))
                across = (span for span in _spans_of(pattern, longer) if span[0] not in ends)
                for start, end in [*ends.items(), *across]:
                    if match := text.match(start, end, name):
                        yield match


def _windows(sentence_bounds: Ints, segments: Ints) -> Iterator[tuple[int, int]]:
    """Yields overlapping runs of a segment's sentences, since a pattern may take quadratic time."""
    bounds, step = sentence_bounds.tolist(), _WINDOW_SENTENCES - _WINDOW_OVERLAP
    for first, stop in itertools.pairwise(np.searchsorted(sentence_bounds, segments).tolist()):
        for start in range(first, stop - 1, step):
            yield bounds[start], bounds[min(start + _WINDOW_SENTENCES, stop)]


def _spans_of(
    pattern: re.Pattern[str], texts: Iterable[tuple[int, str]]
) -> Iterator[tuple[int, int]]:
    for offset, text in texts:
        for match in pattern.finditer(text):
            if match[0]:
                yield offset + match.start(), offset + match.end()


def _stems(piece: str) -> Sequence[str]:
    """Returns what a piece would be without each Korean ending that it may have, shortest last."""
    if piece[-2] < HANGUL[0]:
        return ()
    lengths = range(len(piece) - 2, _SHORTEST_BEFORE_ENDING - 1, -1)[:_LONGEST_ENDING]
    return [piece[:n] + " " for n in lengths if _KOREAN_ENDING.fullmatch(piece, n)]


class _JoinedText:
    """A corpus as one string, in which each token is followed by its space, if it has one."""

    def __init__(
        self,
        spellings: Sequence[str],
        corpus: Corpus,
        token_offset: Callable[[str, str], int] = lambda _, opening: len(opening),
    ) -> None:
        self._text, self._tokens, self._token_offset = (
            "".join(spellings),
            corpus.tokens,
            token_offset,
        )
        self._bounds: list[int] = bounds_of(map(len, spellings)).tolist()
        self._token_bounds: list[int] = bounds_of(map(len, corpus.tokens)).tolist()

    def between(self, ranges: Iterable[tuple[int, int]]) -> Iterator[tuple[int, str]]:
        """Yields the text of each range of tokens, with its offset."""
        for start, end in ranges:
            yield self._bounds[start], self._text[self._bounds[start] : self._bounds[end]].rstrip()

    def match(self, start: int, end: int, name: str) -> _Match | None:
        """Returns these characters as a match, with any punctuation that their tokens add."""
        text, bounds, matched = self._text, self._bounds, self._text[start:end]
        start, end = end - len(matched.lstrip()), start + len(matched.rstrip())
        if start >= end:
            return None
        first, last = bisect_right(bounds, start) - 1, bisect_left(bounds, end) - 1
        opens, closes = self._token_bounds[first], self._token_bounds[last + 1]
        if text[bounds[first] : start].strip(_ATTACHED_PUNCTUATION):
            opens += self._token_offset(self._tokens[first], text[bounds[first] : start])
        if text[end : bounds[last + 1]].strip(_ATTACHED_PUNCTUATION):
            within = self._token_offset(self._tokens[last], text[bounds[last] : end])
            closes = self._token_bounds[last] + within
        return _Match(opens, closes, name) if opens < closes else None

    def is_whole_words(self, match: _Match) -> bool:
        """Tells whether neither edge cuts a word, as that of `Paris` would cut `Parisian`."""
        for edge in (match.start, match.end):
            number = bisect_right(self._token_bounds, edge) - 1
            if within := edge - self._token_bounds[number]:
                token = self._tokens[number]
                before, after = token[within - 1], token[within]
                if before in _THAI_LEADING_VOWELS or unicodedata.category(after)[0] == "M":
                    return False
                is_edge = (
                    can_start_name(token, within)
                    if edge == match.start
                    else not splits_word(token, within)
                )
                if not is_edge and before.isdigit() == after.isdigit():
                    return False
        return True


def _tokens_of(matches: Sequence[_Match], corpus: Corpus) -> tuple[Ints, Ints]:
    """Returns the starts and the ends of the runs of tokens that the matches touch."""
    return tokens_touched(corpus, ints(m.start for m in matches), ints(m.end for m in matches))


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
    """Yields the lines of a text file, one column of a table, or the strings of a JSON list."""
    if _JSON_OPENING.match(stream.head) or suffix_of(Path(stream.name)) in (".json", ".jsonl"):
        for line, value in json_values(stream):
            yield from _json_entries(value, column, f"{stream.name}:{line}")
        return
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


def _json_entries(value: Any, column: str | None, place: str) -> Iterator[str]:
    if isinstance(value, EnsembleError):
        raise value
    if isinstance(value, list):
        for item in value:
            yield from _json_entries(item, column, place)
    elif isinstance(value, dict):
        if column not in value:
            raise EnsembleError(
                f"{place}: expected a string, found an object with {excerpt(', '.join(value))}",
                "Give a list of strings, or name the field that holds the entries as `column`.",
            )
        yield from _json_entries(value[column], None, place)
    elif value is not None:
        yield str(value)
