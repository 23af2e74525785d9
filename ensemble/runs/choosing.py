"""Chooses the combiner for a job. Prediction files, runs and extraction all come here."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ensemble.combiners.base import Combiner, check_method, learner, make_combiner
from ensemble.combiners.defaults import default_method, fit_method, preferring
from ensemble.combiners.label_maps import with_wanted_types
from ensemble.common.errors import EnsembleError
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import LabelMap, Predictions

if TYPE_CHECKING:  # A job on files starts sooner without it.
    from ensemble.runs.run import TrainedRun


@dataclass(frozen=True)
class CombinerRequest:
    """What the user said about how to combine. The defaults mean that they said nothing."""

    method: str | None = None
    k: int | None = None
    vote_scheme: str = "BIO"
    combiner: Combiner | None = None
    overlaps: Overlaps | None = None
    """Overrides a saved combiner's own."""
    prefer: str | None = None
    types: tuple[str, ...] = ()
    label_map: LabelMap | None = None
    """The map that the job has settled on, if it has. The combiner gets it."""
    is_fresh: bool = False
    """Whether to pass over a run's saved combiner, as when the user names the taggers."""

    @property
    def named_method(self) -> str | None:
        """The method that was asked for. A `k` or a `vote_scheme` alone asks for a vote."""
        is_vote = self.k is not None or self.vote_scheme != "BIO"
        return self.method or ("vote" if is_vote else None)

    def __bool__(self) -> bool:
        """Whether it says anything of how to combine, beyond what the result may hold."""
        return bool(self.named_method or self.combiner or self.prefer or self.is_fresh)


def choose_combiner(
    request: CombinerRequest, taggers: tuple[str, ...], source: "Predictions | TrainedRun"
) -> Combiner:
    """Returns the combiner for these taggers, fitted if its method needs that.

    In order of precedence, that is the request's own combiner; a run's saved one, if nothing was
    requested; a new one of the requested method; or the best that can be made from the source.

    Args:
        request: The user's arguments.
        taggers: The names of the taggers that are available, in tie-break order.
        source: Their run, or else their predictions. A method is fitted on a run's dev split; on
            bare predictions, only a method that needs no gold labels can be fitted.
    """
    if request.combiner:
        chosen = _checked(request.combiner, request, taggers)
        if not isinstance(source, Predictions):
            chosen.warn_if_outdated(source.fingerprints)
    elif isinstance(source, Predictions):
        chosen = _for_predictions(request, preferring(taggers, request.prefer), source)
    else:
        chosen = _for_run(request, preferring(taggers, request.prefer), source)
    label_map = chosen.label_map if request.label_map is None else request.label_map
    return replace(
        chosen,
        overlaps=request.overlaps or chosen.overlaps,
        label_map=with_wanted_types(label_map, request.types),
    )


def _checked(combiner: Combiner, request: CombinerRequest, taggers: tuple[str, ...]) -> Combiner:
    if request.k is not None or request.vote_scheme != "BIO":
        raise EnsembleError(
            "a `combiner` has its own `k` and `vote_scheme`", "Give one or the other."
        )
    if request.prefer:
        raise EnsembleError(
            "a `combiner` has its own weights", "Give `prefer` when you fit it, and not here."
        )
    combiner.require_taggers(taggers, request.method)
    return combiner


def _for_predictions(
    request: CombinerRequest, taggers: tuple[str, ...], predictions: Predictions
) -> Combiner:
    method = request.named_method or default_method(len(taggers), has_gold=False)
    check_method(method, request.k)
    kind = learner(method)
    if kind and not kind.needs_gold:
        inputs = replace(predictions, overlaps=request.overlaps)
        return fit_method(method, inputs, None, request.prefer)
    return make_combiner(method, taggers, request.k, request.vote_scheme)


def _for_run(request: CombinerRequest, taggers: tuple[str, ...], run: "TrainedRun") -> Combiner:
    from ensemble.runs.default_combiner import default_combiner, default_label_map, with_list_types

    saved = run.saved_combiner()
    if saved and not request:
        if missing := [name for name in saved.taggers if name not in taggers]:
            raise EnsembleError(
                f"{saved.path}: needs {', '.join(missing)}, which the run lacks",
                "Choose again with 'ensemble search-combos'.",
            )
        saved.warn_if_outdated(run.fingerprints)
        return saved

    method, label_map = request.named_method, request.label_map
    if label_map is None and saved:
        label_map = saved.label_map  # Types keep their names, whatever the method.
    if method is None:
        members = taggers if request.is_fresh else run.teachers(taggers)
        return default_combiner(run, members, label_map, request.overlaps, request.prefer)
    check_method(method, request.k)
    kind = learner(method)
    if kind and not kind.needs_gold and "dev" not in run.splits:
        if saved and (saved.method, saved.taggers) == (method, taggers) and not request.prefer:
            return saved  # It was fitted on raw text.
        default = default_combiner(run, taggers, label_map, request.overlaps, request.prefer)
        if default.method == method:
            return default
    if label_map is None:
        label_map = default_label_map(run, taggers)
    if kind is None:
        rule = make_combiner(method, taggers, request.k, request.vote_scheme)
        return replace(rule, label_map=label_map)
    dev = run.predictions("dev", only=taggers, label_map=label_map)
    inputs = replace(dev.predictions, overlaps=request.overlaps)
    fitted = fit_method(method, inputs, dev.gold, request.prefer)
    fitted = with_list_types(fitted, run, inputs, dev.gold)
    return replace(fitted, learned_from=dev.provenance()) if kind.needs_gold else fitted
