"""Scores `vote` and `span` for many subsets and every k at once, without building any output.

Whether a tag or a span is kept depends only on its *voters*, the taggers that predict it, and on
the voters of its *rivals*, the candidates that overlap it. These mostly repeat, so each distinct
case is decided once, as a row of bits with one for each k and subset, and weighted by its count.
"""

from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.common import machine
from ensemble.common.arrays import Bools, Ints, ranges
from ensemble.core.overlaps import overlapping_pairs
from ensemble.core.predictions import Predictions, has_quorum
from ensemble.core.schemes import BIO, Scheme, TagSet, scheme_named
from ensemble.search.bits import WORD, BitCounter, Bits, RowGroups, pack, unique_rows
from ensemble.search.scorers import MAJORITY_K, Budget, Scorer

_BLOCK_SIZE = 256  # Few enough for their bits to stay in the processor's cache.
_MIN_BLOCKS_FOR_THREADS = 8


class _VoterSets:
    """Sets of taggers, and how many of each set are in each of some subsets."""

    def __init__(self, voters: Bools) -> None:
        packed = np.packbits(voters, axis=1)
        firsts, self.ids = unique_rows(packed)
        self._bytes = packed[firsts].T
        self._taggers = voters.shape[1]

    def votes(self, subsets: Bools) -> Ints:
        return self._join(np.add, subsets.T)

    def priorities(self, subsets: Bools, votes: Ints) -> Ints:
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


class _ThresholdVote:
    """Keeps each candidate that has k votes, unless a rival of higher priority is kept."""

    def __init__(self, voters: Bools, present: Bools, starts: Ints, ends: Ints) -> None:
        """Rivals overlap, and have the same taggers present. Candidates are sorted by start."""
        self._voters, self._present = _VoterSets(voters), _VoterSets(present)
        ids = self._voters.ids
        ones, others = overlapping_pairs(starts, ends)
        firsts, pair = unique_rows(ids[ones], ids[others])
        self._pairs = ids[ones[firsts]], ids[others[firsts]]
        self._pair_outcomes = np.append(pair, len(firsts) + pair)
        self._conflicts = RowGroups(np.append(others, ones), np.arange(2 * len(ones)), len(starts))
        self._rivals = self._conflicts.ids[np.append(ones, others)]
        firsts, self.rows = unique_rows(ids, self._conflicts.ids, self._present.ids)
        """Each candidate's row. Those alike in voters and presence, with no rival, share one."""
        # A turnout is a set of voters with the set of taggers present: all that a quorum needs.
        distinct, turnouts = unique_rows(ids, self._present.ids)
        self._turnouts = ids[distinct], self._present.ids[distinct]
        self._cases = turnouts[firsts], self._conflicts.ids[firsts]

    def __call__(self, subsets: Bools, ks: Ints) -> Bits:
        votes = self._voters.votes(subsets)
        priorities = self._voters.priorities(subsets, votes)
        # Rivals share no tagger, so they tie only where neither has a vote.
        wins = pack(priorities.take(self._pairs[0], 0) > priorities.take(self._pairs[1], 0))
        wins = np.concatenate([wins, ~wins]).take(self._pair_outcomes, 0)
        # A beaten rival beats nobody. Each pass settles one more link of such chains.
        beaten = self._conflicts.any(wins)
        while not np.array_equal(
            beaten, settled := self._conflicts.any(wins & ~beaten.take(self._rivals, 0))
        ):
            beaten = settled
        votes = votes.take(self._turnouts[0], 0)
        present = self._present.votes(subsets).take(self._turnouts[1], 0)
        enough = np.stack([pack(has_quorum(votes, present, k)) for k in ks.tolist()], axis=1)
        kept: Bits = enough.take(self._cases[0], 0)
        kept &= ~beaten.take(self._cases[1], 0)[:, None]
        return kept


