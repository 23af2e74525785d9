"""Label consistency: a word that is usually in an entity of some type is probably in one here.

Taggers slip on single occurrences, and annotators skip repeats, so a word's other occurrences are
further votes. A token's *share* for a type is the sum of the shares of the spans of that type that
hold it, and a word's *rate* is the mean of those over its occurrences.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.methods.unsupervised.words import Words, word_hash
from ensemble.common.arrays import Floats, Ints, ints, ranges

# benchmarks/unlabelled.py cross-validates this, leaving out one data set at a time.
INSIDE = 2.5
"""Log-odds for a span, times the mean of (word's rate - correlation * token's share) within it."""

_BESIDE = 1.5
"""Log-odds against a span, times the rate of each word beside it that a longer rival takes in."""
_MIN_CORRELATION = 0.1
_PRIOR_TOKENS = 10
"""Pseudo-count that shrinks the correlation towards 0."""
_MAX_RATES = 20_000
"""Only the most frequent words keep their rates, so that a file stays small."""
_HASH_BITS = 32


@dataclass(frozen=True)
class Consistency:
    """What the words of one text showed. By default, nothing."""

    correlation: float = 0.0
    """The intraclass correlation of the shares of one word's tokens. It scales the adjustment."""
    rates: dict[str, dict[int, float]] = field(default_factory=dict, repr=False)
    """For each type, the rates of the words that recur, by their hashes."""

    @classmethod
    def fit(cls, candidates: CandidateSpans, shares: Floats, words: Words) -> Self:
        """Learns from the candidates' shares, unless a word says too little about its tags."""
        predictions, types = candidates.predictions, candidates.predictions.types
        if predictions.task == "tokens" or not len(candidates):
            return cls()
        seen = words.ids[predictions.coverage.positions()]
        uses = np.bincount(seen)
        cells, here = _token_shares(candidates, shares)
        tokens, type_ids = np.divmod(cells, len(types))
        recurs = uses[words.ids[tokens]] > 1
        word_ids, type_ids, here = words.ids[tokens[recurs]], type_ids[recurs], here[recurs]
        _, firsts, rows = np.unique(
            type_ids * len(uses) + word_ids, return_index=True, return_inverse=True
        )
        totals = np.bincount(rows, here)
        elsewhere = (totals[rows] - here) / (uses[word_ids] - 1)
        means = np.bincount(type_ids, here)[type_ids] / (uses[seen] > 1).sum()
        correlation = (elsewhere - means) @ here / ((here - means) @ here + _PRIOR_TOKENS)
        if correlation < _MIN_CORRELATION:
            return cls()

        word_ids, type_ids = word_ids[firsts], type_ids[firsts]
        counts = uses[word_ids]
        kept = counts > (np.sort(counts)[-_MAX_RATES - 1] if len(counts) > _MAX_RATES else 0)
        hashes = [word_hash(words.spellings[word]) for word in word_ids[kept].tolist()]
        rounded = (totals / counts)[kept].round(9).round(3).tolist()
        rates: dict[str, dict[int, float]] = {}
        # In order of hash, since the order of the text would give the words away.
        for kind, word, rate in sorted(zip(type_ids[kept].tolist(), hashes, rounded, strict=True)):
            rates.setdefault(types[kind], {})[word] = rate
        return cls(round(float(correlation), 4), rates)

    def adjust(self, candidates: CandidateSpans, shares: Floats) -> Floats:
        """Returns the shares, moved towards how their words are usually tagged."""
        corpus, (starts, ends, type_ids) = candidates.predictions.corpus, candidates.spans
        if not (self.rates and len(candidates)):
            return shares
        is_joined = np.zeros(len(corpus) + 1, dtype=bool)  # To the token before, by some tagger.
        is_given = candidates.vote_counts > 0
        is_joined[ranges(starts[is_given] + 1, ends[is_given])] = True
        firsts, stops = starts - is_joined[starts], ends + is_joined[ends]
        tokens, spans = ranges(firsts, stops), np.repeat(np.arange(len(starts)), stops - firsts)
        types = candidates.predictions.types
        here = _looked_up(*_token_shares(candidates, shares), tokens * len(types) + type_ids[spans])

        hashes = Words.of(corpus.tokens[token] for token in tokens.tolist()).hashes()
        numbers = ints(self._type_numbers.get(kind, -1) for kind in types)[type_ids[spans]]
        rates = _looked_up(*self._table, numbers << _HASH_BITS | hashes)
        is_known = (numbers >= 0) & (_looked_up(*self._known_words, hashes) > 0)

        inside = INSIDE * is_known * (rates - self.correlation * here) / (ends - starts)[spans]
        beside = -_BESIDE * np.where(is_known, rates, here)
        is_inside = (tokens >= starts[spans]) & (tokens < ends[spans])
        odds = np.exp(self.correlation * np.bincount(spans, np.where(is_inside, inside, beside)))
        return (shares * odds / (shares * odds + 1 - shares)).round(9)

    @cached_property
    def _type_numbers(self) -> dict[str, int]:
        return {kind: number for number, kind in enumerate(self.rates)}

    @cached_property
    def _table(self) -> tuple[Ints, Floats]:
        """The sorted keys, each a type's number and a word's hash, and their rates."""
        by_type = self.rates.values()
        keys = ints(n << _HASH_BITS | word for n, own in enumerate(by_type) for word in own)
        order = np.argsort(keys)
        return keys[order], np.array([rate for own in by_type for rate in own.values()])[order]

    @cached_property
    def _known_words(self) -> tuple[Ints, Floats]:
        hashes = np.unique(self._table[0] % 2**_HASH_BITS)
        return hashes, np.ones(len(hashes))


def _token_shares(candidates: CandidateSpans, shares: Floats) -> tuple[Ints, Floats]:
    """Returns a sparse table of tokens by types: its sorted flat indices, and their shares."""
    (starts, ends, type_ids), types = candidates.spans, candidates.predictions.types
    cells = ranges(starts, ends) * len(types) + np.repeat(type_ids, ends - starts)
    cells, rows = np.unique(cells, return_inverse=True)
    return cells, np.bincount(rows, np.repeat(shares, ends - starts)).clip(max=1)


def _looked_up(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    """Returns each wanted key's value, or 0. The keys are sorted, and there is at least one."""
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted, values[rows], 0)
