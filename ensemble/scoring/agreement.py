"""Agreement without gold: F1 and Cohen's kappa for each pair of members, on the text both saw.

Every count is a product of sparse matrices with a row for each member, so time and memory follow
the labels and the pairs that share text, and not members times tokens.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ensemble.common.arrays import Floats, Ints, bounds_of, ranges
from ensemble.common.errors import counted
from ensemble.common.results import Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, TagSet, Task
from ensemble.scoring.extent import Extent, extents
from ensemble.scoring.scores import tag_keys
from ensemble.scoring.tables import Exportable

_MAX_PAIRS, _MAX_MEMBERS, _EXTREMES = 28, 50, 10


class Pair(NamedTuple):
    """Two members on their shared tokens. A figure is None if it is 0 / 0."""

    first: str
    second: str
    tokens: int
    f1: float | None
    kappa: float | None


@dataclass(frozen=True)
class MemberAgreement:
    """A member's means over the `partners` that it shares text with, weighted by shared tokens."""

    name: str
    coverage: Extent
    entities: int
    partners: int
    f1: float | None
    kappa: float | None


@dataclass(frozen=True, repr=False)
class PairwiseAgreement(Exportable):
    """Each member's coverage, and how far the members agree, for data with no gold labels."""

    members: list[MemberAgreement]
    pairs: list[Pair]
    """Only the pairs that share some text."""
    f1: float | None
    kappa: float | None
    """The means over all pairs, weighted by shared tokens."""
    task: Task = "entities"

    def __repr__(self) -> str:
        return f"<PairwiseAgreement of {counted(len(self.members), 'member')}>"

    @property
    def measure(self) -> str:
        return "accuracy" if self.task == "tokens" else "F1"

    def to_json(self) -> dict[str, Any]:
        return {
            "agreement": {"f1": self.f1, "kappa": self.kappa},
            "members": [vars(m) | {"coverage": m.coverage.to_json()} for m in self.members],
            "pairs": [pair._asdict() for pair in self.pairs],
        }

    def blocks(self) -> Iterator[Table | str]:
        members, *pairs = self.tables()
        if len(self.members) > _MAX_MEMBERS:
            ranked = sorted(self.members, key=lambda m: -2 if m.kappa is None else m.kappa)
            rows = list(map(_row, ranked[::-1]))
            rest = [f"({len(rows) - 2 * _EXTREMES:,} more)", *[""] * (len(members.header) - 1)]
            members = Table(members.header, [*rows[:_EXTREMES], rest, *rows[-_EXTREMES:]])
        yield members
        for table in pairs:
            yield from ("", table)
        yield from ("", self.verdict(), self.method())

    def tables(self) -> list[Table]:
        """Returns a table of every member, and one of the pairs if they are few."""
        spans = "labels" if self.task == "tokens" else "entities"
        header = ["", "documents", "coverage", spans, "partners", f"mean {self.measure}"]
        tables = [Table([*header, "mean kappa"], list(map(_row, self.members)))]
        if 0 < len(self.pairs) <= _MAX_PAIRS:
            rows = [[*p[:3], percent(p.f1), _decimal(p.kappa)] for p in self.pairs]
            header = ["first", "second", "shared tokens", self.measure, "kappa"]
            tables.append(Table(header, rows, left=(0, 1)))
        return tables

    def verdict(self) -> str:
        """Returns the overall agreement in words."""
        if not self.pairs:
            return "No two members labelled the same text, so there is no agreement to measure."
        return (
            f"With no gold, this is agreement: {self.measure} {percent(self.f1) or 'undefined'} "
            f"and kappa {_decimal(self.kappa) or 'undefined'}, over "
            f"{counted(len(self.pairs), 'pair')} of members."
        )

    def method(self) -> str:
        """Says how the figures are defined."""
        unit = "label" if self.task == "tokens" else "BIO tag"
        return (
            f"Each pair is compared on the text that both saw. Kappa is Cohen's, on each token's "
            f"{unit}. Means are weighted by shared tokens."
        )


def _row(member: MemberAgreement) -> list[object]:
    seen = member.coverage.documents, percent(member.coverage.share)
    means = percent(member.f1), _decimal(member.kappa)
    return [member.name, *seen, member.entities, member.partners, *means]


def _decimal(kappa: float | None) -> str:
    return "" if kappa is None else f"{kappa:.3f}"


