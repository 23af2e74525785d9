"""What patching shares: which labels change, and editors that leave the rest of a text alone."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.common.arrays import bounds_of
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation, Span
from ensemble.core.schemes import IO, TOKENS, split_tag
from ensemble.formats.base import Reading, Relabelling
from ensemble.formats.shared.mentions import score_fields
from ensemble.formats.shared.offsets import UNITS, MentionedText, Ruler, trimmed_span
from ensemble.formats.shared.standoff import as_marked
from ensemble.storage.exports import csv_cell
from ensemble.storage.lines import without_fence
from ensemble.storage.records import Record

Edit = tuple[int, int, str]
"""The start and the end of a piece of a text, and what takes its place."""

OUR_NAME = "ensemble"
"""The author of our labels, in a file that keeps several authors' apart."""
LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")
_REST_OF_THE_LINE = re.compile(r"[^\r\n]*")
_SPELLINGS = ("{P}-{type}", "{P}_{type}", "{p}-{type}", "{p}_{type}", "{type}-{P}", "{type}_{P}")


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = list[str](), 0
    for start, end, new in sorted(edits):
        pieces += text[done:start], new
        done = end
    return "".join([*pieces, text[done:]])


def is_rewritten(reading: Reading) -> bool:
    """Tells whether every label is to be written anew, as for a prediction."""
    return reading.annotation is None or len(reading.repairs) == len(reading.corpus)


def new_tags(change: Relabelling, text: str, labels: Sequence[str] = ()) -> dict[int, str]:
    """Returns the tags to write, by position, spelt as in `text` or as integers for `labels`.

    An ill-formed tag beside a change is repaired too, or it would change its meaning.
    """
    reading, wanted, spell = change.reading, change.wanted, _speller(text, change.reading, labels)
    new = wanted.token_tags(reading.scheme)
    if reading.annotation is None or is_rewritten(reading):
        spelt = {tag: spell(tag) for tag in set(new)}
        return dict(enumerate(map(spelt.__getitem__, new)))
    old = reading.annotation.token_tags(reading.scheme)
    changed = np.flatnonzero(np.fromiter(map(str.__ne__, old, new), dtype=bool))
    opens = np.append(reading.corpus.opens_sentence, True)
    neighbours = np.append(changed[~opens[changed]] - 1, changed[~opens[changed + 1]] + 1)
    beside = np.intersect1d(reading.repairs, neighbours)
    return {position: spell(new[position]) for position in np.union1d(changed, beside).tolist()}


def _speller(text: str, reading: Reading, labels: Sequence[str]) -> Callable[[str], str]:
    """Returns a function that spells our tags as the file spells its own."""
    if labels:
        return lambda tag: str(labels.index(tag)) if tag in labels else tag
    if not reading.annotation or reading.scheme == TOKENS:
        return str

    def spelt(tag: str, spelling: str) -> str:
        prefix, type = split_tag(tag) or ("", "")
        return spelling.format(P=prefix, p=prefix.lower(), type=type) if type else tag

    in_use = [f"{prefix}-{type}" for type in reading.annotation.types[:5] for prefix in "BISU"]
    uses = {s: sum(text.count(spelt(tag, s)) for tag in in_use) for s in _SPELLINGS}
    is_bare = reading.scheme == IO and not any(uses.values())
    return functools.partial(
        spelt, spelling="{type}" if is_bare else max(uses, key=uses.__getitem__)
    )


@dataclass(frozen=True)
class SpanChange:
    """One document's spans by characters, as they were read and as they are wanted."""

    text: str
    ruler: Ruler
    old: set[Span]
    new: set[Span]
    scores: dict[Span, Record] | None
    """The new spans' own scores and probabilities; None for a correction, which keeps the old."""

    def read(self, start: int, end: int, type: str) -> Span:
        """Returns the span that the file's offsets give: one with no white space at its edges."""
        return trimmed_span(self.text, *(self.ruler.place(start, end) or (0, 0)), type)


def span_changes(change: Relabelling) -> Iterator[SpanChange]:
    """Yields each document's change."""
    reading, wanted = change.reading, change.wanted
    given = reading.annotation or Annotation.from_spans(reading.corpus, [])
    scores = iter(score_fields(wanted))
    for before, after in zip(as_marked(given), as_marked(wanted), strict=True):
        old, new = ({Span(*span[:3]) for span in marked.spans} for marked in (before, after))
        ruler = UNITS[reading.unit].ruler(MentionedText(before.text, [], before.tokens))
        own = {Span(*span[:3]): next(scores) for span in after.spans}
        yield SpanChange(before.text, ruler, old, new, own if is_rewritten(reading) else None)


def warn_of_removed(name: str, count: int) -> None:
    if count:
        warn(f"{name}: removed {count:,} of its relations or notes, since their spans are gone")


class RowEditor:
    """Replaces pieces of a text, which are found by walking along its rows."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self._line_starts = bounds_of(map(len, LINE.findall(text))).tolist()
        self._edits: list[Edit] = []

    def go_to(self, line: int, past: Iterable[str] = ()) -> None:
        """Moves to a line, and past these cells, whose quotes may be doubled there."""
        self.position = self._line_starts[line - 1]
        for cell in past:
            for piece in cell.split('"'):
                self.position = self.text.index(piece, self.position) + len(piece)

    def replace(self, old: str, new: str, *, in_csv: bool = False) -> None:
        """Replaces the next `old`, and moves past it."""
        start = self.text.index(old, self.position)
        self.position = start + len(old)
        if new != old:
            is_quoted = (
                self.text[start - 1 : start] == '"' == self.text[self.position : self.position + 1]
            )
            needs_quotes = in_csv and not is_quoted and re.search('[",;]', new)
            self._edits.append((start, self.position, csv_cell(new) if needs_quotes else new))

    def rest(self) -> str:
        return (_REST_OF_THE_LINE.match(self.text, self.position) or [""])[0]

    def append(self, new: str) -> None:
        end = self.position + len(self.rest())
        self._edits.append((end, end, new))

    def edited(self) -> str:
        return edited(self.text, self._edits)


def as_read(text: str) -> str:
    """Returns the text as its reader saw it, with the same lines."""
    return without_fence(text.removeprefix("\ufeff"))


def cells_and_end(line: str) -> tuple[list[str], str]:
    body = line.rstrip("\r\n")
    return body.split("\t"), line[len(body) :]


def line_of(reading: Reading, position: int) -> int:
    assert reading.corpus.lines is not None
    return int(reading.corpus.lines[position]) - 1


class LineEditor:
    """A text's lines, numbered from 1, which keep their numbers while others come and go."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._lines = [mark, *LINE.findall(text.removeprefix(mark))]

    def remove(self, number: int) -> None:
        self._lines[number] = ""

    def add(self, after: int, line: str) -> None:
        if self._lines[after][-1:] not in "\ufeff\r\n":
            self._lines[after] += self._newline
        self._lines[after] += line + self._newline

    def joined(self) -> str:
        return "".join(self._lines)
