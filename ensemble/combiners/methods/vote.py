"""Agerri and Rigau's projection: a vote on every token."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensemble.combiners.base import Counting
from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Agreement, Predictions, support
from ensemble.core.schemes import TOKENS, Scheme, TagSet, scheme_named


@dataclass(frozen=True)
class Vote(Counting):
    """A token gets the tag other than O that most taggers give, if at least `k` do.

    Under the task `tokens` there is no O to fall back on, so the commonest label wins at any `k`.
    """

    method = "vote"
    vote_scheme: str = "BIO"

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        return replace(
            super().of(taggers, k, vote_scheme), vote_scheme=scheme_named(vote_scheme).name
        )

    def agreement(self, predictions: Predictions) -> Agreement:
        return self.inputs(predictions).agreement(self.k, scheme_named(self.vote_scheme))

    def undecided(self, so_far: Predictions) -> Bools:
        remaining = len(self.taggers) - len(so_far)
        codes = so_far.codes(self._scheme(so_far))
        votes = np.where(codes > 0, support(codes), 0)
        leaders = np.take_along_axis(codes, votes.argmax(axis=0)[None], axis=0)
        lead, runner_up = votes.max(axis=0), np.where(codes == leaders, 0, votes).max(axis=0)
        k = self._threshold(so_far)
        is_won = (lead >= k) & (lead > runner_up + remaining)
        return ~is_won & (lead + remaining >= k)

    def _threshold(self, predictions: Predictions) -> int:
        return 1 if predictions.task == "tokens" else self.k

    def _scheme(self, predictions: Predictions) -> Scheme:
        return TOKENS if predictions.task == "tokens" else scheme_named(self.vote_scheme)

    def _combine(self, predictions: Predictions) -> Annotation:
        scheme = self._scheme(predictions)
        codes = predictions.codes(scheme)
        tagged = np.flatnonzero(codes.any(axis=0))
        tags = codes[:, tagged]
        votes = np.where(tags > 0, support(tags), 0)
        winners = tags[votes.argmax(axis=0), np.arange(len(tagged))]  # Ties go to the first.
        result = np.zeros(len(predictions.corpus), dtype=codes.dtype)
        result[tagged] = np.where(votes.max(axis=0) >= self._threshold(predictions), winners, 0)
        return Annotation.from_codes(predictions.corpus, result, TagSet(scheme, predictions.types))
