"""A patent, whichever form it was read from."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Patent:
    number: str
    """Country, number and kind, as Google Patents spells them: `US8930553B2`, `EP0449582B1`."""
    text: str
    """Title, abstract, description and claims, with a blank line between paragraphs."""
    front_page: tuple[str, ...]
    """The non-patent literature that the front page lists."""


def without_padding(number: str) -> str:
    """Returns a US number without its leading zeros, which may follow letters: `D0558629`."""
    return re.sub(r"^(\D*)0+", r"\1", number)
