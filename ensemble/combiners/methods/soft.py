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
    """Decodes the likeliest legal tags under the mean of the taggers' probabilities.

    A tagger that has none votes for its own tags: as strongly as its spans' scores, or fully.
    """

    method = "soft"

    def _combine(self, predictions: Predictions) -> Annotation:
        from ensemble.core.decoding import Lattice  # numba is slow to import.

        tagset = TagSet(BIO, predictions.types)
        # Nearly equal weights, so that the earlier tagger wins a tie.
        weights = 1 + _TIE_BREAK / 2.0 ** np.arange(len(predictions))
        weights = (weights / weights.sum()).astype(np.float32)
        mean = np.zeros((len(predictions.corpus), len(tagset)), dtype=np.float32)
        members = predictions.members.values()
        for weight, member, codes in zip(weights, members, predictions.codes(), strict=True):
            if member.probabilities is None:
                mean[np.arange(len(mean)), codes] += weight * _token_scores(member)
            else:
                mean += weight * member.probabilities
        log_probabilities = np.log(mean + MIN_PROBABILITY)
        if predictions.task == "tokens":
            log_probabilities[:, ::2] = -np.inf  # Only the B- tags are labels.
        best = Lattice(tagset).best(predictions.corpus, log_probabilities)
        scores = min_tag_probability(mean, best.starts, best.ends, best.type_ids)
        # 1 - score is not given to O, since the tagger may have doubted only the type.
        mean /= mean.sum(axis=1, keepdims=True)
        return replace(best, probabilities=mean, scores=scores)


def _token_scores(member: Annotation) -> Floats:
    """Returns the score of the span that each token is in, and 1 where there is none."""
    scores = np.ones(len(member.corpus), dtype=np.float32)
    if member.scores is not None:
        own = np.maximum(member.scores, _MIN_SCORE)
        scores[ranges(member.starts, member.ends)] = np.repeat(own, member.ends - member.starts)
    return scores
