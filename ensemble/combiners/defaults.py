"""Which method is used where the user names none, and how a preferred tagger is heeded."""

from collections.abc import Sequence
from dataclasses import replace

from ensemble.combiners.base import Combiner, learner, make_combiner
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common.errors import EnsembleError, suggest
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions


def default_method(taggers: int, *, has_gold: bool) -> str:
    """Returns the best method for what there is. A lone tagger's vote is its own prediction."""
    if taggers == 1:
        return "vote"
    return "stack" if has_gold else Unsupervised.method


def preferring(taggers: Sequence[str], prefer: str | None) -> tuple[str, ...]:
    """Returns the taggers with the preferred one first, where it wins every tie."""
    if prefer is not None and prefer not in taggers:
        raise EnsembleError(f"`prefer` names no tagger: {prefer!r}", suggest(prefer, taggers))
    return tuple(sorted(taggers, key=lambda name: name != prefer))


def with_preference(predictions: Predictions, prefer: str | None) -> Predictions:
    if prefer is None:
        return predictions
    return replace(predictions.select(preferring(predictions.names, prefer)), prefer=prefer)


def fit_method(
    method: str,
    predictions: Predictions,
    gold: Annotation | None,
    prefer: str | None = None,
    metric: str = "f1",
) -> Combiner:
    """Fits a method to all the taggers, without scoring it. A rule takes its default settings."""
    predictions = with_preference(predictions, prefer)
    kind = learner(method)
    if kind is None:
        rule = make_combiner(method, predictions.names)
        return replace(rule, label_map=predictions.label_map)
    return kind.fit(predictions, gold, metric=metric)
