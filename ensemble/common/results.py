"""What a job returns: the same result as JSON, as text, and as tables in a notebook."""

import html
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    left: Container[int] = (0,)
    """The columns that hold words. The others hold figures, and are aligned to the right."""

    def cells(self) -> list[list[str]]:
        """Returns the header and the rows as text without control characters."""
        return [list(map(_cell, row)) for row in (self.header, *self.rows)]

    def trimmed(self) -> "Table":
        """Returns the table without the columns that are empty in every row."""
        kept = [n for n in range(len(self.header)) if any(_cell(row[n]) for row in self.rows)]
        header, *rows = ([row[n] for n in kept] for row in (self.header, *self.rows))
        return Table(
            list(map(str, header)), rows, [p for p, n in enumerate(kept) if n in self.left]
        )

    def __str__(self) -> str:
        """Returns lines that are never wrapped or cut, so that they can be searched and pasted."""
        from rich import console, table, text

        header, *rows = self.cells()
        grid = table.Table(box=None, pad_edge=False)
        for number, name in enumerate(header):
            grid.add_column(text.Text(name), justify="left" if number in self.left else "right")
        for row in rows:
            grid.add_row(*map(text.Text, row))
        lines = console.Console(width=10**6).render_lines(grid, pad=False)
        return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            sides = ("left" if number in self.left else "right" for number in range(len(cells)))
            return "".join(
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        header, *rows = self.cells()
        body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
        return f"<table><thead><tr>{row('th', header)}</tr></thead><tbody>{body}</tbody></table>"


class Result(ABC):
    """What a job found. A command prints its `blocks`, or with `--json` its `to_json`."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Returns plain values, with scores from 0 to 1."""

    @abstractmethod
    def blocks(self) -> Iterable[Table | str]:
        """Yields the tables and sentences that tell a person the result."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.blocks()))

    def _repr_html_(self) -> str:
        # The class keeps a notebook from reading dollar signs in users' text as mathematics.
        parts = (
            block._repr_html_()
            if isinstance(block, Table)
            else f'<p style="white-space: pre-wrap">{html.escape(block)}</p>'
            for block in self.blocks()
            if block
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def percent(share: float | None) -> str:
    return "" if share is None else f"{share * 100:.2f}"


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def printable(text: str) -> str:
    """Returns users' text with a space for each control character."""
    return "".join(character if character.isprintable() else " " for character in text)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return printable("" if value is None else str(value))
