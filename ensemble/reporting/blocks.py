"""The parts that a report is made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ensemble.common import results
from ensemble.storage.exports import TableFormat, export

_CHARACTERS_IN_HALF_A_PAGE = 66


@dataclass(frozen=True)
class Block:
    title: str
    caption: str

    @property
    def file_stem(self) -> str:
        return "-".join(re.findall(r"[a-z0-9]+", self.title.lower()))


@dataclass(frozen=True)
class Listing(Block):
    table: results.Table

    @property
    def is_wide(self) -> bool:
        columns = zip(*self.table.cells(), strict=True)
        return sum(2 + max(map(len, column)) for column in columns) > _CHARACTERS_IN_HALF_A_PAGE

    def exported(self, format: TableFormat) -> str:
        return export(self.table.header, self.table.rows, format)


@dataclass(frozen=True)
class Plot(Block):
    svg: str
    is_wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
