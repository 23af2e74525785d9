"""Scores `vote` and `span` for many subsets and every k at once, without building any output.

Whether a token's tag or a span is elected depends only on its *backers*, the taggers that give
it, and on its rivals' backers. These mostly repeat, so each distinct case is judged once, as a
row of bits with one for each k and subset, and then counted as often as it occurs.
"""

from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common import machine
from ensemble.common.arrays import Bools, Ints, ranges
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, Scheme, TagSet, scheme_named
from ensemble.search.bits import WORD, Bits, Sets, Sums, distinct, pack
from ensemble.search.scorers import Budget, Scorer

_SUBSETS_AT_ONCE = 256  # Few enough for their bits to stay in the processor's cache.
_BLOCKS_WORTH_THREADS = 8


class _Backers:
    """Sets of taggers, and how many of each set are in each of some subsets."""

    def __init__(self, backers: Bools) -> None:
        packed = np.packbits(backers, axis=1)
        firsts, self.ids = distinct(packed)
        self._bytes = packed[firsts].T
        self._taggers = backers.shape[1]

    def votes(self, subsets: Bools) -> Ints:
        return self._join(np.add, subsets.T)

    def strengths(self, subsets: Bools, votes: Ints) -> Ints:
        """Returns numbers that rank the sets by their votes, and then by their earliest tagger."""
        earliness = self._join(np.maximum, subsets.T * np.arange(self._taggers, 0, -1)[:, None])
        base = np.min_scalar_type((self._taggers + 1) ** 2).type(self._taggers + 1)
        return np.asarray(votes.astype(base.dtype) * base + earliness)

    def _join(self, operation: np.ufunc, values: Ints | Bools) -> Ints:
        """Joins the values of each set's taggers, by a table for every eight taggers."""
        small = values.astype(np.min_scalar_type(self._taggers))
        joined = np.zeros((self._bytes.shape[1], values.shape[1]), small.dtype)
        for number, byte in enumerate(self._bytes):
            table = np.zeros((256, values.shape[1]), small.dtype)
            for bit in range(8):
                if (tagger := 8 * number + 7 - bit) < self._taggers:
                    operation(table[: 1 << bit], small[tagger], out=table[1 << bit : 2 << bit])
                else:
                    table[1 << bit : 2 << bit] = table[: 1 << bit]
            operation(joined, table.take(byte, 0), out=joined)
        return joined


class _Election:
    """Candidates that stay if k taggers back them, and no stronger rival of theirs stays."""

    def __init__(self, backers: Bools, starts: Ints, ends: Ints) -> None:
        """Rivals are the candidates whose ranges overlap. They must be sorted by start."""
        self._backers = _Backers(backers)
        ids, numbers = self._backers.ids, np.arange(len(starts))
        reach = np.searchsorted(starts, ends)
        ones, others = np.repeat(numbers, reach - numbers - 1), ranges(numbers + 1, reach)
        firsts, duel = distinct(ids[ones], ids[others])
        self._duels = ids[ones[firsts]], ids[others[firsts]]
        self._duel_won = np.append(duel, len(firsts) + duel)
        self._threats = Sets(np.append(others, ones), np.arange(2 * len(ones)), len(starts))
        self._rivals = self._threats.ids[np.append(ones, others)]
        firsts, self.rows = distinct(ids, self._threats.ids)
        """Each candidate's row. Those with the same backers and no rival share one."""
        self._cases = ids[firsts], self._threats.ids[firsts]

    def __call__(self, subsets: Bools, ks: Ints) -> Bits:
        votes = self._backers.votes(subsets)
        strengths = self._backers.strengths(subsets, votes)
        # Rivals share no tagger, so they tie only where neither has a vote.
        wins = pack(strengths.take(self._duels[0], 0) > strengths.take(self._duels[1], 0))
        wins = np.concatenate([wins, ~wins]).take(self._duel_won, 0)
        # A beaten rival beats nobody. Each pass settles one more link of such chains.
        beaten = self._threats.any(wins)
        while not np.array_equal(
            beaten, settled := self._threats.any(wins & ~beaten.take(self._rivals, 0))
        ):
            beaten = settled
        enough = np.stack([pack(votes >= k) for k in ks.tolist()], axis=1)
        elected: Bits = enough.take(self._cases[0], 0)
        elected &= ~beaten.take(self._cases[1], 0)[:, None]
        return elected


