"""Cuts long documents into overlapping passages, and groups passages into batches.

The cuts depend on the text alone, so every way of running tags the same batches.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ensemble.extraction.documents import RawDocument

CHARACTERS = 500_000
_CONTEXT = 2_000
_OVERHEAD_PER_PASSAGE = 100
_SPACE = re.compile(r"\s")


class Passage(NamedTuple):
    doc: str
    text: str
    offset: int
    """Where `text` starts in its document."""
    own_start: int
    own_end: int
    """The entities that start between these are this passage's. The rest of `text` is context."""
    is_last: bool
    front_page: tuple[str, ...] = ()

    @property
    def own_text(self) -> str:
        return self.text[self.own_start : self.own_end]

    @property
    def has_context(self) -> bool:
        return self.own_end - self.own_start < len(self.text)


def cut(
    document: RawDocument, size: int = CHARACTERS, context: int = _CONTEXT
) -> Iterator[Passage]:
    """Yields passages that overlap, so an entity is found whole wherever a cut falls."""
    buffer, offset, start = "", 0, 0
    for block in document.blocks:
        for taken in range(0, len(block), size):
            buffer += block[taken : taken + size]
            while len(buffer) > start + size + 3 * context:
                end = _space_near(buffer, start + size, context)
                read_to = _space_near(buffer, end + context, context)
                yield Passage(document.id, buffer[:read_to], offset, start, end, False)
                dropped = _space_near(buffer, end - 2 * context, context)
                buffer, offset, start = buffer[dropped:], offset + dropped, end - dropped
    yield Passage(document.id, buffer, offset, start, len(buffer), True, document.front_page or ())


def batches(passages: Iterable[Passage], size: int = CHARACTERS) -> Iterator[list[Passage]]:
    """Groups passages into batches of about `size` characters."""
    batch: list[Passage] = []
    filled = 0
    for passage in passages:
        batch.append(passage)
        filled += len(passage.text) + _OVERHEAD_PER_PASSAGE
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def _space_near(text: str, position: int, within: int) -> int:
    position = max(position, 0)
    space = _SPACE.search(text, position, position + within)
    return space.start() if space else position
