"""A run's taggers and their combiner, deciding on tokenised text with as little work as will do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.predictions import Predictions
from ensemble.core import progress
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.arrays import Bools
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.tagger import Tagger
from ensemble.extraction.early_exit import deferring, disputed, stretches_with
from ensemble.extraction.gate import Gate
from ensemble.runs.models import kind_in, load_tagger
from ensemble.scoring.scores import spans_in


@dataclass(frozen=True)
class Decision:
    combined: Annotation
    """Its `confidences` are always set."""
    givers: Bools
    """`givers[span, member]`, for the combiner's members."""


@dataclass(frozen=True)
class Cascade:
    """Small enough to send to another process. The taggers are loaded when first needed."""

    combiner: Combiner
    models: Mapping[str, Path]
    """The cheapest first. The gate's tagger is among them, even if it has no vote."""
    gate: Gate | None = None
    lazy: bool = False
    early_exit: int | None = None
    """Where this many voters have read and all agree, the rest take their word."""
    _taggers: dict[str, Tagger] = field(default_factory=dict, init=False, compare=False)

    def __str__(self) -> str:
        early_exit = self.early_exit and f"the rest defer where the first {self.early_exit} agree"
        return "; ".join(str(part) for part in (self.combiner, self.gate, early_exit) if part)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.combiner, self.models, self.gate, self.lazy, self.early_exit)

    @property
    def is_costly(self) -> bool:
        return not all(kind_in(model).cheap for model in self.models.values())

    def decide(self, corpus: Corpus) -> Decision:
        given, readers = self._consult(corpus)
        predictions = _aligned(given).select(self.combiner.taggers)
        combined = self.combiner.combine(predictions)
        spans = (combined.starts, combined.ends, combined.type_ids)
        have_read = np.column_stack([readers[name][combined.starts] for name in predictions.names])
        givers = np.column_stack([spans_in(*spans, own) for own in predictions.members.values()])
        givers &= have_read
        if self.combiner.quorum:
            ran, votes = have_read.sum(axis=1), givers.sum(axis=1)
            combined = replace(combined, scores=votes / np.maximum(ran, np.maximum(votes, 1)))
        return Decision(combined, givers)

    def _consult(self, corpus: Corpus) -> tuple[dict[str, Annotation], dict[str, Bools]]:
        """Each tagger's spans, and the tokens that it read."""
        given: dict[str, Annotation] = {}
        read: dict[str, Bools] = {}
        everything = np.ones(len(corpus), dtype=bool)
        plausible = wanted = everything
        for name in self.models:
            tagger = self._tagger(name)
            if self.lazy and not tagger.cheap:
                wanted = wanted & self._still_open(given, plausible, corpus)
            # Within the gate each stretch stands alone anyway, so none needs its neighbours.
            needs_all = tagger.cheap or (tagger.reads_across_sentences and not self.gate)
            read[name] = everything if needs_all else wanted
            with progress.within(name):
                own = _predict_at(tagger, corpus, read[name])
            if self.early_exit and (skipped := plausible & ~read[name]).any():
                voters = [voter for voter in given if voter in self.combiner.taggers]
                own = deferring(own, given[voters[self.early_exit - 1]], skipped)
            given[name] = own
            if self.gate and name == self.gate.tagger and len(corpus):
                plausible = wanted = self.gate.passes(given[name])
        return given, read

    def _still_open(self, given: dict[str, Annotation], plausible: Bools, corpus: Corpus) -> Bools:
        """The stretches in which the members yet to read could change the result."""
        voted = {name: given[name] for name in self.combiner.taggers if name in given}
        if not voted or not len(corpus):
            return plausible
        predictions = _aligned(voted)
        trusted = self.early_exit and len(predictions) >= self.early_exit
        undecided = disputed(predictions) if trusted else self.combiner.undecided(predictions)
        return stretches_with(undecided, plausible, corpus)

    def _tagger(self, name: str) -> Tagger:
        if name not in self._taggers:
            self._taggers[name] = load_tagger(self.models[name])
        return self._taggers[name]


def _predict_at(tagger: Tagger, corpus: Corpus, wanted: Bools) -> Annotation:
    if wanted.all():
        return _predict(tagger, corpus)
    positions = np.flatnonzero(wanted)
    return _predict(tagger, corpus.take(positions)).placed_in(corpus, positions)


def _predict(tagger: Tagger, corpus: Corpus) -> Annotation:
    predicted = tagger.predict(corpus)
    if not np.array_equal(predicted.corpus.sentence_bounds, corpus.sentence_bounds):
        raise EnsembleError(
            "a member's spans cut this text's tokens, or cross its sentences",
            "Leave it out with --tagger, or combine dev and test with 'ensemble project'.",
        )
    return replace(predicted, corpus=corpus)


def _aligned(given: Mapping[str, Annotation]) -> Predictions:
    return Predictions(dict(zip(given, with_shared_types(list(given.values())), strict=True)))