class _Ballots:
    """The distinct *patterns* of tags that the taggers give to a token, and each one's tags."""

    def __init__(self, predictions: Predictions, scheme: Scheme) -> None:
        codes = predictions.codes(scheme)
        claimed = np.flatnonzero(codes.any(axis=0))
        firsts, ids = distinct(codes[:, claimed].T)
        patterns = codes[:, claimed[firsts]].T
        self.pattern_of_token = np.full(len(predictions.corpus), -1)
        """-1 where every tagger says O."""
        self.pattern_of_token[claimed] = ids
        self._tokens = np.bincount(ids)

        tags = int(codes.max(initial=0)) + 1
        keys = np.unique(patterns + tags * np.arange(len(patterns))[:, None])
        self.patterns, self.tags = np.divmod(keys, tags)
        self.backers = patterns[self.patterns] == self.tags[:, None]

    @cached_property
    def _by_pattern(self) -> tuple[_Backers, Sets]:
        backers = _Backers(self.backers)
        return backers, Sets(self.patterns, backers.ids, len(self._tokens))

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        backers, by_pattern = self._by_pattern
        most = by_pattern.reduce(np.maximum, backers.votes(subsets))
        tokens = np.bincount(by_pattern.ids, self._tokens).astype(int)
        return np.stack([tokens @ (most < needed) for needed in (ks, subsets.sum(axis=1))])


class _BitScorer(Scorer):
    budget = Budget(most_subsets=2**20, at_once=8192, beam_subsets=2**14, patience=8)

    @cached_property
    def _ballots(self) -> _Ballots:
        return _Ballots(self.predictions, self._scheme)

    @property
    def _scheme(self) -> Scheme:
        return BIO

    @abstractmethod
    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        """Returns a row for each cell of correct counts, then of predicted, by k and subset."""

    def count(self, subsets: Bools, ks: Ints) -> Ints:
        if self.predictions.task == "tokens":  # The commonest label wins at any k.
            ks = np.ones_like(ks)
        padded = np.pad(subsets, ((0, -len(subsets) % WORD), (0, 0)))
        blocks = np.split(padded, range(_SUBSETS_AT_ONCE, len(padded), _SUBSETS_AT_ONCE))
        count = partial(self._count_block, ks=ks)
        if len(blocks) < _BLOCKS_WORTH_THREADS:
            parts = list(map(count, blocks))
        else:
            with ThreadPoolExecutor(machine.threads()) as pool:
                parts = list(pool.map(count, blocks))
        counts = np.concatenate(parts, axis=-1)[..., : len(subsets)]
        return counts.reshape(2, *self.cells.shape, len(ks), -1).transpose(0, 1, 4, 3, 2)

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        blocks = (slice(n, n + _SUBSETS_AT_ONCE) for n in range(0, len(ks), _SUBSETS_AT_ONCE))
        return np.hstack([self._ballots.agreement(subsets[b], ks[b]) for b in blocks])

    def _sums(self, correct: tuple[Ints, Ints], *predicted: tuple[Ints, Ints, int]) -> Sums:
        """Plans the totals, from the rows that count, their cells, and +1 or -1."""
        cells = self.cells.size
        terms = [(*correct, 1), *((rows, cells + at, sign) for rows, at, sign in predicted)]
        rows, totals, signs = zip(*terms, strict=True)
        weights = np.repeat(signs, list(map(len, rows)))
        return Sums(np.concatenate(rows), np.concatenate(totals), weights, 2 * cells)


class FastSpanVote(_BitScorer):
    def __post_init__(self) -> None:
        spans = CandidateSpans.of(self.predictions)
        self._elect = _Election(spans.votes, spans.starts, spans.ends)
        rows = self._elect.rows
        cells, right = self.cells.of(spans.starts, spans.type_ids), spans.found_in(self.gold)
        self._add = self._sums((rows[right], cells[right]), (rows, cells, 1))

    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        return self._add(self._elect(subsets, ks))


