"""Infers a label map. Two names are joined if they are one word, or if the spans show it.

A wrong join loses a type, where a missed one only splits some votes, so in doubt a name stays.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ensemble.combiners.label_maps.applying import catch_all_of
from ensemble.combiners.label_maps.evidence import Coincidences, Tally
from ensemble.combiners.label_maps.names import (
    MISCELLANEOUS,
    broader_word,
    is_generic,
    is_placeholder,
    is_standard,
    word_of,
)
from ensemble.combiners.label_maps.shuffles import unshuffle
from ensemble.common.arrays import Bools, Ints
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import LabelMap

_MIN_SPANS, _MIN_SPANS_IF_FAMILIAR = 3, 10
"""More spans are needed to rename a standard type, or where taggers already share some names."""
_MIN_Z = 1.645
_MIN_SHARE, _MIN_SHARE_IF_PLACEHOLDER, _MIN_SHARE_IF_GENERIC = 0.4, 0.1, 0.8
"""The share of a type's spans that must get the new name."""
_MIN_RECALL = 0.25
"""The share of the new name's spans that the old name's taggers must mark."""
_MIN_FOREIGN_SHARE = 0.05
"""The share of a tagger's spans under names that others lack, from which its tag set differs."""
_MAX_HOLDERS_PER_WITNESS = 4


def infer(
    taggers: Mapping[str, Annotation],
    gold: Annotation | None = None,
    explicit: LabelMap | None = None,
    wanted: Sequence[str] = (),
) -> LabelMap:
    """Returns the name for every type of every aligned tagger.

    The `wanted` names, the gold's and those that `explicit` gives are never changed, and others
    are renamed to them. Otherwise the name that most taggers use is preferred.

    >>> from ensemble import Corpus
    >>> corpus = Corpus.from_sentences([["Lima"]])
    >>> a, b = (Annotation.from_spans(corpus, [(0, 1, name)]) for name in ("LOC", "location"))
    >>> infer({"a": a, "b": b})
    {'a': {'LOC': 'LOC'}, 'b': {'location': 'LOC'}}
    """
    given = [(explicit or {}).get(name, {}) for name in taggers]
    naming = _Naming(list(taggers.values()), gold, given, wanted)
    naming.join_spellings()
    naming.undo_shuffles()
    if gold is not None:
        naming.join_by_spans(only_gold=True)
    naming.join_by_spans()
    return dict(zip(taggers, naming.maps, strict=False))


