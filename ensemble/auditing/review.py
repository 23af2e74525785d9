"""The CSV file in which the user accepts and rejects suspects, and which outlives each audit."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from ensemble.auditing.tags import parse_tags
from ensemble.common.errors import EnsembleError, excerpt
from ensemble.common.results import printable
from ensemble.storage.csv_stream import csv_records
from ensemble.storage.exports import csv_lines, unguarded
from ensemble.storage.files import fingerprint
from ensemble.storage.output import write_text
from ensemble.storage.text import text_streams

Decision = Literal["accept", "reject", ""]
Subject = Literal["gold", "ensemble"]
"""Whose labels are audited."""
ReviewRow = dict[str, str]

_OPENING = ("decision", "score", "context", "suggested_context", "file", "line")
_COLUMNS: dict[Subject, tuple[str, ...]] = {
    "gold": (*_OPENING, "sentence", "start", "end", "gold", "suggested", "id"),
    "ensemble": (
        *_OPENING,
        "doc",
        "sentence",
        "start",
        "end",
        "text",
        "ensemble",
        "suggested",
        "id",
    ),
}
_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("accept", "accepted", "a", "yes", "y"), "accept"),
    **dict.fromkeys(("reject", "rejected", "r", "no", "n"), "reject"),
    **dict.fromkeys(("", "skip", "?"), ""),
}


@dataclass(frozen=True)
class Suspect:
    """A place in the user's own files where the labels are in doubt, with what to put there."""

    file: str
    line: int | None
    doc: str
    sentence: int
    start: int
    end: int
    gold: list[str]
    """The tags under audit, which are the ensemble's if that is the `subject`."""
    suggested: list[str]
    """A BIO tag for each token from `start` to `end`."""
    score: float
    text: str
    context: str
    suggested_context: str
    """The words around, with the entities in question in brackets."""
    subject: Subject = "gold"

    def to_json(self) -> dict[str, Any]:
        named = {self.subject if name == "gold" else name: v for name, v in vars(self).items()}
        del named["subject"]
        return named

    def __str__(self) -> str:
        place = self.doc if self.line is None else f"{self.file}:{self.line}"
        lines = (
            f"{place}  score {self.score:.3f}",
            f"  {self.subject:<10} {self.context}",
            f"  suggested  {self.suggested_context}",
        )
        return "\n".join(map(printable, lines))


@dataclass(frozen=True)
class Correction:
    file: str
    sentence: int
    start: int
    current: list[str]
    decided: list[str]
    id: str
    place: str
    """The file and line of its row in the review."""


def words_hash(sentence: int, start: int, text: str) -> str:
    """Returns the first half of an id. Its letter keeps a spreadsheet from seeing a number."""
    return f"s{fingerprint(sentence, start, text)[:8]}"


def id_of(suspect: Suspect) -> str:
    """Returns an id that stays the same in a corrected copy, wherever that lies."""
    words = words_hash(suspect.sentence, suspect.start, suspect.text)
    if suspect.subject == "ensemble":  # A decision there holds whatever is suggested later.
        return words
    return f"{words}-{fingerprint(Path(suspect.file).name, suspect.gold, suspect.suggested)[:8]}"


@dataclass
class Review:
    path: Path
    subject: Subject
    rows: dict[str, ReviewRow]
    """The rows by id. A row keeps any column that the user has added."""
    lines: dict[str, int]

    @classmethod
    def open(cls, path: Path, subject: Subject) -> Self:
        review, columns = cls(path, subject, {}, {}), _COLUMNS[subject]
        for stream in text_streams(path) if path.exists() else ():
            rows = csv_records(stream, lambda cells: set(columns) <= set(cells))
            if rows is None and stream.head.strip():
                raise EnsembleError(
                    f"{path}: this is not a review of the {subject}, which has the columns "
                    f"{', '.join(columns)}",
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

    def relabel(self, suspect: Suspect, tags: str) -> None:
        """Accepts the reviewer's own tags in the place of the suggested ones."""
        own = parse_tags(tags, len(suspect.suggested), excerpt(suspect.text))
        self.rows[id_of(suspect)]["suggested"] = " ".join(own)
        self.decide(suspect, "accept")

    def renew(self, suspects: Iterable[Suspect]) -> None:
        """Lists these, and after them every earlier row that the user has written in."""
        ours = _COLUMNS[self.subject]
        listed = {id_of(suspect): _row(suspect) for suspect in suspects}
        kept = {
            id: row
            for id, row in self.rows.items()
            if row["decision"]
            or any(cell for column, cell in row.items() if column not in ours)
            or (id in listed and row["suggested"] != listed[id]["suggested"])
        }
        self.rows = listed | kept
        self._save()

    def corrections(self) -> list[Correction]:
        """Returns the decisions to apply. Rejecting a change to an ensemble pins its labels."""
        wanted = ("accept",) if self.subject == "gold" else ("accept", "reject")
        rows = self.rows.items()
        return [self._correction(id, row) for id, row in rows if row["decision"] in wanted]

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
        current = decided = parse_tags(row[self.subject], None, place)
        if row["decision"] == "accept":
            decided = parse_tags(row["suggested"], len(current), place)
        try:
            sentence, start = (int(float(row[column])) for column in ("sentence", "start"))
        except (ValueError, OverflowError):
            raise EnsembleError(
                f"{place}: its sentence or start is not a number", "Undo that edit."
            ) from None
        return Correction(unguarded(row["file"]), sentence, start, current, decided, id, place)

    def _save(self) -> None:
        used = (column for row in self.rows.values() for column in row)
        columns = list(dict.fromkeys([*_COLUMNS[self.subject], *used]))
        cells = ([row.get(column, "") for column in columns] for row in self.rows.values())
        write_text(self.path, ["\ufeff", *csv_lines(columns, cells)])  # Excel needs the mark.


def _row(suspect: Suspect) -> ReviewRow:
    fields = vars(suspect) | {
        suspect.subject: " ".join(suspect.gold),
        "suggested": " ".join(suspect.suggested),
        "decision": "",
        "score": f"{suspect.score:.3f}",
        "line": suspect.line or "",
        "id": id_of(suspect),
    }
    return {column: str(fields[column]) for column in _COLUMNS[suspect.subject]}
