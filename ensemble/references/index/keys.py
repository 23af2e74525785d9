"""Normalises fields for blocking, so that different spellings of a value get the same key."""

import functools
from typing import NamedTuple

from ensemble.references.folding import fold, folded_words, number_in
from ensemble.references.parsing.words import FUNCTION_WORDS
from ensemble.references.publications.publication import Citation

_TITLE_LETTERS = 40


class KeyFields(NamedTuple):
    """The parts of the blocking keys. An index stores those, so a change needs a new format."""

    author_key: str | None
    journal_key: str | None
    volume_key: str | None
    page_key: str | None
    title_key: str | None

    @classmethod
    def of(cls, citation: Citation) -> "KeyFields":
        return cls(
            _author_key(citation.authors[0]) if citation.authors else None,
            _journal_key(citation.journal) if citation.journal else None,
            number_in(citation.volume),
            number_in(citation.first_page),
            fold(citation.title)[:_TITLE_LETTERS] or None if citation.title else None,
        )


def _author_key(surname: str) -> str | None:
    """Returns the last word, since sources disagree on where a surname begins."""
    words = folded_words(surname)
    return words[-1] if words else None


@functools.lru_cache(2**16)
def _journal_key(journal: str) -> str | None:
    """Returns the initial of the first significant word, which nearly all abbreviations keep."""
    words = (w for w in folded_words(journal) if w not in FUNCTION_WORDS)
    return next((word[0] for word in words if word not in ("j", "journal")), None)
