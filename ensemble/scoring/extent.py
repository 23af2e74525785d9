"""How much of a corpus each annotation covers, and which documents it leaves out."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.common.arrays import Ints, ints
from ensemble.common.errors import counted
from ensemble.common.results import printable
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import interval_join

_NAMED = 3


@dataclass(frozen=True)
class Extent:
    """An annotation's coverage, in counts. A record of the input counts as a document."""

    tokens: int
    share: float
    """Of all the tokens."""
    documents: int
    """Those that it covers whole."""
    left_out: int
    """The documents that it lacks, whole or in part."""
    first_left_out: tuple[str, ...]
    """The ids of the first few, or else the places where the gaps start."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def omissions(self, name: str) -> str:
        """Says what a scored system left out."""
        total = counted(self.documents + self.left_out, "document")
        more = ", ..." if self.left_out > len(self.first_left_out) else ""
        return printable(
            f"{name} left out all or part of {self.left_out:,} of {total} "
            f"({', '.join(self.first_left_out)}{more}), where the gold counts as missed."
        )

    def as_gold(self) -> str:
        """Says how much of the text a partial gold labels."""
        total = counted(self.documents + self.left_out, "document")
        whole = f", and {self.documents:,} of {total} whole" if self.documents else ""
        return f"The gold covers {self.share:.1%} of the tokens{whole}. The rest is not scored."


def extents(annotations: Sequence[Annotation], within: Coverage | None = None) -> list[Extent]:
    """Measures aligned annotations against their whole corpus, or against the part `within`."""
    corpus = annotations[0].corpus
    within = within or Coverage.of(ints([0]), ints([len(corpus)]))
    units = corpus.units
    bounds = ints([*(unit.start for unit in units), len(corpus)])
    wanted = np.diff(_tokens_before(within, bounds))

    def name(number: int, seen: Coverage) -> str:
        if units[number].has_id:
            return units[number].id
        tokens = np.arange(*bounds[number : number + 2])
        is_gap = within.contains(tokens, tokens + 1) & ~seen.contains(tokens, tokens + 1)
        return corpus.locate(tokens[is_gap.argmax()])

    found = []
    for annotation in annotations:
        seen = intersection(annotation.coverage, within)
        lacking = np.flatnonzero(np.diff(_tokens_before(seen, bounds)) < wanted)
        named = tuple(name(number, seen) for number in lacking[:_NAMED].tolist())
        whole = int(np.count_nonzero(wanted)) - len(lacking)
        found.append(Extent(seen.size, seen.size / max(within.size, 1), whole, len(lacking), named))
    return found


def record_id(corpus: Corpus, position: int) -> str:
    """Returns the id that the input gave a token's record or document, if it gave one."""
    unit = corpus.units[bisect_right(corpus.units, position, key=lambda unit: unit.start) - 1]
    return unit.id if unit.has_id else ""


def intersection(one: Coverage, other: Coverage) -> Coverage:
    own, theirs = interval_join(one.starts, one.ends, other.starts, other.ends)
    return Coverage(
        np.maximum(one.starts[own], other.starts[theirs]),
        np.minimum(one.ends[own], other.ends[theirs]),
    )


def _tokens_before(seen: Coverage, positions: Ints) -> Ints:
    """Counts the covered tokens before each position."""
    opened = np.searchsorted(seen.starts, positions)
    overshoot = np.maximum(np.append(0, seen.ends)[opened] - positions, 0)
    return np.append(0, np.cumsum(seen.ends - seen.starts))[opened] - overshoot
