"""Finds where the strings that a model quotes stand in their text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

from ensemble.core.schemes import OUTSIDE
from ensemble.core.word_edges import ARTICLES, can_start_name, elided_before, splits_word
from ensemble.formats.shared.offsets import Mention, Offsets, folded

MOVED = "moved {} whose offsets were wrong to the nearest place that holds the quote"
_ACRONYM = re.compile(r"(?:[A-Z]\.?){1,4}")


def find_quotes(text: str, mentions: Sequence[Mention]) -> tuple[list[Mention], list[Mention]]:
    """Returns a span wherever a quote stands at word boundaries, and those that nowhere do.

    Longer quotes are placed first. A quote that is listed several times gives its occurrences
    those types in turn.
    """
    listed: dict[str, list[Mention]] = {}
    for mention in mentions:
        listed.setdefault(str(mention.quote).strip(), []).append(mention)
    found, missing, taken = [], [], bytearray(len(text))
    for quote in sorted(filter(None, listed), key=len, reverse=True):
        places, turns = occurrences(text, quote), listed[quote]
        if not places:
            missing.append(turns[0])
            continue
        if len(places) == len(turns) == 1:
            ((start, end),) = places
            taken[start:end] = b"\1" * (end - start)
            found.append(Mention(start, end, *turns[0][2:]))
            continue
        # One that is only inside a longer span is kept, as a nested one.
        free = [(start, end) for start, end in places if 1 not in taken[start:end]] or places[:1]
        for turn in range(max(len(free), len(turns))):
            start, end = free[min(turn, len(free) - 1)]
            taken[start:end] = b"\1" * (end - start)
            found.append(Mention(start, end, *turns[min(turn, len(turns) - 1)][2:]))
    return found, missing


def moved_to_quote(text: str, mention: Mention, others: Iterable[Mention]) -> Mention | None:
    """Returns a span whose offsets are wrong at the nearest free place that holds its quote."""
    taken = {other[:2] for other in others}
    places = occurrences(text, (mention.quote or "").strip())
    best = min(places, key=lambda p: (p in taken, abs(p[0] - mention.start)), default=None)
    return best and mention._replace(start=best[0], end=best[1])


def is_quote(value: str, text: str) -> bool:
    """Tells a string of the text from a type, whose name may be part of one of its words."""
    if value in (OUTSIDE, "") or value not in text:
        return False
    return f" {value} " in text or bool(occurrences(text, value))


def occurrences(text: str, quote: str) -> Offsets:
    """Returns where a quote stands as a name. Case, spacing and accents count unless it never does.

    The case of an acronym always counts, or `US` and `WHO` would be found as pronouns.
    """
    places = _whole_words(text, quote)
    if quote.startswith(ARTICLES):
        contracted = _whole_words(text, quote[1:])
        places = sorted(places + [p for p in contracted if elided_before(text, p[0]) == quote[0]])
    if places:
        return places
    if _ACRONYM.fullmatch(quote):
        letters = quote.replace(".", "")
        spellings = (".".join(letters) + ".", ".".join(letters), letters)
        return next(filter(None, (_whole_words(text, each) for each in spellings)), [])
    search, wanted, at = FoldedText.of(text), folded(quote), 0
    while wanted and (at := search.text.find(wanted, at)) >= 0:
        start, end = search.place(at, at + len(wanted))
        is_whole = can_start_name(text, start) and not splits_word(text, end)
        if is_whole:
            places.append((start, end))
        at += len(wanted) if is_whole else 1
    return places


def _whole_words(text: str, quote: str) -> list[tuple[int, int]]:
    places, start = [], 0
    while quote and (start := text.find(quote, start)) >= 0:
        end = start + len(quote)
        is_spaced = text[start - 1 : start] in " " and text[end : end + 1] in " "
        if is_spaced or (can_start_name(text, start) and not splits_word(text, end)):
            places.append((start, end))
            start = end
        else:
            start += 1
    return places


class FoldedText:
    """A text without case, accents or spaces, which knows where its characters came from."""

    def __init__(self, original: str) -> None:
        pieces = list(map(folded, original))
        self.text, self._original = "".join(pieces), original
        self._ends = list(accumulate(map(len, pieces)))

    @staticmethod
    @lru_cache(maxsize=1)
    def of(original: str) -> "FoldedText":
        return FoldedText(original)

    def place(self, start: int, end: int) -> tuple[int, int]:
        """Returns the original's offsets for these, with the accents on their last letter."""
        start, end = bisect_right(self._ends, start), bisect_right(self._ends, end - 1) + 1
        while splits_word(self._original, end) and not folded(self._original[end]):
            end += 1
        return start, end
