"""The prior of the supervised methods: what all the predictions show with no labels."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common.arrays import Floats
from ensemble.core.predictions import Predictions

# benchmarks/few_labels.py cross-validates these two, leaving out one panel at a time.
HALF_TRUST_ENTITIES = 100
"""The number of gold entities at which the weights' prior is half as wide as it ever gets."""
MARGIN = 0.5
"""The log-odds that labels must supply to overturn even the prior's closest decision.

Thousands of spans with the same votes may lie just at its threshold, and change sides together.
"""

_TEMPERING = 0.6
"""Below 1, because agreement overstates how sure a span is."""
_fitted: WeakKeyDictionary[Predictions, dict[str, Unsupervised]] = WeakKeyDictionary()


def fit_prior(predictions: Predictions, metric: str) -> Unsupervised:
    """Returns the no-label model. It is fitted once, since every fold and method shares it."""
    by_metric = _fitted.setdefault(predictions, {})
    if metric not in by_metric:
        by_metric[metric] = replace(Unsupervised.fit(predictions, metric=metric), label_map={})
    return by_metric[metric]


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
