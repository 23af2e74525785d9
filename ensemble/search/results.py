"""What a search finds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ensemble.combiners.base import Combiner
from ensemble.common.errors import counted
from ensemble.common.results import Result, Table, percent, printable
from ensemble.core.predictions import Predictions, describe_coverage
from ensemble.search.diversity import Diversity, measure_diversity
from ensemble.search.scorers import CountGrid

_MAX_NAMES = 12


@dataclass(frozen=True, eq=False)
class DevData:
    """The data that a search chooses on, and the metric that it chooses by."""

    predictions: Predictions
    """On just the text that has gold labels."""
    grid: CountGrid
    chosen_from: dict[str, str]
    """The taggers on offer, each with its model's hash if it belongs to a run."""
    coverage: dict[str, float]
    """The share of all the text that each tagger saw, if any saw only part."""

    @property
    def is_tokens(self) -> bool:
        return self.predictions.task == "tokens"

    @property
    def title(self) -> str:
        """The metric's name. With a label on every token, F1 is accuracy."""
        metric = self.grid.metric
        return "accuracy" if self.is_tokens and not metric.is_macro else metric.title


@dataclass(frozen=True)
class Combination:
    """Some taggers with a method and a k, and how they score on dev."""

    taggers: tuple[str, ...]
    method: str
    k: int | None
    """The votes needed where no tagger abstains."""
    f1: float
    score: float
    """In the search's metric, which by default is `f1`."""
    no_agreements: int
    disagreements: int
    test_no_agreements: int | None
    uncalibrated: Combiner = field(repr=False)
    dev: DevData = field(repr=False, compare=False)

    @property
    def accuracy(self) -> float | None:
        """The share of tokens with the right label under the task `tokens`, and else None."""
        return self.f1 if self.dev.is_tokens else None

    @cached_property
    def combiner(self) -> Combiner:
        """The combination, calibrated on dev, ready to `save` or to give to `project`."""
        predictions, offered = self.dev.predictions, self.dev.chosen_from
        chosen = replace(self.uncalibrated, label_map=predictions.label_map, chosen_from=offered)
        return chosen.calibrated(predictions, self.dev.grid.gold)

    def to_json(self) -> dict[str, Any]:
        scores = ["f1", "accuracy", "score"] if self.dev.is_tokens else ["f1", "score"]
        agreement = ["no_agreements", "disagreements", "test_no_agreements"]
        names = ["taggers", "method", "k", *scores, *agreement]
        is_majority = {"majority": True} if self.k != self.uncalibrated.fixed_k else {}
        return {name: getattr(self, name) for name in names} | is_majority


@dataclass(frozen=True)
class Search(Result):
    """The best combinations on dev, and a cross-validated estimate of the `best` on new text."""

    combinations: list[Combination]
    """The chosen method's, best first."""
    evaluated: int
    """The number of (subset, k) pairs."""
    exhaustive: bool
    held_out_f1: float | None
    """The whole selection's F1 on folds that it did not see; None with nothing to hold out."""
    held_out_score: float | None
    """The same in the search's metric."""
    methods: dict[str, "Search"] = field(default_factory=dict, repr=False)
    """Each method's own search, where several were compared."""
    by_size: dict[int, tuple[float, float | None]] = field(default_factory=dict, repr=False)
    """For each number of taggers, the best score on dev and that choice's score held out."""

    @property
    def best(self) -> Combination:
        return self.combinations[0]

    @cached_property
    def diversity(self) -> Diversity:
        """What each tagger adds to the others."""
        return measure_diversity(self.best.dev.predictions, self.best.dev.grid.gold)

    def held_out(self) -> dict[str, Any]:
        """Returns the metric's name and the held-out scores, as JSON has them."""
        return {
            "metric": self.best.dev.grid.metric.name,
            "held_out_f1": self.held_out_f1,
            **({"held_out_accuracy": self.held_out_f1} if self.best.dev.is_tokens else {}),
            "held_out_score": self.held_out_score,
        }

    def to_json(self) -> dict[str, Any]:
        dev = self.best.dev
        optional = {"label_map": dev.predictions.label_map, "coverage": dev.coverage}
        given = {key: value for key, value in optional.items() if value}
        return self._ranking_json() | self.diversity.to_json() | given

    def _ranking_json(self) -> dict[str, Any]:
        methods = {method: search._ranking_json() for method, search in self.methods.items()}
        return {
            "evaluated": self.evaluated,
            "exhaustive": self.exhaustive,
            **self.held_out(),
            "combinations": [combination.to_json() for combination in self.combinations],
        } | ({"methods": methods} if methods else {})

    def blocks(self) -> Iterator[Table | str]:
        yield from self.diversity.blocks()
        if self.best.dev.coverage:
            yield describe_coverage(self.best.dev.coverage)
        yield ""
        title, folds = self.best.dev.title, self.best.dev.grid.folds
        header = ["method", "k", f"dev {title}", "no-agreements", "disagreements", "taggers"]
        # A learned winner has no runners-up, so a rule's are listed.
        listed = next((s for s in (self, *self.methods.values()) if s.combinations[1:]), self)
        on_test, rows = [], list(map(_row, listed.combinations))
        if self.best.test_no_agreements is not None:
            on_test = ["test no-agreements"]
            rows = [[c.test_no_agreements, *_row(c)] for c in listed.combinations]
        yield Table(on_test + header, rows, left=(len(on_test), len(on_test) + 5))
        how = "" if listed.exhaustive else " in a beam search"
        yield from (
            f"Scored {counted(listed.evaluated, 'combination')} of a subset and a k{how}.",
            "",
        )
        if self.methods:
            rows = [[percent(s.held_out_score), *_row(s.best)] for s in self.methods.values()]
            yield from (Table([f"held-out {title}", *header], rows, left=(1, 6)), "")
            leader = max(self.methods.values(), key=lambda search: search.held_out_score or 0)
            if (leader.held_out_score or 0) > (self.methods[self.best.method].held_out_score or 0):
                yield f"The lead of {leader.best.method} is too unsure on this many labels."
        yield printable(f"Best: {self.best.uncalibrated}")
        if self.held_out_score is not None:
            yield (
                f"Held-out {title} {percent(self.held_out_score)}: the whole selection, "
                f"cross-validated over {folds.size} folds of {folds.unit}s. "
                f"Expect this, not the dev {title}."
            )


def _row(c: Combination) -> list[object]:
    taggers = ", ".join(c.taggers)
    if len(c.taggers) == len(c.dev.predictions) > _MAX_NAMES:
        taggers = f"all {len(c.taggers)}"
    varies = c.dev.predictions.is_partial and c.k != c.uncalibrated.fixed_k
    k = "majority" if varies else c.k
    return [c.method, k, percent(c.score), c.no_agreements, c.disagreements, taggers]
