"""Whether two names are of one journal, when either may be abbreviated."""

import functools
import re
from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz

from ensemble.references.index.keys import folded_words
from ensemble.references.parsing.words import LINKING_WORDS

_ASIDE = re.compile(r"\([^()]*\)|\bU\.? ?S\.? ?A\b|(?i:of the united states of america)")
_SUBTITLE = re.compile(r" ?[:=/] | [-–—] |\. (?=[A-Z][a-z]+ [a-z])")
_PASSED_OVER = (LINKING_WORDS - {"a", "d", "e", "i"}) | {"part", "section", "sect", "series", "ser"}
_SAME_WORD = 85


class Journals:
    def __init__(self, listed: Iterable[tuple[str, str]] = ()) -> None:
        """From pairs of a title and an abbreviation, for those that no rule could tell."""
        self._titles: dict[tuple[str, ...], list[str]] = {}
        for title, abbreviation in listed:
            self._titles.setdefault(_words(abbreviation), []).append(title)
        self.are_one = functools.lru_cache(2**16)(self._are_one)

    def titles(self, name: str) -> list[str]:
        return [name, *self._titles.get(_words(name), ())]

    def _are_one(self, name: str, other: str) -> bool:
        return any(
            _shortens(one, two) or _shortens(two, one)
            for one in self.titles(name)
            for two in self.titles(other)
        )


def _shortens(short: str, full: str) -> bool:
    words = _words(short)
    for title in {full, _SUBTITLE.split(full)[0]}:
        whole = _words(title)
        if words and ("".join(words) == "".join(whole) or _word_for_word(words, whole)):
            return True
        # A leading J is easily taken for an author's initial.
        if words and whole[:1] == ("journal",) and _word_for_word(words, whole[1:]):
            return True
        if len(words) == 1 and len(whole) > 1 and _is_acronym(words[0], whole):
            return True
    return False


@functools.lru_cache(2**16)
def _words(name: str) -> tuple[str, ...]:
    words = folded_words(_ASIDE.sub(" ", name)) or folded_words(name)
    return tuple(word for word in words if word not in _PASSED_OVER)


def _word_for_word(short: Sequence[str], full: Sequence[str]) -> bool:
    """In order, from the first word, with few of the title's words left out."""
    remaining = iter(full)
    if not (full and _abbreviates(short[0], next(remaining))):
        return False
    in_order = all(any(_abbreviates(word, whole) for whole in remaining) for word in short[1:])
    return in_order and sum(len(word) > 1 for word in full) < 2 * len(short)


def _abbreviates(short: str, word: str) -> bool:
    """`Res` and `Natl` do, and so does a slip of spelling."""
    letters = iter(word)
    is_within = short[0] == word[0] and all(letter in letters for letter in short)
    return is_within or fuzz.ratio(short, word) >= _SAME_WORD


def _is_acronym(letters: str, words: Sequence[str]) -> bool:
    return letters.removesuffix("usa") == "".join(word[0] for word in words)