class FastVote(_BitScorer):
    """Counts entities from the tags that the tokens elect.

    A *claim* is that a pattern elects a tag of some type, and a *link* that two neighbours'
    tags join into one entity. There are as many entities as claims less links, and a gold one
    is found where it is linked throughout, and not to the tokens around it.
    """

    @property
    def _scheme(self) -> Scheme:
        return BIO if self.predictions.task == "tokens" else scheme_named(self.vote_scheme)

    def __post_init__(self) -> None:
        ballots, gold, types = self._ballots, self.gold, len(self.predictions.types)
        tagset, tagged = TagSet(self._scheme, self.predictions.types), ballots.tags > 0
        patterns, tags = ballots.patterns[tagged], ballots.tags[tagged]
        self._elect = _Election(ballots.backers[tagged], patterns, patterns + 1)

        # A claim has three sets of tags: all its type's, those that go on, and those that continue.
        claims, claim_of = np.unique(patterns * types + tagset.type_ids[tags], return_inverse=True)
        joins = np.stack([tagset.joins.any(axis=1), tagset.joins.any(axis=0)])
        kind, ballot = np.nonzero(np.vstack([tags > 0, joins[:, tags]]))
        owners = kind * len(claims) + claim_of[ballot]
        self._tags = Sets(owners, self._elect.rows[ballot], 3 * len(claims))
        rows = np.where(np.isin(np.arange(3 * len(claims)), owners), self._tags.ids, -1)

        # Each token has a place for each type that some tagger gives it.
        first, last = np.searchsorted(
            claims // types, np.add.outer((0, 1), ballots.pattern_of_token)
        )
        token, claim = np.repeat(np.arange(len(first)), last - first), ranges(first, last)
        places = token * types + claims[claim] % types
        claimed, goes_on, continues = rows.reshape(3, -1)[:, claim]
        before = _look_up(places, goes_on, places - types)
        linked = (before >= 0) & (continues >= 0) & ~gold.corpus.opens_sentence[token]
        firsts, links = distinct(before[linked], continues[linked])
        self._links = before[linked][firsts], continues[linked][firsts]
        links += self._tags.count

        findable, found = self._plan_gold(places, claimed, places[linked], links)
        cells = self.cells.of(token, places % types)
        gold_cells = self.cells.of(gold.starts, gold.type_ids)[findable]
        self._add = self._sums(
            (self._tags.count + len(firsts) + found, gold_cells),
            (claimed, cells, 1),
            (links, cells[linked], -1),
        )

    def _plan_gold(
        self, places: Ints, claims: Ints, linked_places: Ints, links: Ints
    ) -> tuple[Bools, Ints]:
        """Returns which gold entities some vote might find, and the row of each that it might."""
        gold, types = self.gold, len(self.gold.types)
        lengths = gold.ends - gold.starts
        entity = np.repeat(np.arange(len(gold)), lengths)
        inside = ranges(gold.starts, gold.ends) * types + gold.type_ids[entity]
        opening = np.cumsum(lengths) - lengths
        needs = _look_up(linked_places, links, inside)
        needs[opening] = _look_up(places, claims, inside[opening])
        findable = np.minimum.reduceat(needs, opening) >= 0
        self._needs = Sets(entity[findable[entity]], needs[findable[entity]], len(gold))

        edges = np.stack([gold.starts, gold.ends]) * types + gold.type_ids
        spoilers = _look_up(linked_places, links, edges)
        self._spoilers = Sets(np.nonzero(spoilers >= 0)[1], spoilers[spoilers >= 0], len(gold))
        cases = self._needs.ids[findable], self._spoilers.ids[findable]
        firsts, found = distinct(*cases)
        self._cases = cases[0][firsts], cases[1][firsts]
        return findable, found

    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        tags = self._tags.any(self._elect(subsets, ks))
        rows = np.concatenate([tags, tags.take(self._links[0], 0) & tags.take(self._links[1], 0)])
        missed = self._needs.any(~rows).take(self._cases[0], 0)
        missed |= self._spoilers.any(rows).take(self._cases[1], 0)
        return self._add(np.concatenate([rows, ~missed]))


def _look_up(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """Returns the value of each wanted key, or -1 where the rising `keys` do not have it."""
    places = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, 0)[places] == wanted, np.append(values, -1)[places], -1)
