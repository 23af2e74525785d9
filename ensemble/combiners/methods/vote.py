"""Agerri and Rigau's projection: a vote on every token."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ensemble.combiners.base import Counting
from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Agreement, Predictions, has_quorum, support
from ensemble.core.schemes import BIO, TOKENS, Scheme, TagSet, scheme_named


@dataclass(frozen=True)
class Vote(Counting):
    """A token gets the tag other than O that most taggers give, if at least `k` do.

    Under the task `tokens` there is no O to fall back on, so the commonest label wins at any `k`.
    Spans that overlap are voted on level by level.
    """

    method = "vote"
    vote_scheme: str = "BIO"

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        return replace(
            super().of(taggers, k, vote_scheme), vote_scheme=scheme_named(vote_scheme).name
        )

    def agreement(self, predictions: Predictions) -> Agreement:
        return self.inputs(predictions).agreement(self.fixed_k, scheme_named(self.vote_scheme))

    def _undecided(self, so_far: Predictions) -> Bools:
        if not so_far.is_flat:  # A later tagger could move a span to another level.
            return super()._undecided(so_far)
        remaining = len(self.taggers) - len(so_far)
        codes = so_far.codes(self._scheme(so_far))
        votes = np.where(codes > 0, support(codes), 0)
        leaders = np.take_along_axis(codes, votes.argmax(axis=0)[None], axis=0)
        lead, runner_up = votes.max(axis=0), np.where(codes == leaders, 0, votes).max(axis=0)
        k = 1 if so_far.task == "tokens" else self.quorum
        is_won = (lead >= k) & (lead > runner_up + remaining)
        return ~is_won & (lead + remaining >= k)

    def _scheme(self, predictions: Predictions) -> Scheme:
        return TOKENS if predictions.task == "tokens" else scheme_named(self.vote_scheme)

    def _combine(self, predictions: Predictions) -> Annotation:
        scheme = self._scheme(predictions)
        if len(predictions) == 1 and scheme == BIO:  # Its own tags win, and BIO loses no span.
            (own,) = predictions.members.values()
            return Annotation(own.corpus, own.starts, own.ends, own.type_ids, own.types)
        tokens, winners, votes, _ = predictions.tag_votes(scheme)
        k = 1 if predictions.task == "tokens" else self.fixed_k
        has_won = has_quorum(votes, predictions.present_by_token()[tokens], k)
        result = np.zeros(len(predictions.corpus), dtype=np.int32)
        result[tokens[has_won]] = winners[has_won]
        return Annotation.from_codes(predictions.corpus, result, TagSet(scheme, predictions.types))
