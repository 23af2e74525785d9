"""Runs taggers from the cheapest to the costliest, skipping text that they need not read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import apply_label_map, has_catch_all
from ensemble.common import progress
from ensemble.common.arrays import Bools, bounds_of
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.predictions import Predictions
from ensemble.core.tagger import Tagger
from ensemble.extraction.early_exit import disputed, fill_skipped, whole_segments
from ensemble.extraction.gate import Gate
from ensemble.extraction.members import Member
from ensemble.scoring.scores import spans_in


@runtime_checkable
class MatchesCharacters(Protocol):
    """A tagger, such as a word list, that needs no tokens, and so can correct guessed ones."""

    def predict_in_text(self, corpus: Corpus) -> Annotation:
        """Returns spans over the same text, whose tokens may be cut and sentences joined."""


class CascadeResult(NamedTuple):
    combined: Annotation
    """The ensemble's spans, each with its score."""
    votes: Bools
    """`votes[span, member]`: whether each of the combiner's members gave exactly that span."""


@dataclass(frozen=True)
class Cascade:
    """Runs the taggers in turn, each only where it is needed, and combines their predictions.

    Many threads may share one. It is small enough to send to another process, since saved taggers
    are loaded when first needed.
    """

    combiner: Combiner
    members: Mapping[str, Member]
    """The cheapest first. The gate's tagger is among them, even if it has no vote."""
    gate: Gate | None = None
    lazy: bool = False
    """Whether costly taggers skip the segments whose result they can no longer change."""
    early_exit: int | None = None
    """Where this many members have run and all agree, the rest are given their prediction."""
    min_probability: float = 0.0
    split_references: bool = False
    """Whether a span of raw text that holds several references becomes an entity for each."""

    def __str__(self) -> str:
        early_exit = self.early_exit and f"the rest defer where the first {self.early_exit} agree"
        return "; ".join(str(part) for part in (self.combiner, self.gate, early_exit) if part)

    @property
    def models(self) -> dict[str, Path]:
        """The folders of the members that are saved."""
        return {name: member.folder for name, member in self.members.items() if member.folder}

    @property
    def is_costly(self) -> bool:
        return not all(member.kind.cheap for member in self.members.values())

    def decide(self, corpus: Corpus) -> CascadeResult:
        return self._combined(*self._run(corpus, self._predict_at))

    def decide_in_text(self, corpus: Corpus) -> CascadeResult:
        """Decides on raw text. Word lists go first, and the rest read their tokens."""
        matched = {}
        for name, member in self.members.items():
            if isinstance(tagger := member.tagger, MatchesCharacters):
                with progress.within(name), member.in_use():
                    matched[name] = tagger.predict_in_text(corpus)
                corpus = matched[name].corpus

        def predict(name: str, corpus: Corpus, wanted: Bools) -> Annotation:
            if name not in matched:
                return self._predict_at(name, corpus, wanted)
            return _on_cut_tokens(matched[name], corpus).renamed(
                self.combiner.label_map.get(name, {})
            )

        return self._combined(*self._run(corpus, predict))

    def _combined(self, predictions: Predictions, read: Mapping[str, Bools]) -> CascadeResult:
        combined = self.combiner.combine(predictions, self.min_probability)
        members = [own.with_types(combined.types) for own in predictions.members.values()]
        spans = (combined.starts, combined.ends, combined.type_ids)
        have_read = np.column_stack([read[name][combined.starts] for name in predictions.names])
        votes = np.column_stack([spans_in(*spans, own) for own in members])
        votes &= have_read
        if self.combiner.quorum or combined.scores is None:
            ran, agreeing = have_read.sum(axis=1), votes.sum(axis=1)
            combined = replace(combined, scores=agreeing / np.maximum(ran, np.maximum(agreeing, 1)))
        return CascadeResult(combined, votes)

    def predictions(self, corpus: Corpus) -> Predictions:
        """Returns the members' predictions, which are empty where a member did not run."""
        return self._run(corpus, self._predict_at)[0]

    def replay(self, stored: Predictions) -> Predictions:
        """Simulates `predictions` from the members' stored predictions, running no tagger."""

        def look_up(name: str, corpus: Corpus, wanted: Bools) -> Annotation:
            positions = np.flatnonzero(wanted)
            return stored.members[name].take(positions).placed_in(corpus, positions)

        return self._run(stored.corpus, look_up)[0]

    def _run(
        self,
        corpus: Corpus,
        predict: Callable[[str, Corpus, Bools], Annotation],
    ) -> tuple[Predictions, dict[str, Bools]]:
        """Returns the members' predictions, and a mask of the tokens that each tagger read."""
        predicted: dict[str, Annotation] = {}
        read: dict[str, Bools] = {}
        everything = np.ones(len(corpus), dtype=bool)
        gated = wanted = everything
        for name, member in self.members.items():
            tagger = member.described
            if self.lazy and not tagger.cheap:
                wanted = wanted & self._undecided(predicted, gated, corpus)
            # Within the gate each segment is tagged alone anyway, so none needs its context.
            needs_all = tagger.cheap or (tagger.reads_across_sentences and not self.gate)
            read[name] = everything if needs_all else wanted
            with progress.within(name):
                own = predict(name, corpus, read[name])
            if self.early_exit and (skipped := gated & ~read[name]).any():
                voters = [voter for voter in predicted if voter in self.combiner.taggers]
                own = fill_skipped(own, predicted[voters[self.early_exit - 1]], skipped)
            predicted[name] = own
            if self.gate and name == self.gate.tagger and len(corpus):
                gated = wanted = self.gate.passes(predicted[name])
        return self._aligned(predicted).select(self.combiner.taggers), read

    def _undecided(self, predicted: dict[str, Annotation], gated: Bools, corpus: Corpus) -> Bools:
        """Returns the segments in which the members yet to read could change the result."""
        voted = {name: predicted[name] for name in self.combiner.taggers if name in predicted}
        if not voted or not len(corpus):
            return gated
        if any(member.is_nested for member in self.members.values()):
            # A later member may add a span inside any other, so only empty text can be decided.
            outer = self._aligned({name: own.flattened() for name, own in voted.items()})
            undecided = self.combiner.undecided(outer) | outer.codes().any(axis=0)
            return whole_segments(undecided, gated, corpus)
        predictions = self._aligned(voted)
        trusted = self.early_exit and len(predictions) >= self.early_exit
        undecided = disputed(predictions) if trusted else self.combiner.undecided(predictions)
        return whole_segments(undecided, gated, corpus)

    def _predict_at(self, name: str, corpus: Corpus, wanted: Bools) -> Annotation:
        label_map = self.combiner.label_map
        with self.members[name].in_use() as tagger:
            if wanted.all():
                predicted = _predict(tagger, corpus)
            else:
                positions = np.flatnonzero(wanted)
                predicted = _predict(tagger, corpus.take(positions)).placed_in(corpus, positions)
        if not label_map:
            return predicted
        if has_catch_all(label_map):  # Then nobody skips, and `_aligned` renames them together.
            return predicted
        return apply_label_map({name: predicted}, label_map).members[name]

    def _aligned(self, predicted: Mapping[str, Annotation]) -> Predictions:
        if has_catch_all(self.combiner.label_map):
            return apply_label_map(predicted, self.combiner.label_map)
        members = dict(zip(predicted, with_shared_types(list(predicted.values())), strict=True))
        return Predictions(members, self.combiner.label_map)


def _on_cut_tokens(annotation: Annotation, corpus: Corpus) -> Annotation:
    """Returns the same spans on a corpus in which some of their tokens may since have been cut."""
    if len(annotation.corpus) == len(corpus):
        return replace(annotation, corpus=corpus)
    old, new = (bounds_of(map(len, own.tokens)) for own in (annotation.corpus, corpus))
    starts, ends = np.searchsorted(new, [old[annotation.starts], old[annotation.ends]])
    return replace(annotation, corpus=corpus, starts=starts, ends=ends)


def _predict(tagger: Tagger, corpus: Corpus) -> Annotation:
    predicted = tagger.predict(corpus)
    if predicted.corpus is corpus:
        return predicted
    if not np.array_equal(predicted.corpus.sentence_bounds, corpus.sentence_bounds):
        raise EnsembleError(
            "a member's spans cut this text's tokens, or cross its sentences",
            "Leave it out with `taggers`, or combine dev and test with 'ensemble project'.",
        )
    return replace(predicted, corpus=corpus)
