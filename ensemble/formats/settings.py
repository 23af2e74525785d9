"""The read options as keys of a config."""

from typing import Annotated

from pydantic import BeforeValidator

from ensemble.core.schemes import Task
from ensemble.core.tagger import ConfigTable
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.formats.base import FormatName, ReadOptions

Labels = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda v: list(map(str.strip, v.split(","))) if isinstance(v, str) else v),
]


class ReadTable(ConfigTable):
    """The keys that say how to read a file."""

    task: Task = "entities"
    tokeniser: TokeniserName | None = None
    splitting: Splitting | None = None
    input_format: FormatName | None = None
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    labels: Labels = ()
    skip_bad_rows: bool = False

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadTable.model_fields)))
