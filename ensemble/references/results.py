"""What parsing, indexing and linking return."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from ensemble.common.errors import EnsembleError, counted
from ensemble.common.results import Result, Table
from ensemble.references.rows import COLUMNS, ReferenceRow, cited_in
from ensemble.storage.files import refuse_to_overwrite
from ensemble.storage.output import json_lines, write_records

_ROWS_SHOWN, _CHARACTERS_SHOWN, _NAMES_SHOWN = 10, 60, 3


@dataclass(frozen=True)
class ParsedReference(Result):
    """The fields of one reference. Each is None where the text does not give it."""

    text: str
    authors: tuple[str, ...] | None
    """Surnames."""
    year: int | None
    journal: str | None
    volume: str | None
    issue: str | None
    first_page: str | None
    last_page: str | None
    doi: str | None
    title: str | None
    kind: str
    """`publication`, `patent` or `other`."""
    also_cites: tuple["ParsedReference", ...] = ()
    """The references after the first, where the text holds several."""

    @classmethod
    def of(cls, row: ReferenceRow) -> Self:
        own = (row[field.name] for field in fields(cls)[:-1])
        return cls(*own, also_cites=tuple(map(cls.of, row.get("also_cites", ()))))  # type: ignore[misc]

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = vars(self) | {"authors": self.authors and list(self.authors)}
        others = [other.to_json() for other in row.pop("also_cites")]
        return row | {"also_cites": others} if others else row

    def blocks(self) -> Iterator[Table]:
        cited = cited_in(self.to_json())
        rows = [
            [field.name, *(_shown(each[field.name]) for each in cited)]
            for field in fields(self)[1:-1]
        ]
        yield Table([""] * (len(cited) + 1), rows, left=range(len(cited) + 1))


class References(Result):
    """Parsed or linked references: a dict for each row of the input, in its order.

    Index it, loop over it, or hand it to `pandas.DataFrame`. If it is lazy, a loop or `save`
    consumes the rows as they are produced, and anything else first loads them all.
    """

    def __init__(
        self, rows: Iterable[ReferenceRow], inputs: Sequence[Path] = (), lazy: bool = False
    ):
        self._rows: Iterator[ReferenceRow] | list[ReferenceRow] | None = (
            iter(rows) if lazy else list(rows)
        )
        self.inputs = inputs
        """The files that the rows came from, which `save` will not overwrite."""

    def __iter__(self) -> Iterator[ReferenceRow]:
        if (rows := self._rows) is None:
            raise EnsembleError("these rows have been used up", "To keep them, leave out `lazy`.")
        self._rows = rows if isinstance(rows, list) else None
        return iter(rows)

    def __len__(self) -> int:
        if not isinstance(self._rows, list):
            raise TypeError("lazy rows have no length")  # `list()` asks, and accepts this error.
        return len(self._rows)

    def __getitem__(self, number: int) -> ReferenceRow:
        return self._loaded()[number]

    def __repr__(self) -> str:
        size = counted(len(self), "row") if isinstance(self._rows, list) else "lazy"
        return f"<References: {size}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON Lines, or what the name ends in: `.json`, `.csv`, `.tsv` or `.parquet`.

        A further `.gz`, `.bz2`, `.xz` or `.zst` compresses it.
        """
        refuse_to_overwrite(Path(path), self.inputs)
        write_records(self, Path(path), COLUMNS, infer_columns=True)

    def to_json(self) -> dict[str, Any]:
        return {"rows": list(map(json.loads, json_lines(self._loaded())))}

    def blocks(self) -> Iterator[Table | str]:
        rows = self._loaded()
        is_linked = bool(rows) and "status" in rows[0]
        outcome = ["status", "match"] if is_linked else ["kind"]
        header = ["text", "authors", "year", "journal", "volume", "first_page", *outcome]
        shown = [[_shown(row.get(name)) for name in header] for row in rows[:_ROWS_SHOWN]]
        yield Table(header, shown, left=range(len(header)))
        counts = Counter(each.get(outcome[0]) for row in rows for each in cited_in(row))
        parts = "".join(f", {count:,} {name}" for name, count in counts.most_common() if name)
        yield counted(len(rows), "row") + parts.replace(",", ":", 1)

    def _loaded(self) -> list[ReferenceRow]:
        if not isinstance(self._rows, list):
            self._rows = list(iter(self))
        return self._rows


@dataclass(frozen=True)
class IndexContents(Result):
    """What an index holds, and what one call of `build_index` did to it."""

    added: int
    records: int
    works: int
    """Records of one work from several sources count once."""
    journal_abbreviations: int
    deleted: int
    """Records that their publisher has withdrawn."""
    files_skipped: int
    """Files that the index already had."""
    passed_over: tuple[str, ...]
    """Files that come with a download and hold no works, such as checksums."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"passed_over": list(self.passed_over)}

    def blocks(self) -> Iterator[Table | str]:
        header = ["added", "records", "works", "journal abbreviations"]
        yield Table(
            header, [[self.added, self.records, self.works, self.journal_abbreviations]], ()
        )
        if self.deleted:
            yield f"Deleted {counted(self.deleted, 'withdrawn record')}."
        if self.files_skipped:
            yield f"Skipped {counted(self.files_skipped, 'file')} that the index already had."
        if names := [Path(name).name for name in self.passed_over]:
            shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if names[_NAMES_SHOWN:] else "")
            yield f"Passed over {counted(len(names), 'file')} with no works: {shown!r}"


@dataclass(frozen=True)
class TrainedParser(Result):
    """What `train_parser` learned from, and where it saved the model."""

    path: Path
    references: int
    spans: Mapping[str, int]
    """The number with each label that the model learns."""
    ignored: Mapping[str, int]
    """The number with each other label, such as `publisher`."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}

    def blocks(self) -> Iterator[Table | str]:
        yield Table(["references", *self.spans], [[self.references, *self.spans.values()]], ())
        if self.ignored:
            yield f"Labels not learned: {_shown(list(self.ignored))}"
        yield f"Saved the model in {self.path}"


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    text = "" if value is None else str(value)
    return text if len(text) <= _CHARACTERS_SHOWN else text[: _CHARACTERS_SHOWN - 3] + "..."
