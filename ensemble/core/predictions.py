"""The aligned predictions of named taggers: all that a combiner sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Bools, Ints, ranges
from ensemble.common.results import percent, printable
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import Overlaps, overlapping_pairs
from ensemble.core.schemes import BIO, OUTSIDE, Scheme, TagSet, Task

LabelMap = dict[str, dict[str, str]]
"""For each tagger, the new names of its types."""
_MAX_LISTED = 5


class Agreement(NamedTuple):
    no_agreements: int
    """Tokens on which no tag, O included, has k votes."""
    disagreements: int
    """Tokens on which the taggers who saw them are not unanimous."""


class TagVotes(NamedTuple):
    """The vote on each token that some tagger tags. O is not counted."""

    tokens: Ints
    winners: Ints
    """The commonest tag's id. Of two that tie, the earlier tagger's."""
    votes: Ints
    """The number of taggers who give that tag."""
    total: Ints
    """The number who give any tag."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """A tagger is *present* on the tokens that it covers, and abstains elsewhere."""

    members: Mapping[str, Annotation]
    """In tie-break order, over one corpus and one list of types."""
    label_map: LabelMap = field(default_factory=dict)
    """The renaming of types that has already been applied."""
    overlaps: Overlaps | None = None
    """What a combination of them may hold. By default, only overlaps that some tagger holds."""
    prefer: str | None = None
    """The tagger that the user knows to be the best."""
    _codes: dict[tuple[str, Scheme], Ints] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def corpus(self) -> Corpus:
        return next(iter(self.members.values())).corpus

    @property
    def types(self) -> tuple[str, ...]:
        return next(iter(self.members.values())).types

    @property
    def task(self) -> Task:
        return next(iter(self.members.values())).task

    @property
    def with_probabilities(self) -> tuple[str, ...]:
        return tuple(name for name, p in self.members.items() if p.probabilities is not None)

    @property
    def with_scores(self) -> tuple[str, ...]:
        """The taggers that have a score for each span, and no token probabilities."""
        members = self.members.items()
        return tuple(n for n, p in members if p.scores is not None and p.probabilities is None)

    @property
    def is_flat(self) -> bool:
        return all(member.overlaps == "flat" for member in self.members.values())

    @property
    def gives_flat(self) -> bool:
        """Whether a combination of them must be flat."""
        return self.overlaps == "flat" or (self.overlaps is None and self.is_flat)

    @property
    def is_partial(self) -> bool:
        """Whether any tagger abstains anywhere."""
        return any(member.covered is not None for member in self.members.values())

    @property
    def covers_whole_sentences(self) -> bool:
        """Whether every tagger saw either all of a sentence or none of it."""
        seen = [member.coverage for member in self.members.values()]
        edges = np.hstack([[own.starts, own.ends] for own in seen])
        return bool(np.isin(edges, self.corpus.sentence_bounds).all())

    @cached_property
    def coverage(self) -> Coverage:
        """The tokens that any tagger saw."""
        if not self.is_partial:
            return Coverage.whole(len(self.corpus))
        return Coverage.union([member.coverage for member in self.members.values()])

    def shares_seen(self) -> dict[str, float]:
        """Returns the share of the tokens that each tagger saw, or nothing if all saw all."""
        if not self.is_partial:
            return {}
        return {name: own.coverage.size / len(self.corpus) for name, own in self.members.items()}

    def present(self, starts: Ints, ends: Ints) -> Bools:
        """Returns whether each tagger saw all of each span, shaped (spans, taggers)."""
        return np.column_stack([m.coverage.contains(starts, ends) for m in self.members.values()])

    def present_counts(self, starts: Ints, ends: Ints) -> Ints:
        """Counts the taggers who saw all of each span, with no table. Starts must be sorted."""
        partial = [m.covered for m in self.members.values() if m.covered is not None]
        counts = np.full(len(starts), len(self) - len(partial), dtype=np.int32)
        for seen in partial:
            inside = ranges(*np.searchsorted(starts, [seen.starts, seen.ends]))
            counts[inside] += seen.contains(starts[inside], ends[inside])
        return counts

    def present_by_token(self) -> Ints:
        """Counts the taggers who saw each token."""
        if not self.is_partial:
            return np.full(len(self.corpus), len(self), dtype=np.int32)
        changes = np.zeros(len(self.corpus) + 1, dtype=np.int32)
        for member in self.members.values():
            changes[member.coverage.starts] += 1
            changes[member.coverage.ends] -= 1
        return np.cumsum(changes[:-1], dtype=np.int32)

    def present_on(self, tokens: Bools) -> tuple[str, ...]:
        """Returns the taggers who saw any of these tokens."""
        before = np.append(0, np.cumsum(tokens))
        seen = {name: member.coverage for name, member in self.members.items()}
        return tuple(n for n, own in seen.items() if (before[own.ends] > before[own.starts]).any())

    def select(self, names: Sequence[str]) -> "Predictions":
        if tuple(names) == self.names:
            return self
        return replace(self, members={name: self.members[name] for name in names})

    def with_members(self, members: Sequence[Annotation]) -> "Predictions":
        """Returns these annotations under the same names and settings."""
        return replace(self, members=dict(zip(self.names, members, strict=True)), _codes={})

    def take(self, positions: Ints) -> "Predictions":
        """Returns the predictions for the tokens at these sorted positions."""
        return self.with_members([member.take(positions) for member in self.members.values()])

    def renamed(self, label_map: LabelMap) -> "Predictions":
        """Applies a label map, and drops from `types` the old names that no span has any more."""
        renamed = [member.renamed(label_map.get(name, {})) for name, member in self.members.items()]
        kept = {member.types[n] for member in renamed for n in np.unique(member.type_ids)}
        kept.update(*(pairs.values() for pairs in label_map.values()))
        unused = {old: OUTSIDE for pairs in label_map.values() for old in pairs.keys() - kept}
        members = with_shared_types([member.renamed(unused) for member in renamed])
        return replace(self.with_members(members), label_map=label_map)

    def levels(self) -> list["Predictions"]:
        """Splits the spans into flat predictions, from the outermost inwards.

        A span is on the same level for all who give it: just below every longer span that some
        tagger gives together with it. So its votes stay together, whoever missed the outer one.
        """
        if self.is_flat:
            return [self]
        members = list(self.members.values())
        pooled = Annotation.union(members)
        ids = [pooled.index_of(own.starts, own.ends, own.type_ids) for own in members]
        pairs = np.hstack(
            [
                own_ids[np.stack(overlapping_pairs(own.starts, own.ends))]
                for own, own_ids in zip(members, ids, strict=True)
            ]
        )
        longest_first = np.argsort(pooled.starts - pooled.ends, kind="stable")
        outer, inner = longest_first[np.sort(np.argsort(longest_first)[pairs], axis=0)]
        depths = np.zeros(len(pooled), dtype=int)
        while (depths[inner] <= depths[outer]).any():
            np.maximum.at(depths, inner, depths[outer] + 1)

        def level(own: Annotation, kept: Bools, depth: int) -> Annotation:
            is_whole = depth == 0 and kept.all()  # Only then do its probabilities describe it.
            return own if is_whole else replace(own.select(kept), probabilities=None)

        return [
            self.with_members(
                [level(m, depths[i] == depth, depth) for m, i in zip(members, ids, strict=True)]
            )
            for depth in range(depths.max() + 1)
        ]

    def codes(self, scheme: Scheme = BIO) -> Ints:
        """Returns the tag ids in `TagSet(scheme, types)`, shaped (taggers, tokens).

        The spans must be flat, as those of each of `levels` are. An abstention reads as O.
        """
        for name, prediction in self.members.items():
            if (name, scheme) not in self._codes:
                self._codes[name, scheme] = prediction.codes(scheme)
        return np.stack([self._codes[name, scheme] for name in self.members])

    def codes_or_absent(self, scheme: Scheme = BIO) -> Ints:
        """Returns `codes`, with -1 where a tagger abstains."""
        codes = self.codes(scheme)
        for row, member in zip(codes, self.members.values(), strict=True):
            if member.covered is not None:
                row[~member.covered.mask(len(row))] = -1
        return codes

    def tag_votes(self, scheme: Scheme = BIO) -> TagVotes:
        """Counts the votes of flat predictions, in memory that grows only with their labels."""
        tags, taggers = len(TagSet(scheme, self.types)), len(self)
        # A ballot packs a token, a tag and a tagger into one integer, so one sort groups them.
        dtype = np.int32 if len(self.corpus) * tags * taggers < 2**31 else np.int64
        parts: list[Ints] = []
        for number, member in enumerate(self.members.values()):
            tagged = ranges(member.starts, member.ends)
            own = (tagged * tags + member.codes(scheme)[tagged]) * taggers + number
            parts.append(own.astype(dtype))
        ballots = np.concatenate(parts)
        ballots.sort()
        firsts = _run_starts(ballots // taggers)
        votes = np.concatenate([firsts[1:], [len(ballots)]]) - firsts
        choices, earliest = np.divmod(ballots[firsts], taggers)
        tokens, tag_ids = np.divmod(choices, tags)
        bounds = _run_starts(tokens)
        ranks = (votes * taggers + (taggers - 1 - earliest)) * tags + tag_ids
        best = np.maximum.reduceat(ranks, bounds)
        total = np.add.reduceat(votes, bounds)
        return TagVotes(tokens[bounds], best % tags, best // (tags * taggers), total)

    def agreement(self, k: int | None = None, scheme: Scheme = BIO) -> Agreement:
        """Counts tokens among those present, by default at a majority of them.

        Where spans overlap, a token counts once if it counts on any of the `levels`.
        """
        present = self.present_by_token()
        most = present.copy()  # The votes for the commonest tag, O included.
        for level in self.levels():
            tokens, _, votes, total = level.tag_votes(scheme)
            most[tokens] = np.minimum(most[tokens], np.maximum(votes, present[tokens] - total))
        lacks_votes = ~has_quorum(most, present, k)
        return Agreement(int((lacks_votes & (present > 0)).sum()), int((most < present).sum()))


def has_quorum(votes: Ints, present: Ints, k: int | None) -> Bools:
    """Tells whether there are `k` votes, or with no `k` a strict majority of those present."""
    return votes >= k if k else votes > present // 2


def describe_coverage(shares: Mapping[str, float]) -> str:
    """Says in one line who saw only part of the text, given `Predictions.shares_seen`."""
    partial = sorted((share, name) for name, share in shares.items() if share < 1)
    each = [f"{printable(name)} {percent(share)}%" for share, name in partial]
    if len(partial) > _MAX_LISTED:
        middle = percent(median(share for share, _ in partial))
        each = [f"{len(partial):,} taggers saw from {each[0]} to {each[-1]}", f"median {middle}%"]
    rest = "; the rest saw all" if len(partial) < len(shares) else ""
    return f"Coverage of the tokens: {', '.join(each)}{rest}."


def _run_starts(values: Ints) -> Ints:
    """Returns where each run of equal values starts."""
    is_new = np.ones(len(values), dtype=bool)
    is_new[1:] = values[1:] != values[:-1]
    return is_new.nonzero()[0]


def support(codes: Ints) -> Ints:
    """Counts, for each tagger and token, the taggers that give the same tag as it does."""
    return np.stack([(codes == row).sum(axis=0, dtype=np.int16) for row in codes])


def majority(taggers: int) -> int:
    return taggers // 2 + 1
