"""Several systems' scores side by side, with intervals and a paired test."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ensemble.common.errors import counted
from ensemble.common.results import Table, percent, printable
from ensemble.core.annotation import Annotation
from ensemble.scoring.extent import Extent, extents
from ensemble.scoring.scores import COLUMNS, HELD_OUT, Scores, score, unmarked_share, where_present
from ensemble.scoring.tables import Exportable
from ensemble.scoring.uncertainty import Difference, Interval, Uncertainty

_MIN_DIFFERING_PARTS = 6  # Five parts, all won by one system, give p = 0.0625.
_MAX_OMISSIONS = 10


@dataclass(frozen=True)
class ScoredSystem:
    name: str
    scores: Scores
    interval: Interval
    """The 95% interval of its F1, which under the task `tokens` is its accuracy."""
    coverage: Extent
    """How much of the gold's text it labelled. In the rest, it missed every entity."""
    f1_where_present: float
    """Its F1 on just the text that it labelled."""
    unmarked: float
    """The share of the gold entities' characters that it leaves out of every span."""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "f1_interval": self.interval,
            **self.scores.to_json(),
            "coverage": self.coverage.to_json(),
            "f1_where_present": self.f1_where_present,
            "unmarked": self.unmarked,
        }


@dataclass(frozen=True)
class Comparison(Exportable):
    """Each system's scores, and the first one's lead over its `rival`."""

    systems: list[ScoredSystem]
    rival: str | None
    lead: Difference | None
    uncertainty: Uncertainty = field(repr=False, compare=False)
    gold_coverage: Extent
    """How much of the systems' text has gold labels."""
    split: str = ""
    ensemble: str = ""
    """How the first system combines the others, if it does."""
    strict: bool = False
    held_out: bool = False
    """Whether the ensemble is cross-validated, as its combiner learned from this gold."""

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
            "held_out": self.held_out,
            "gold_coverage": self.gold_coverage.to_json(),
            "resampled": {"unit": sampled.unit, "count": sampled.units, "caveat": sampled.caveat},
            "comparison": self.lead and {"against": self.rival, **asdict(self.lead)},
            "others": [other.to_json() for other in others],
        }

    def blocks(self) -> Iterator[Table | str]:
        if self.ensemble:
            yield printable(f"ensemble: {self.ensemble}")
        yield self.table()
        yield from self.caveats()
        if self.strict:
            yield "Strict: an entity with ill-formed tags is left out, from the gold too."
        yield str(self.uncertainty)
        if self.lead:
            yield printable(self.verdict(self.lead))
        for table in self.scores.breakdowns(self.systems[0].name):
            yield from ("", table)

    def caveats(self) -> list[str]:
        return [HELD_OUT, *self.omissions()] if self.held_out else self.omissions()

    def omissions(self) -> list[str]:
        """Returns a sentence for the gold, and for each system, that lacks some of the text."""
        partial = [system for system in self.systems if system.coverage.left_out]
        lines = [self.gold_coverage.as_gold()] if self.gold_coverage.left_out else []
        lines += [system.coverage.omissions(system.name) for system in partial[:_MAX_OMISSIONS]]
        if others := partial[_MAX_OMISSIONS:]:
            lines.append(f"So did {counted(len(others), 'other system')}.")
        return lines

    def table(self) -> Table:
        """Returns a row for each system, with its coverage unless all of them have every token."""
        is_partial = any(system.coverage.left_out for system in self.systems)

        def row(system: ScoredSystem) -> list[object]:
            scores, interval = system.scores, _range(system.interval)
            if scores.accuracy is None:
                figures = [
                    *scores.cells(),
                    interval,
                    *map(percent, [scores.overlap.f1, system.unmarked]),
                ]
            else:
                figures = [percent(scores.accuracy), scores.gold, interval]
            present = [system.coverage.share, system.f1_where_present] if is_partial else []
            return [system.name, *figures, *map(percent, [scores.macro_f1, *present])]

        columns = [*COLUMNS, "95% interval of F1", "overlap F1", "unmarked"]
        if self.scores.accuracy is not None:
            columns = ["accuracy", "tokens", "95% interval"]
        present = ["coverage", f"{self.measure} there"] if is_partial else []
        return Table([self.split, *columns, "macro F1", *present], list(map(row, self.systems)))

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
    gold_coverage: Extent | None = None,
) -> Comparison:
    """Scores aligned systems, and tests the first against one of the others.

    Args:
        systems: Each one's name and prediction.
        gold: The right labels.
        rival: The name of the one to test against. By default it is the best of the others here.
        split: The name of the data, for a heading.
        ensemble: How the first system combines the others, if it does.
        strict: Whether the spans have been through `strict.well_formed`, for the result to say.
        gold_coverage: How much of the text the gold covered, if the rest has been cut away.
    """
    predictions = [prediction for _, prediction in systems]
    uncertainty, coverages = Uncertainty(predictions, gold), extents(predictions, gold.covered)
    scored = []
    for number, (name, own) in enumerate(systems):
        scores = present = score(own, gold)
        if coverages[number].left_out:
            present = score(own, where_present(gold, own))
        interval = uncertainty.interval(number)
        unmarked = unmarked_share(own, gold)
        scored.append(ScoredSystem(name, scores, interval, coverages[number], present.f1, unmarked))
    if len(scored) == 1:
        rival, lead = None, None
    else:
        rival = rival or max(scored[1:], key=lambda system: system.scores.f1).name
        lead = uncertainty.compare(0, [name for name, _ in systems].index(rival, 1))
    gold_coverage = gold_coverage or extents([gold])[0]
    return Comparison(scored, rival, lead, uncertainty, gold_coverage, split, ensemble, strict)


def _range(interval: Interval) -> str:
    return " to ".join(map(percent, interval))
