"""Chooses the combiner for a job. Prediction files, runs and extraction all come here."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ensemble.combiners.base import Combiner, check_method, learner, make_combiner
from ensemble.common.errors import EnsembleError
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import LabelMap, Predictions

if TYPE_CHECKING:  # A job on files starts sooner without it.
    from ensemble.runs.run import TrainedRun

DEFAULT_METHOD = "vote"


@dataclass(frozen=True)
class CombinerRequest:
    """What the user said about how to combine. The defaults mean that they said nothing."""

    method: str | None = None
    k: int | None = None
    vote_scheme: str = "BIO"
    combiner: Combiner | None = None
    label_map: LabelMap | None = None
    overlaps: Overlaps | None = None
    """Overrides a saved combiner's own."""


def choose_combiner(
    request: CombinerRequest, taggers: tuple[str, ...], source: "Predictions | TrainedRun"
) -> Combiner:
    """Returns the combiner for these taggers, fitted if its method needs that.

    In order of precedence, that is the request's own combiner; a run's saved one, if nothing was
    requested; or a new one of the requested method, by default a majority vote.

    Args:
        request: The user's arguments.
        taggers: The names of the taggers that are available, in tie-break order.
        source: Their run, or else their predictions. A method is fitted on a run's dev split; on
            bare predictions, only a method that needs no gold labels can be fitted.
    """
    chosen = _choose(request, taggers, source)
    return replace(chosen, overlaps=request.overlaps) if request.overlaps else chosen


def _choose(
    request: CombinerRequest, taggers: tuple[str, ...], source: "Predictions | TrainedRun"
) -> Combiner:
    run = None if isinstance(source, Predictions) else source
    if request.combiner:
        if request.k is not None or request.vote_scheme != "BIO":
            raise EnsembleError(
                "a `combiner` has its own `k` and `vote_scheme`", "Give one or the other."
            )
        request.combiner.require_taggers(taggers, request.method)
        request.combiner.warn_if_outdated(run.fingerprints if run else {})
        return request.combiner

    saved = run.saved_combiner() if run else None
    if run and saved and request == CombinerRequest(overlaps=request.overlaps):
        if missing := [name for name in saved.taggers if name not in taggers]:
            raise EnsembleError(
                f"{saved.path}: needs {', '.join(missing)}, which the run lacks",
                "Choose again with 'ensemble search-combos'.",
            )
        saved.warn_if_outdated(run.fingerprints)
        return saved

    method = request.method or DEFAULT_METHOD
    check_method(method, request.k)
    # Types keep the names that the saved combiner gives them, whatever the method.
    label_map = request.label_map or (saved.label_map if saved else {})
    learned = learner(method)
    if learned and run:
        if saved and "dev" not in run.splits and (saved.method, saved.taggers) == (method, taggers):
            return saved  # It was fitted on raw text.
        dev = run.predictions("dev", only=taggers, label_map=label_map)
        return learned.fit(replace(dev.predictions, overlaps=request.overlaps), dev.gold)
    if learned and not learned.needs_gold and isinstance(source, Predictions):
        return learned.fit(replace(source, overlaps=request.overlaps))
    rule = make_combiner(method, taggers, request.k, request.vote_scheme)
    return replace(rule, label_map=label_map)
