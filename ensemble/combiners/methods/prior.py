"""The prior of the supervised methods: what all the predictions show with no labels."""

import itertools
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.label_maps import wanted_types
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common.arrays import Bools, Floats
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import interval_join
from ensemble.core.predictions import Predictions

# benchmarks/few_labels.py cross-validates these two, leaving out one panel at a time.
HALF_TRUST_ENTITIES = 100
"""The number of gold entities at which the weights' prior is half as wide as it ever gets."""
MARGIN = 0.5
"""The log-odds that labels must supply to overturn even the prior's closest decision.

Thousands of spans with the same votes may lie just at its threshold, and change sides together.
"""

_MIN_UNLABELLED = 3
_TEMPERING = 0.6
"""Below 1, because agreement overstates how sure a span is."""
_ByMetric = dict[str, tuple[Unsupervised, Annotation]]
_fitted: WeakKeyDictionary[Predictions, _ByMetric] = WeakKeyDictionary()


def fit_prior(
    predictions: Predictions, gold: Annotation, visible: Bools, metric: str
) -> Unsupervised:
    """Returns the no-label model, less the types that the `visible` gold plainly does not label.

    The model is fitted once, since every fold and method shares it.
    """
    by_metric = _fitted.setdefault(predictions, {})
    if metric not in by_metric:
        prior = replace(Unsupervised.fit(predictions, metric=metric), label_map={})
        by_metric[metric] = prior, prior.combine(predictions)
    prior, kept = by_metric[metric]
    unlabelled, wanted = _unlabelled_types(kept, gold, visible), wanted_types(predictions.label_map)
    return replace(prior, unwanted_types=tuple(kind for kind in unlabelled if kind not in wanted))


def _unlabelled_types(kept: Annotation, gold: Annotation, visible: Bools) -> tuple[str, ...]:
    """Returns the types that the gold lacks, though several such spans lie where it has none.

    A page of labels shows that dates are not wanted, long before the weights may move that far.
    """
    gold = gold.select(visible[gold.starts])
    is_missed = visible[kept.starts]
    is_missed[interval_join(kept.starts, kept.ends, gold.starts, gold.ends)[0]] = False
    counts = np.bincount(kept.type_ids[is_missed], minlength=len(kept.types))
    counts[gold.type_ids] = 0
    return tuple(itertools.compress(kept.types, counts >= _MIN_UNLABELLED))


def is_undisputed(prior: Unsupervised | None, candidates: CandidateSpans) -> Bools:
    """Marks the spans that all the taggers present give, unless their type is unwanted."""
    return candidates.unanimous & (prior.has_wanted_type(candidates) if prior else True)


def prior_log_odds(prior: Unsupervised, candidates: CandidateSpans) -> Floats:
    """Returns each span's log-odds relative to the threshold: positive where the prior wants it."""
    log_odds = prior.log_odds(candidates)
    return _TEMPERING * log_odds + np.where(log_odds >= 0, MARGIN, -MARGIN)


def prior_width(entities: int) -> float:
    """Returns a factor from 0 to 1 on the standard deviations of the weights' priors.

    A fixed prior would take a few labels at their word. But those come from a document or two,
    whose names recur and whose errors go together, so they say less than their number suggests.
    """
    return max(entities, 1) / (entities + HALF_TRUST_ENTITIES)
