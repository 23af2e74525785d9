"""The work on one batch, which is the same in this process, in another and on a cluster."""

import json
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ensemble.common.errors import EnsembleWarning
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.entities import Entity, find_entities
from ensemble.extraction.passages import Passage

Batch = Sequence[Passage]
Pending = TypeVar("Pending")


class BatchResult(NamedTuple):
    lines: bytes
    words: int
    warnings: list[str]


BatchResults = Generator[BatchResult, None, None]


@dataclass(frozen=True)
class BatchTask:
    cascade: Cascade
    tokeniser: Tokeniser
    front_page: bool

    def __call__(self, batch: Batch) -> BatchResult:
        with warnings.catch_warnings(
            record=True, action="always", category=EnsembleWarning
        ) as said:
            found, words = find_entities(self.cascade, self.tokeniser, batch)
        rows = (row for pair in zip(batch, found, strict=True) for row in self._rows(*pair))
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        ours = [str(w.message) for w in said or () if w.category is EnsembleWarning]
        return BatchResult(lines.encode(errors="replace"), words, ours)

    def _rows(self, passage: Passage, entities: list[Entity]) -> Iterator[dict[str, Any]]:
        if not self.front_page:
            yield from map(vars, entities)
            return
        yield from (vars(entity) | {"source": "text"} for entity in entities)
        for text in passage.front_page:
            listed = vars(Entity(passage.doc, 0, 0, "", text, 1.0, ()))
            yield listed | {"start": None, "end": None, "source": "front_page"}


def in_order(
    batches: Iterable[Batch],
    start: Callable[[Batch], Pending],
    finish: Callable[[Pending], BatchResult],
    ahead: int,
) -> Iterator[BatchResult]:
    """Keeps `ahead` batches under way and no more, so that memory stays constant."""
    pending: list[Pending] = []
    for batch in batches:
        pending.append(start(batch))
        if len(pending) >= ahead:
            yield finish(pending.pop(0))
    yield from map(finish, pending)
