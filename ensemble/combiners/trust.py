"""Estimates how far to trust each tagger, from the predictions alone.

A span's share is the weight of the taggers that give it, over the weight of all that have a say:
those, the taggers that give a rival span, and the silent ones. A vote weighs by its tagger's
precision and a silence by its recall. Those are estimated in rounds, from the shares that each
tagger's spans get among the others.

Dawid and Skene's model multiplies likelihoods instead. It fails here, because taggers err on the
same hard spans: taken for independent witnesses, any two of them prove each other right.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ensemble.combiners.beliefs import belief
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.predictions import Predictions
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Bools, Floats, Ints, factorise, ranges

# benchmarks/panels.py chooses these three, and the threshold, with each panel left out in turn.
SILENCE = 0.8
"""What a silence weighs beside a typical vote, for each nat by which it is surprising."""
FRAGMENT = 0.3
"""How far a part of a span, of the same type, counts against the whole."""
SPECIALIST = 2.0
"""The vote of a tagger that nobody overlaps, which must outweigh others who look elsewhere."""

_ROUNDS = 4
_PRIOR_SPANS = 50
"""An estimate is drawn towards the broader one above it, as if that had this many spans."""
_PRIOR_RECALL = 0.8
_MOST_RECALL = 0.9
"""Agreement flatters recall, since what all taggers miss is never seen."""


@dataclass(frozen=True, eq=False)
class Ballots:
    """What each tagger (a column) says of each candidate span (a row)."""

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
        return cls(type_ids, gave, marked, beliefs / usual_beliefs, rivalry, ~marked * doubts)

    def shares(self, votes: Floats, silences: Floats, juries: Floats, doubt: float = 0) -> Floats:
        """Returns each span's share of the weight, before each jury.

        Args:
            votes: The weight of each tagger's spans, a row for each type.
            silences: The weight of its silence, likewise.
            juries: How far each tagger (a row) is heard in each jury.
            doubt: A weight against every span, so that one faint voice proves nothing.
        """
        weights = votes[self.type_ids]
        support = (self.support * weights) @ juries
        against = (self.rivalry * weights + self.silence * silences[self.type_ids]) @ juries
        return support / np.maximum(support + against + doubt, 1e-12)


class Trust(NamedTuple):
    votes: Floats
    """The weight of each tagger's spans, a row for each type. A typical one is 1."""
    silences: Floats
    likeness: Floats
    """For each pair of taggers, from 0 to 1, how nearly one is a copy of the other."""


def estimate_trust(predictions: Predictions, ballots: Ballots) -> Trust:
    likeness = _likeness(ballots.gave)
    voices = _credibility(predictions) / likeness.sum(axis=1)
    juries = 1 - likeness  # Nobody is judged by itself, or by its copies.

    def by_type(values: Floats | Bools) -> Floats:
        sums = [np.bincount(ballots.type_ids, own, len(predictions.types)) for own in values.T]
        return np.stack(sums, axis=1).astype(float)

    given = by_type(ballots.gave)
    is_seen = np.minimum((ballots.marked * voices) @ juries, 1)
    seen = _shrunk((ballots.gave * is_seen).sum(axis=0), given.sum(axis=0), 1.0, 5)

    votes, silences = np.ones_like(given) * voices, np.zeros_like(given)
    for _ in range(_ROUNDS):
        shares = ballots.shares(votes, silences, juries, doubt=0.05)
        odds = _relative_odds(by_type(shares * ballots.gave), given, voices)
        recall = _recall(by_type(shares * ballots.marked), by_type(shares), given)
        # The others can judge a tagger only as far as they look where it does.
        votes = voices * odds**seen * SPECIALIST ** (1 - seen)
        silences = voices * SILENCE * -np.log1p(-_MOST_RECALL * recall)
    return Trust(votes, silences, likeness)


def usual_belief(member: Annotation) -> float:
    """Returns a tagger's mean belief in its own spans, since each scores on a scale of its own."""
    own = belief(member, member.starts, member.ends, member.type_ids)
    return float(_shrunk(own.sum(), len(own), 1.0, 5))


def _relative_odds(right: Floats, given: Floats, voices: Floats) -> Floats:
    """Returns the odds that a tagger's span of each type is right, over those of any span."""
    of_all = _shrunk(right.sum(axis=0) @ voices, given.sum(axis=0) @ voices, 0.5, 2)
    of_tagger = _shrunk(right.sum(axis=0), given.sum(axis=0), of_all)
    precision = _shrunk(right, given, of_tagger, 2 * _PRIOR_SPANS)
    return precision / (1 - precision) * (1 - of_all) / of_all


def _recall(found: Floats, wanted: Floats, given: Floats) -> Floats:
    """Returns the share of each type that a tagger marks: none of a type that it never gives."""
    found, is_known = found * (given > 0), given > 0
    of_tagger = _shrunk(found.sum(axis=0), (wanted * is_known).sum(axis=0), _PRIOR_RECALL, 10)
    return _shrunk(found, wanted, np.minimum(of_tagger, given / (wanted + 1e-9)))


def _likeness(gave: Bools) -> Floats:
    """Compares the taggers on disputed spans, since good ones agree on the rest without copying."""
    speakers = gave.any(axis=0).sum()
    dispute = 1 - (gave.sum(axis=1) - 1) / max(speakers - 1, 1)
    both = gave.T @ (gave * dispute[:, None])
    either = both.diagonal()[:, None] + both.diagonal() - both
    likeness = (both / (either + 1)) ** 3  # Of Jaccard's index, only values near 1 show copying.
    np.fill_diagonal(likeness, 1)
    return likeness


def _credibility(predictions: Predictions) -> Floats:
    """Returns 1 for each tagger, or nearly 0 for one whose spans are unrelated to the words.

    Agreement cannot tell such noise from a specialist. But any real tagger tends to label a word
    alike where it recurs, far more often than chance would.
    """
    words = factorise(predictions.corpus.tokens)[1].astype(np.int64)
    recurrences = np.bincount(words) - 1

    def consistency(member: Annotation) -> Floats:
        its_words = words[ranges(member.starts, member.ends)]
        types = np.repeat(member.type_ids, member.ends - member.starts)
        _, pairs, alike = np.unique(
            its_words * len(member.types) + types, return_inverse=True, return_counts=True
        )
        by_chance = (np.bincount(types)[types] - 1) / max(len(words) - 1, 1)
        repeated = (alike[pairs] - 1) / np.maximum(recurrences[its_words], 1)
        return (repeated - by_chance)[recurrences[its_words] > 0]

    measured = map(consistency, predictions.members.values())
    sums, counts = np.transpose([(own.sum(), len(own)) for own in measured])
    # Thin evidence neither raises the bar nor fails it. Text that shows nothing sets none.
    bar = (_shrunk(sums, counts, 0.0, 20).max() - 0.1) / 5
    if bar <= 0:
        return np.ones(len(predictions))
    return np.clip(_shrunk(sums, counts, 1.0, 5) / bar, 0.01, 1) ** 2


def _shrunk(
    hits: Floats, trials: Floats | int, prior: Floats | float, strength: float = _PRIOR_SPANS
) -> Floats:
    return (hits + strength * prior) / (trials + strength)
