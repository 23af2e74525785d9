"""What to search, and how to choose."""

from dataclasses import dataclass

from ensemble.combiners.predictions import majority
from ensemble.combiners.registry import check_method, has_k, learner, methods
from ensemble.core.errors import EnsembleError, counted, suggest

FEWEST_NO_AGREEMENTS = "fewest-no-agreements"
SELECTIONS = ("f1", FEWEST_NO_AGREEMENTS)
SCORERS = ("fast", "seqeval")
_MOST_TAGGERS = 62  # A subset is a signed 64-bit mask.


@dataclass(frozen=True)
class SearchOptions:
    method: str = "vote"
    size: int | None = None
    k: int | None = None
    top: int = 10
    select: str = "f1"
    scorer: str = "fast"
    vote_scheme: str = "BIO"

    @property
    def methods(self) -> list[str]:
        if self.method != "all":
            return [self.method]
        if self.fixed_k:
            return list(filter(has_k, methods()))
        return [method for method in methods() if not (self.size and learner(method))]

    @property
    def fixed_k(self) -> int | None:
        """No-agreements rise with k, so a choice by them holds k still."""
        if self.select == FEWEST_NO_AGREEMENTS and self.size:
            return self.k or majority(self.size)
        return self.k

    def check(self, taggers: int, has_test: bool) -> None:
        if self.select == FEWEST_NO_AGREEMENTS and not all(map(has_k, self.methods)):
            raise EnsembleError(f"{self.select} needs a method with a k", "Choose vote or span.")
        for method in self.methods:
            check_method(method, self.k)
        for value, choices in ((self.select, SELECTIONS), (self.scorer, SCORERS)):
            if value not in choices:
                raise EnsembleError(f"unknown choice {value!r}", suggest(value, choices))
        for name, number, most in (
            ("size", self.size, taggers),
            ("k", self.k, self.size or taggers),
        ):
            if number is not None and not 1 <= number <= most:
                raise EnsembleError(
                    f"{name} is {number}, with {counted(most, 'tagger')}",
                    f"Choose {name} from 1 to {most}.",
                )
        if self.top < 1:
            raise EnsembleError(f"top is {self.top}", "Ask for at least one combination.")
        if taggers > _MOST_TAGGERS:
            raise EnsembleError(f"{taggers} taggers are too many", f"Give at most {_MOST_TAGGERS}.")
        if self.size and any(map(learner, self.methods)):
            raise EnsembleError(f"{self.method} weighs all the taggers", "Leave size out.")
        if self.select == FEWEST_NO_AGREEMENTS and not (self.size and has_test):
            raise EnsembleError(
                f"{FEWEST_NO_AGREEMENTS} compares combinations of one size on test predictions",
                "Give --size, and each tagger's test file with --test (a run has its own).",
            )
