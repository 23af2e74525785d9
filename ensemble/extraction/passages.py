"""Documents of any length as passages of a bounded one, and passages as batches of work.

The cuts depend on the text alone, so every way of running tags the same batches.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ensemble.extraction.documents import RawDocument

CHARACTERS = 500_000
_CONTEXT = 2_000
_COST_OF_A_PASSAGE = 100
_SPACE = re.compile(r"\s")


class Passage(NamedTuple):
    doc: str
    text: str
    offset: int
    """Of `text` in its document."""
    own_start: int
    own_end: int
    """The entities that start between these are this passage's. The rest of `text` is context."""
    is_last: bool
    front_page: tuple[str, ...] = ()

    @property
    def own_text(self) -> str:
        return self.text[self.own_start : self.own_end]


def cut(
    document: RawDocument, size: int = CHARACTERS, context: int = _CONTEXT
) -> Iterator[Passage]:
    """Neighbours overlap, so an entity is found whole wherever a cut falls."""
    held, offset, start = "", 0, 0
    for block in document.blocks:
        for taken in range(0, len(block), size):
            held += block[taken : taken + size]
            while len(held) > start + size + 3 * context:
                end = _space_near(held, start + size, context)
                read_to = _space_near(held, end + context, context)
                yield Passage(document.id, held[:read_to], offset, start, end, False)
                dropped = _space_near(held, end - 2 * context, context)
                held, offset, start = held[dropped:], offset + dropped, end - dropped
    yield Passage(document.id, held, offset, start, len(held), True, document.front_page or ())


def batches(passages: Iterable[Passage], size: int = CHARACTERS) -> Iterator[list[Passage]]:
    """Short documents are tagged together."""
    batch: list[Passage] = []
    filled = 0
    for passage in passages:
        batch.append(passage)
        filled += len(passage.text) + _COST_OF_A_PASSAGE
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def _space_near(text: str, position: int, within: int) -> int:
    position = max(position, 0)
    space = _SPACE.search(text, position, position + within)
    return space.start() if space else position
