"""Systematic faults of one tagger, which are learned and then undone before the vote.

A tagger may take a word such as "the" or "'s" into its spans, or stop reading partway through long
documents. Neither is a judgement on the entities, so neither should count for or against them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.confidence import span_confidence
from ensemble.combiners.methods.unsupervised.words import Words, word_hash
from ensemble.common.arrays import Bools, Ints, ranges
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage
from ensemble.core.predictions import Predictions

_MAX_INSIDE = 0.4
"""A word is no part of names if under this share of its occurrences are inside one."""
_MIN_LEFT_OUT = 0.4
"""The share of the other taggers that must leave such a word out, where they mark the rest."""
_MIN_DISPUTES = 3
_MIN_UNREAD = 20
"""A tagger stopped reading if, at its usual rate, it would have found this many more spans."""


@dataclass(frozen=True)
class Habits:
    """What is undone in one tagger's predictions. By default, nothing."""

    leading: tuple[int, ...] = ()
    """Hashes of the words that are trimmed from the start of its spans."""
    trailing: tuple[int, ...] = ()
    reach: int | None = None
    """It reads about this many tokens of a document. After them and its last span, it abstains."""

    def undo(self, member: Annotation) -> Annotation:
        if self.reach is not None:
            member = _cut_short(member, self.reach)
        return self._trimmed(member) if self.leading or self.trailing else member

    def _trimmed(self, member: Annotation) -> Annotation:
        def is_among(hashes: tuple[int, ...], positions: Ints) -> Bools:
            words = Words.of(member.corpus.tokens[n] for n in positions.tolist())
            return np.isin(words.lower().hashes(), hashes)

        starts, ends = member.starts, member.ends
        scores = span_confidence(member, starts, ends, member.type_ids)
        starts = starts + (is_among(self.leading, starts) & (ends - starts > 1))
        ends = ends - (is_among(self.trailing, ends - 1) & (ends - starts > 1))
        # Token probabilities describe the untrimmed spans, so scores take their place.
        trimmed = replace(member, starts=starts, ends=ends, scores=scores, probabilities=None)
        return trimmed.in_order()


def without_habits(predictions: Predictions, habits: Sequence[Habits]) -> Predictions:
    """Returns the predictions with the taggers' habits undone: the same object if none has any."""
    if all(own == Habits() for own in habits):
        return predictions
    return predictions.with_members(list(map(Habits.undo, habits, predictions.members.values())))


def learn_habits(predictions: Predictions, words: Words) -> list[Habits]:
    """Returns each tagger's habits."""
    if predictions.task == "tokens":
        return [Habits()] * len(predictions)
    members, size = predictions.members.values(), len(predictions.corpus)
    opening = np.bincount(np.concatenate([own.starts for own in members]), minlength=size)
    closing = np.bincount(np.concatenate([own.ends - 1 for own in members]), minlength=size)
    words = words.lower()
    is_common = _is_common(words, opening, closing)

    def stray_words(edges: Ints, inward: int, spans_at: Ints) -> tuple[int, ...]:
        """Returns the common words at these edges that the others' spans tend to stop short of."""
        left_out, taken = spans_at[edges + inward], spans_at[edges] - 1
        is_judged = is_common[words.ids[edges]] & (left_out + taken > 0)
        shares = left_out[is_judged] / (left_out + taken)[is_judged]
        found, ids = np.unique(words.ids[edges[is_judged]], return_inverse=True)
        is_stray = np.bincount(ids, shares > 0) >= _MIN_DISPUTES
        is_stray &= (np.bincount(ids, shares) / np.bincount(ids)).round(9) >= _MIN_LEFT_OUT
        return tuple(sorted(word_hash(words.spellings[word]) for word in found[is_stray]))

    habits, all_starts = [], np.flatnonzero(opening)
    for own in members:
        is_long = own.ends - own.starts > 1
        leading = stray_words(own.starts[is_long], 1, opening)
        trailing = stray_words(own.ends[is_long] - 1, -1, closing)
        habits.append(Habits(leading, trailing, _reach(own, all_starts)))
    return habits


def _is_common(words: Words, opening: Ints, closing: Ints) -> Bools:
    """Tells, for each word, whether it is usually outside names or starts with punctuation.

    `opening` and `closing` count the spans that start and end on each token. A token is inside a
    name by the share of the spans on it or beside it that hold it, so silent taggers do not count.
    """
    holding = np.cumsum(opening - closing) + closing
    inside = np.flatnonzero(holding)
    beside = np.maximum(
        opening.take(inside + 1, mode="clip"), closing.take(inside - 1, mode="clip")
    )
    shares = holding[inside] / np.maximum(holding[inside], beside)
    uses = np.bincount(words.ids)
    rates = np.bincount(words.ids[inside], shares, len(uses)) / uses
    is_punctuation = np.array([not word[:1].isalnum() for word in words.spellings], dtype=bool)
    return np.asarray((rates.round(9) < _MAX_INSIDE) | is_punctuation)


def _reach(member: Annotation, all_starts: Ints) -> int | None:
    """Returns how far a tagger reads, if past some offset only the others find spans."""
    bounds = member.corpus.document_bounds
    read = _last_ends(member) - bounds[:-1]
    furthest = read.max(initial=0)
    is_cut = (read > 0) & (np.diff(bounds) > furthest)
    if not is_cut.any():
        return None
    seen = member.coverage.starts, member.coverage.ends
    found = all_starts[ranges(*np.searchsorted(all_starts, seen))]
    beyond = (found - bounds[np.searchsorted(bounds, found, "right") - 1] >= furthest).sum()
    if beyond * len(member) < _MIN_UNREAD * (len(found) - beyond):
        return None
    # A limit in subwords is fewer tokens in some texts.
    return int(np.quantile(read[is_cut], 0.25))


def _cut_short(member: Annotation, reach: int) -> Annotation:
    bounds, size = member.corpus.document_bounds, len(member.corpus)
    stops = np.clip(bounds[:-1] + reach, _last_ends(member), bounds[1:])
    is_read = Coverage.of(bounds[:-1], stops).mask(size) & member.coverage.mask(size)
    return member.covering(Coverage.of_mask(is_read))


def _last_ends(member: Annotation) -> Ints:
    """Returns the end of its last span in each document, or the start of one where it has none."""
    bounds = member.corpus.document_bounds
    furthest = np.append(0, np.maximum.accumulate(member.ends))
    return np.maximum(furthest[np.searchsorted(member.starts, bounds[1:])], bounds[:-1])
