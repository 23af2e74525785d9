"""Held-out predictions, so that no combiner is scored on the labels that it learned from."""

import warnings
from dataclasses import replace

import numpy as np

from ensemble.combiners.base import Combiner, Learned, Provenance
from ensemble.combiners.defaults import default_method, fit_method
from ensemble.common import progress
from ensemble.common.errors import EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage
from ensemble.core.predictions import Predictions
from ensemble.scoring.folds import folds
from ensemble.search.options import SearchOptions
from ensemble.search.selection import search


def cross_val_predict(
    combiner: Combiner,
    predictions: Predictions,
    gold: Annotation,
    min_probability: float | None = None,
) -> Annotation:
    """Labels each fold of the gold with a combiner made in the same way from the other folds.

    The folds are those of the search. Text with no gold gets no labels.
    """
    labelled = gold.coverage.positions()
    parts = folds(gold.only_covered())
    fold_of = np.full(len(gold.corpus), -1)
    fold_of[labelled] = parts.of(np.arange(len(labelled)))
    # Its own `inputs` would add the types that it was fitted with, which this gold may lack.
    own, results = Combiner.inputs(combiner, predictions), []
    with warnings.catch_warnings(action="ignore", category=EnsembleWarning):
        for fold in progress.tracked("holding out", range(parts.size)):
            training = gold.covering(Coverage.of_mask((fold_of != fold) & (fold_of >= 0)))
            if len(training) and not isinstance(combiner, Learned):
                refitted = _chosen_again(combiner, predictions, training)
            else:
                refitted = _fitted_again(combiner, own, training)
            refitted = replace(
                refitted,
                calibration=refitted.calibration or combiner.calibration,
                always_kept=combiner.always_kept,
                label_map=combiner.label_map,
            )
            combined = refitted.combine(predictions, min_probability)
            results.append(combined.select(fold_of[combined.starts] == fold))
    return Annotation.union(results)


def _fitted_again(combiner: Combiner, own: Predictions, gold: Annotation) -> Combiner:
    prefer = getattr(getattr(combiner, "prior", None), "prefer", None)
    if not len(gold):
        return fit_method(default_method(len(own), has_gold=False), own, None, prefer)
    metric = (combiner.learned_from or Provenance()).metric
    return fit_method(combiner.method, own, gold, prefer, metric).calibrated(own, gold)


def _chosen_again(combiner: Combiner, predictions: Predictions, gold: Annotation) -> Combiner:
    made = combiner.learned_from or Provenance()
    offered = [name for name in made.offered if name in predictions.names] or combiner.taggers
    options = SearchOptions(
        combiner.method,
        made.size,
        made.k,
        top=1,
        vote_scheme=getattr(combiner, "vote_scheme", "BIO"),
        metric=made.metric,
    )
    inputs = replace(predictions.select(offered), overlaps=combiner.overlaps)
    return search(inputs, gold, options).best.combiner
