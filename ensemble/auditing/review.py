"""The CSV file in which the user accepts and rejects suspects, and which outlives each audit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from ensemble.common.errors import EnsembleError, excerpt
from ensemble.common.results import printable
from ensemble.storage.csv_stream import csv_records
from ensemble.storage.exports import csv_lines, unguarded
from ensemble.storage.files import fingerprint
from ensemble.storage.output import write_text
from ensemble.storage.text import text_streams

Decision = Literal["accept", "reject", ""]
ReviewRow = dict[str, str]

_COLUMNS = (
    *("decision", "score", "context", "suggested_context", "file", "line"),
    *("sentence", "start", "end", "gold", "suggested", "id"),
)
_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("accept", "accepted", "a", "yes", "y"), "accept"),
    **dict.fromkeys(("reject", "rejected", "r", "no", "n"), "reject"),
    **dict.fromkeys(("", "skip", "?"), ""),
}
_BEFORE_A_TAG = re.compile(r"\s+(?=[OBI](?:\s|\Z)|[BI]-)")
_TAG = re.compile(r"O|[BI](?:-\S.*)?")


@dataclass(frozen=True)
class Suspect:
    """A place in the user's own files where the gold is probably wrong, with what to put there."""

    file: str
    line: int | None
    doc: str
    sentence: int
    start: int
    end: int
    gold: list[str]
    suggested: list[str]
    """A BIO tag for each token from `start` to `end`."""
    score: float
    text: str
    context: str
    suggested_context: str
    """The words around, with the entities in question in brackets."""

    def __str__(self) -> str:
        lines = (
            f"{self.file}:{self.line}  score {self.score:.3f}",
            f"  gold       {self.context}",
            f"  suggested  {self.suggested_context}",
        )
        return "\n".join(map(printable, lines))


@dataclass(frozen=True)
class Correction:
    file: str
    sentence: int
    start: int
    gold: list[str]
    suggested: list[str]
    id: str
    place: str
    """The file and line of its row in the review."""


def words_hash(sentence: int, start: int, text: str) -> str:
    """Returns the first half of an id. Its letter keeps a spreadsheet from seeing a number."""
    return f"s{fingerprint(sentence, start, text)[:8]}"


def id_of(suspect: Suspect) -> str:
    """Returns an id that stays the same in a corrected copy, wherever that lies."""
    change = fingerprint(Path(suspect.file).name, suspect.gold, suspect.suggested)[:8]
    return f"{words_hash(suspect.sentence, suspect.start, suspect.text)}-{change}"


@dataclass
class Review:
    path: Path
    rows: dict[str, ReviewRow]
    """The rows by id. A row keeps any column that the user has added."""
    lines: dict[str, int]

    @classmethod
    def open(cls, path: Path) -> Self:
        review = cls(path, {}, {})
        for stream in text_streams(path) if path.exists() else ():
            rows = csv_records(stream, lambda cells: set(_COLUMNS) <= set(cells))
            if rows is None and stream.head.strip():
                raise EnsembleError(
                    f"{path}: this is not a review, which has the columns {', '.join(_COLUMNS)}",
                    "Name another file as `review`.",
                )
            for line, row in rows or ():
                if isinstance(row, EnsembleError):
                    raise row
                review._add(row, line)
        return review

    def decision(self, suspect: Suspect) -> str:
        return self.rows.get(id_of(suspect), {}).get("decision", "")

    def decide(self, suspect: Suspect, decision: Decision) -> None:
        self.rows[id_of(suspect)]["decision"] = decision
        self._save()

    def renew(self, suspects: Iterable[Suspect]) -> None:
        """Lists these, and after them every earlier row that the user has written in."""
        listed = {id_of(suspect): _row(suspect) for suspect in suspects}
        kept = {
            id: row
            for id, row in self.rows.items()
            if row["decision"]
            or any(cell for column, cell in row.items() if column not in _COLUMNS)
            or (id in listed and row["suggested"] != listed[id]["suggested"])
        }
        self.rows = listed | kept
        self._save()

    def corrections(self) -> list[Correction]:
        return [
            self._correction(id, row)
            for id, row in self.rows.items()
            if row["decision"] == "accept"
        ]

    def _add(self, row: ReviewRow, line: int) -> None:
        if not row.get("id"):
            raise EnsembleError(f"{self.path}:{line}: this row has no id", "Delete the row.")
        if (decision := _DECISIONS.get(row["decision"].lower())) is None:
            raise EnsembleError(
                f"{self.path}:{line}: {excerpt(row['decision'])} is not a decision",
                "Write accept or reject, or leave it empty.",
            )
        self.rows[row["id"]], self.lines[row["id"]] = row | {"decision": decision}, line

    def _correction(self, id: str, row: ReviewRow) -> Correction:
        place = f"{self.path}:{self.lines[id]}" if id in self.lines else str(self.path)
        gold, suggested = (_BEFORE_A_TAG.split(row[column]) for column in ("gold", "suggested"))
        if len(suggested) != len(gold) or not all(map(_TAG.fullmatch, suggested)):
            raise EnsembleError(
                f"{place}: {excerpt(row['suggested'])} is not {len(gold)} BIO tags",
                "Give a tag for each token, with spaces between, as under 'gold'.",
            )
        try:
            sentence, start = (int(float(row[column])) for column in ("sentence", "start"))
        except (ValueError, OverflowError):
            raise EnsembleError(
                f"{place}: its sentence or start is not a number", "Undo that edit."
            ) from None
        return Correction(unguarded(row["file"]), sentence, start, gold, suggested, id, place)

    def _save(self) -> None:
        columns = list(dict.fromkeys([*_COLUMNS, *(c for row in self.rows.values() for c in row)]))
        cells = ([row.get(column, "") for column in columns] for row in self.rows.values())
        write_text(self.path, ["\ufeff", *csv_lines(columns, cells)])  # Excel needs the mark.


def _row(suspect: Suspect) -> ReviewRow:
    tags = {"gold": " ".join(suspect.gold), "suggested": " ".join(suspect.suggested)}
    fields = (
        vars(suspect)
        | tags
        | {"decision": "", "score": f"{suspect.score:.3f}", "id": id_of(suspect)}
    )
    return {column: str(fields[column]) for column in _COLUMNS}
