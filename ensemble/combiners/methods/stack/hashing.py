"""Hashes the text in a stack, so that its file holds none that can be read."""

import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import TypeVar

Value = TypeVar("Value")
_WORD_FEATURE = re.compile(
    r"(as .*, )?(phrase|(first|last|previous|next) (word|shape)|outline|opening|closing"
    r"|characters|prefix|suffix|trigram)=",
    re.DOTALL,
)
"""Matches the name of every feature in `Group.WORDS`."""


def hashed(texts: Iterable[str], salt: int) -> list[str]:
    """Returns salted 64-bit BLAKE2 hashes. Saved stacks depend on exactly this."""
    salted, hashes = blake2b(f"{salt}:".encode(), digest_size=8), []
    for text in texts:
        state = salted.copy()
        state.update(text.encode(errors="surrogatepass"))
        hashes.append(state.hexdigest())
    return hashes


def with_hashed_keys(table: Mapping[str, Value], salt: int) -> dict[str, Value]:
    """Sorts by hash, since alphabetical order would give the keys away."""
    return dict(sorted(zip(hashed(table, salt), table.values(), strict=True)))


def hash_word_features(weights: Mapping[str, float], salt: int) -> dict[str, float]:
    """Returns the weights with the names of the lexical features hashed."""
    words = {name: weight for name, weight in weights.items() if _WORD_FEATURE.match(name)}
    others = {name: weight for name, weight in weights.items() if name not in words}
    return others | with_hashed_keys(words, salt)
