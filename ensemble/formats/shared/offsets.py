"""Places a file's spans in their text: by their offsets, in whatever unit."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from ensemble.common.errors import counted, excerpt
from ensemble.core.annotation import Span
from ensemble.core.word_edges import can_start_name, splits_word

Offsets = Sequence[tuple[int, int]]

_ACCENTS_AND_SPACES = re.compile("[\\s\u0300-\u036f\u00ad\u200b\u200c\ufe0f\ufeff]")
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")
_quote_of = attrgetter("quote")
_ASTRAL = "[\U00010000-\U0010ffff]"


class CheckedOffsets(list[tuple[int, int]]):
    """Tokens or sentences that are known to lie in their text, in order, and not to be blank."""


class Mention(NamedTuple):
    """A span as a file gives it."""

    start: int
    end: int
    type: str
    quote: str | None = None
    score: float | None = None
    probability: float | None = None
    author: str = ""
    fields: Any = None
    """Whatever else the span held, where that is to be written again."""


class MentionedText(NamedTuple):
    """A text, the spans that point into it, and its own tokens if it has any."""

    text: str
    mentions: Sequence[Mention]
    tokens: Offsets | None = None


class Ruler(NamedTuple):
    """The character that each offset stands for, as a start and as an end; -1 for none."""

    starts: Sequence[int]
    ends: Sequence[int]

    def place(self, start: int, end: int) -> tuple[int, int] | None:
        """Returns the characters that these offsets stand for, if they are in the text."""
        inside = 0 <= start < len(self.starts) and 0 <= end < len(self.ends)
        if inside and 0 <= self.starts[start] <= self.ends[end]:
            return self.starts[start], self.ends[end]
        return None

    def offsets(self, start: int, end: int) -> tuple[int, int]:
        """Undoes `place`, raising ValueError for characters that no offset stands for."""
        return self.starts.index(start), self.ends.index(end)


@dataclass(frozen=True)
class Unit:
    """What offsets count."""

    name: str
    ruler: Callable[[MentionedText], Ruler]
    needs_quotes: bool = False
    """Whether word edges alone are too little to prove it."""


def _counting(pattern: str, width: Callable[[str], int]) -> Callable[[MentionedText], Ruler]:
    """Returns a ruler on which each character that `pattern` finds takes `width` offsets."""
    unusual = re.compile(pattern)

    def ruler(source: MentionedText) -> Ruler:
        if not unusual.search(source.text):
            return CHARACTERS.ruler(source)
        places, done = [0], 0
        for match in unusual.finditer(source.text):
            places += range(done + 1, match.start() + 1)
            done, offsets = match.end(), width(match[0])
            if offsets:
                places += [*[-1] * (offsets - 1), done]
        places += range(done + 1, len(source.text) + 1)
        return Ruler(places, places)

    return ruler


def _by_tokens(source: MentionedText, *, inclusive: bool) -> Ruler:
    tokens = source.tokens or ()
    ends = [end for _, end in tokens]
    return Ruler([start for start, _ in tokens], ends if inclusive else [-1, *ends])


def _shifted(source: MentionedText, start: int, end: int) -> Ruler:
    return Ruler(range(start, len(source.text) + 1), range(end, len(source.text) + 1))


@lru_cache(maxsize=2**12)
def _plain_ruler(length: int) -> Ruler:
    return Ruler(range(length + 1), range(length + 1))


CHARACTERS = Unit("characters", lambda source: _plain_ruler(len(source.text)))
TOKENS = Unit("tokens", lambda source: _by_tokens(source, inclusive=False))
INCLUSIVE_TOKENS = Unit("tokens with inclusive ends", lambda s: _by_tokens(s, inclusive=True))
TEXT_UNITS = (
    CHARACTERS,
    Unit("UTF-16 units", _counting(_ASTRAL, lambda _: 2)),
    Unit("characters with CRLF as one", _counting("\r(?=\n)", lambda _: 0)),
    Unit(
        "UTF-16 units with CRLF as one", _counting(f"{_ASTRAL}|\r(?=\n)", lambda c: 2 * (c != "\r"))
    ),
    Unit("characters with each line end as two", _counting("(?<!\r)\n", lambda _: 2), True),
    Unit("UTF-8 bytes", _counting("[^\0-\x7f]", lambda c: len(c.encode(errors="replace"))), True),
    Unit("characters after a byte order mark, or from 1", lambda s: _shifted(s, -1, -1), True),
    Unit("characters with inclusive ends", lambda source: _shifted(source, 0, 1), True),
)
_SAME_ON_ASCII = TEXT_UNITS[:4]
"""The units that differ only on a text with a carriage return or a wide character."""
UNITS = {unit.name: unit for unit in (*TEXT_UNITS, TOKENS, INCLUSIVE_TOKENS)}
_ENCODINGS = (CHARACTERS, UNITS["UTF-16 units"], UNITS["UTF-8 bytes"])


class _Trial(NamedTuple):
    """How one span fares under one unit."""

    place: tuple[int, int] | None
    is_quoted: bool
    is_wrong: bool
    """It leaves the text, or holds something other than its quote."""
    is_odd: bool
    """It is wrong, or it has no quote and its edges are not those of words."""


def choose_unit(sources: Sequence[MentionedText], units: Sequence[Unit]) -> tuple[Unit, list[str]]:
    """Returns the first unit, unless quotes or word edges prove a later one; and what to note.

    A unit is proven if, of the spans that it moves, it puts a fifth right and leaves few odd.
    """
    chosen, sources = units[0], [source for source in sources if source.mentions]
    quoted = (source for source in sources if any(map(_quote_of, source.mentions)))
    is_misquoted = any(t.is_quoted and t.is_wrong for s in quoted for t in _try(s, chosen.ruler(s)))
    unusual = [source for source in sources if not source.text.isascii() or "\r" in source.text]
    doubts: list[tuple[Unit, int]] = []
    for unit in units[1:]:
        if unit.needs_quotes and not is_misquoted:
            continue
        compared = unusual if {chosen, unit} <= set(_SAME_ON_ASCII) else sources
        moved = [pair for source in compared for pair in _moved(source, chosen, unit)]
        before, after = (sum(pair[side].is_odd for pair in moved) for side in (0, 1))
        harms = sum(new.is_wrong - old.is_wrong for old, new in moved) > 0
        if 5 * before >= len(moved) and 4 * after < before and not harms:
            chosen, doubts = unit, []
        elif (
            after <= before and not unit.needs_quotes and not all(old.is_quoted for old, _ in moved)
        ):
            doubts.append((unit, len(moved)))
    notes = [] if chosen is units[0] else [f"read the offsets as {chosen.name}, since those fit"]
    if doubts and not any(source.tokens for source in sources):
        unit, count = doubts[0]
        notes.append(
            f"read the offsets as {chosen.name}, though {unit.name} fit as well and would move "
            f"{counted(count, 'span')}; a 'text' in each span would settle it"
        )
    return chosen, notes


def quoted_starts(text: str, offsets: Sequence[int], quotes: Sequence[str]) -> list[int]:
    """Returns starts in characters, from the encoding in which most hold their quotes; or -1."""

    def starts_in(unit: Unit) -> list[int]:
        ruler = _starts_in(unit, text)
        starts = (ruler[offset] if 0 <= offset < len(ruler) else -1 for offset in offsets)
        return [
            start if start >= 0 and text.startswith(quote, start) else -1
            for start, quote in zip(starts, quotes, strict=True)
        ]

    return min(map(starts_in, _ENCODINGS), key=lambda starts: starts.count(-1))


@lru_cache(maxsize=len(_ENCODINGS))
def _starts_in(unit: Unit, text: str) -> Sequence[int]:
    return unit.ruler(MentionedText(text, ())).starts


def _moved(source: MentionedText, old: Unit, new: Unit) -> list[tuple[_Trial, _Trial]]:
    """Returns how each span that two units place differently fares under each."""
    if (before := old.ruler(source)) == (after := new.ruler(source)):
        return []
    pairs = zip(_try(source, before), _try(source, after), strict=True)
    return [(one, other) for one, other in pairs if one.place != other.place]


def _try(source: MentionedText, ruler: Ruler) -> Iterator[_Trial]:
    text, edges = source.text, set(itertools.chain.from_iterable(source.tokens or ()))
    for mention in source.mentions:
        place, is_quoted = ruler.place(mention.start, mention.end), mention.quote is not None
        is_odd = is_wrong = place is None or not quote_matches(mention.quote, text[slice(*place)])
        if place and not is_quoted:
            is_odd = not edges.issuperset(place) if edges else _has_odd_edges(text, *place)
        yield _Trial(place, is_quoted, is_wrong, is_odd)


def quote_matches(quote: str | None, held: str) -> bool:
    """Tells whether a span holds any quote it has, but for case, accents and punctuation."""
    if quote is None or quote == held:
        return True
    spellings = (quote, quote.replace("\\n", ""))  # Label Studio quotes a line break in that way.
    if folded(held) in map(folded, spellings):
        return True
    return bool(letters := _letters(held)) and letters in map(_letters, spellings)


def _letters(text: str) -> str:
    return "".join(c for c in folded(text) if unicodedata.category(c)[0] != "P")


@lru_cache(maxsize=2**14)
def folded(text: str) -> str:
    """Returns a text without case, accents, white space, or styles of quotation mark and dash."""
    plain = unicodedata.normalize("NFKD", text.translate(_PLAIN_MARKS)).casefold()
    return _ACCENTS_AND_SPACES.sub("", plain).replace("ı", "i")


def _has_odd_edges(text: str, start: int, end: int) -> bool:
    held = text[start:end]
    return not held or held != held.strip() or has_edge_in_word(text, start, end)


def has_edge_in_word(text: str, start: int, end: int) -> bool:
    return splits_word(text, end) or not can_start_name(text, start)


def trimmed_span(text: str, start: int, end: int, type: str) -> Span:
    """Returns a span as it is read: with no white space at its edges."""
    held = text[start:end]
    return Span(end - len(held.lstrip()), start + len(held.rstrip()), type)


def placed(source: MentionedText, unit: Unit) -> Iterator[Mention | str]:
    """Yields each span with offsets in characters, or else what is wrong with it."""
    ruler, text = unit.ruler(source), source.text
    for mention in source.mentions:
        start, end = mention.start, mention.end
        is_plain = unit is CHARACTERS and 0 <= start <= end <= len(text)
        if is_plain and mention.quote in (None, text[start:end]):
            yield mention
        elif not (place := ruler.place(start, end)):
            size = counted(len(text), "character")
            if unit in (TOKENS, INCLUSIVE_TOKENS):
                size = counted(len(source.tokens or ()), "token")
            yield f"the span {mention.start}-{mention.end} is not within the text's {size}"
        elif not quote_matches(mention.quote, held := text[slice(*place)]):
            quote, held = excerpt(str(mention.quote)), excerpt(held)
            yield f"the span {mention.start}-{mention.end} quotes {quote}, but holds {held}"
        else:
            yield mention if place == mention[:2] else Mention(place[0], place[1], *mention[2:])
