"""What to search, and how to choose."""

from dataclasses import dataclass

from ensemble.combiners.base import check_method, has_k, learner, methods
from ensemble.common.errors import EnsembleError, counted, suggest
from ensemble.core.predictions import majority

FEWEST_NO_AGREEMENTS = "fewest-no-agreements"
SELECTIONS = ("f1", FEWEST_NO_AGREEMENTS)
SCORERS = ("fast", "seqeval")


@dataclass(frozen=True)
class SearchOptions:
    """The arguments of `ensemble.search_combos`, which describes them."""

    method: str = "vote"
    size: int | None = None
    k: int | None = None
    top: int = 10
    select: str = "f1"
    scorer: str = "fast"
    vote_scheme: str = "BIO"
    metric: str = "f1"

    @property
    def methods(self) -> list[str]:
        if self.method != "all":
            return [self.method]
        if self.fixed_k:
            return list(filter(has_k, methods()))
        return [method for method in methods() if not (self.size and learner(method))]

    @property
    def fixed_k(self) -> int | None:
        """The one k to try, if any. No-agreements rise with k, so a choice by them fixes it."""
        if self.select == FEWEST_NO_AGREEMENTS and self.size:
            return self.k or majority(self.size)
        return self.k

    def check(self, taggers: int, has_test: bool) -> None:
        if self.select == FEWEST_NO_AGREEMENTS and not all(map(has_k, self.methods)):
            raise EnsembleError(f"{self.select} needs a method with a k", "Choose vote or span.")
        for method in self.methods:
            check_method(method, self.k)
        for name, choices in (("select", SELECTIONS), ("scorer", SCORERS)):
            if (value := getattr(self, name)) not in choices:
                raise EnsembleError(f"unknown `{name}` {value!r}", suggest(str(value), choices))
        for name, number, most in (
            ("size", self.size, taggers),
            ("k", self.k, self.size or taggers),
        ):
            if number is not None and number not in range(1, most + 1):
                raise EnsembleError(
                    f"{name} is {number!r}, with {counted(most, 'tagger')}",
                    f"Choose `{name}` from 1 to {most}.",
                )
        if self.size and any(map(learner, self.methods)):
            raise EnsembleError(f"{self.method} weighs all the taggers", "Leave `size` out.")
        if self.select == FEWEST_NO_AGREEMENTS and not (self.size and has_test):
            raise EnsembleError(
                f"{FEWEST_NO_AGREEMENTS} compares combinations of one size on test predictions",
                "Give `size`, and each tagger's test predictions as `test` (a run has its own).",
            )
