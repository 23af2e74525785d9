"""Estimates how far to trust each tagger, from the predictions alone.

A span's share is the weight of the taggers that give it, over the weight of all that have a say:
those, the taggers that give a rival span, and the silent ones. A vote weighs by its tagger's
precision. A silence weighs by its tagger's recall, and only as far as that tagger looks where the
span's own taggers do: two word lists with no entry in common say nothing of each other. Precision
and recall are estimated in rounds, from the shares that spans get among the other taggers.

A span that nobody else touches is the hard case: it may be a slip, or what only a specialist knows.
It counts as far as the others' misses would account for it, or its tagger marks those same words
wherever they recur, as a word list does and a slip does not.

Dawid and Skene's model multiplies likelihoods instead. It fails here, because taggers err on the
same hard spans: taken for independent witnesses, any two of them prove each other right.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.confidence import belief
from ensemble.common.arrays import Bools, Floats, Ints, factorise, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions

# benchmarks/panels.py chooses these three again, with each panel left out in turn.
SILENCE = 1.0
"""What a silence weighs beside a typical vote, for each nat by which it is surprising."""
FRAGMENT = 0.3
"""How far a part of a span, of the same type, counts against the whole."""
TEMPERING = 0.7
"""The power of its estimated odds that a vote weighs. Other taggers are fallible judges."""

_ROUNDS = 4
_PRIOR_SPANS = 50
"""An estimate is drawn towards the broader one above it, as if that had this many spans."""
_FEW_SPANS = 5
_PRIOR_RECALL = 0.8
_MOST_RECALL = 0.85
"""Agreement flatters recall, since what all taggers miss is never seen."""
_DOUBT = 0.05
"""A weight against every span while learning, so that one faint voice proves nothing."""


class Trust(NamedTuple):
    """The taggers' weights, with a column for each tagger."""

    votes: Floats
    """The weight of its spans, a row for each type. A typical one is 1."""
    silences: Floats
    """The weight of its silence, likewise."""
    relevance: Floats
    """How far its silence bears on the spans of the row's tagger, from 0 to 1."""
    alone: Floats
    """The chance that its span is real where no other tagger marks any, a row for each type."""


@dataclass(frozen=True, eq=False)
class Ballots:
    """What each tagger (a column) says of each candidate span (a row)."""

    starts: Ints
    ends: Ints
    type_ids: Ints
    gave: Bools
    marked: Bools
    """Whether it gave any span that shares a token with this one."""
    support: Floats
    rivalry: Floats
    silence: Floats

    @classmethod
    def of(cls, candidates: CandidateSpans, rows: slice, usual_beliefs: Floats) -> Self:
        """Reads some of the candidates. A belief counts relative to its tagger's usual one."""
        spans = candidates.starts[rows], candidates.ends[rows], candidates.type_ids[rows]
        starts, ends, type_ids = spans
        gave = candidates.votes[rows]
        marked = np.zeros(gave.shape, dtype=bool)
        beliefs, rivalry = np.zeros((2, *gave.shape), dtype=np.float32)
        for column, member in enumerate(candidates.predictions.members.values()):
            beliefs[:, column] = belief(member, *spans)
            if not len(member):
                continue
            nearest = np.searchsorted(member.ends, starts, "right").clip(max=len(member) - 1)
            rival = member.starts[nearest], member.ends[nearest], member.type_ids[nearest]
            marked[:, column] = (rival[0] < ends) & (rival[1] > starts)
            is_fragment = (rival[0] >= starts) & (rival[1] <= ends) & (rival[2] == type_ids)
            rivalry[:, column] = belief(member, *rival) * np.where(is_fragment, FRAGMENT, 1)
        doubts = ~gave * (1 - beliefs)
        rivalry = marked * doubts * rivalry / usual_beliefs
        return cls(*spans, gave, marked, beliefs / usual_beliefs, rivalry, ~marked * doubts)

    def weigh(self, trust: Trust) -> tuple[Floats, Floats]:
        """Returns each tagger's weight for each span, and its weight against."""
        votes = trust.votes[self.type_ids]
        givers = self.gave * votes
        relevance = givers @ trust.relevance / givers.sum(axis=1, keepdims=True)
        silences = self.silence * trust.silences[self.type_ids] * relevance
        support = self.support * votes
        unheard = (self.silence + self.gave).prod(axis=1, keepdims=True)  # Near misses are heard.
        unfounded = support * self.is_lone * unheard * (1 - trust.alone[self.type_ids])
        return support - unfounded, unfounded + self.rivalry * votes + silences

    @cached_property
    def is_lone(self) -> Bools:
        """Whether it gave this span where no other tagger marked anything."""
        return np.asarray(self.gave & (self.marked.sum(axis=1, keepdims=True) == 1))

    def shares(self, trust: Trust) -> Floats:
        """Returns each span's share of the weight."""
        support, against = (weights.sum(axis=1) for weights in self.weigh(trust))
        return np.asarray(support / np.maximum(support + against, 1e-12))


