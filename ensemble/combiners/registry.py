"""Finds each method by name, built in or from the entry-point group `ensemble.combiners`."""

from functools import cache
from pkgutil import resolve_name

from ensemble.combiners.base import Combiner, Counting, Learned, Rule
from ensemble.common.errors import EnsembleError, suggest

# Entry points have no order and are slow to list, so ours are named here. The earlier wins a tie.
_BUILT_IN = {
    "vote": "ensemble.combiners.methods.vote:Vote",
    "span": "ensemble.combiners.methods.span:SpanVote",
    "soft": "ensemble.combiners.methods.soft:Soft",
    "unsupervised": "ensemble.combiners.methods.unsupervised:Unsupervised",
    "weighted": "ensemble.combiners.methods.weighted:Weighted",
    "stack": "ensemble.combiners.methods.stack:Stack",
}


def methods() -> dict[str, str]:
    """Returns where each method's class is, from the simplest of ours to other packages'."""
    from importlib.metadata import entry_points

    plugins = sorted(entry_points(group="ensemble.combiners"))
    return _BUILT_IN | {p.name: p.value for p in plugins if p.name not in _BUILT_IN}


@cache
def combiner_class(method: str) -> type[Combiner]:
    known = _BUILT_IN if method in _BUILT_IN else methods()
    if method not in known:
        raise EnsembleError(f"unknown `method` {method!r}", suggest(str(method), known))
    return resolve_name(known[method])


def learner(method: str) -> type[Learned] | None:
    """Returns the method's class if it must be fitted, and None if it is a rule."""
    kind = combiner_class(method)
    return kind if issubclass(kind, Learned) else None


def has_k(method: str) -> bool:
    return issubclass(combiner_class(method), Counting)


def check_method(method: str, k: int | None = None) -> None:
    if not has_k(method) and k is not None:
        raise EnsembleError(f"{method} has no k", "Leave `k` out, or choose vote or span.")


def make_combiner(
    method: str, taggers: tuple[str, ...], k: int | None = None, vote_scheme: str = "BIO"
) -> Combiner:
    """Returns a combiner that needs no fitting. `k` defaults to a strict majority."""
    check_method(method, k)
    kind = combiner_class(method)
    if not issubclass(kind, Rule):
        raise EnsembleError(
            f"{method} must first learn from dev data",
            "Fit it on dev predictions with 'ensemble fit', and pass the result as `combiner`.",
        )
    return kind.of(taggers, k, vote_scheme)
