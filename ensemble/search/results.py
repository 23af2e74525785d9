"""What a search finds."""

from dataclasses import dataclass, field, fields
from typing import Any

from ensemble.combiners.combiner import Combiner


@dataclass(frozen=True)
class Combination:
    taggers: tuple[str, ...]
    method: str
    k: int | None
    f1: float
    no_agreements: int
    disagreements: int
    test_no_agreements: int | None
    combiner: Combiner = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "combiner"}


@dataclass(frozen=True)
class Search:
    combinations: list[Combination]
    """Of the chosen method, best first."""
    evaluated: int
    """The number of (subset, k) pairs."""
    exhaustive: bool
    held_out_f1: float | None
    """The whole selection's score on folds that it did not see; None with nothing to hold out."""
    methods: dict[str, "Search"] = field(default_factory=dict)
    """Each method's own search, where several were compared."""

    @property
    def best(self) -> Combination:
        return self.combinations[0]

    def to_json(self) -> dict[str, Any]:
        methods = {method: search.to_json() for method, search in self.methods.items()}
        return {
            "evaluated": self.evaluated,
            "exhaustive": self.exhaustive,
            "held_out_f1": self.held_out_f1,
            "combinations": [combination.to_json() for combination in self.combinations],
        } | ({"methods": methods} if methods else {})
