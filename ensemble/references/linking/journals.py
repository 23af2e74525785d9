"""Decides whether two names, either of which may be abbreviated, are of the same journal."""

import functools
import re
from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz

from ensemble.references.folding import folded_words
from ensemble.references.parsing.words import FUNCTION_WORDS

_QUALIFIER = re.compile(r"\([^()]*\)|\bU\.? ?S\.? ?A\b|(?i:of the united states of america)")
_SUBTITLE = re.compile(r" ?[:=/] | [-–—] |\. (?=[A-Z][a-z]+ [a-z])")
_STOP_WORDS = (FUNCTION_WORDS - {"a", "d", "e", "i"}) | {"part", "section", "sect", "series", "ser"}
_SAME_WORD = 85


class JournalMatcher:
    def __init__(self, listed: Iterable[tuple[str, str]] = ()) -> None:
        """`listed` has (title, abbreviation) pairs, for abbreviations that the rules would miss."""
        self._titles: dict[tuple[str, ...], list[str]] = {}
        for title, abbreviation in listed:
            self._titles.setdefault(_words(abbreviation), []).append(title)
        self.are_same = functools.lru_cache(2**16)(self._are_same)

    def titles(self, name: str) -> list[str]:
        """Returns the name, and then the full titles that it is listed as abbreviating."""
        return [name, *self._titles.get(_words(name), ())]

    def _are_same(self, name: str, other: str) -> bool:
        return any(
            _abbreviates_title(one, two) or _abbreviates_title(two, one)
            for one in self.titles(name)
            for two in self.titles(other)
        )


def _abbreviates_title(short: str, full: str) -> bool:
    words = _words(short)
    for title in {full, _SUBTITLE.split(full)[0]}:
        whole = _words(title)
        if words and ("".join(words) == "".join(whole) or _abbreviates_in_order(words, whole)):
            return True
        # A leading J is easily taken for an author's initial.
        if words and whole[:1] == ("journal",) and _abbreviates_in_order(words, whole[1:]):
            return True
        if len(words) == 1 and len(whole) > 1 and _is_acronym(words[0], whole):
            return True
    return False


@functools.lru_cache(2**16)
def _words(name: str) -> tuple[str, ...]:
    words = folded_words(_QUALIFIER.sub(" ", name)) or folded_words(name)
    return tuple(word for word in words if word not in _STOP_WORDS)


def _abbreviates_in_order(short: Sequence[str], full: Sequence[str]) -> bool:
    """True if `short` abbreviates the first word of `full`, and over half of them, in order."""
    remaining = iter(full)
    if not (full and _abbreviates_word(short[0], next(remaining))):
        return False
    in_order = all(any(_abbreviates_word(word, whole) for whole in remaining) for word in short[1:])
    return in_order and sum(len(word) > 1 for word in full) < 2 * len(short)


def _abbreviates_word(short: str, word: str) -> bool:
    """True for a prefix (`Res`), a contraction (`Natl`) or a misspelling of `word`."""
    letters = iter(word)
    is_subsequence = short[0] == word[0] and all(letter in letters for letter in short)
    return is_subsequence or fuzz.ratio(short, word) >= _SAME_WORD


def _is_acronym(letters: str, words: Sequence[str]) -> bool:
    return letters.removesuffix("usa") == "".join(word[0] for word in words)
