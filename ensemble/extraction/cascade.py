"""Runs taggers from the cheapest to the costliest, skipping text that they need not read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import apply_label_map, has_catch_all, wanted_types
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.combiners.methods.vote import Vote
from ensemble.common import progress
from ensemble.common.arrays import Bools, ranges
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.cutting import on_common_tokens, on_cut_tokens, source_tokens
from ensemble.core.predictions import Predictions
from ensemble.core.tagger import Tagger
from ensemble.core.text_tagger import TextTagger
from ensemble.extraction.early_exit import disputed, fill_skipped, whole_segments
from ensemble.extraction.gate import Gate
from ensemble.extraction.members import Member
from ensemble.extraction.sparing import open_to_last
from ensemble.scoring.scores import spans_in


@runtime_checkable
class MatchesCharacters(Protocol):
    """A tagger, such as a word list, that needs no tokens, and so can correct guessed ones."""

    def predict_in_text(self, corpus: Corpus) -> Annotation:
        """Returns spans over the same text, whose tokens may be cut and sentences joined."""


Predict = Callable[[str, Corpus, Bools], Annotation]
"""Returns a named member's spans on the wanted tokens of a corpus."""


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

    @property
    def tied_to_process(self) -> list[str]:
        """The members that cannot be copied: live objects, and those that count what they spend."""
        return [name for name, own in self.members.items() if not own.folder or own.is_paid]

    def decide(self, corpus: Corpus) -> CascadeResult:
        return self._combined(corpus, *self._run(corpus, self._predict_at))

    def decide_in_text(self, corpus: Corpus) -> CascadeResult:
        """Decides on raw text, whose guessed tokens and sentences are made to fit the spans."""
        corpus, predict = self._reading_text(corpus)
        return self._combined(corpus, *self._run(corpus, predict))

    def unmapped(
        self, corpus: Corpus, names: tuple[str, ...], *, in_text: bool
    ) -> dict[str, Annotation]:
        """Returns these members' predictions for all of the text, under their own types."""
        plain = Cascade(Vote(names), {name: self.members[name] for name in names})
        corpus, predict = plain._reading_text(corpus) if in_text else (corpus, plain._predict_at)
        everything, predicted = np.ones(len(corpus), dtype=bool), []
        for name in plain.members:
            with progress.within(name):
                predicted.append(predict(name, corpus, everything))
        return dict(zip(plain.members, on_common_tokens(predicted), strict=True))

    def _reading_text(self, corpus: Corpus) -> tuple[Corpus, Predict]:
        """Has the word lists go first, and returns their tokens, which the rest then read."""
        matched = {}
        for name, member in self.members.items():
            tagger: Any = member.tagger
            if issubclass(type(tagger), MatchesCharacters):  # Unlike `isinstance`, it is cached.
                with progress.within(name), member.in_use():
                    matched[name] = tagger.predict_in_text(corpus)
                corpus = matched[name].corpus

        def predict(name: str, corpus: Corpus, wanted: Bools) -> Annotation:
            if name not in matched:
                return self._predict_at(name, corpus, wanted, retokenise=True)
            return self._renamed(name, on_cut_tokens(matched[name], corpus))

        return corpus, predict

    def _combined(
        self, corpus: Corpus, predictions: Predictions, read: Mapping[str, Bools]
    ) -> CascadeResult:
        combined = self.combiner.combine(predictions, self.min_probability)
        renamed = self.combiner.inputs(predictions).members.values()
        combined, *members = with_shared_types([combined, *renamed])
        firsts = source_tokens(combined.corpus, corpus)[combined.starts]
        spans = (combined.starts, combined.ends, combined.type_ids)
        have_read = np.column_stack([read[name][firsts] for name in predictions.names])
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

    def _run(self, corpus: Corpus, predict: Predict) -> tuple[Predictions, dict[str, Bools]]:
        """Returns the members' predictions, and a mask of the tokens that each tagger read."""
        predicted: dict[str, Annotation] = {}
        read: dict[str, Bools] = {}
        everything = np.ones(len(corpus), dtype=bool)
        gated = wanted = everything
        for name, member in self.members.items():
            tagger = member.described
            is_fast = tagger.cheap or tagger.cost == "fast"
            if self.lazy and not is_fast:
                wanted = wanted & self._undecided(name, predicted, gated, corpus)
            if self.lazy and isinstance(tagger, TextTagger) and self._can_spare(name):
                wanted = gated & tagger.whole_windows(corpus, wanted)  # All of it is paid for.
            # Within the gate each segment is tagged alone anyway, so none needs its context. A
            # tagger of text keeps its context, whatever is wanted of it.
            needs_context = tagger.reads_across_sentences and not isinstance(tagger, TextTagger)
            read[name] = everything if is_fast or (needs_context and not self.gate) else wanted
            with progress.within(name):
                own = predict(name, corpus, read[name])
            skipped = gated & ~read[name]
            if self.early_exit and skipped.any():
                voters = [voter for voter in predicted if voter in self.combiner.taggers]
                own = fill_skipped(own, predicted[voters[self.early_exit - 1]], skipped)
            elif skipped.any() and self._can_spare(name):
                is_seen = own.coverage.mask(len(own.corpus))
                is_seen &= ~skipped[source_tokens(own.corpus, corpus)]
                is_seen[ranges(own.starts, own.ends)] = True
                own = own.covering(Coverage.of_mask(is_seen))
            predicted[name] = own
            if self.gate and name == self.gate.tagger and len(corpus):
                gated = wanted = self.gate.passes(predicted[name])
        return self._aligned(predicted).select(self.combiner.taggers), read

    def _undecided(
        self, name: str, predicted: dict[str, Annotation], gated: Bools, corpus: Corpus
    ) -> Bools:
        """Returns the segments in which this member and the later ones could change the result."""
        voted = {voter: predicted[voter] for voter in self.combiner.taggers if voter in predicted}
        if not voted or not len(corpus):
            return gated
        if any(member.is_nested for member in self.members.values()):
            # A later member may add a span inside any other, so only empty text can be decided.
            so_far = self._aligned({voter: own.flattened() for voter, own in voted.items()})
            undecided = self.combiner.undecided(so_far) | so_far.codes().any(axis=0)
        else:
            so_far = self._aligned(voted)
            undecided = self._open_tokens(name, so_far)
        sources = source_tokens(so_far.corpus, corpus)
        undecided = whole_segments(undecided, gated[sources], so_far.corpus)
        return np.bincount(sources, undecided) > 0

    def _open_tokens(self, name: str, so_far: Predictions) -> Bools:
        if self.early_exit and len(so_far) >= self.early_exit:
            return disputed(so_far)
        if self._can_spare(name):
            assert isinstance(self.combiner, Unsupervised)
            nothing = self.members[name].described.predict(Corpus.from_sentences([]))
            types = self._renamed(name, nothing).types or wanted_types(self.combiner.label_map)
            if types:
                return open_to_last(self.combiner, so_far, name, types)
        return self.combiner.undecided(so_far)

    def _can_spare(self, name: str) -> bool:
        """Whether this is the last member, and costs more than trying out what it might say."""
        member = self.members[name]
        is_last = name == next(reversed(list(self.members)))
        is_weighed = isinstance(self.combiner, Unsupervised)
        return is_last and is_weighed and member.is_paid and issubclass(member.kind, TextTagger)

    def _predict_at(
        self, name: str, corpus: Corpus, wanted: Bools, *, retokenise: bool = False
    ) -> Annotation:
        with self.members[name].in_use() as tagger:
            if isinstance(tagger, TextTagger):
                try:
                    predicted = tagger.tag(corpus, wanted, retokenise=retokenise)
                except EnsembleError as error:
                    raise EnsembleError(f"{name}: {error.cause}", error.remedy) from error
            elif wanted.all():
                predicted = _predict(tagger, corpus)
            else:
                positions = np.flatnonzero(wanted)
                predicted = _predict(tagger, corpus.take(positions)).placed_in(corpus, positions)
        return self._renamed(name, predicted)

    def _renamed(self, name: str, predicted: Annotation) -> Annotation:
        label_map = self.combiner.label_map
        # Under a catch-all nobody skips, and `_aligned` renames them together.
        if not label_map or has_catch_all(label_map):
            return predicted
        return apply_label_map({name: predicted}, label_map).members[name]

    def _aligned(self, predicted: Mapping[str, Annotation]) -> Predictions:
        members = on_common_tokens(list(predicted.values()))
        if has_catch_all(label_map := self.combiner.label_map):
            return apply_label_map(dict(zip(predicted, members, strict=True)), label_map)
        return Predictions(dict(zip(predicted, with_shared_types(members), strict=True)), label_map)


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
