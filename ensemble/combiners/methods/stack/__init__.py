"""Stacking: a logistic regression that classifies each candidate span by its votes and words."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.calibration import Calibration
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import sigmoid
from ensemble.combiners.methods.examples import MAJORITY_MARGIN, TrainingExamples
from ensemble.combiners.methods.stack.features import (
    FeatureBlock,
    typed_vote_feature,
    vote_feature,
    vote_features,
    word_features,
)
from ensemble.combiners.methods.stack.proposals import (
    Gazetteer,
    Proposals,
    TokenIndex,
    find_acronyms,
    learn_gazetteer,
    match_gazetteer,
    with_proposals,
)
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.folds import folds
from ensemble.scoring.metrics import metric_named


@dataclass(frozen=True)
class Stack(Learned):
    """A span is kept if its probability reaches the threshold, or all present predict it."""

    method = "stack"
    explanation = "The log-odds that a tagger's vote adds to a span of each type:"
    types: tuple[str, ...]
    threshold: float
    weights: dict[str, float] = field(repr=False)
    """The coefficient of each feature in the module `features`. A missing one is 0."""
    with_probabilities: tuple[str, ...] = ()
    """The taggers whose token probabilities it learned to read."""
    with_scores: tuple[str, ...] = ()
    """The taggers whose span scores it learned to read."""
    type_thresholds: dict[str, float] = field(default_factory=dict)
    """The types that have a threshold of their own, as a macro average needs."""
    gazetteer: Gazetteer = field(default_factory=dict, repr=False)
    """The gold's entity phrases. Without them, the stack uses no lexical features."""
    gold_hash: int = field(default=0, repr=False)
    """Identifies the labels that it was fitted on."""

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        from ensemble.combiners.methods.stack.training import train  # SciPy is slow to import.

        assert gold is not None
        objective, names, types = metric_named(metric), predictions.names, predictions.types
        voters = predictions.select(predictions.present_on(visible) or names)
        candidates = CandidateSpans.of(voters)
        if not TrainingExamples.of(candidates, gold, visible).has_enough_data(cls.method):
            bias = -len(voters) / 2 - MAJORITY_MARGIN
            return cls(names, types, 0.5, {"bias": bias, "votes": len(voters)})

        index, fold_of = TokenIndex.of(predictions.corpus), _token_folds(gold, visible)
        gazetteer: Gazetteer = {}
        matches = None
        if index.corpus.has_text:
            of_predicted_types = gold.select(np.isin(gold.type_ids, candidates.type_ids))
            gazetteer, matches = learn_gazetteer(of_predicted_types, index, fold_of)
        candidates, features = _featurise(candidates, index, matches if gazetteer else None)
        examples = TrainingExamples.of(candidates, gold, visible)
        weights, held_out = train(
            features,
            examples.visible,
            examples.is_correct,
            fold_of[candidates.starts[examples.visible]],
        )
        threshold = 0.0
        by_type: Floats = np.zeros(len(types))
        if predictions.task != "tokens":  # Otherwise every token takes its best label.
            threshold, by_type = examples.thresholds(held_out, objective)
        own_thresholds = dict(zip(types, by_type.round(4).tolist(), strict=True))
        return cls(
            names,
            types,
            round(threshold, 4),
            weights,
            voters.with_probabilities,
            voters.with_scores,
            own_thresholds if objective.is_macro and threshold else {},
            gazetteer,
            _checksum(examples.gold),
            calibration=Calibration.fit_platt(examples.predict(held_out, by_type), gold),
        )

    def calibrated(self, predictions: Predictions, gold: Annotation) -> Self:
        """Calibrates on new labels. On its training labels, it keeps the out-of-fold fit."""
        return self if _checksum(gold) == self.gold_hash else super().calibrated(predictions, gold)

    def inputs(self, predictions: Predictions) -> Predictions:
        """Also adds the gazetteer's types, in case no tagger predicts them in this text."""
        own = super().inputs(predictions)
        if not (missing := set().union(*self.gazetteer.values()).difference(own.types)):
            return own
        types = tuple(sorted([*own.types, *missing]))
        return own.with_members([member.with_types(types) for member in own.members.values()])

    def explain(self) -> dict[str, dict[str, float]]:
        weight = self.weights.get
        share = weight("votes", 0) / len(self.taggers)
        return {
            name: {
                kind: share
                + weight(vote_feature(name), 0)
                + weight(typed_vote_feature(name, kind), 0)
                for kind in self.types
            }
            for name in self.taggers
        }

    def __str__(self) -> str:
        threshold = "for each type" if self.type_thresholds else f"{self.threshold:.3f}"
        return super().__str__() + (f", threshold {threshold}" if self.threshold else "")

    def _combine(self, predictions: Predictions) -> Annotation:
        self._warn_of_missing_evidence(predictions)
        index = TokenIndex.of(predictions.corpus)
        matches = None
        if self.gazetteer and index.corpus.has_text:
            matches = match_gazetteer(self.gazetteer, index, predictions.types)
        candidates, features = _featurise(CandidateSpans.of(predictions), index, matches)
        logits = np.zeros(len(candidates))
        for block in features:
            weights = np.fromiter(map(self.weights.get, block.names, itertools.repeat(0)), float)
            logits += np.bincount(block.rows, weights[block.columns] * block.values, len(logits))
        probabilities = sigmoid(logits)
        thresholds = [self.type_thresholds.get(t, self.threshold) for t in predictions.types]
        wanted = (probabilities >= np.take(thresholds, candidates.type_ids)) | candidates.unanimous
        return candidates.resolve_overlaps(probabilities, wanted)

    def _warn_of_missing_evidence(self, predictions: Predictions) -> None:
        for evidence, at_fit, now in (
            ("probabilities", self.with_probabilities, predictions.with_probabilities),
            ("scores", self.with_scores, predictions.with_scores),
        ):
            missing = [n for n in at_fit if n not in now and len(predictions.members[n])]
            if missing:
                names = ", ".join(missing)
                warn(f"the stack was fitted with the {evidence} of {names}, now missing")
        if self.gazetteer and len(predictions.corpus) and not predictions.corpus.has_text:
            warn("the stack was fitted on words, and these predictions have only tags")


def _featurise(
    candidates: CandidateSpans, index: TokenIndex, matches: Proposals | None
) -> tuple[CandidateSpans, Iterator[FeatureBlock]]:
    """Returns the candidates, with the gazetteer's `matches` and acronyms, and their features."""
    if matches is None:
        return candidates, vote_features(candidates, index)
    candidates = with_proposals(candidates, matches)
    acronyms = find_acronyms(candidates, index)
    candidates = with_proposals(candidates, acronyms)
    proposals = {"the gazetteer": matches, "an acronym": acronyms}
    return candidates, itertools.chain(
        vote_features(candidates, index), word_features(candidates, index, proposals)
    )


def _token_folds(gold: Annotation, visible: Bools) -> Ints:
    """Returns each visible token's fold, and -1 for the others."""
    positions = np.flatnonzero(visible)
    fold_of = np.full(len(visible), -1)
    fold_of[positions] = folds(gold.take(positions)).of(np.arange(len(positions)))
    return fold_of


def _checksum(gold: Annotation) -> int:
    return zlib.crc32(ascii(gold.only_covered().spans()).encode())
