"""Several systems' scores side by side, with intervals and a paired test."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from ensemble.common.errors import EnsembleError, counted, suggest
from ensemble.common.results import Result, Table, percent, printable
from ensemble.core.annotation import Annotation
from ensemble.scoring.scores import COLUMNS, Scores, score
from ensemble.scoring.uncertainty import Difference, Interval, Uncertainty
from ensemble.storage.exports import TableFormat, export

_MIN_DIFFERING_PARTS = 6  # Five parts, all won by one system, give p = 0.0625.


@dataclass(frozen=True)
class ScoredSystem:
    name: str
    scores: Scores
    interval: Interval
    """The 95% interval of its F1, which under the task `tokens` is its accuracy."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "f1_interval": self.interval, **self.scores.to_json()}


@dataclass(frozen=True)
class Comparison(Result):
    """Each system's scores, and the first one's lead over its `rival`."""

    systems: list[ScoredSystem]
    rival: str | None
    lead: Difference | None
    uncertainty: Uncertainty = field(repr=False, compare=False)
    split: str = ""
    ensemble: str = ""
    """How the first system combines the others, if it does."""
    strict: bool = False

    @property
    def scores(self) -> Scores:
        """The first system's scores."""
        return self.systems[0].scores

    @property
    def measure(self) -> str:
        """The name of what the intervals and the test are of."""
        return "F1" if self.scores.accuracy is None else "accuracy"

    def to_json(self) -> dict[str, Any]:
        first, *others = self.systems
        sampled = self.uncertainty
        return first.to_json() | {
            "split": self.split or None,
            "strict": self.strict,
            "resampled": {"unit": sampled.unit, "count": sampled.units, "caveat": sampled.caveat},
            "comparison": self.lead and {"against": self.rival, **asdict(self.lead)},
            "others": [other.to_json() for other in others],
        }

    def blocks(self) -> Iterator[Table | str]:
        if self.ensemble:
            yield printable(f"ensemble: {self.ensemble}")
        yield self.table()
        if self.strict:
            yield "Strict: an entity with ill-formed tags is left out, from the gold too."
        yield str(self.uncertainty)
        if self.lead:
            yield printable(self.verdict(self.lead))
        for table in self.scores.breakdowns(self.systems[0].name):
            yield from ("", table)

    def notes(self) -> list[str]:
        """Returns the sentences that go with the tables of `export`."""
        return [block for block in self.blocks() if block and isinstance(block, str)]

    def export(self, format: TableFormat) -> str:
        """Returns the tables for a paper, as markdown, latex or csv. CSV holds only the first."""
        if format not in get_args(TableFormat):
            choices = suggest(str(format), get_args(TableFormat))
            raise EnsembleError(f"unknown `format` {format!r}", choices)
        tables = [block for block in self.blocks() if isinstance(block, Table)]
        wanted = tables[:1] if format == "csv" else tables
        return "\n".join(export(table.header, table.rows, format) for table in wanted)

    def table(self) -> Table:
        """Returns a row for each system."""

        def row(system: ScoredSystem) -> list[object]:
            scores, interval = system.scores, _range(system.interval)
            if scores.accuracy is None:
                figures = [*scores.cells(), interval, percent(scores.overlap.f1)]
            else:
                figures = [percent(scores.accuracy), scores.gold, interval]
            return [system.name, *figures, percent(scores.macro_f1)]

        columns = [*COLUMNS, "95% interval of F1", "overlap F1"]
        if self.scores.accuracy is not None:
            columns = ["accuracy", "tokens", "95% interval"]
        return Table([self.split, *columns, "macro F1"], list(map(row, self.systems)))

    def verdict(self, lead: Difference) -> str:
        """Returns the paired test in words."""
        p_value = "< 0.0001" if lead.p_value < 0.0001 else f"= {lead.p_value:.4f}"
        tested = (
            f"{self.systems[0].name} against {self.rival}: {lead.difference * 100:+.2f} "
            f"{self.measure} ({_range(lead.interval)}), paired p {p_value}"
        )
        if lead.differing_parts >= _MIN_DIFFERING_PARTS:
            return tested
        parts = counted(lead.differing_parts, self.uncertainty.unit)
        return f"{tested}. Their counts differ in {parts}, too few to show any lead to be real."


def compare_systems(
    systems: Sequence[tuple[str, Annotation]],
    gold: Annotation,
    *,
    rival: str | None = None,
    split: str = "",
    ensemble: str = "",
    strict: bool = False,
) -> Comparison:
    """Scores aligned systems, and tests the first against one of the others.

    Args:
        systems: Each one's name and prediction.
        gold: The right labels.
        rival: The name of the one to test against. By default it is the best of the others here.
        split: The name of the data, for a heading.
        ensemble: How the first system combines the others, if it does.
        strict: Whether the spans have been through `strict.well_formed`, for the result to say.
    """
    uncertainty = Uncertainty([prediction for _, prediction in systems], gold)
    scored = [
        ScoredSystem(name, score(prediction, gold), uncertainty.interval(number))
        for number, (name, prediction) in enumerate(systems)
    ]
    if len(scored) == 1:
        return Comparison(scored, None, None, uncertainty, split, ensemble, strict)
    if rival is None:
        rival = max(scored[1:], key=lambda system: system.scores.f1).name
    lead = uncertainty.compare(0, [name for name, _ in systems].index(rival, 1))
    return Comparison(scored, rival, lead, uncertainty, split, ensemble, strict)


def _range(interval: Interval) -> str:
    return " to ".join(map(percent, interval))
