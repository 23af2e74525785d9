"""Where a name may begin and end in a text, for those who look for strings in it."""

import re
import unicodedata
from functools import cache

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""The scripts that put no space between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese."""
HANGUL = "\uac00-\ud7af"

_HAS_NO_EDGES = re.compile(
    f"[{UNSPACED}{HANGUL}\u0f00-\u0fff]"
)  # Korean and Tibetan attach endings.
# Conjunctions, prepositions and the article, as Arabic and then Hebrew attach them to a name.
_PARTICLES = re.compile(r"(?<!\w)(?=\w)(?:[وف]?(?:لل|[بكل]?(?:ال)?)ـ?|ו?(?:כ?ש)?[בכלמ]?ה?)\Z")
_LONGEST_PARTICLES = 5
ARTICLES = ("ال", "ה")
"""The Arabic and the Hebrew article, which lose their first letter after some prepositions."""


def splits_word(text: str, offset: int) -> bool:
    """Tells whether a letter or a digit stands on both sides of an offset, in a spaced script."""
    return 0 < offset < len(text) and _is_letter(text[offset - 1]) and _is_letter(text[offset])


def can_start_name(text: str, offset: int) -> bool:
    """Tells whether a word starts at an offset, or only attached particles come before it."""
    if not splits_word(text, offset):
        return True
    return bool(_PARTICLES.search(text, max(offset - _LONGEST_PARTICLES, 0), offset))


def particle_lengths(word: str) -> list[int]:
    """Returns each length at which a word's first letters may be attached particles."""
    if word.isascii():
        return []
    lengths = range(1, min(len(word), _LONGEST_PARTICLES + 1))
    return [length for length in lengths if _PARTICLES.match(word, 0, length)]


def elided_before(text: str, offset: int) -> str:
    """Returns the letter of an article that the preposition before an offset may have absorbed."""
    if offset and text.startswith("لل", offset - 1):
        return ARTICLES[0][0]
    return ARTICLES[1] if offset and text[offset - 1] in "בכל" else ""


@cache
def _is_letter(character: str) -> bool:
    is_mark = unicodedata.category(character)[0] == "M" and character != "\ufe0f"
    return (character.isalnum() or is_mark) and not _HAS_NO_EDGES.match(character)