class _Naming:
    """The current name of each type of each annotation. The gold, if any, comes last."""

    def __init__(
        self,
        members: list[Annotation],
        gold: Annotation | None,
        explicit: list[dict[str, str]],
        wanted: Sequence[str],
    ) -> None:
        self.gold_types = () if gold is None else gold.types
        self.annotations = members if gold is None else [*members, gold]
        self.is_gold = np.arange(len(self.annotations)) == len(members)
        self.explicit = explicit if gold is None else [*explicit, {t: t for t in gold.types}]
        self.maps = [
            {name: name for name in own.types} | given
            for own, given in zip(self.annotations, self.explicit, strict=True)
        ]
        targets = (new for given in explicit for new in given.values())
        self.fixed = dict.fromkeys([*wanted, *self.gold_types, *targets])

    def renamed(self) -> list[Annotation]:
        return [
            own.renamed({old: new for old, new in names.items() if old != new})
            for own, names in zip(self.annotations, self.maps, strict=True)
        ]

    def holders(self) -> dict[str, Bools]:
        """Marks the annotations that have each name. The preferred names come first."""
        holders = {name: np.zeros(len(self.maps), dtype=bool) for name in self.fixed}
        for number, (own, names) in enumerate(zip(self.annotations, self.maps, strict=True)):
            for old in own.types:
                holders.setdefault(names[old], np.zeros(len(self.maps), dtype=bool))[number] = True
        free = sorted(
            (name for name in holders if name not in self.fixed),
            key=lambda name: (is_placeholder(name), -holders[name].sum()),
        )
        return {name: holders[name] for name in (*self.fixed, *free)}

    def join_spellings(self) -> None:
        """Joins the names that are one word, unless most taggers that use either use both."""
        holders = self.holders()
        preferred: dict[str, str] = {}
        joins = {}
        for old in holders:
            new = preferred.setdefault(word_of(old), old)
            both, either = holders[old] & holders[new], holders[old] | holders[new]
            is_distinction = 2 * both.sum() > either.sum() and not is_standard(old)
            if old not in self.fixed and not is_distinction:
                joins[old] = new
        self._rename(joins)

    def undo_shuffles(self) -> None:
        members = self.renamed()
        gold = members.pop() if self.is_gold.any() else None
        for number, moves in enumerate(unshuffle(members, gold)):
            if moves and not self.explicit[number]:
                names = self.maps[number]
                self.maps[number] = {old: moves.get(new, new) for old, new in names.items()}

    def join_by_spans(self, *, only_gold: bool = False) -> None:
        """Joins names in rounds until none is left to join, and then marks the catch-alls."""
        while witnesses := self._witnesses(only_gold):
            judge = _Judge(self, witnesses)
            joins = judge.joins()
            if not joins:
                if not only_gold:
                    self._rename({name: catch_all_of(t) for name, t in judge.catch_alls.items()})
                return
            self._rename(joins)

    def _witnesses(self, only_gold: bool) -> dict[str, Bools]:
        """Marks, for each name that may change, the annotations that can tell what it means.

        They lack the name, and have another tag set. One whose names are all known to the name's
        taggers has merely not used it, and its confusions say nothing.
        """
        holders = self.holders()
        free = [name for name in holders if name not in self.fixed and not holders[name].all()]
        if not free:
            return {}
        sizes = self._sizes()
        totals = sizes.sum(axis=1)
        is_numbered = np.array([any(map(is_placeholder, own.types)) for own in self.annotations])
        witnesses = {}
        for name in free:
            is_witness = ~holders[name] & (self.is_gold | (not only_gold))
            if not is_placeholder(name):  # One of their numbers may stand for this very type.
                is_witness &= self.is_gold | ~is_numbered
            if not is_generic(name) and broader_word(name) == word_of(name):
                is_unknown = ~sizes[holders[name]].any(axis=0)
                foreign = sizes[:, is_unknown].sum(axis=1)
                needed = np.where(foreign == totals, _MIN_SPANS, _MIN_SPANS_IF_FAMILIAR)
                is_witness &= foreign >= np.maximum(needed, _MIN_FOREIGN_SHARE * totals)
            if is_witness.any():
                witnesses[name] = is_witness
        return witnesses

    def _sizes(self) -> Ints:
        """Counts the spans of each annotation under each name as it was read, whatever its case."""
        names = {name.casefold() for own in self.annotations for name in own.types}
        column = {name: number for number, name in enumerate(names)}
        sizes = np.zeros((len(self.annotations), len(column)), dtype=np.int32)
        for row, own in zip(sizes, self.annotations, strict=True):
            counts = np.bincount(own.type_ids, minlength=len(own.types))
            for name, count in zip(own.types, counts, strict=True):
                row[column[name.casefold()]] += count
        return sizes

    def _rename(self, joins: Mapping[str, str]) -> None:
        self.maps = [{old: joins.get(new, new) for old, new in m.items()} for m in self.maps]


