"""The work on one batch, which is the same in this process, in another and on a cluster."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensemble.common.errors import collecting_warnings
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.entities import Entity, find_entities
from ensemble.extraction.passages import Passage
from ensemble.storage.output import json_lines

Batch = Sequence[Passage]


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

    @property
    def columns(self) -> dict[str, Any]:
        """The fields of a row, with their types in a table."""
        columns: dict[str, Any] = {"doc": str, "start": int, "end": int, "type": str, "text": str}
        columns |= {"confidence": float, "taggers": list[str], "probability": float}
        return columns | {"source": str} if self.front_page else columns

    def __call__(self, batch: Batch) -> BatchResult:
        with collecting_warnings() as messages:
            found, words = find_entities(self.cascade, self.tokeniser, batch)
        rows = (row for pair in zip(batch, found, strict=True) for row in self._rows(*pair))
        lines = "".join(json_lines(rows))
        return BatchResult(lines.encode(errors="replace"), words, messages)

    def _rows(self, passage: Passage, entities: list[Entity]) -> Iterator[dict[str, Any]]:
        if not self.front_page:
            yield from map(vars, entities)
            return
        yield from (vars(entity) | {"source": "text"} for entity in entities)
        for text in passage.front_page:
            listed = vars(Entity(passage.doc, 0, 0, "", text, 1.0, ()))
            yield listed | {"start": None, "end": None, "source": "front_page"}
