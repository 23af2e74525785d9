"""Soft voting: an average of the taggers' probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.base import Rule
from ensemble.combiners.confidence import min_tag_probability
from ensemble.common.arrays import Floats, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, TagSet

_TIE_BREAK = 1e-3
MIN_PROBABILITY = 1e-9
_MIN_SCORE = 1e-6


@dataclass(frozen=True)
class Soft(Rule):
    """Decodes the likeliest legal tags under the mean probabilities of the taggers present.

    A tagger that has none votes for its own tags: as strongly as its spans' scores, or fully.
    Spans that overlap are decoded level by level.
    """

    method = "soft"

    def _combine(self, predictions: Predictions) -> Annotation:
        from ensemble.core.decoding import Lattice  # numba is slow to import.

        tagset = TagSet(BIO, predictions.types)
        mean = _mean_probabilities(predictions, len(tagset))
        log_probabilities = np.log(mean + MIN_PROBABILITY)
        if predictions.task == "tokens":
            log_probabilities[:, ::2] = -np.inf  # Only the B- tags are labels.
        best = Lattice(tagset).best(predictions.corpus, log_probabilities)
        scores = min_tag_probability(mean, best.starts, best.ends, best.type_ids)
        # 1 - score is not given to O, since the tagger may have doubted only the type.
        mean /= mean.sum(axis=1, keepdims=True)
        return replace(best, probabilities=mean, scores=scores)


def _mean_probabilities(predictions: Predictions, tags: int) -> Floats:
    """Averages the taggers present on each token. One that nobody saw is certainly O."""
    members = [member for member in predictions.members.values() if member.coverage.size]
    # Nearly equal weights, so that the earlier tagger wins a tie.
    weights = 1 + _TIE_BREAK * 0.5 ** np.arange(len(members))
    weights = (weights / weights.sum()).astype(np.float32)
    mean = np.zeros((len(predictions.corpus), tags), dtype=np.float32)
    present = np.zeros(len(mean), dtype=np.float32)
    for weight, member in zip(weights, members, strict=True):
        seen = member.coverage.positions()
        present[seen] += weight
        if member.probabilities is None:
            mean[seen, member.codes()[seen]] += weight * _token_scores(member)[seen]
        elif member.covered is None:
            mean += weight * member.probabilities
        else:
            mean[seen] += weight * member.probabilities[seen]
    if any(member.covered for member in members):
        mean /= np.where(present > 0, present, 1)[:, None]
    mean[present == 0, 0] = 1
    return mean


def _token_scores(member: Annotation) -> Floats:
    """Returns the score of the span that each token is in, and 1 where there is none."""
    scores = np.ones(len(member.corpus), dtype=np.float32)
    if member.scores is not None:
        own = np.maximum(member.scores, _MIN_SCORE)
        scores[ranges(member.starts, member.ends)] = np.repeat(own, member.ends - member.starts)
    return scores