class _Judge:
    """Decides from the spans which of the current names to join, and which are catch-alls."""

    def __init__(self, naming: _Naming, witnesses: dict[str, Bools]) -> None:
        members = naming.renamed()
        self.naming, self.witnesses, self.holders = naming, witnesses, naming.holders()
        self.rank = {name: rank for rank, name in enumerate(self.holders)}
        self.table = Coincidences(members)
        self.types = self.table.types
        self.ids = {name: number for number, name in enumerate(self.types)}
        self.has_one_type = np.array([len(own.types) == 1 for own in members])
        self.has_standard = np.array([any(map(is_standard, own.types)) for own in members])
        self.tallies = {n: self.table.tally(self.ids[n], who) for n, who in witnesses.items()}
        covered = {name: self._covered_types(name) for name in witnesses}
        self.catch_alls = {name: types for name, types in covered.items() if types}

    def joins(self) -> dict[str, str]:
        """Returns renamings in which no name is both renamed and a target."""
        targets = {old: self._target(old) for old in self.witnesses if old not in self.catch_alls}
        links = {old: new for old, new in targets.items() if new is not None}
        # Of two names that point at each other, the one that also takes in others is the broader.
        narrower = Counter(new for old, new in links.items() if links.get(new) != old)
        joins: dict[str, str] = {}
        for old in sorted(links, key=lambda old: (-narrower[links[old]], self.rank[links[old]])):
            if links[old] not in joins and old not in joins.values():
                joins[old] = links[old]
        return joins

    def _target(self, old: str) -> str | None:
        """Returns the name that the witnesses give to a type's spans, if it is clear."""
        counts = self.tallies[old].counts(len(self.types))
        names = [
            self.types[n]
            for n in np.flatnonzero(counts >= _MIN_SHARE_IF_PLACEHOLDER * max(counts.max(), 1))
        ]
        names.sort(key=lambda n: (self._is_merge(old, n), -counts[self.ids[n]], self.rank[n]))
        for new in names:
            if self._may_join(old, new) and self._is_attested(old, new):
                return new
        return None

    def _may_join(self, old: str, new: str) -> bool:
        """Returns whether the names, and who uses them, allow renaming `old` to `new`."""
        is_fixed = new in self.naming.fixed
        if is_standard(old) and (is_standard(new) or not is_fixed):
            return False
        is_vaguer = (is_generic(new) or is_placeholder(new)) and not is_placeholder(old)
        if not is_fixed and (is_vaguer or new in self.catch_alls):
            return False
        if word_of(old) == MISCELLANEOUS:
            return new in self.naming.gold_types
        if is_placeholder(old):
            return True
        # MISC takes in whatever is not standard, so it says nothing of a specialist's types.
        if word_of(new) == MISCELLANEOUS and not self.has_standard[self.holders[old]].any():
            return False
        witnesses = (self.witnesses[old] & self.holders[new]).sum()
        return bool(is_fixed or self.holders[old].sum() <= _MAX_HOLDERS_PER_WITNESS * witnesses)

    def _is_attested(self, old: str, new: str) -> bool:
        """Returns whether the spans show that `old` is `new`, or a kind of it."""
        if is_placeholder(old) and not self._is_merge(old, new):
            return self._is_identified(old, new)
        tally = self.tallies[old]
        spans = self._count(tally, new)
        rival = int(tally.without(self.ids[new]).counts(len(self.types)).max())
        if tally.share(spans) < _MIN_SHARE or spans < 2 * rival or self._gold_denies(old, new):
            return False
        if broader_word(old) == word_of(new):
            return True
        if is_standard(old) and spans < _MIN_SPANS_IF_FAMILIAR:
            return False
        if not _beats(spans, rival):
            return False
        # Taggers that give both names to the same spans mean two things by them.
        if 2 * self.table.count_doubly_typed(self.ids[old], self.ids[new]) > spans:
            return False
        # A specialist's type may lie within a general one, and is no other name for it.
        reverse = self.table.tally(self.ids[new], self.holders[old])
        return reverse.share(len(np.unique(reverse.spans))) >= _MIN_RECALL

    def _is_identified(self, placeholder: str, new: str) -> bool:
        """Returns whether a placeholder stands for `new`. With no meaning to lose, less will do.

        The types that its taggers already have are no rivals, since they have other numbers.
        """
        tally = self.tallies[placeholder]
        spans = self._count(tally, new)
        rivals = tally.without(self.ids[new]).counts(len(self.types))
        open_rivals = [
            n for n in np.flatnonzero(rivals) if not self._is_merge(placeholder, self.types[n])
        ]
        reverse = self.table.tally(self.ids[new], self.holders[placeholder])
        share = max(tally.share(spans), reverse.share(self._count(reverse, placeholder)))
        return share >= _MIN_SHARE_IF_PLACEHOLDER and _beats(
            spans, rivals[open_rivals].max(initial=0)
        )

    def _gold_denies(self, old: str, new: str) -> bool:
        """Returns whether the gold has the new name, and seldom gives it to the old one's spans."""
        if new not in self.naming.gold_types:
            return False
        tally = self.table.tally(self.ids[old], self.naming.is_gold)
        return tally.seen >= _MIN_SPANS and tally.share(self._count(tally, new)) < _MIN_SHARE

    def _covered_types(self, name: str) -> list[str]:
        """Returns the types that a catch-all covers, or none if the name is no catch-all.

        A catch-all has a generic name, or is its taggers' only type and covers several others.
        """
        holders, tally = self.holders[name], self.tallies[name]
        if not is_generic(name) and (is_standard(name) or not self.has_one_type[holders].all()):
            return []
        counts = tally.counts(len(self.types))
        recalls = {}
        for other in (self.types[n] for n in np.flatnonzero(counts)):
            if (is_placeholder(other) or is_generic(other)) and other not in self.naming.fixed:
                continue
            reverse = self.table.tally(self.ids[other], holders)
            recalls[other] = reverse.share(self._count(reverse, name))
        if not recalls:
            return []
        main = max(recalls, key=lambda other: counts[self.ids[other]])
        covered = [other for other, recall in recalls.items() if 2 * recall >= recalls[main]]
        if is_generic(name):
            is_same = tally.share(counts[self.ids[main]]) >= _MIN_SHARE_IF_GENERIC
            is_one_type = len(covered) == 1 and (is_same or main in self.naming.gold_types)
            return [] if is_one_type and self._is_attested(name, main) else covered
        rest = tally.without(self.ids[main])
        for other in covered:
            spans = self._count(rest, other)
            is_distinct = 2 * spans > counts[self.ids[other]]
            if is_distinct and spans >= _MIN_SPANS and recalls[other] >= _MIN_RECALL:
                return covered
        return []

    def _is_merge(self, old: str, new: str) -> bool:
        """Returns whether some tagger tells the two types apart."""
        return bool((self.holders[old] & self.holders[new]).any())

    def _count(self, tally: Tally, name: str) -> int:
        return int((tally.type_ids == self.ids[name]).sum())


def _beats(spans: int, rival: int) -> bool:
    """A one-sided sign test at 5%, by the normal approximation. Three spans to none pass it."""
    return spans - rival > _MIN_Z * math.sqrt(spans + rival)