def measure_agreement(predictions: Predictions) -> PairwiseAgreement:
    """Compares each two members that share text. Kappa takes the outer level of nested spans."""
    names, members = predictions.names, list(predictions.members.values())
    shared = _SharedText(members)
    with np.errstate(invalid="ignore"):
        f1, kappa = _f1(members, shared), _kappa(members, shared, predictions)

    # A pair counts towards the means of both its members.
    owners, weights = np.append(shared.first, shared.second), np.tile(shared.tokens, 2)
    by_member = zip(
        names,
        extents(members),
        map(len, members),
        np.bincount(owners, minlength=len(names)).tolist(),
        _weighted_means(np.tile(f1, 2), weights, owners, len(names)),
        _weighted_means(np.tile(kappa, 2), weights, owners, len(names)),
        strict=True,
    )
    by_pair = zip(
        [names[n] for n in shared.first],
        [names[n] for n in shared.second],
        shared.tokens.tolist(),
        _optional(f1),
        _optional(kappa),
        strict=True,
    )
    one_group = np.zeros_like(shared.first)
    (mean_f1,), (mean_kappa,) = (
        _weighted_means(values, shared.tokens, one_group, 1) for values in (f1, kappa)
    )
    return PairwiseAgreement(
        [MemberAgreement(*row) for row in by_member],
        [Pair(*row) for row in by_pair],
        mean_f1,
        mean_kappa,
        predictions.task,
    )


class _SharedText:
    """The pairs `first[i] < second[i]` that share `tokens[i] > 0` tokens, and counts for them."""

    def __init__(self, members: Sequence[Annotation]) -> None:
        seen = [member.coverage for member in members]
        # Between two neighbouring edges, the same members are present throughout.
        self._edges = np.unique(np.hstack([[own.starts, own.ends] for own in seen]))
        segments = [ranges(*np.searchsorted(self._edges, [own.starts, own.ends])) for own in seen]
        self._present = _count_matrix(segments, len(self._edges))
        lengths = np.diff(self._edges, append=self._edges[-1:])
        shared = sparse.triu(self._present.multiply(lengths) @ self._present.T, 1).tocsr()
        shared.sort_indices()
        self.first, self.second = shared.nonzero()
        self.tokens: Ints = shared.data

    def each_has(self, positions: Sequence[Ints]) -> Floats:
        """Counts each member's positions that its partner saw: a row for `first` and `second`."""
        segments = [np.searchsorted(self._edges, own, "right") - 1 for own in positions]
        counts = _count_matrix(segments, len(self._edges)) @ self._present.T
        return np.stack([self._of_pairs(counts), self._of_pairs(counts.T)])

    def both_have(self, keys: Sequence[Ints]) -> Floats:
        """Counts the keys that both members of each pair have."""
        distinct, columns = np.unique(np.concatenate(keys), return_inverse=True)
        has = _count_matrix(np.split(columns, bounds_of(map(len, keys))[1:-1]), len(distinct))
        return self._of_pairs(has @ has.T)

    def _of_pairs(self, counts: Any) -> Floats:
        if not len(self.first):
            return np.zeros(0)
        return np.asarray(counts.tocsr().sorted_indices()[self.first, self.second], dtype=float)


def _count_matrix(rows: Sequence[Ints], width: int) -> Any:
    """Returns how often each row lists each column."""
    columns = np.concatenate(rows)
    ones = np.ones(len(columns), dtype=np.int64)
    matrix = sparse.csr_array((ones, columns, bounds_of(map(len, rows))), (len(rows), width))
    matrix.sum_duplicates()
    return matrix


def _f1(members: Sequence[Annotation], shared: _SharedText) -> Floats:
    size, types = len(members[0].corpus) + 1, len(members[0].types)
    keys = [(m.starts.astype(np.int64) * size + m.ends) * types + m.type_ids for m in members]
    return 2 * shared.both_have(keys) / shared.each_has([m.starts for m in members]).sum(axis=0)


def _kappa(members: Sequence[Annotation], shared: _SharedText, predictions: Predictions) -> Floats:
    """Returns (observed - expected) / (1 - expected). O is never listed: it is what is left."""
    tags = len(TagSet(BIO, predictions.types))
    keys = [tag_keys(member.flattened()) for member in members]
    positions = [own // tags for own in keys]
    outside = shared.tokens - shared.each_has(positions)
    both_outside = outside.sum(axis=0) - shared.tokens + shared.both_have(positions)
    observed = (shared.both_have(keys) + both_outside) / shared.tokens

    by_chance = outside.prod(axis=0)
    for tag in np.unique(np.concatenate(keys) % tags):
        by_chance += shared.each_has([own[own % tags == tag] // tags for own in keys]).prod(axis=0)
    expected = by_chance / shared.tokens.astype(float) ** 2
    return np.asarray((observed - expected) / (1 - expected))


def _weighted_means(values: Floats, weights: Ints, groups: Ints, count: int) -> list[float | None]:
    """Returns each group's mean, leaving out NaNs."""
    weights = np.where(np.isnan(values), 0, weights)
    sums = np.bincount(groups, weights * np.nan_to_num(values), count)
    with np.errstate(invalid="ignore"):
        return _optional(sums / np.bincount(groups, weights, count))


def _optional(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