def estimate_likeness(gave: Bools) -> Floats:
    """Returns how nearly each tagger is a copy of each other, from 0 to 1.

    Disputed spans decide, since good taggers agree on the rest without copying.
    """
    speakers = gave.any(axis=0).sum()
    dispute = 1 - (gave.sum(axis=1) - 1) / max(speakers - 1, 1)
    both = gave.T @ (gave * dispute[:, None] ** 2)
    either = both.diagonal()[:, None] + both.diagonal() - both
    likeness = (both / (either + 1)) ** 3  # Of Jaccard's index, only values near 1 show copying.
    np.fill_diagonal(likeness, 1)
    return likeness


def estimate_trust(predictions: Predictions, ballots: Ballots, likeness: Floats) -> Trust:
    """Returns the taggers' weights, of which copies get a share each."""
    judges = 1 - likeness  # Nobody is judged by itself, or by its copies.

    def by_type(values: Floats | Bools) -> Floats:
        sums = [np.bincount(ballots.type_ids, own, len(predictions.types)) for own in values.T]
        return np.stack(sums, axis=1).astype(float)

    given, recurrence = by_type(ballots.gave), _Recurrence.of(predictions, ballots)
    credibility = _credibility(*recurrence.totals(ballots.gave))
    voices = np.minimum(2 * credibility, 1) ** 2 / likeness.sum(axis=1)
    knows_type = given[ballots.type_ids] > 0
    # Only a credible tagger is excused for marking what the others do not.
    relevance = 1 - (1 - _overlaps(ballots, knows_type)) * credibility[:, None]

    # The others can confirm a type only if they give about as much of it.
    reach = np.minimum(given @ judges / np.maximum(given, 1), 1)
    exposed = ballots.is_lone * reach[ballots.type_ids]
    unexplained = _unconfirmed(ballots, knows_type, judges) / (exposed.sum(axis=0) + _FEW_SPANS)
    consistent = _shrunk(*recurrence.totals(exposed), 0.5, 2)
    alone = 1 - reach * unexplained.clip(0, 1) * (1 - consistent.clip(0, 1))

    trust = Trust(np.ones_like(given) * voices, np.zeros_like(given), relevance, alone)
    for _ in range(_ROUNDS):
        support, against = (weights @ judges for weights in ballots.weigh(trust))
        shares = support / (support + against + _DOUBT)
        judged = ballots.gave * np.minimum(support + against, 1)
        odds = _relative_odds(by_type(shares * judged), by_type(judged), voices)
        sure = shares**2  # To miss a doubtful span is little fault.
        recall = _recall(by_type(sure * ballots.marked), by_type(sure), given)
        trust = trust._replace(
            votes=voices * odds**TEMPERING,
            silences=voices * SILENCE * -np.log1p(-_MOST_RECALL * recall),
        )
    return trust


def usual_belief(member: Annotation) -> float:
    """Returns a tagger's mean belief in its own spans, since each scores on a scale of its own."""
    own = belief(member, member.starts, member.ends, member.type_ids)
    return float(_shrunk(own.sum(), len(own), 1.0, _FEW_SPANS))


def _overlaps(ballots: Ballots, knows_type: Bools) -> Floats:
    """Returns the mean share of two taggers' spans that the other marks, in types that both give.

    Taken one way alone, it would let a tagger that marks far too much escape the others' silence.
    """
    gave = ballots.gave.T.astype(float)
    marked = _shrunk(gave @ (ballots.marked & knows_type), gave @ knows_type, 1.0, _FEW_SPANS)
    return (marked + marked.T) / 2


