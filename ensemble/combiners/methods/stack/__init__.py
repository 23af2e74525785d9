"""Stacking: a logistic regression that classifies each candidate span by its votes and words."""

import itertools
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.calibration import Calibration
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import sigmoid
from ensemble.combiners.methods.examples import TrainingExamples
from ensemble.combiners.methods.prior import fit_prior, is_undisputed, prior_log_odds, prior_width
from ensemble.combiners.methods.stack.features import (
    BIAS,
    PRIOR,
    FeatureBlock,
    Group,
    prior_feature,
    typed_vote_feature,
    vote_feature,
    vote_features,
    word_features,
)
from ensemble.combiners.methods.stack.hashing import hash_word_features, hashed, with_hashed_keys
from ensemble.combiners.methods.stack.proposals import (
    Gazetteer,
    Proposals,
    TokenIndex,
    find_acronyms,
    learn_gazetteer,
    match_gazetteer,
    phrase_lengths,
    with_proposals,
)
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.folds import folds
from ensemble.scoring.metrics import metric_named


@dataclass(frozen=True)
class Stack(Learned):
    """A span is kept if its probability reaches the threshold, or all present predict it.

    It starts from the no-label model's decisions, and moves as far as the labels justify.
    """

    method = "stack"
    explanation = (
        "The log-odds that a tagger's vote adds to a span's no-label score, for each type:"
    )
    types: tuple[str, ...]
    threshold: float
    weights: dict[str, float] = field(repr=False)
    """The coefficient of each feature in the module `features`. A missing one is 0.

    The names of the lexical features are hashed.
    """
    with_probabilities: tuple[str, ...] = ()
    """The taggers whose token probabilities it learned to read."""
    with_scores: tuple[str, ...] = ()
    """The taggers whose span scores it learned to read."""
    type_thresholds: dict[str, float] = field(default_factory=dict)
    """The types that have a threshold of their own, as a macro average needs."""
    gazetteer: Gazetteer = field(default_factory=dict, repr=False)
    """The gold's entity phrases, hashed. Without them, the stack uses no lexical features."""
    gold_hash: int = field(default=0, repr=False)
    """Identifies the labels that it was fitted on, and salts the hashes of their text."""
    phrase_lengths: dict[str, int] = field(default_factory=dict, repr=False)
    """For each hashed word that opens a phrase of the gazetteer, the most words in one."""
    prior: Unsupervised | None = field(default=None, repr=False)
    """The no-label model. Files before format version 3 have none."""

    def __post_init__(self) -> None:
        """Hashes any text that comes in clear, from fitting or from a file of format version 2."""
        if self.prior and self.prior.taggers != self.taggers:
            raise ValueError("the prior is for other taggers")
        if self.gazetteer and not self.phrase_lengths:
            salt, lengths = self.gold_hash, phrase_lengths(self.gazetteer)
            object.__setattr__(self, "phrase_lengths", with_hashed_keys(lengths, salt))
            object.__setattr__(self, "gazetteer", with_hashed_keys(self.gazetteer, salt))
            object.__setattr__(self, "weights", hash_word_features(self.weights, salt))

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        from ensemble.combiners.methods.stack.training import train  # SciPy is slow to import.

        assert gold is not None
        objective, names, types = metric_named(metric), predictions.names, predictions.types
        prior = fit_prior(predictions, gold, visible, metric)
        candidates = prior.candidates(predictions)
        if not TrainingExamples.of(candidates, gold, visible).visible.any():
            threshold = 0.0 if predictions.task == "tokens" else 0.5
            return cls(names, types, threshold, {PRIOR: 1.0}, prior=prior)

        voters = predictions.select(predictions.present_on(visible))
        index, fold_of = TokenIndex.of(predictions.corpus), _token_folds(gold, visible)
        gazetteer: Gazetteer = {}
        matches = None
        if index.corpus.has_text:
            of_predicted_types = gold.select(np.isin(gold.type_ids, candidates.type_ids))
            gazetteer, matches = learn_gazetteer(of_predicted_types, index, fold_of)
        unseen = set(names).difference(voters.names)
        candidates, features = _featurise(candidates, index, matches if gazetteer else None, unseen)
        examples = TrainingExamples.of(candidates, gold, visible)
        log_odds = prior_log_odds(prior, candidates)
        weights, held_out = train(
            itertools.chain(prior_feature(log_odds), features),
            examples.visible,
            examples.is_correct,
            fold_of[candidates.starts[examples.visible]],
            {PRIOR: 1.0, BIAS: examples.prior_bias(log_odds, objective)},
            prior_width(len(examples.gold)),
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
            prior=prior,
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
            matches = match_gazetteer(
                self.gazetteer, self.phrase_lengths, self.gold_hash, index, predictions.types
            )
        if not any(predictions.members.values()) and not (matches and matches.likely().size):
            # Short texts often have no candidate, and featurising none still takes milliseconds.
            return CandidateSpans.of(predictions).resolve_overlaps(np.zeros(0), np.zeros(0, bool))
        candidates = (self.prior.candidates if self.prior else CandidateSpans.of)(predictions)
        candidates, features = _featurise(candidates, index, matches)
        if self.prior:
            log_odds = prior_log_odds(self.prior, candidates)
            features = itertools.chain(prior_feature(log_odds), features)
        logits = np.zeros(len(candidates))
        for block in features:
            keys = (
                hashed(block.names, self.gold_hash) if block.group == Group.WORDS else block.names
            )
            weights = np.fromiter(map(self.weights.get, keys, itertools.repeat(0)), float)
            logits += np.bincount(block.rows, weights[block.columns] * block.values, len(logits))
        probabilities = sigmoid(logits)
        thresholds = [self.type_thresholds.get(t, self.threshold) for t in predictions.types]
        wanted = probabilities >= np.take(thresholds, candidates.type_ids)
        wanted |= is_undisputed(self.prior, candidates)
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
    candidates: CandidateSpans,
    index: TokenIndex,
    matches: Proposals | None,
    unseen: Collection[str] = (),
) -> tuple[CandidateSpans, Iterator[FeatureBlock]]:
    """Returns the candidates, with the gazetteer's `matches` and acronyms, and their features."""
    if matches is None:
        return candidates, vote_features(candidates, index, unseen)
    candidates = with_proposals(candidates, matches)
    acronyms = find_acronyms(candidates, index)
    candidates = with_proposals(candidates, acronyms)
    proposals = {"the gazetteer": matches, "an acronym": acronyms}
    return candidates, itertools.chain(
        vote_features(candidates, index, unseen), word_features(candidates, index, proposals)
    )


def _token_folds(gold: Annotation, visible: Bools) -> Ints:
    """Returns each visible token's fold, and -1 for the others."""
    positions = np.flatnonzero(visible)
    fold_of = np.full(len(visible), -1)
    fold_of[positions] = folds(gold.take(positions)).of(np.arange(len(positions)))
    return fold_of


def _checksum(gold: Annotation) -> int:
    return zlib.crc32(ascii(gold.only_covered().spans()).encode())
