"""A result whose tables can go into a paper."""

from typing import get_args

from ensemble.common.errors import EnsembleError, suggest
from ensemble.common.results import Result, Table
from ensemble.storage.exports import TableFormat, export


class Exportable(Result):
    def tables(self) -> list[Table]:
        """Returns the tables that `export` writes."""
        return [block for block in self.blocks() if isinstance(block, Table)]

    def notes(self) -> list[str]:
        """Returns the sentences that go with the tables of `export`."""
        return [block for block in self.blocks() if block and isinstance(block, str)]

    def export(self, format: TableFormat) -> str:
        """Returns the tables for a paper, as markdown, latex or csv. CSV holds only the first."""
        if format not in get_args(TableFormat):
            choices = suggest(str(format), get_args(TableFormat))
            raise EnsembleError(f"unknown `format` {format!r}", choices)
        wanted = self.tables()[:1] if format == "csv" else self.tables()
        return "\n".join(export(table.header, table.rows, format) for table in wanted)