def _relative_odds(right: Floats, judged: Floats, voices: Floats) -> Floats:
    """Returns the odds that a tagger's span of each type is right, over those of any span."""
    of_all = _shrunk(right.sum(axis=0) @ voices, judged.sum(axis=0) @ voices, 0.5, 2)
    of_tagger = _shrunk(right.sum(axis=0), judged.sum(axis=0), of_all)
    precision = _shrunk(right, judged, of_tagger, 2 * _PRIOR_SPANS)
    return precision / (1 - precision) * (1 - of_all) / of_all


def _recall(found: Floats, wanted: Floats, given: Floats) -> Floats:
    """Returns the share of each type that a tagger marks: none of a type that it never gives."""
    found, is_known = found * (given > 0), given > 0
    of_tagger = _shrunk(found.sum(axis=0), (wanted * is_known).sum(axis=0), _PRIOR_RECALL, 10)
    return _shrunk(found, wanted, np.minimum(of_tagger, given / (wanted + 1e-9)))


def _unconfirmed(ballots: Ballots, knows_type: Bools, judges: Floats) -> Floats:
    """Returns how many of each tagger's spans are false, by capture and recapture.

    A span that a third tagger marks is taken for real. If the others mark a tagger's real spans
    twice as often as they mark all its spans, then half of those are false.
    """
    counts = []
    for own, others in zip(ballots.gave.T, judges, strict=True):
        could_mark = knows_type[own]
        marks = ballots.marked[own] * could_mark * others
        is_real = could_mark * np.minimum(marks @ judges, 1)
        recalls = (marks * is_real).sum(axis=0) / np.maximum(is_real.sum(axis=0), 1e-9)
        precision = _shrunk(marks.sum(), (could_mark @ recalls).sum(), 1.0, _FEW_SPANS)
        counts.append((1 - precision) * (could_mark @ others > 0).sum())
    return np.array(counts)


class _Recurrence(NamedTuple):
    """How each tagger (a column) treats each span's rarest word, elsewhere in the text."""

    recurs: Bools
    marked_again: Floats
    """The share of the word's other uses that it marks, less what chance would give."""

    @classmethod
    def of(cls, predictions: Predictions, ballots: Ballots) -> Self:
        words = factorise(predictions.corpus.tokens)[1].astype(np.int64)
        uses, lengths = np.bincount(words), ballots.ends - ballots.starts
        inside = words[ranges(ballots.starts, ballots.ends)]
        by_rarity = uses[inside] * len(uses) + inside
        rarest = np.minimum.reduceat(by_rarity, np.cumsum(lengths) - lengths) % max(len(uses), 1)
        columns = []
        for member in predictions.members.values():
            marks = np.bincount(words[ranges(member.starts, member.ends)], minlength=len(uses))
            again = (marks[rarest] - 1) / np.maximum(uses[rarest] - 1, 1)
            columns.append(again - marks.sum() / max(len(words), 1))
        return cls(uses[rarest] > 1, np.stack(columns, axis=1))

    def totals(self, spans: Floats | Bools) -> tuple[Floats, Floats]:
        """Returns each tagger's sum over these spans of its own, and how many of them recur."""
        return self.recurs @ (self.marked_again * spans), self.recurs @ spans.astype(float)


def _credibility(marked_again: Floats, recurring: Floats) -> Floats:
    """Returns about 1 for each tagger, and less for one whose spans are unrelated to the words.

    Agreement cannot tell such noise from a specialist. Each tagger is measured against the most
    consistent, so that text whose words show nothing counts against nobody.
    """
    bar = _shrunk(marked_again, recurring, 0.0, 20).max()  # Thin evidence does not raise it.
    return np.clip(1 - bar + _shrunk(marked_again, recurring, bar, _FEW_SPANS), 0.01, 1)


def _shrunk(
    hits: Floats, trials: Floats | int, prior: Floats | float, strength: float = _PRIOR_SPANS
) -> Floats:
    return (hits + strength * prior) / (trials + strength)
