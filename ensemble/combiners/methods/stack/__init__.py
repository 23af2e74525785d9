"""A logistic regression that judges each candidate span by its votes and its words."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ensemble.combiners.base import Learned
from ensemble.combiners.calibration import Calibration, with_scores
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.logistic import sigmoid
from ensemble.combiners.methods.examples import Examples
from ensemble.combiners.methods.stack.features import (
    Features,
    gave,
    gave_type,
    vote_features,
    word_features,
)
from ensemble.combiners.methods.stack.proposals import (
    Gazetteer,
    Hints,
    Words,
    acronyms,
    learn_gazetteer,
    look_up,
    with_hints,
)
from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.scoring.folds import folds
from ensemble.scoring.metrics import metric_named


@dataclass(frozen=True)
class Stack(Learned):
    """A span is kept if its chance of being right reaches the threshold, or all taggers give it."""

    method = "stack"
    explanation = "The log-odds that a tagger's vote adds to a span of each type:"
    types: tuple[str, ...]
    threshold: float
    weights: dict[str, float] = field(repr=False)
    """Log-odds for each feature of `stack_features`. One that is absent counts for nothing."""
    with_probabilities: tuple[str, ...] = ()
    """The taggers whose token probabilities it learned to read."""
    with_scores: tuple[str, ...] = ()
    """The taggers whose span scores it learned to read."""
    type_thresholds: dict[str, float] = field(default_factory=dict)
    """The types that have a threshold of their own, as a macro average needs."""
    gazetteer: Gazetteer = field(default_factory=dict, repr=False)
    """The gold's phrases. A stack that has none reads no words."""
    gold_hash: int = field(default=0, repr=False)
    """Identifies the labels that it was fitted on."""

    @classmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        from ensemble.combiners.methods.stack.training import train

        assert gold is not None
        aim, names, types = metric_named(metric), predictions.names, predictions.types
        candidates = CandidateSpans.of(predictions)
        if not Examples.of(candidates, gold, visible).suffice(cls.method):
            return cls(names, types, 0.5, {"bias": 0.5 - majority(len(names)), "votes": len(names)})

        words, fold_of = Words.of(predictions.corpus), _fold_of(gold, visible)
        gazetteer: Gazetteer = {}
        known = None
        if words.corpus.has_text:
            given = gold.select(np.isin(gold.type_ids, candidates.type_ids))
            gazetteer, known = learn_gazetteer(given, words, fold_of)
        candidates, features = _describe(candidates, words, known if gazetteer else None)
        examples = Examples.of(candidates, gold, visible)
        weights, held_out = train(
            features, examples.visible, examples.right, fold_of[candidates.starts[examples.visible]]
        )
        threshold = 0.0
        by_type: Floats = np.zeros(len(types))
        if predictions.task != "tokens":  # There the best label wins, however unlikely.
            threshold, by_type = examples.thresholds(held_out, aim)
        own_thresholds = dict(zip(types, by_type.round(4).tolist(), strict=True))
        return cls(
            names,
            types,
            round(threshold, 4),
            weights,
            predictions.with_probabilities,
            with_scores(predictions),
            own_thresholds if aim.is_macro and threshold else {},
            gazetteer,
            _hash(examples.gold),
            calibration=Calibration.fit_to_chances(examples.choose(held_out, by_type), gold),
        )

    def calibrated(self, predictions: Predictions, gold: Annotation) -> Self:
        """Calibrates it on new labels. For its own it keeps what `fit` found on held-out folds."""
        return self if _hash(gold) == self.gold_hash else super().calibrated(predictions, gold)

    def inputs(self, predictions: Predictions) -> Predictions:
        """Also makes room for the gazetteer's types, which no tagger may give in this text."""
        own = super().inputs(predictions)
        if not (missing := set().union(*self.gazetteer.values()).difference(own.types)):
            return own
        types = tuple(sorted([*own.types, *missing]))
        members = {name: member.with_types(types) for name, member in own.members.items()}
        return Predictions(members, own.label_map)

    def explain(self) -> dict[str, dict[str, float]]:
        weight = self.weights.get
        share = weight("votes", 0) / len(self.taggers)
        return {
            name: {
                kind: share + weight(gave(name), 0) + weight(gave_type(name, kind), 0)
                for kind in self.types
            }
            for name in self.taggers
        }

    def __str__(self) -> str:
        threshold = "for each type" if self.type_thresholds else f"{self.threshold:.3f}"
        return super().__str__() + (f", threshold {threshold}" if self.threshold else "")

    def _combine(self, predictions: Predictions) -> Annotation:
        self._warn_of_missing_evidence(predictions)
        words = Words.of(predictions.corpus)
        known = None
        if self.gazetteer and words.corpus.has_text:
            known = look_up(self.gazetteer, words, predictions.types)
        candidates, features = _describe(CandidateSpans.of(predictions), words, known)
        logits = np.zeros(len(candidates))
        for block in features:
            weights = np.fromiter(map(self.weights.get, block.names, itertools.repeat(0)), float)
            logits += np.bincount(block.rows, weights[block.columns] * block.values, len(logits))
        chances = sigmoid(logits)
        needed = np.array([self.type_thresholds.get(t, self.threshold) for t in predictions.types])
        wanted = (chances >= needed[candidates.type_ids]) | candidates.unanimous
        return candidates.resolve_overlaps(chances, wanted)

    def _warn_of_missing_evidence(self, predictions: Predictions) -> None:
        for evidence, then, now in (
            ("probabilities", self.with_probabilities, predictions.with_probabilities),
            ("scores", self.with_scores, with_scores(predictions)),
        ):
            if bare := [
                name for name in then if name not in now and len(predictions.members[name])
            ]:
                warn(f"the stack was fitted with the {evidence} of {', '.join(bare)}, now missing")
        if self.gazetteer and len(predictions.corpus) and not predictions.corpus.has_text:
            warn("the stack was fitted on words, and these predictions have only tags")


def _describe(
    candidates: CandidateSpans, words: Words, known: Hints | None
) -> tuple[CandidateSpans, Iterator[Features]]:
    """Returns the spans to judge, and their features. `known` is what a gazetteer found."""
    if known is None:
        return candidates, vote_features(candidates, words)
    candidates = with_hints(candidates, known)
    short_forms = acronyms(candidates, words)
    candidates = with_hints(candidates, short_forms)
    hints = {"the gazetteer": known, "an acronym": short_forms}
    return candidates, itertools.chain(
        vote_features(candidates, words), word_features(candidates, words, hints)
    )


def _fold_of(gold: Annotation, visible: Bools) -> Ints:
    """Returns each visible token's fold, and -1 for the others."""
    positions = np.flatnonzero(visible)
    fold_of = np.full(len(visible), -1)
    fold_of[positions] = folds(gold.take(positions)).of(np.arange(len(positions)))
    return fold_of


def _hash(gold: Annotation) -> int:
    return zlib.crc32(ascii(gold.spans()).encode())