class _TagPatterns:
    """The distinct *patterns* of tags that the taggers give to a token, and each one's tags."""

    def __init__(self, predictions: Predictions, scheme: Scheme) -> None:
        codes = predictions.codes_or_absent(scheme)
        claimed = np.flatnonzero(codes.any(axis=0))
        firsts, ids = unique_rows(codes[:, claimed].T)
        patterns = codes[:, claimed[firsts]].T
        self.pattern_of_token = np.full(len(predictions.corpus), -1)
        """-1 where every tagger is present, and says O."""
        self.pattern_of_token[claimed] = ids
        self._tokens = np.bincount(ids)

        tags = int(codes.max(initial=0)) + 1
        keys = np.unique(patterns.clip(min=0) + tags * np.arange(len(patterns))[:, None])
        self.patterns, self.tags = np.divmod(keys, tags)
        self.voters = patterns[self.patterns] == self.tags[:, None]
        self.present = patterns[self.patterns] >= 0

    @cached_property
    def _by_pattern(self) -> tuple[_VoterSets, RowGroups]:
        voters = _VoterSets(self.voters)
        return voters, RowGroups(self.patterns, voters.ids, len(self._tokens))

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        voters, by_pattern = self._by_pattern
        votes = voters.votes(subsets)
        most, present = (by_pattern.reduce(each, votes) for each in (np.maximum, np.add))
        needed = np.where(ks == MAJORITY_K, present // 2 + 1, ks)
        tokens = np.bincount(by_pattern.ids, self._tokens).astype(int)
        return np.stack([tokens @ ((most < needed) & (present > 0)), tokens @ (most < present)])


class _BitScorer(Scorer):
    budget = Budget(max_subsets=2**20, batch_size=8192, beam_subsets=2**14, patience=8)

    @classmethod
    def handles(cls, predictions: Predictions) -> bool:
        """Where spans overlap, which of them are rivals depends on the subset."""
        return predictions.is_flat

    @cached_property
    def _tag_patterns(self) -> _TagPatterns:
        return _TagPatterns(self.predictions, self._scheme)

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
        blocks = np.split(padded, range(_BLOCK_SIZE, len(padded), _BLOCK_SIZE))
        count = partial(self._count_block, ks=ks)
        if len(blocks) < _MIN_BLOCKS_FOR_THREADS:
            parts = list(map(count, blocks))
        else:
            with ThreadPoolExecutor(machine.threads()) as pool:
                parts = list(pool.map(count, blocks))
        counts = np.concatenate(parts, axis=-1)[..., : len(subsets)]
        return counts.reshape(2, *self.grid.shape, len(ks), -1).transpose(0, 1, 4, 3, 2)

    def agreement(self, subsets: Bools, ks: Ints) -> Ints:
        blocks = (slice(n, n + _BLOCK_SIZE) for n in range(0, len(ks), _BLOCK_SIZE))
        return np.hstack([self._tag_patterns.agreement(subsets[b], ks[b]) for b in blocks])

    def _plan(self, correct: tuple[Ints, Ints], *predicted: tuple[Ints, Ints, int]) -> BitCounter:
        """Plans the totals, from the rows that count, their cells, and +1 or -1."""
        cells = self.grid.size
        terms = [(*correct, 1), *((rows, cells + at, sign) for rows, at, sign in predicted)]
        rows, totals, signs = zip(*terms, strict=True)
        weights = np.repeat(signs, list(map(len, rows)))
        return BitCounter(np.concatenate(rows), np.concatenate(totals), weights, 2 * cells)


class FastSpanVote(_BitScorer):
    @classmethod
    def handles(cls, predictions: Predictions) -> bool:
        return predictions.is_flat and predictions.gives_flat and predictions.covers_whole_sentences

    def __post_init__(self) -> None:
        spans = CandidateSpans.of(self.predictions)
        self._vote = _ThresholdVote(spans.votes, spans.present, spans.starts, spans.ends)
        rows = self._vote.rows
        cells, is_correct = self.grid.of(spans.starts, spans.type_ids), spans.found_in(self.gold)
        self._counter = self._plan((rows[is_correct], cells[is_correct]), (rows, cells, 1))

    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        return self._counter(self._vote(subsets, ks))


class FastVote(_BitScorer):
    """Counts entities from the tags that win the vote on each token.

    A *claim* is that a tag of some type wins in a pattern, and a *link* that two neighbours'
    tags join into one entity. There are as many entities as claims less links, and a gold one
    is found where it is linked throughout, and not to the tokens around it.
    """

    @property
    def _scheme(self) -> Scheme:
        return BIO if self.predictions.task == "tokens" else scheme_named(self.vote_scheme)

    def __post_init__(self) -> None:
        tag_patterns, gold, types = self._tag_patterns, self.gold, len(self.predictions.types)
        tagset, tagged = TagSet(self._scheme, self.predictions.types), tag_patterns.tags > 0
        patterns, tags = tag_patterns.patterns[tagged], tag_patterns.tags[tagged]
        voters, present = tag_patterns.voters[tagged], tag_patterns.present[tagged]
        self._vote = _ThresholdVote(voters, present, patterns, patterns + 1)

        # A claim has three sets of tags: all of its type, those before a link, and those after.
        claims, claim_of = np.unique(patterns * types + tagset.type_ids[tags], return_inverse=True)
        joins = np.stack([tagset.joins.any(axis=1), tagset.joins.any(axis=0)])
        kind, tag_row = np.nonzero(np.vstack([tags > 0, joins[:, tags]]))
        owners = kind * len(claims) + claim_of[tag_row]
        self._tags = RowGroups(owners, self._vote.rows[tag_row], 3 * len(claims))
        rows = np.where(np.isin(np.arange(3 * len(claims)), owners), self._tags.ids, -1)

        # Each token has a place for each type that some tagger gives it.
        first, last = np.searchsorted(
            claims // types, np.add.outer((0, 1), tag_patterns.pattern_of_token)
        )
        token, claim = np.repeat(np.arange(len(first)), last - first), ranges(first, last)
        places = token * types + claims[claim] % types
        claimed, goes_on, continues = rows.reshape(3, -1)[:, claim]
        before = _look_up(places, goes_on, places - types)
        linked = (before >= 0) & (continues >= 0) & ~gold.corpus.opens_sentence[token]
        firsts, links = unique_rows(before[linked], continues[linked])
        self._links = before[linked][firsts], continues[linked][firsts]
        links += self._tags.count

        findable, found = self._plan_gold(places, claimed, places[linked], links)
        cells = self.grid.of(token, places % types)
        gold_cells = self.grid.of(gold.starts, gold.type_ids)[findable]
        self._counter = self._plan(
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
        required = _look_up(linked_places, links, inside)
        required[opening] = _look_up(places, claims, inside[opening])
        findable = np.minimum.reduceat(required, opening) >= 0
        self._required = RowGroups(entity[findable[entity]], required[findable[entity]], len(gold))

        edges = np.stack([gold.starts, gold.ends]) * types + gold.type_ids
        vetoes = _look_up(linked_places, links, edges)
        self._vetoes = RowGroups(np.nonzero(vetoes >= 0)[1], vetoes[vetoes >= 0], len(gold))
        cases = self._required.ids[findable], self._vetoes.ids[findable]
        firsts, found = unique_rows(*cases)
        self._cases = cases[0][firsts], cases[1][firsts]
        return findable, found

    def _count_block(self, subsets: Bools, ks: Ints) -> Ints:
        tags = self._tags.any(self._vote(subsets, ks))
        rows = np.concatenate([tags, tags.take(self._links[0], 0) & tags.take(self._links[1], 0)])
        missed = self._required.any(~rows).take(self._cases[0], 0)
        missed |= self._vetoes.any(rows).take(self._cases[1], 0)
        return self._counter(np.concatenate([rows, ~missed]))


def _look_up(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """Returns the value of each wanted key, or -1 where the rising `keys` do not have it."""
    places = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, 0)[places] == wanted, np.append(values, -1)[places], -1)
