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
from ensemble.combiners.predictions import Predictions
from ensemble.core import machine
from ensemble.core.arrays import Bools, Ints, ints, ranges
from ensemble.core.schemes import BIO, Scheme, TagSet, scheme_named
from ensemble.search.bits import WORD, Bits, Lists, Sums, pack
from ensemble.search.scorers import Budget, Scorer

_SUBSETS_AT_ONCE = 256  # Few enough for their bits to stay in the processor's cache.
_BLOCKS_WORTH_THREADS = 8


def _distinct(*columns: Ints) -> tuple[Ints, Ints]:
    """Returns where each distinct row of these columns first occurs, and each row's number."""
    table = np.ascontiguousarray(np.column_stack(columns))
    rows = table.view(f"V{table.itemsize * table.shape[1]}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


class _Backers:
    """Sets of taggers, and how many of each set are in each of some subsets."""

    def __init__(self, backers: Bools) -> None:
        packed = np.packbits(backers, axis=1)
        firsts, self.ids = _distinct(packed)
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
        later = np.arange(1, len(starts) + 1), np.searchsorted(starts, ends)
        ones, others = np.repeat(later[0] - 1, later[1] - later[0]), ranges(*later)
        firsts, self._duel_of = _distinct(self._backers.ids[ones], self._backers.ids[others])
        self._duels = self._backers.ids[ones[firsts]], self._backers.ids[others[firsts]]
        self._rivals = np.append(ones, others)
        self._threats = Lists(np.append(others, ones), np.arange(2 * len(ones)), len(starts))

    def __call__(self, subsets: Bools, ks: Ints) -> Bits:
        votes = self._backers.votes(subsets)
        strengths = self._backers.strengths(subsets, votes)
        # Rivals share no tagger, so they tie only where neither has a vote.
        wins = pack(strengths.take(self._duels[0], 0) > strengths.take(self._duels[1], 0))
        wins = np.concatenate([wins.take(self._duel_of, 0), ~wins.take(self._duel_of, 0)])
        # A beaten rival beats nobody. Each pass settles one more link of such chains.
        beaten = self._threats.any(wins)
        while not np.array_equal(
            beaten, settled := self._threats.any(wins & ~beaten.take(self._rivals, 0))
        ):
            beaten = settled
        enough = np.stack([pack(votes >= k) for k in ks.tolist()], axis=1)
        return np.asarray(enough.take(self._backers.ids, 0) & ~beaten[:, None])


class _Ballots:
    """The distinct *patterns* of tags that the taggers give to a token, and each one's tags."""

    def __init__(self, predictions: Predictions, scheme: Scheme) -> None:
        codes = predictions.codes(scheme)
        claimed = np.flatnonzero(codes.any(axis=0))
        firsts, ids = _distinct(codes[:, claimed].T)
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
    def _by_pattern(self) -> tuple[_Backers, Lists]:
        backers = _Backers(self.backers)
        return backers, Lists(self.patterns, backers.ids, len(self._tokens))

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        backers, by_pattern = self._by_pattern
        most = by_pattern.reduce(np.maximum, backers.votes(subsets))
        return np.stack([self._tokens @ (most < needed) for needed in (ks, subsets.sum(axis=1))])


class _BitScorer(Scorer):
    budget = Budget(most_subsets=2**20, at_once=8192, beam_subsets=2**14, patience=None)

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
        overlaps_earlier = spans.starts < np.append(0, np.maximum.accumulate(spans.ends))[:-1]
        contested = overlaps_earlier | np.roll(overlaps_earlier, -1)
        # Spans with no rival and the same backers are elected together: one stands for all.
        own = np.where(contested, np.arange(len(spans)), -1)
        firsts, ids = _distinct(own, np.packbits(spans.votes, axis=1))
        kept = np.sort(firsts)
        rows = np.searchsorted(kept, firsts)[ids]
        self._elect = _Election(spans.votes[kept], spans.starts[kept], spans.ends[kept])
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
        claims, claim_of = np.unique(patterns * types + tagset.type_ids[tags], return_inverse=True)
        goes_on, continues = (np.flatnonzero(tagset.joins.any(axis)[tags]) for axis in (1, 0))
        self._claims = Lists(claim_of, np.arange(len(tags)), len(claims))

        # Each token has a place for each type that some tagger gives it.
        bounds = np.searchsorted(claims // types, ballots.pattern_of_token + np.array([[0], [1]]))
        claim = ranges(*bounds)
        token = np.repeat(np.arange(len(gold.corpus)), bounds[1] - bounds[0])
        type_id = claims[claim] % types
        places, cells = token * types + type_id, self.cells.of(token, type_id)
        before = _find(places, places - types)
        linked = np.flatnonzero((before >= 0) & ~gold.corpus.opens_sentence[token])
        linked = linked[np.isin(claim[before[linked]], claim_of[goes_on])]
        linked = linked[np.isin(claim[linked], claim_of[continues])]
        firsts, link = _distinct(claim[before[linked]], claim[linked])
        self._link_ends = claim[before[linked[firsts]]], claim[linked[firsts]]
        self._ends = [Lists(claim_of[b], b, len(claims)) for b in (goes_on, continues)]

        def link_into(tokens: Ints, type_ids: Ints) -> Ints:
            found = _find(places[linked], tokens * types + type_ids)
            return np.append(len(claims) + link, -1)[found]

        # A gold entity needs its first token's claim and its other tokens' links.
        lengths = gold.ends - gold.starts
        entity = np.repeat(np.arange(len(gold)), lengths)
        needs = link_into(ranges(gold.starts, gold.ends), gold.type_ids[entity])
        opening = _find(places, gold.starts * types + gold.type_ids)
        needs[np.cumsum(lengths) - lengths] = np.append(claim, -1)[opening]
        spoilers = [link_into(edge, gold.type_ids).tolist() for edge in (gold.starts, gold.ends)]
        cases: dict[tuple[frozenset[int], int, int], int] = {}
        findable, case_of = [], []
        for number, own in enumerate(np.split(needs, np.cumsum(lengths)[:-1])):
            if -1 not in (needed := frozenset(own.tolist())):
                findable.append(number)
                case = needed, spoilers[0][number], spoilers[1][number]
                case_of.append(cases.setdefault(case, len(cases)))
        self._needs = _lists([list(needed) for needed, *_ in cases])
        self._spoilers = _lists([[row for row in rows if row >= 0] for _, *rows in cases])

        gold_cells = self.cells.of(gold.starts, gold.type_ids)[findable]
        self._add = self._sums(
            (len(claims) + len(firsts) + ints(case_of), gold_cells),
            (claim, cells, 1),
            (len(claims) + link, cells[linked], -1),
        )

    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        elected = self._elect(subsets, ks)
        goes_on, continues = (
            lists.any(elected).take(claims, 0)
            for lists, claims in zip(self._ends, self._link_ends, strict=True)
        )
        rows = np.concatenate([self._claims.any(elected), goes_on & continues])
        found = ~(self._needs.any(~rows) | self._spoilers.any(rows))
        return self._add(np.concatenate([rows, found]))


def _find(rising: Ints, values: Ints) -> Ints:
    """Returns each value's place in a rising array, or -1."""
    places = np.searchsorted(rising, values)
    return np.where((places < len(rising)) & (np.append(rising, 0)[places] == values), places, -1)


def _lists(lists: list[list[int]]) -> Lists:
    numbers = np.repeat(np.arange(len(lists)), ints(map(len, lists)))
    return Lists(numbers, ints(row for rows in lists for row in rows), len(lists))
