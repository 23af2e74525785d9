"""Folds text, so that spellings compare as equal. An index stores keys made with these functions,
so a change to them needs a new format version."""

import functools
import re
import unicodedata

# Letters that NFKD does not decompose.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORDS = re.compile(r"[^\W_]+")
_NOT_ALPHANUMERIC = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_DIGITS = re.compile(r"0*(\d+)")


def folded_words(text: str) -> list[str]:
    text = text.casefold()
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN)
    return _WORDS.findall(text)


def fold(text: str) -> str:
    """Returns the text without case, accents, spaces or punctuation."""
    if text.isascii():
        return text.encode().lower().translate(None, _NOT_ALPHANUMERIC).decode()
    return "".join(folded_words(text))


@functools.lru_cache(2**16)
def number_in(text: str | None) -> str | None:
    """Returns the first run of digits, without leading zeros."""
    found = _DIGITS.search(text or "")
    return found[1] if found else None
