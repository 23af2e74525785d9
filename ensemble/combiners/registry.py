"""The methods by name."""

from ensemble.combiners.combiner import Combiner, Learned
from ensemble.combiners.predictions import majority
from ensemble.combiners.soft import Soft
from ensemble.combiners.span import SpanVote
from ensemble.combiners.stack import Stack
from ensemble.combiners.vote import Vote
from ensemble.combiners.weighted import Weighted
from ensemble.core.errors import EnsembleError, suggest
from ensemble.core.schemes import scheme_named

LEARNED: dict[str, type[Learned]] = {"weighted": Weighted, "stack": Stack}
METHODS: dict[str, type[Combiner]] = {"vote": Vote, "span": SpanVote, "soft": Soft, **LEARNED}
"""From the simplest, which wins a tie."""


def check_method(method: str, k: int | None = None) -> None:
    if method not in METHODS:
        raise EnsembleError(f"unknown method {method!r}", suggest(method, METHODS))
    if k is not None and method not in ("vote", "span"):
        raise EnsembleError(f"{method} has no k", "Leave k out, or choose vote or span.")


def make_combiner(
    method: str, taggers: tuple[str, ...], k: int | None = None, vote_scheme: str = "BIO"
) -> Combiner:
    """A combiner that needs no fitting. `k` defaults to a strict majority."""
    check_method(method, k)
    if method in LEARNED:
        raise EnsembleError(
            f"{method} must first learn from dev data",
            f"Run 'ensemble fit --method {method}' on dev predictions, and pass its --combiner.",
        )
    if method == "soft":
        return Soft(taggers)
    k = majority(len(taggers)) if k is None else k
    if method == "span":
        return SpanVote(taggers, k)
    return Vote(taggers, k, scheme_named(vote_scheme).name)
